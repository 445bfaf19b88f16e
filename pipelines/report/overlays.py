"""Draws a record's boxes, masks and keypoints on its picture."""

import colorsys
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from schemas.kinds import Mask, Objects
from schemas.pixels import decode_stored, resized

_MOST_OBJECTS = 200  # more would hide the picture
_MOST_NAMED = 12
_OPACITY = 0.45


def with_overlay(image: Image.Image, kind: Objects | Mask, value: dict[str, Any]) -> Image.Image:
    """`image` is in RGB, and `value` is as `Plan.value` gives it."""
    if isinstance(kind, Mask):
        ids = _fitted(value["data"], value["shape"][-1], image).astype(np.int64).sum(axis=2)
        colors = np.array([_color(int(one)) for one in np.unique(ids)])
        tints = colors[np.searchsorted(np.unique(ids), ids)]
        return _tinted(image, ids > 0, tints)
    objects = value["objects"][:_MOST_OBJECTS]
    colors_of = {one["name"]: _color(kind.classes.index(one["name"])) for one in objects}
    for one in objects:
        if one["mask"]:
            image = _tinted(
                image, _fitted(one["mask"], 1, image)[..., 0] > 0, colors_of[one["name"]]
            )
    draw, last = ImageDraw.Draw(image), np.subtract(image.size, 1)
    for one in objects:
        color = colors_of[one["name"]]
        box = np.multiply([one[edge] for edge in ("xmin", "ymin", "xmax", "ymax")], [*last, *last])
        draw.rectangle(box.round().tolist(), outline=color, width=2)
        for x, y, visibility in np.reshape(one["keypoints"] or [], (-1, 3)):
            if visibility:
                draw.circle((x * last[0], y * last[1]), 2, color, "white")
        if len(objects) <= _MOST_NAMED and one["name"].isascii() and one["name"].isprintable():
            corner, name = (box[0] + 3, box[1] + 1), one["name"][:20]
            draw.text(corner, name, "white", stroke_width=1, stroke_fill="black")
    return image


def _color(number: int) -> tuple[int, ...]:
    """Steps of the golden angle keep neighbouring ids apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.9, 1))


def _fitted(data: bytes, channels: int, image: Image.Image) -> Any:
    return resized(decode_stored(data, channels), (image.height, image.width), "nearest")


def _tinted(image: Image.Image, where: Any, tints: Any) -> Image.Image:
    pixels = np.asarray(image)
    mixed = pixels * (1 - _OPACITY) + np.multiply(tints, _OPACITY)
    return Image.fromarray(np.where(where[..., None], mixed, pixels).astype(np.uint8))
