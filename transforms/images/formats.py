"""Decodes every other format, through Pillow. The format comes from the bytes, not the name."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from schemas.errors import DatasetError
from schemas.pixels import Pixels, color16_codecs, is_color16_png

from ..cells.arrays import load_array
from ..errors import Reject
from .picture import Picture, check_size, damaged, picture_of

# Not all that Pillow has: some of its readers start other programs.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "JPEG2000", "PPM")
_GREY = ("1", "L")


def read_other(data: bytes) -> Picture:
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        return picture_of(load_array(data))
    with decoding(data):
        return _read(data)


@contextlib.contextmanager
def decoding(data: bytes) -> Iterator[None]:
    """Turns what a decoder raises into a reject."""
    if not data:
        raise damaged("the file is empty")
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except UnidentifiedImageError:
        raise Reject(
            "unsupported_image",
            "this is not an image, or not in a format that can be decoded. Convert it to JPEG or "
            "PNG, or remove it.",
        ) from None
    except (Reject, DatasetError, MemoryError):
        raise
    except Exception as error:  # decoders raise all kinds on bad bytes, and here is no other input
        raise damaged(error) from None


def open_image(data: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    check_size(*image.size)
    if image.format == "PNG":  # decoding alone skips the checksums that TensorFlow insists on
        Image.open(io.BytesIO(data), formats=_FORMATS).verify()
    return image


def orientation_of(image: Image.Image) -> int:
    turned = image.getexif().get(ExifTags.Base.Orientation)
    return turned if isinstance(turned, int) and 1 <= turned <= 8 else 1


def _read(data: bytes) -> Picture:
    image = open_image(data)
    form = (image.format or "").lower()
    if is_color16_png(data):
        pixels = color16_codecs().png_decode(data)
        portable = pixels.shape[-1] != 2 and "transparency" not in image.info
    elif form == "tiff" and _is_color16_tiff(image):
        pixels, portable = color16_codecs().tiff_decode(data), False
        pixels = pixels if pixels.shape[-1] <= 4 else np.moveaxis(pixels, 0, -1)
    elif form == "ppm" and _is_color16_ppm(image):
        raise Reject("unsupported_image", "it is a 16-bit colour PPM. Save it as PNG.")
    else:
        pixels = _pixels(image)
        plain = (
            image.mode in (*_GREY, "P", "RGB", "RGBA", "I;16") and "transparency" not in image.info
        )
        portable = plain and (form == "png" or (form == "jpeg" and image.mode != "CMYK"))
    pixels = np.atleast_3d(pixels)
    if pixels.shape[-1] == 2:  # grey with alpha, which TensorFlow has no shape for
        pixels = pixels[..., [0, 0, 0, 1]]
    return Picture(form, pixels.shape, pixels.dtype.name, orientation_of(image), portable, pixels)


def _is_color16_tiff(image: Image.Image) -> bool:
    bits = np.atleast_1d(image.getexif().get(ExifTags.Base.BitsPerSample, 8))
    return bool(bits.max() > 8) and image.mode in ("RGB", "RGBA")


def _is_color16_ppm(image: Any) -> bool:
    tile = image.tile[0]
    return bool(image.mode == "RGB" and tile.codec_name != "raw" and tile.args[-1] > 255)


def _pixels(image: Image.Image) -> Pixels:
    image.load()
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise Reject(
                "unsupported_image",
                "its pixels do not fit 16 bits. Save it as a .npy file to keep them exactly.",
            )
        return values.astype(np.uint16)
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image.convert("L" if image.mode in _GREY else "RGB"))
