"""What an image looks like, in a few numbers that survive resizing and recompression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from schemas.pixels import Pixels, as_image

from .orientation import upright

SIDE = 32  # of the grey thumbnail that is hashed; a smaller image has no hash
_FLAT = 3  # grey levels, which JPEG's rounding alone can give
_COSINES = np.cos(np.outer(np.arange(12), np.arange(SIDE) + 0.5) * np.pi / SIDE)
_BANDS = np.array(sorted(range(144), key=lambda at: max(divmod(at, 12)) >= 8)[:128]).reshape(2, 64)


@dataclass(frozen=True)
class PerceptualHash:
    brightness: float  # the mean grey, from 0 to 1
    blank: bool
    # Signs of the 64 lowest frequencies (pHash), and of the next 64; None if there is no picture.
    coarse_hash: int | None = None
    fine_hash: int | None = None


def perceptual_hash(
    pixels: Pixels, size: tuple[float, float], orientation: int, hashed: bool
) -> PerceptualHash:
    """`size` is the true width and height, which a reduced decode rounds up.

    An image that is not `hashed` gets only its brightness, and whether it is blank.
    """
    grey, top = _grey(pixels), 256**pixels.itemsize - 1
    box = 0, 0, min(size[0], grey.width), min(size[1], grey.height)
    small = np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box, 4), float)
    brightness = round(float(small.sum()) / small.size / top, 4)
    blank = bool(small.max() - small.min() <= _FLAT)
    if blank and np.ptp(np.asarray(grey)) <= 4 * _FLAT:  # a speck vanishes from the thumbnail
        return PerceptualHash(brightness, True)
    if blank or not hashed:
        return PerceptualHash(brightness, False)
    # Rounded, so that a symmetric picture's zeros do not take the sign of the machine's noise.
    waves = (_COSINES @ upright(small, orientation) @ _COSINES.T).take(_BANDS).round(3)
    signs = np.packbits(waves > np.sort(waves)[:, 31:32]).view(">u8")
    return PerceptualHash(brightness, False, *signs.tolist())


def _grey(pixels: Pixels) -> Image.Image:
    """Transparent parts count as mid grey, so that a shape of any one colour stands out."""
    channels = pixels.shape[-1]
    if pixels.dtype == np.uint8 and channels < 4:
        image = as_image(pixels)
        return image if channels == 1 else image.convert("L")
    weights = enumerate((0.299, 0.587, 0.114) if channels > 1 else (1.0,))
    grey: Any = sum(pixels[..., channel] * np.float32(weight) for channel, weight in weights)
    if channels == 4:
        top = np.iinfo(pixels.dtype).max
        grey = top / 2 + (grey - top / 2) * pixels[..., 3] / top
    return Image.fromarray(grey)
