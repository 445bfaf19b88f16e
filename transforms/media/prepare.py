"""From a file's bytes, or an array of pixels, to what is stored."""

from typing import NamedTuple

import numpy as np
import simplejpeg

from schemas.dtypes import numpy_dtype
from schemas.pixels import Pixels, decode_stored, png_of

from ..core.errors import Reject
from ..core.findings import FindingType
from ..settings.features import ImageSettings
from . import geometry, jpeg
from .formats import read_other
from .perceptual_hash import Thumbnail
from .picture import Picture, picture_of

FRAMES_LEFT_OUT = FindingType(
    "frames_left_out",
    "warning",
    "Only the first page or frame is stored of {some_images}, where {detail} are left out. To "
    "keep them all, save each as a file of its own, or the stack as a .npy file.",
)
BLURRED_TARGET = FindingType(
    "blurred_target",
    "warning",
    "The target has only a few flat values in {some_images}, and --resize blends them at their "
    "edges. If they are class ids, give {flag}mask.",
)
IMAGE_ROTATED = FindingType(
    "image_rotated", "note", "Turned upright as their EXIF data asks: {some_images}."
)
IMAGE_CONVERTED = FindingType(
    "image_converted", "note", "Converted to a form that TensorFlow reads rightly: {some_images}."
)
ALPHA_FLATTENED = FindingType(
    "alpha_flattened", "note", "Transparent images are laid on white, to have no alpha channel."
)
DEPTH_SCALED = FindingType(
    "depth_scaled",
    "warning",
    "Scaled from 16 bits to 8, as JPEG or other images have: {some_images}.",
)

_JPEG_QUALITY = 95  # past this, files grow fast and look no better
_JPEG_MAX_SIDE = 65500

Changes = dict[FindingType, str]  # the detail of each note, for what the user did not ask for


class Stored(NamedTuple):
    data: bytes
    dtype: str
    shape: tuple[int, ...]
    format: str  # jpeg, png or raw
    given: tuple[int, ...] = ()  # the upright input's height and width
    thumbnail: Thumbnail | None = None  # of the input
    white: int | None = None  # as in Picture
    orientation: int = 1  # EXIF's, of the input


def from_file(data: bytes, settings: ImageSettings, check_ids: bool) -> tuple[Stored, Changes]:
    """What to store, and what was changed. `check_ids` also looks for blurred class ids."""

    def scale_for(width: int, height: int, orientation: int) -> float | None:
        if settings.resize:
            size = (width, height)
            return geometry.least_scale(size, orientation, settings.resize, settings.resize_mode)
        return None if orientation == 1 and settings.image_encoding in ("original", "jpeg") else 1

    picture = jpeg.read_jpeg(data, scale_for) if data.startswith(jpeg.SIGNATURE) else None
    picture = picture or read_other(data)
    form, changes = settings.image_encoding, Changes()
    if picture.orientation != 1:
        changes[IMAGE_ROTATED] = ""
    if picture.left_out:
        changes[FRAMES_LEFT_OUT] = picture.left_out
    if form == "original":
        form = "jpeg" if picture.format == "jpeg" else "png"
        if not picture.portable:
            changes[IMAGE_CONVERTED] = ""
    height, width, _ = picture.shape
    right_size = settings.resize in (None, (width, height)) and picture.orientation == 1
    if picture.portable and right_size and form == picture.format:
        stored = Stored(
            data, picture.dtype, picture.shape, form, (height, width), picture.thumbnail()
        )
        return stored, changes
    return _store(picture, form, settings, changes, check_ids)


def from_pixels(pixels: Pixels, settings: ImageSettings, check_ids: bool) -> tuple[Stored, Changes]:
    form = "png" if settings.image_encoding == "original" else settings.image_encoding
    return _store(picture_of(pixels), form, settings, {}, check_ids)


def conform(stored: Stored, channels: int, dtype: str) -> Stored:
    """The image with the dataset's channels and depth."""
    own = stored.shape[-1]
    if stored.dtype == dtype and (own == channels or (own == 1 and stored.format != "raw")):
        return stored
    if stored.format == "raw":
        pixels = np.frombuffer(stored.data, numpy_dtype(stored.dtype)).reshape(stored.shape)
    else:
        pixels = decode_stored(stored.data, own)
    pixels = converted(pixels, channels, dtype, stored.white)
    if stored.format == "raw":
        pixels = np.broadcast_to(pixels, (*pixels.shape[:2], channels))
    return _encoded(pixels, stored.format)


def _store(
    picture: Picture, form: str, settings: ImageSettings, changes: Changes, check_ids: bool
) -> tuple[Stored, Changes]:
    pixels = geometry.shaped(picture, settings.resize, settings.resize_mode)
    if form == "jpeg":
        if pixels.shape[-1] == 4:
            changes[ALPHA_FLATTENED] = ""
        if pixels.dtype != np.uint8:
            changes[DEPTH_SCALED] = ""
        pixels = converted(pixels, 3, "uint8", picture.white)
    given = picture.shape[1::-1] if picture.orientation > 4 else picture.shape[:2]
    if (
        check_ids
        and settings.resize
        and geometry.would_blur_ids(picture, settings.resize, settings.resize_mode)
    ):
        changes[BLURRED_TARGET] = ""
    white = picture.white if pixels.dtype == picture.dtype else None
    stored = _encoded(pixels, form)._replace(given=given, thumbnail=picture.thumbnail())
    return stored._replace(white=white, orientation=picture.orientation), changes


def converted(pixels: Pixels, channels: int, dtype: str, white: int | None) -> Pixels:
    """Lays alpha over white, and scales deeper values to 8 bits. Grey stays grey."""
    top = white or np.iinfo(pixels.dtype).max
    if pixels.shape[-1] == 4 != channels:
        color, alpha = pixels[..., :3].astype(np.uint32), pixels[..., 3:].astype(np.uint32)
        pixels = ((color * alpha + top * (top - alpha) + top // 2) // top).astype(pixels.dtype)
    if pixels.dtype != dtype:
        pixels = ((pixels.astype(np.uint32) * 255 + top // 2) // top).astype(np.uint8)
    return pixels


def _encoded(pixels: Pixels, form: str) -> Stored:
    pixels = np.ascontiguousarray(pixels)
    if form == "raw":
        data = pixels.astype(numpy_dtype(pixels.dtype.name), copy=False).tobytes()
    elif form == "jpeg":
        if max(pixels.shape) > _JPEG_MAX_SIDE:
            raise Reject("image_size", "it is too long for JPEG. Give --image_encoding png.")
        data = simplejpeg.encode_jpeg(
            pixels, _JPEG_QUALITY, "GRAY" if pixels.shape[-1] == 1 else "RGB"
        )
    else:
        data = png_of(pixels)
    return Stored(data, pixels.dtype.name, pixels.shape, form)
