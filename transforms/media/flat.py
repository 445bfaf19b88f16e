"""Tells a picture of class ids from a photograph, to warn before resizing blends the ids."""

import numpy as np

from .geometry import least_scale
from .orientation import Size, turned
from .picture import Picture

_FEW_VALUES = 64  # a scene seldom shows more classes, and a photograph seldom has fewer colours
_SAMPLED_ROWS = 256  # enough to judge by, and they bound the cost


def would_blur_ids(picture: Picture, target: Size, mode: str) -> bool:
    """Whether the picture is areas of a few flat values, and resizing would interpolate it."""
    size = picture.shape[1], picture.shape[0]
    if mode == "stretch":
        scaled = turned(size, picture.orientation) != target
    else:
        scaled = least_scale(size, picture.orientation, target, mode) != 1
    if not scaled or picture.pixels is None or picture.format == "jpeg":
        return False
    rows = picture.pixels[:: -(-size[1] // _SAMPLED_ROWS)].astype(np.uint64)
    values = rows @ (np.uint64(1) << np.arange(rows.shape[-1], dtype=np.uint64) * np.uint64(16))
    changes = np.count_nonzero(values[:, 1:] != values[:, :-1])
    return bool(changes <= values.size // 2) and 1 < len(np.unique(values)) <= _FEW_VALUES
