"""Finds out whether some bytes of a record are an image file, and checks it without changing it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.pixels import PNG_SIGNATURE

from ..core.arrow import Mask, to_numpy
from ..core.errors import Reject
from .formats import read_other
from .jpeg import SIGNATURE, read_jpeg
from .picture import Picture

# Each mark is long enough that raw pixels will hardly start with it by chance.
_MARKS = re.compile(
    rb"""(?sx) \xff\xd8\xff [\xc0\xc2\xc4\xdb\xe0-\xef\xfe] | \x89PNG\r\n\x1a\n | GIF8[79]a.*\x00
    | RIFF....WEBP | BM....\0\0\0\0..\0\0[\x0c-\x7c]\0\0\0"""
)
_TIFF = (b"II*\0", b"MM\0*")


def may_be_images(values: pa.Array) -> Mask:
    """Which binary values start like a JPEG or PNG file."""
    starts = (to_numpy(pc.starts_with(values, mark)) for mark in (SIGNATURE, PNG_SIGNATURE))
    found: Mask = np.logical_or(*starts)
    return found


def embedded_image(data: bytes) -> Picture | None:
    """None if the bytes are no image. Raises Reject if they start as one and do not decode."""
    if _MARKS.match(data[:1024]):
        jpeg = read_jpeg(data, lambda *_: None) if data.startswith(SIGNATURE) else None
        return jpeg or read_other(data)
    try:  # TIFF's mark is also the int32 2,771,273, so it proves nothing
        return read_other(data) if data.startswith(_TIFF) else None
    except Reject:
        return None
