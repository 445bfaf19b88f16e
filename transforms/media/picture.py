"""An image that has passed its checks."""

from typing import NamedTuple

from schemas.pixels import Pixels

from ..core.errors import Reject
from .perceptual_hash import SIDE, Thumbnail, thumbnail

MAX_PIXELS = 128_000_000  # TensorFlow decodes at most 2^29 bytes


class Picture(NamedTuple):
    format: str  # of its file, in lower case
    shape: tuple[int, int, int]  # at full size, as stored, so before any rotation
    dtype: str
    orientation: int  # EXIF's, 1 to 8
    portable: bool  # TensorFlow and Pillow both read the file rightly as it is
    pixels: Pixels | None  # None if they were not asked for
    scale: float = 1.0  # of `pixels` and `preview`
    preview: Pixels | None = None  # in grey, if there are no `pixels`
    white: int | None = None  # the value of full brightness, such as 4095; None for the dtype's top
    left_out: str = ""  # the file's other pages or frames, such as "3 of 4 pages"

    def thumbnail(self) -> Thumbnail:
        pixels = self.preview if self.pixels is None else self.pixels
        assert pixels is not None
        size = self.shape[1] * self.scale, self.shape[0] * self.scale
        return thumbnail(pixels, size, self.orientation, min(self.shape[:2]) >= SIDE)


def picture_of(pixels: Pixels) -> Picture:
    shape = (*pixels.shape, 1) if pixels.ndim == 2 else pixels.shape
    if len(shape) != 3 or shape[2] not in (1, 3, 4) or pixels.dtype.name not in ("uint8", "uint16"):
        raise Reject(
            "unsupported_image",
            f"the array is {pixels.dtype.name} {pixels.shape}, and an image is uint8 or uint16, "
            "height x width x 1, 3 or 4. Convert it, or keep it as an array.",
        )
    check_size(shape[1], shape[0])
    pixels = pixels.reshape(shape).astype(pixels.dtype.name, copy=False)
    return Picture("raw", (shape[0], shape[1], shape[2]), pixels.dtype.name, 1, False, pixels)


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise Reject(
            "image_size",
            f"the image has {width:,} x {height:,} pixels, and must have between 1 and "
            f"{MAX_PIXELS:,}. Cut it into tiles, or scale it down.",
        )


def damaged(detail: object) -> Reject:
    return Reject("bad_image", f"the image is damaged ({detail}). Replace or remove it.")
