"""Decodes images to arrays, for the NumPy reader and for the build alike."""

import io
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image

from .errors import DatasetError

Pixels = npt.NDArray[Any]  # height x width x channels, uint8 or uint16

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_DEPTH, _PNG_COLOR = 24, 25  # offsets in the header chunk


def color16_codecs() -> Any:
    """The library for 16-bit colour and other depths whose values Pillow would change."""
    try:
        import imagecodecs
    except ImportError:
        raise DatasetError(
            "To keep the values of 16-bit colour, and of deep AVIF, JPEG 2000 and TIFF images, "
            "Shardsmith needs its color16 extra: pip install imagecodecs"
        ) from None
    return imagecodecs


def is_color16_png(data: bytes) -> bool:
    return data.startswith(PNG_SIGNATURE) and data[PNG_DEPTH] == 16 and data[_PNG_COLOR] != 0


def as_image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def png_of(pixels: Pixels) -> bytes:
    if pixels.dtype == np.uint16 and pixels.shape[-1] > 1:
        return bytes(color16_codecs().png_encode(pixels))
    file = io.BytesIO()
    as_image(pixels).save(file, "PNG", compress_level=3)
    return file.getvalue()


def decode_stored(data: bytes, channels: int) -> Pixels:
    """The pixels of a stored JPEG or PNG, as TensorFlow gives them."""
    if is_color16_png(data):
        pixels: Pixels = color16_codecs().png_decode(data)
        return pixels
    with Image.open(io.BytesIO(data), formats=("JPEG", "PNG")) as image:
        if image.mode == "I;16":
            return np.repeat(np.asarray(image)[..., None], channels, axis=2)
        return np.atleast_3d(np.array(image.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])))


def resized(pixels: Pixels, size: tuple[int, int], resample: str) -> Pixels:
    """What `tf.image.resize` gives, step for step in float32, rounded to the same dtype."""
    rows, columns = (
        (np.arange(new, dtype=np.float32) + 0.5) * (np.float32(old) / np.float32(new))
        for old, new in zip(pixels.shape, size, strict=False)
    )
    if resample == "nearest":
        picked = pixels.take(rows.astype(int), 0, mode="clip")
        return picked.take(columns.astype(int), 1, mode="clip")
    (above, below, down), (left, right, across) = _neighbours(rows), _neighbours(columns)

    def blended(which: Pixels) -> Pixels:
        lines = pixels.take(which, 0, mode="clip")
        low, high = (lines.take(one, 1, mode="clip").astype(np.float32) for one in (left, right))
        line: Pixels = low + (high - low) * across[:, None]
        return line

    top, bottom = blended(above), blended(below)
    result: Pixels = (top + (bottom - top) * down[:, None, None] + 0.5).astype(pixels.dtype)
    return result


def _neighbours(centres: Pixels) -> tuple[Pixels, Pixels, Pixels]:
    """The pixels on either side of each new pixel's centre, and the second one's weight."""
    places = centres - 0.5
    return np.floor(places).astype(int), np.ceil(places).astype(int), places - np.floor(places)
