"""Tells whether two sets of annotations give every image the same boxes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..core.arrow import Array
from ..media.boxes import corners
from ..parsing.annotations import ORDERS, has_outline
from ..sources import Chunk
from ..sources.source import SourceContext

_PIXELS = 1.01  # tools round, and some count from 1


def have_same_boxes(ours: Sequence[Chunk], theirs: Sequence[Chunk], context: SourceContext) -> bool:
    """False if either has more than boxes, or if only the images could tell."""
    left, right = dict(_annotations(ours, context)), dict(_annotations(theirs, context))
    return left.keys() == right.keys() and all(_agree(left[path], right[path]) for path in left)


def _annotations(chunks: Sequence[Chunk], context: SourceContext) -> Iterator[tuple[str, Any]]:
    for part in (part for chunk in chunks for part in chunk.source.divide(chunk, context)):
        for whole in part.source.read(part, context, {}):
            columns = whole.filter(whole.accepted).columns
            pairs = zip(columns["image"].to_pylist(), columns["objects"].to_pylist(), strict=True)
            yield from (pair for pair in pairs if pair[1]["objects"])


def _agree(*both: Any) -> bool:
    size = next(
        ([one["width"], one["height"]] for one in both if one["width"] and one["height"]), None
    )
    found: list[tuple[list[str], Array]] = []
    for one in both:
        objects, orders = one["objects"], ORDERS[one["claim"]]
        is_plain = all(x["box"] and not has_outline(x) and not x["keypoints"] for x in objects)
        if not is_plain or len(orders) > 1 or (one["claim"] == "yolo" and not size):
            return False
        boxes = corners(np.array([x["box"] for x in objects]), orders[0])
        boxes = boxes * np.tile(size or 1, 2) if one["claim"] == "yolo" else boxes
        found.append(([x["name"] for x in objects], boxes))
    (names, boxes), (other_names, others) = found
    if len(names) != len(other_names):
        return False
    unmatched, classes = np.ones(len(names), bool), np.array(other_names, object)
    for name, box in zip(names, boxes, strict=True):
        fits = unmatched & (classes == name) & (np.abs(others - box).max(axis=1) <= _PIXELS)
        if not fits.any():
            return False
        unmatched[fits.argmax()] = False
    return True
