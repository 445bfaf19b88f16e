"""Checks boxes, and moves boxes and points as their image is turned and resized."""

from dataclasses import dataclass

import numpy as np

from ..core.arrow import Array, Mask
from .geometry import Placement
from .orientation import Size

# A box may pass its image's edge by so many pixels, or by this share of the side, and be clipped.
_SLACK_PIXELS, _SLACK_SHARE = 2, 0.005
_ROUNDING = 0.01  # pixels, that are not worth a mention
_SAME_ASPECT = 0.02  # resizing rounds each side


def corners(boxes: Array, order: str) -> Array:
    """The left, top, right and bottom of each box."""
    first, second = boxes[:, :2], boxes[:, 2:]
    if order == "xywh":
        return np.hstack([first, first + second])
    if order == "center_xywh":
        return np.hstack([first - second / 2, first + second / 2])
    return boxes[:, [1, 0, 3, 2]] if order == "yxyx" else boxes


def around_rotated(boxes: Array, degrees: Array) -> Array:
    """The upright box around each, once it is turned about its centre."""
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, sides(boxes) / 2
    angles = np.radians(degrees)[:, None]
    halves = halves * np.abs(np.cos(angles)) + halves[:, ::-1] * np.abs(np.sin(angles))
    return np.hstack([centres - halves, centres + halves])


def any_in_row(flags: Mask) -> Mask:
    return np.asarray(flags.any(axis=1))


def overshoot(boxes: Array, sizes: Array) -> Array:
    """How many pixels each side of each box lies outside an image of this width and height."""
    return np.hstack([-boxes[:, :2], boxes[:, 2:] - sizes]).clip(min=0)


def are_inside(boxes: Array, sizes: Array) -> Mask:
    slack = np.tile(np.maximum(_SLACK_PIXELS, sizes * _SLACK_SHARE), 2)
    return ~any_in_row(overshoot(boxes, sizes) > slack)


def pass_the_edge(boxes: Array, sizes: Array) -> Mask:
    return any_in_row(overshoot(boxes, sizes) > _ROUNDING)


def sides(boxes: Array) -> Array:
    widths_and_heights: Array = boxes[:, 2:] - boxes[:, :2]
    return widths_and_heights


def have_same_aspect(sizes: Array, others: Array) -> Mask:
    scales = sizes / others
    same: Mask = np.abs(scales[:, 0] / scales[:, 1] - 1) <= _SAME_ASPECT
    return same


@dataclass(frozen=True)
class Moves:
    """For each of some images, how a point on it becomes a point on the stored image.

    Points are fractions of the width and height.
    """

    swaps: Mask
    scales: Array
    shifts: Array

    @classmethod
    def of(cls, sizes: Array, orientations: Array, target: Size | None, mode: str) -> "Moves":
        """`sizes` are of the upright images, and `orientations` are yet to be applied."""
        flips = np.column_stack([np.isin(orientations, n) for n in ((2, 3, 6, 7), (3, 4, 7, 8))])
        scales, shifts = 1.0 - 2 * flips, flips.astype(float)
        for row, size in enumerate(sizes.astype(int).tolist() if mode in ("crop", "pad") else ()):
            assert target is not None
            placed = Placement.of((size[0], size[1]), target, mode)
            start, end = placed.moved(np.array([[0, 0], size], float)) / placed.result
            scales[row] *= end - start
            shifts[row] = start + shifts[row] * (end - start)
        return cls(orientations > 4, scales, shifts)

    def points(self, points: Array, images: Array) -> Array:
        """`images` gives the image of each point."""
        turned = np.where(self.swaps[images, None], points[:, ::-1], points)
        moved: Array = turned * self.scales[images] + self.shifts[images]
        return moved

    def boxes(self, boxes: Array, images: Array) -> Array:
        one, other = self.points(boxes[:, :2], images), self.points(boxes[:, 2:], images)
        return np.hstack([np.minimum(one, other), np.maximum(one, other)])
