"""Decodes images to arrays, for the NumPy reader and for the build alike."""

import io
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image

from .errors import DatasetError

Pixels = npt.NDArray[Any]  # height x width x channels, uint8 or uint16

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_DEPTH, _PNG_COLOR = 24, 25  # offsets in the header chunk


def color16_codecs() -> Any:
    """The library for 16-bit colour, which Pillow would cut to 8 bits without a word."""
    try:
        import imagecodecs
    except ImportError:
        raise DatasetError(
            "16-bit colour images need Shardsmith's color16 extra: pip install imagecodecs"
        ) from None
    return imagecodecs


def is_color16_png(data: bytes) -> bool:
    return data.startswith(PNG_SIGNATURE) and data[_PNG_DEPTH] == 16 and data[_PNG_COLOR] != 0


def decode_stored(data: bytes, channels: int) -> Pixels:
    """The pixels of a stored JPEG or PNG, as TensorFlow gives them."""
    if is_color16_png(data):
        pixels: Pixels = color16_codecs().png_decode(data)
        return pixels
    with Image.open(io.BytesIO(data), formats=("JPEG", "PNG")) as image:
        if image.mode == "I;16":
            return np.repeat(np.asarray(image)[..., None], channels, axis=2)
        return np.atleast_3d(np.array(image.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])))
