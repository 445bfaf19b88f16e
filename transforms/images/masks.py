"""Reads an image's values as class ids, where `formats` would read them as colours."""

from typing import Any

import numpy as np

from schemas.pixels import PNG_DEPTH, PNG_SIGNATURE, is_color16_png

from ..cells.arrays import load_array
from ..errors import Reject
from .formats import decoding, open_image, orientation_of
from .picture import Picture, check_size


def read_mask(data: bytes) -> tuple[Picture, bool]:
    """The mask, and whether its ids were a palette's indices."""
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        return mask_of(load_array(data), "raw", 1), False
    with decoding(data):
        image = open_image(data)
        if is_color16_png(data):
            raise _unsupported("it has 16-bit colour")
        ids = np.asarray(image)
        if image.mode == "L" and data.startswith(PNG_SIGNATURE):  # Pillow stretches 2 and 4 bits
            ids = ids // (255 // (2 ** data[PNG_DEPTH] - 1))
        if image.mode in ("LA", "PA", "RGBA"):
            if (ids[..., -1] != 255).any():
                raise _unsupported("some of it is transparent, which is no class")
            ids = ids[..., :-1]
        elif image.mode not in ("1", "L", "P", "RGB") and not image.mode.startswith("I"):
            raise _unsupported(f"its mode is {image.mode}")
        form = (image.format or "").lower()
        return mask_of(ids, form, orientation_of(image)), image.mode.startswith("P")


def mask_of(ids: Any, form: str, orientation: int) -> Picture:
    ids = ids.reshape(*ids.shape, 1) if ids.ndim == 2 else ids
    if ids.ndim != 3 or ids.shape[2] not in (1, 3) or ids.dtype.kind not in "biu":
        raise _unsupported(f"it is {ids.dtype.name} {ids.shape}")
    check_size(ids.shape[1], ids.shape[0])
    if ids.shape[2] == 3 and (ids == ids[..., :1]).all():
        ids = ids[..., :1]
    if ids.min() < 0 or int(ids.max()) > (65535 if ids.shape[2] == 1 else 255):
        raise _unsupported(f"its ids run from {ids.min()} to {ids.max()}")
    pixels = (ids != 0 if ids.dtype == bool else ids).astype("u1" if ids.max() < 256 else "u2")
    return Picture(form, pixels.shape, pixels.dtype.name, orientation, False, pixels)


def _unsupported(problem: str) -> Reject:
    return Reject(
        "unsupported_image",
        f"this is no mask, since {problem}. Save ids from 0 to 65,535 as a grey or palette PNG.",
    )
