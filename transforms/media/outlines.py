"""Draws one object's mask from COCO's polygons or run lengths."""

import json
import warnings
from collections.abc import Sequence

import numpy as np

from schemas.pixels import Pixels

from ..core.arrow import Array
from ..core.limits import MAX_OUTLINE_PIXELS
from .orientation import Size
from .picture import MAX_PIXELS


class BadOutline(ValueError):
    """The message says what is wrong with it."""


def from_polygons(polygons: Sequence[Array], size: Size) -> Pixels:
    """Each polygon is points by x and y. Other libraries fill other pixels than COCO's does."""
    from pycocotools import mask as coco

    length = sum(np.abs(one - np.roll(one, 1, axis=0)).max(axis=1).sum() for one in polygons)
    if max(length, *(np.abs(one).max() for one in polygons)) > MAX_OUTLINE_PIXELS:
        raise BadOutline(f"Its polygons are over {MAX_OUTLINE_PIXELS:,} pixels long or away")
    runs = coco.frPyObjects([one.ravel().tolist() for one in polygons], size[1], size[0])
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pixels: Pixels = coco.decode(coco.merge(runs))
    return pixels


def from_rle(text: str) -> Pixels:
    """We decode it ourselves, since pycocotools reads past its buffers if the runs are damaged."""
    rle = json.loads(text)
    size, counts = rle.get("size"), rle.get("counts")
    is_size = isinstance(size, list) and len(size) == 2 and all(type(n) is int for n in size)
    if not is_size or min(size) < 1 or size[0] * size[1] > MAX_PIXELS:
        raise BadOutline("Its RLE has no size of height and width")
    runs = _unpacked(counts) if isinstance(counts, str) else counts
    are_runs = isinstance(runs, list) and all(type(n) is int and n >= 0 for n in runs)
    if not are_runs or sum(runs) != size[0] * size[1]:
        raise BadOutline("The runs of its RLE do not add up to its size")
    values = (np.arange(len(runs)) % 2).astype(np.uint8)
    return np.repeat(values, runs).reshape(size[::-1]).T


def _unpacked(text: str) -> list[int]:
    """Each run has five bits to a character. From the fourth, it adds to the last but one."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        if not 0 <= code < 64 or shift > 40:
            raise BadOutline("Its RLE is not in COCO's compressed form")
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            value -= 1 << shift if code & 16 else 0
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    return runs


def extent(mask: Pixels) -> list[float]:
    """The corners of the box around its pixels, as fractions. An empty one has no area."""
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return [0.0] * 4
    height, width = mask.shape
    return [
        columns[0] / width,
        rows[0] / height,
        (columns[-1] + 1) / width,
        (rows[-1] + 1) / height,
    ]


def filled_box(box: Sequence[float], height: int, width: int) -> Pixels:
    """A mask for an object that has only a box, whose corners are fractions."""
    left, top, right, bottom = np.rint(np.multiply(box, [width, height] * 2)).astype(int)
    pixels = np.zeros((height, width, 1), np.uint8)
    pixels[
        min(top, height - 1) : max(bottom, top + 1), min(left, width - 1) : max(right, left + 1)
    ] = 1
    return pixels
