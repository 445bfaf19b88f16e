"""What an image looks like, in a few numbers that survive resizing and recompression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from schemas.pixels import Pixels

SIDE = 32  # of the grey thumbnail that is hashed; a smaller image has no hash
_FLAT = 3  # grey levels, which JPEG's rounding alone can give
_COSINES = np.cos(np.outer(np.arange(12), np.arange(SIDE) + 0.5) * np.pi / SIDE)
_FINE = np.array([at for at in range(144) if max(divmod(at, 12)) >= 8][:64])


@dataclass(frozen=True)
class Look:
    brightness: float  # the mean grey, from 0 to 1
    blank: bool
    # Signs of the 64 lowest frequencies (pHash), and of the next 64; None if there is no picture.
    outline: int | None = None
    detail: int | None = None


def look_of(pixels: Pixels, size: tuple[float, float], orientation: int, hashed: bool) -> Look:
    """`size` is the true width and height, which a reduced decode rounds up.

    An image that is not `hashed` gets only its brightness, and whether it is blank.
    """
    grey, top = _grey(pixels), np.iinfo(pixels.dtype).max
    box = 0, 0, min(size[0], grey.width), min(size[1], grey.height)
    small = np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box, 4), float)
    brightness, blank = round(float(small.mean()) / top, 4), bool(np.ptp(small) <= _FLAT)
    if blank and np.ptp(np.asarray(grey)) <= 4 * _FLAT:  # a speck vanishes from the thumbnail
        return Look(brightness, True)
    if blank or not hashed:
        return Look(brightness, False)
    small = small.T if orientation > 4 else small
    small = small[:: -1 if orientation in (3, 4, 7, 8) else 1]
    small = small[:, :: -1 if orientation in (2, 3, 6, 7) else 1]
    waves = _COSINES @ small @ _COSINES.T
    return Look(brightness, False, _signs(waves[:8, :8].ravel()), _signs(waves.ravel()[_FINE]))


def _grey(pixels: Pixels) -> Image.Image:
    """Transparent parts count as mid grey, so that a shape of any one colour stands out."""
    channels = pixels.shape[-1]
    if pixels.dtype == np.uint8 and channels < 4:
        return Image.fromarray(pixels[..., 0] if channels == 1 else pixels).convert("L")
    weights = enumerate((0.299, 0.587, 0.114) if channels > 1 else (1.0,))
    grey: Any = sum(pixels[..., channel] * np.float32(weight) for channel, weight in weights)
    if channels == 4:
        top = np.iinfo(pixels.dtype).max
        grey = top / 2 + (grey - top / 2) * pixels[..., 3] / top
    return Image.fromarray(grey)


def _signs(waves: Pixels) -> int:
    # Rounded, so that a symmetric picture's zeros do not take the sign of the machine's noise.
    waves = waves.round(3)
    return int.from_bytes(np.packbits(waves > np.sort(waves)[31]).tobytes())
