"""Draws some records side by side in one picture."""

from collections.abc import Iterable

from PIL import Image, ImageDraw, ImageFont

from ..kinds import Objects
from ..schema import Schema
from .glance import glance_at, plain_text
from .pictures import UNDRAWABLE

SIDE = 224  # of a record's picture, in pixels
MOST_RECORDS = 1000  # which make a picture of 60 million pixels

_GAP, _LINE = 8, 17


def draw_grid(records: Iterable[tuple[int, bytes]], schema: Schema, columns: int) -> Image.Image:
    """`records` are numbered payloads. One with no picture shows its first values."""
    font = ImageFont.load_default(13)
    cards = [_card(number, payload, schema, font) for number, payload in records]
    columns, (width, height) = min(columns, len(cards)), (SIDE + _GAP, SIDE + _LINE + 2 * _GAP)
    size = columns * width + _GAP, -(-len(cards) // columns) * height + _GAP
    grid = Image.new("RGB", size, "white")
    for at, card in enumerate(cards):
        grid.paste(card, (_GAP + at % columns * width, _GAP + at // columns * height))
    return grid


def _card(
    number: int, payload: bytes, schema: Schema, font: ImageFont.FreeTypeFont | ImageFont.ImageFont
) -> Image.Image:
    card = Image.new("RGB", (SIDE, SIDE + _LINE + _GAP), "white")
    draw, glance = ImageDraw.Draw(card), glance_at(payload, schema)

    def write(line: float, text: str) -> None:
        text = text[:80].encode("unicode_escape").decode()  # the font has little but ASCII
        while draw.textlength(text, font) > SIDE - 8:
            text = text[:-4] + "..."
        draw.text((4, 3 + line * _LINE), text, "black", font)

    draw.rectangle((0, 0, SIDE - 1, SIDE - 1), "#eceef2")
    try:
        picture = glance.drawn(SIDE)
    except UNDRAWABLE:
        picture = None
    if picture:
        card.paste(picture, ((SIDE - picture.width) // 2, (SIDE - picture.height) // 2))
    else:
        kinds = [kind for kind in schema.features if not isinstance(kind, Objects)]
        for line, kind in enumerate(kinds[: SIDE // _LINE - 1]):
            write(line, f"{kind.name}: {plain_text(kind, payload) or '-'}")
    write(SIDE / _LINE, f"#{number}  {glance.label}")
    return card
