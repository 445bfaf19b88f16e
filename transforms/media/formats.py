"""Decodes every other format, through Pillow. The format comes from the bytes, not the name."""

import contextlib
import io
import warnings
from collections.abc import Iterator

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from schemas.errors import DatasetError
from schemas.impostors import impostor
from schemas.pixels import Pixels

from ..core.errors import Reject
from ..parsing.arrays import load_array
from .orientation import Size, turned
from .pages import frames_left_out, tiff_pages
from .picture import Picture, check_size, damaged, picture_of
from .samples import exact_samples, only_as_array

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
        if found := impostor(data):
            raise Reject("unsupported_image", f"it is {found}.") from None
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
    if image.format == "TIFF":  # a thumbnail may come before the first page
        image.seek(tiff_pages(data)[0])
    check_size(*image.size)
    if image.format == "PNG":  # decoding alone skips the checksums that TensorFlow insists on
        Image.open(io.BytesIO(data), formats=_FORMATS).verify()
    return image


def orientation_of(image: Image.Image) -> int:
    tag = image.getexif().get(ExifTags.Base.Orientation)
    return tag if isinstance(tag, int) and 1 <= tag <= 8 else 1


def upright_size(data: bytes) -> tuple[Size, int]:
    """An image's size once it is upright, and its orientation, from its header alone."""
    with decoding(data):
        image = open_image(data)
        return turned(image.size, orientation := orientation_of(image)), orientation


def _read(data: bytes) -> Picture:
    image = open_image(data)
    form, left_out = (image.format or "").lower(), frames_left_out(image, data)
    exact = exact_samples(image, data)
    pixels = np.atleast_3d(_unsigned(exact.values) if exact else _pixels(image))
    plain = image.mode in (*_GREY, "P", "RGB", "RGBA", "I;16") and "transparency" not in image.info
    portable = plain and form in ("png", "jpeg")
    if pixels.shape[-1] == 2:  # grey with alpha, which TensorFlow has no shape for
        pixels, portable = pixels[..., [0, 0, 0, 1]], False
    return Picture(
        format=form,
        shape=pixels.shape,
        dtype=pixels.dtype.name,
        orientation=orientation_of(image),
        portable=portable,
        pixels=pixels,
        white=exact.white if exact else None,
        left_out=left_out,
    )


def _pixels(image: Image.Image) -> Pixels:
    image.load()
    if image.mode.startswith("I") or image.mode == "F":
        return _unsigned(np.asarray(image))
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image.convert("L" if image.mode in _GREY else "RGB"))


def _unsigned(values: Pixels) -> Pixels:
    if values.dtype.kind == "f" or values.min() < 0 or int(values.max()) > 65535:
        raise only_as_array("its values are not all integers from 0 to 65,535")
    return values.astype(np.uint8 if values.itemsize == 1 else np.uint16, copy=False)
