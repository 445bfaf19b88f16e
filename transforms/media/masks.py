"""Reads an image's values as class ids, where `formats` would read them as colours."""

from dataclasses import replace
from typing import Any

import numpy as np
from PIL import ExifTags

from schemas.pixels import PNG_DEPTH, Pixels, is_color16_png

from ..core.errors import Reject
from ..parsing.arrays import load_array
from .formats import decoding, open_image, orientation_of
from .pages import frames_left_out
from .picture import Picture, check_size
from .samples import exact_samples

_WHITE_IS_ZERO = 0


def read_mask(data: bytes) -> tuple[Picture, bool]:
    """The mask, and whether its ids were a palette's indices."""
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        return mask_of(load_array(data), "raw", 1), False
    with decoding(data):
        image = open_image(data)
        if is_color16_png(data):
            raise _unsupported("it has 16-bit colour")
        left_out, exact = frames_left_out(image, data), exact_samples(image, data)
        ids = exact.values if exact else _stored_values(image, data)
        if image.mode in ("LA", "PA", "RGBA"):
            opaque = (exact and exact.white) or np.iinfo(ids.dtype).max
            if (ids[..., -1] != opaque).any():
                raise _unsupported("some of it is transparent, which is no class")
            ids = ids[..., :-1]
        elif image.mode not in ("1", "L", "P", "RGB") and not image.mode.startswith("I"):
            raise _unsupported(f"its mode is {image.mode}")
        mask = mask_of(ids, (image.format or "").lower(), orientation_of(image))
        return replace(mask, left_out=left_out), image.mode.startswith("P") and not exact


def _stored_values(image: Any, data: bytes) -> Pixels:
    """Undoes what Pillow does for display: it stretches 2 and 4 bits, and inverts some TIFFs."""
    ids, bits = np.asarray(image), 8
    if image.format == "PNG":
        bits = data[PNG_DEPTH]
    elif image.format == "TIFF" and image.mode in ("1", "L"):
        bits = image.tag_v2.get(ExifTags.Base.BitsPerSample, (1,))[0]
        if image.tag_v2.get(ExifTags.Base.PhotometricInterpretation, 0) == _WHITE_IS_ZERO:
            ids = ~ids
    return ids // (255 // (2**bits - 1)) if image.mode == "L" else ids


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
