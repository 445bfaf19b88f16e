"""An image that has passed its checks."""

from dataclasses import dataclass

from schemas.pixels import Pixels

from ..errors import Reject
from .look import SIDE, Look, look_of

MAX_PIXELS = 128_000_000  # TensorFlow decodes at most 2^29 bytes


@dataclass(frozen=True)
class Picture:
    format: str  # of its file, in lower case
    shape: tuple[int, int, int]  # at full size, as stored, so before any rotation
    dtype: str
    orientation: int  # EXIF's, 1 to 8
    portable: bool  # TensorFlow and Pillow both read the file rightly as it is
    pixels: Pixels | None  # None if they were not asked for
    scale: float = 1.0  # of `pixels` and `preview`
    preview: Pixels | None = None  # in grey, if there are no `pixels`

    def look(self) -> Look:
        pixels = self.preview if self.pixels is None else self.pixels
        assert pixels is not None
        size = self.shape[1] * self.scale, self.shape[0] * self.scale
        return look_of(pixels, size, self.orientation, min(self.shape[:2]) >= SIDE)


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise Reject(
            "image_size",
            f"the image has {width:,} x {height:,} pixels, and must have between 1 and "
            f"{MAX_PIXELS:,}. Cut it into tiles, or scale it down.",
        )


def damaged(detail: object) -> Reject:
    return Reject("bad_image", f"the image is damaged ({detail}). Replace or remove it.")
