"""Counts the pages or frames of an image file, of which only the first is stored."""

import io
import struct
from collections.abc import Iterator
from typing import Any

from PIL import ExifTags, Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2

_NOT_A_PAGE = 0b101  # the bits of NewSubfileType for a reduced copy and a transparency mask
_REDUCED = 2  # in the older SubfileType
_BIG_TIFF = 43


def tiff_pages(data: bytes) -> list[int]:
    """The numbers of a TIFF's images that are pages, and not thumbnails or levels of a pyramid."""
    return [number for number, is_page in enumerate(_directories(data)) if is_page] or [0]


def frames_left_out(image: Any, data: bytes) -> str:
    """Returns a text such as "3 of 4 pages", or "". The image must not have been loaded.

    The further images of an MPO JPEG are previews or depth maps, and do not count.
    """
    count = 1
    if image.format == "TIFF":
        count = len(tiff_pages(data))
    elif image.format == "PPM":  # such files may be joined end to end, each with its header
        count = data.count(data[: image.tile[0].offset])
    elif image.format == "GIF":
        count = _count_gif(data)
    elif image.format in ("PNG", "WEBP", "AVIF"):
        count = getattr(image, "n_frames", 1)
    noun = "pages" if image.format == "TIFF" else "frames"
    return f"{count - 1:,} of {count:,} {noun}" if count > 1 else ""


def _directories(data: bytes) -> Iterator[bool]:
    """Reads only the tags, since Pillow cannot seek past an image that it cannot decode."""
    file, seen = io.BytesIO(data), set()
    tags = ImageFileDirectory_v2(data[: 16 if data[2] == _BIG_TIFF else 8])
    while tags.next and tags.next not in seen and tags.next < len(data):
        seen.add(tags.next)
        file.seek(tags.next)
        tags.load(file)
        reduced = tags.get(ExifTags.Base.SubfileType) == _REDUCED
        yield not (reduced or tags.get(ExifTags.Base.NewSubfileType, 0) & _NOT_A_PAGE)


def _count_gif(data: bytes) -> int:
    """Counts as far as the frames can be read. A damaged later frame does not spoil the first."""
    image = Image.open(io.BytesIO(data), formats=["GIF"])
    try:
        return int(getattr(image, "n_frames", 1))
    except (OSError, ValueError, IndexError, struct.error):
        return image.tell() + 1
