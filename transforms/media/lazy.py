"""Images as the user's function gets them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from schemas.pixels import as_image

from ..core.findings import FindingType
from . import geometry
from .picture import Picture
from .prepare import FRAMES_LEFT_OUT, converted

TRANSFORM_GOT_8_BITS = FindingType(
    "transform_got_8_bits",
    "warning",
    "Pillow has no deeper colour, so the function got 8 bits of {some_images}. An image that it "
    "returns unchanged keeps its values. To work on them exactly, save them as .npy files.",
)

Note = Callable[[FindingType, int, str], None]  # takes a note's type, count and detail


class LazyImage(Image.Image):
    """Upright and checked, but read and decoded only when it is first touched."""

    def __init__(
        self, read: Callable[[], bytes], decode: Callable[[bytes], Picture], note: Note
    ) -> None:
        # Pillow's own attributes are left out, so that asking for any of them leads below.
        self._read, self._decode = read, decode
        self._note, self._left_out = note, ""
        self._loaded: tuple[bytes, int] | None = None  # the file, and a digest of its pixels

    def __getattr__(self, name: str) -> Any:
        if name not in _PILLOWS or "_read" not in vars(self) or self._loaded is not None:
            raise AttributeError(name)
        data = self._read()
        picture = self._decode(data)
        pixels = geometry.shaped(picture, None, "stretch")
        if pixels.dtype != np.uint8 and pixels.shape[-1] > 1:  # Pillow has no 16-bit colour
            pixels = converted(pixels, pixels.shape[-1], "uint8", picture.white)
            self._note(TRANSFORM_GOT_8_BITS, 1, "")
        if picture.left_out:
            self._left_out = picture.left_out
            self._note(FRAMES_LEFT_OUT, 1, picture.left_out)
        image = as_image(pixels).copy()
        vars(self).update({**vars(image), **vars(self)})
        self._loaded = data, _digest(image)
        return getattr(self, name)

    def unchanged_file(self) -> bytes | None:
        """The file's bytes, unless the function has drawn on the image or shrunk it in place."""
        if self._loaded is None:
            return self._read()
        if _digest(self) != self._loaded[1]:
            return None
        if self._left_out:  # the encoder notes this file again, and it must count once
            self._note(FRAMES_LEFT_OUT, -1, self._left_out)
            self._left_out = ""
        return self._loaded[0]


_PILLOWS = frozenset(vars(Image.Image()))


def _digest(image: Image.Image) -> int:
    return xxhash.xxh3_64_intdigest(f"{image.mode}{image.size}".encode() + image.tobytes())
