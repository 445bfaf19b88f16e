"""What an image looks like, in a few numbers that survive resizing and recompression."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from schemas.pixels import Pixels, as_image

from .orientation import upright

SIDE = 32  # of the grey thumbnail that is hashed; a smaller image has no hash
_FLAT = 3  # grey levels, which JPEG's rounding alone can give
_AT_ONCE = 128  # thumbnails, which then stay within the CPU's cache
_COSINES = np.cos(np.outer(np.arange(12), np.arange(SIDE) + 0.5) * np.pi / SIDE)
_BANDS = np.array(sorted(range(144), key=lambda at: max(divmod(at, 12)) >= 8)[:128]).reshape(2, 64)


class Thumbnail(NamedTuple):
    greys: Pixels  # upright, and SIDE by SIDE
    top: int  # the value of white
    blank: bool
    is_hashed: bool


def thumbnail(
    pixels: Pixels, size: tuple[float, float], orientation: int, is_hashed: bool
) -> Thumbnail:
    """`size` is the true width and height, which a reduced decode rounds up."""
    if pixels.shape == (SIDE, SIDE, 1) and pixels.dtype == np.uint8 and size == (SIDE, SIDE):
        grey: Any = pixels
        values = pixels[..., 0]
    else:
        grey = _grey(pixels)
        box = 0, 0, min(size[0], grey.width), min(size[1], grey.height)
        small = grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box, 4)
        dtype = np.uint8 if small.mode == "L" else np.float32
        values = np.frombuffer(small.tobytes(), dtype).reshape(SIDE, SIDE)
    # Two corners settle it for most pictures, in a tenth of the time.
    is_flat = abs(values.item(0) - values.item(-1)) <= _FLAT and np.ptp(values) <= _FLAT
    blank = is_flat and np.ptp(np.asarray(grey)) <= 4 * _FLAT  # a speck vanishes from the thumbnail
    top = 256**pixels.itemsize - 1
    return Thumbnail(upright(values, orientation), top, bool(blank), is_hashed and not is_flat)


def looks_of(thumbnails: Sequence[Thumbnail]) -> Iterator[dict[str, Any]]:
    """Each one's `brightness` from 0 to 1, whether it is `blank`, and its hashes if it has any.

    `coarse_hash` has the signs of the 64 lowest frequencies (pHash), and `fine_hash` the next 64.
    """
    for start in range(0, len(thumbnails), _AT_ONCE):
        some = thumbnails[start : start + _AT_ONCE]
        greys = np.array([one.greys for one in some], float)
        means = (greys.sum(axis=(1, 2)) / SIDE**2).tolist()
        # Rounded, so that a symmetric picture's zeros do not take the sign of the machine's noise.
        waves = (_COSINES @ greys @ _COSINES.T).reshape(len(some), -1)[:, _BANDS].round(3)
        signs = np.packbits(waves > np.sort(waves)[..., 31:32]).view(">u8").reshape(-1, 2)
        for one, mean, (coarse, fine) in zip(some, means, signs.tolist(), strict=True):
            hashes = {"coarse_hash": coarse, "fine_hash": fine} if one.is_hashed else {}
            yield {"brightness": round(mean / one.top, 4), "blank": one.blank, **hashes}


def _grey(pixels: Pixels) -> Image.Image:
    """Transparent parts count as mid grey, so that a shape of any one colour stands out."""
    channels = pixels.shape[-1]
    if pixels.dtype == np.uint8 and channels < 4:
        if channels == 1:  # `as_image` takes three times as long
            return Image.frombytes("L", pixels.shape[1::-1], pixels.tobytes())
        return as_image(pixels).convert("L")
    weights = enumerate((0.299, 0.587, 0.114) if channels > 1 else (1.0,))
    grey: Any = sum(pixels[..., channel] * np.float32(weight) for channel, weight in weights)
    if channels == 4:
        top = np.iinfo(pixels.dtype).max
        grey = top / 2 + (grey - top / 2) * pixels[..., 3] / top
    return Image.fromarray(grey)
