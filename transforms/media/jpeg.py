"""Checks a JPEG by a strict decode, at the smallest scale that will do."""

import math
import re
import struct
import warnings
from collections.abc import Callable
from typing import NamedTuple

import simplejpeg
from PIL import ExifTags, Image

from ..core.errors import Reject
from .perceptual_hash import SIDE
from .picture import Picture, check_size, damaged

SIGNATURE = b"\xff\xd8\xff"
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_HUFFMAN_FRAMES = (0xC0, 0xC1, 0xC2)
_USUAL_SAMPLING = (b"\x22\x11\x11", b"\x21\x11\x11", b"\x11\x11\x11", b"\x11")
_SCAN, _EXIF, _ADOBE = 0xDA, 0xE1, 0xEE


class _Header(NamedTuple):
    frame: int
    bits: int
    height: int
    width: int
    components: int
    sampling: bytes  # of each component
    orientation: int
    essentials: bytes  # the segments that decoding needs
    scan: int  # where the image data starts


def read_jpeg(data: bytes, scale_for: Callable[[int, int, int], float | None]) -> Picture | None:
    """Decodes a JPEG strictly. Returns None for the rare valid forms that only Pillow reads.

    `scale_for(width, height, orientation)` gives the least scale wanted, or None for no pixels.
    """
    header = _header(data)
    if header.bits != 8:
        raise Reject("unsupported_image", f"it is a {header.bits}-bit JPEG. Save it as PNG.")
    check_size(header.width, header.height)
    # The decoder stops at its first warning, so the harmless ones from metadata must go.
    bare = header.essentials + memoryview(data)[header.scan :]
    if header.sampling not in _USUAL_SAMPLING and not _has_known_form(bare):
        return None
    portable = header.frame in _HUFFMAN_FRAMES and header.components in (1, 3)
    wanted = scale_for(header.width, header.height, header.orientation)
    wanted = 1.0 if wanted is None and not portable else wanted
    least = SIDE / min(header.width, header.height) if wanted is None else wanted
    scale = min(1, 2 ** math.ceil(math.log2(max(least, 1 / 8))))
    grey = header.components == 1 or wanted is None
    try:
        pixels = simplejpeg.decode_jpeg(
            bare,
            "GRAY" if grey else "RGB",
            min_height=math.ceil(header.height * scale),
            min_width=math.ceil(header.width * scale),
            strict=True,
        )
    except ValueError as error:
        if not _has_known_form(bare):
            return None
        raise damaged(error) from None
    shape = (header.height, header.width, 1 if header.components == 1 else 3)
    if wanted is None:
        return Picture("jpeg", shape, "uint8", header.orientation, portable, None, scale, pixels)
    return Picture("jpeg", shape, "uint8", header.orientation, portable, pixels, scale)


def _has_known_form(data: bytes) -> bool:
    try:
        simplejpeg.decode_jpeg_header(data)
    except (ValueError, KeyError):
        return False
    return True


def _header(data: bytes) -> _Header:
    at, kept, orientation = 2, [data[:2]], None
    frame: tuple[int, int, int, int, int, bytes] | None = None
    while match := _MARKER.search(data, at):  # a search, since cameras leave stray bytes
        first, start = match.span()
        marker = data[first + 1]
        if marker == _SCAN and frame:
            return _Header(*frame, orientation or 1, b"".join(kept), first)
        at = start + (size if (size := int.from_bytes(data[start : start + 2])) > 2 else 2)
        if marker < 0xE0 or marker == _ADOBE:
            kept.append(data[first:at])
            if marker in _FRAMES and len(data) >= start + 8:
                bits, height, width, components = struct.unpack_from(">BHHB", data, start + 2)
                frame = marker, bits, height, width, components, data[start + 9 : at : 3]
        elif marker == _EXIF and data.startswith(b"Exif\0\0", start + 2):
            orientation = orientation or _orientation(data[start + 2 : at])
    raise damaged("it ends before its image data")


def _orientation(segment: bytes) -> int:
    """Reads the EXIF orientation. Damaged EXIF data gives 1, as it does in viewers."""
    exif = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            exif.load(segment)
            found = exif.get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, OSError, struct.error):
        return 1
    return found if isinstance(found, int) and 1 <= found <= 8 else 1
