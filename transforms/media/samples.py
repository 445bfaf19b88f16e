"""Reads the exact values of the images that Pillow would scale, shift or cut to 8 bits."""

import re
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from schemas.pixels import Pixels, color16_codecs, is_color16_png

from ..core.errors import Reject
from .picture import MAX_PIXELS, damaged

_Tag = ExifTags.Base
_SIGNED, _PLANAR, _UNSPECIFIED = 2, 2, 0  # a TIFF's SampleFormat, layout and ExtraSamples
_AV1_CONFIG = re.compile(rb"\0\0..av1C\x81.(.)", re.DOTALL)
_AV1_DEEP, _AV1_TWELVE_BITS = 0x40, 0x20
_CODESTREAM = b"\xff\x4f\xff\x51"
_COMPONENTS = 40  # from the start of a JPEG 2000 codestream to its count of components


class Samples(NamedTuple):
    values: Pixels  # of any integer type
    white: int | None = None  # the value of full brightness, if the format states one


def exact_samples(image: Image.Image, data: bytes) -> Samples | None:
    """None if Pillow reads the values as they are. The image must not have been loaded."""
    if image.format == "PNG":
        return Samples(color16_codecs().png_decode(data)) if is_color16_png(data) else None
    readers = {"TIFF": _tiff, "JPEG2000": _jpeg2000, "AVIF": _avif, "PPM": _netpbm}
    reader = readers.get(image.format or "")
    return reader(image, data) if reader else None


def only_as_array(problem: str) -> Reject:
    return Reject("unsupported_image", f"{problem}. Save it as a .npy file to keep it exactly.")


def _tiff(image: Any, data: bytes) -> Samples | None:
    tags = image.tag_v2
    bits, signed = (
        max(tags.get(_Tag.BitsPerSample, (1,))),
        _SIGNED in tags.get(_Tag.SampleFormat, ()),
    )
    planar = tags.get(_Tag.PlanarConfiguration) == _PLANAR
    if _UNSPECIFIED in tags.get(_Tag.ExtraSamples, ()):
        raise only_as_array("it has bands that are neither colour nor alpha")
    if bits == 8 and signed:
        return Samples(np.asarray(image).view(np.int8))
    if bits == 12:
        return Samples(np.asarray(image), 4095)
    if bits <= 8 or image.mode == "F":
        return None
    if image.mode == "CMYK":
        raise only_as_array("it is 16-bit CMYK")
    # Pillow swaps the bytes of such numbers twice.
    swapped = image.mode == "I" and data.startswith(b"MM") and image.info["compression"] != "raw"
    if not (image.mode in ("RGB", "RGBA") or planar or swapped):
        return None
    values = color16_codecs().tiff_decode(data, index=image.tell())
    return Samples(np.moveaxis(values, 0, -1) if planar and values.ndim == 3 else values)


def _jpeg2000(image: Image.Image, data: bytes) -> Samples | None:
    start = 0 if data.startswith(_CODESTREAM) else data.index(_CODESTREAM, data.index(b"jp2c"))
    at = start + _COMPONENTS
    count = int.from_bytes(data[at : at + 2])
    # Each is the depth less one, with the top bit set if the values are signed.
    depths = set(data[at + 2 : at + 2 + 3 * count : 3])
    if depths == {7} or (depths == {15} and count == 1):
        return None
    if len(depths) > 1 or image.mode == "CMYK":
        raise only_as_array("its channels differ in depth, or are CMYK of other than 8 bits")
    bits = (depths.pop() & 0x7F) + 1
    return Samples(color16_codecs().jpeg2k_decode(data, planar=False), 2**bits - 1)


def _avif(image: Image.Image, data: bytes) -> Samples | None:
    flags = [found[0] for found in _AV1_CONFIG.findall(data) if found[0] & _AV1_DEEP]
    if not flags:
        return None
    frames = getattr(image, "n_frames", 1)
    if frames * image.width * image.height > MAX_PIXELS:
        problem = "its frames are too large to decode together"
        raise Reject("image_size", f"{problem}. Save each as a file of its own.")
    # All frames, since asking imagecodecs for one frame of a sequence can crash the process.
    values = color16_codecs().avif_decode(data)
    values = values[0] if frames > 1 else values
    if values.dtype == np.uint8:  # only a thumbnail or a gain map was deeper
        return None
    return Samples(values, 4095 if any(flag & _AV1_TWELVE_BITS for flag in flags) else 1023)


def _netpbm(image: Any, data: bytes) -> Samples | None:
    tile = image.tile[0]
    if image.mode not in ("L", "I", "RGB") or tile.codec_name == "raw":
        return None
    white, shape = tile.args[-1], (image.height, image.width, len(image.getbands()))
    count, dtype = shape[0] * shape[1] * shape[2], np.dtype(">u2" if white > 255 else "u1")
    if tile.codec_name == "ppm_plain":
        words = re.sub(rb"#[^\r\n]*", b"", data[tile.offset :]).split()[:count]
        values = np.fromiter(map(int, words), np.int64, count)
    else:
        values = np.frombuffer(data, dtype, count, tile.offset)
    if values.min() < 0 or values.max() > white:
        raise damaged(f"it has values outside its range of 0 to {white}")
    return Samples(values.astype(dtype.name).reshape(shape), white)
