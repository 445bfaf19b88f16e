"""Draws a record's boxes, masks and keypoints on its picture."""

import colorsys
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from ..pixels import Pixels, color16_codecs, is_color16_png, resized

_MOST_OBJECTS = 200  # more would hide the picture
_MOST_NAMED = 12  # on a picture of 256 pixels, and more on a larger one
_OPACITY = 0.45


def with_mask(image: Image.Image, mask: bytes | Pixels) -> Image.Image:
    """`image` is in RGB. Each id but 0 gets a tint."""
    ids = _ids(mask, image)
    colors = np.array([_color(int(one)) for one in np.unique(ids)])
    return _tinted(image, ids > 0, colors[np.searchsorted(np.unique(ids), ids)])


def with_objects(image: Image.Image, objects: Sequence[dict[str, Any]]) -> Image.Image:
    """Each has an `id`, a `name`, a `mask`, `keypoints`, and edges that are shares of the image."""
    objects = objects[:_MOST_OBJECTS]
    for one in objects:
        if one["mask"]:
            image = _tinted(image, _ids(one["mask"], image) > 0, _color(one["id"]))
    draw, last = ImageDraw.Draw(image), np.subtract(image.size, 1)
    scale = max(1, max(image.size) / 256)
    for one in objects:
        color = _color(one["id"])
        edges = np.array([one[edge] for edge in ("xmin", "ymin", "xmax", "ymax")], float)
        # Another tool's boxes may be upside down, or in pixels.
        box = (np.sort(np.nan_to_num(edges).clip(-1, 2).reshape(2, 2), axis=0) * last).ravel()
        draw.rectangle(box.round().tolist(), outline=color, width=round(1 + scale))
        for x, y, visibility in np.reshape(one["keypoints"] or [], (-1, 3)).astype(float):
            if visibility and abs(x) + abs(y) < 4:
                draw.circle((x * last[0], y * last[1]), 1 + scale, color, "white")
        is_plain = one["name"].isascii() and one["name"].isprintable()
        if len(objects) <= _MOST_NAMED * scale and is_plain:
            corner, name, size = (box[0] + 3, box[1] + 1), one["name"][:20], round(6 + 4 * scale)
            draw.text(corner, name, "white", stroke_width=1, stroke_fill="black", font_size=size)
    return image


def _color(number: int) -> tuple[int, ...]:
    """Steps of the golden angle keep neighbouring ids apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.9, 1))


def _ids(mask: bytes | Pixels, image: Image.Image) -> Any:
    """At the image's size. A palette gives its indices, and a colour a number of its own."""
    if isinstance(mask, bytes) and is_color16_png(mask):
        mask = color16_codecs().png_decode(mask)
    elif isinstance(mask, bytes):
        mask = np.asarray(Image.open(io.BytesIO(mask), formats=("PNG", "JPEG")))
    fitted = resized(np.atleast_3d(mask), (image.height, image.width), "nearest")[..., :3]
    return fitted.astype(np.int64) @ np.array([1, 257, 65537])[: fitted.shape[-1]]


def _tinted(image: Image.Image, where: Any, tints: Any) -> Image.Image:
    pixels = np.asarray(image)
    mixed = pixels * (1 - _OPACITY) + np.multiply(tints, _OPACITY)
    return Image.fromarray(np.where(where[..., None], mixed, pixels).astype(np.uint8))
