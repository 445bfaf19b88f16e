"""Turns a stored image or array into a picture of a given size, with its annotations."""

import base64
import functools
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from ..pixels import Pixels, as_image, color16_codecs, is_color16_png
from .overlays import with_mask, with_objects

UNDRAWABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF")
_SMALLEST_SIDE = 8  # of an array that is drawn; a smaller one is a matrix
_CHANNELS = (1, 3, 4)
_OBJECTS = "image/object/"
_EDGES = ("xmin", "ymin", "xmax", "ymax")

Stored = bytes | Pixels  # a file, or its pixels


def fitted(value: Stored, side: int, enlarge: bool = False) -> Image.Image:
    """In RGB, and at most `side` pixels across. Raises one of UNDRAWABLE."""
    is_deep = isinstance(value, bytes) and is_color16_png(value)
    if isinstance(value, bytes) and not is_deep:
        image: Image.Image = Image.open(io.BytesIO(value), formats=_FORMATS)
        if image.mode.startswith(("I", "F")):
            image = as_image(_in_8_bits(np.asarray(image)))
    else:
        pixels: Any = color16_codecs().png_decode(value) if is_deep else value
        is_turned = (
            not is_deep and is_like_a_picture(pixels.shape) and _has_channels_first(pixels.shape)
        )
        image = as_image(_in_8_bits(np.moveaxis(pixels, 0, -1) if is_turned else pixels))
    if image.has_transparency_data:
        image = Image.alpha_composite(
            Image.new("RGBA", image.size, "silver"), image.convert("RGBA")
        )
    image.thumbnail((side, side))  # which decodes a JPEG at a small scale
    if enlarge and (times := side // max(image.size)) > 1:
        image = image.resize((image.width * times, image.height * times), Image.Resampling.NEAREST)
    return image.convert("RGB")


def annotated(image: Image.Image, objects: Sequence[Any], masks: Sequence[Stored]) -> Image.Image:
    for mask in masks:
        image = with_mask(image, mask)
    return with_objects(image, objects) if objects else image


def address_of(image: Image.Image, quality: int = 75) -> str:
    """A `data:` address."""
    image.save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def is_like_a_picture(shape: Sequence[int]) -> bool:
    shape = [*shape[1:], shape[0]] if _has_channels_first(shape) else shape
    has_channels = len(shape) == 2 or (len(shape) == 3 and shape[2] in _CHANNELS)
    return has_channels and min(shape[:2]) >= _SMALLEST_SIDE


def trouble_with_objects(features: Mapping[str, Any]) -> str:
    """Why another tool's boxes cannot be drawn truly, if so."""
    edges = [_values(features, f"{_OBJECTS}bbox/{edge}") for edge in _EDGES]
    others = (_values(features, _OBJECTS + key) for key in ("class/label", "class/text", "mask"))
    if any(edges) and len({*map(len, [*edges, *filter(None, others)])}) > 1:
        return "Its boxes are not drawn, since their lists differ in length."
    numbers = [x for own in (*edges, _values(features, "objects/bbox")) for x in own]
    if not all(isinstance(x, float) and -0.5 <= x <= 1.5 for x in numbers):
        return "Its boxes are not drawn, since their edges are no shares of the image, from 0 to 1."
    return ""


def objects_in(features: Mapping[str, Any]) -> list[dict[str, Any]]:
    """An Example's objects, under the keys of TensorFlow's detection code or those of TFDS."""
    values = functools.partial(_values, features)
    boxes = list(zip(*(values(f"{_OBJECTS}bbox/{edge}") for edge in _EDGES), strict=False))
    ids, names = values(f"{_OBJECTS}class/label"), values(f"{_OBJECTS}class/text")
    if not boxes and (flat := values("objects/bbox")):
        boxes = list(zip(flat[1::4], flat[::4], flat[3::4], flat[2::4], strict=False))
        ids = values("objects/label")
    masks = values(f"{_OBJECTS}mask")
    parts = (values(f"{_OBJECTS}keypoint/{part}") for part in ("x", "y", "visibility"))
    points = list(zip(*parts, strict=False))
    each, found = len(points) // max(1, len(boxes)), []
    for at, box in enumerate(boxes):
        number = ids[at] if at < len(ids) and isinstance(ids[at], int) else 0
        name = names[at] if at < len(names) and isinstance(names[at], bytes) else b"%d" % number
        found.append(
            dict(zip(_EDGES, box, strict=True))
            | {"id": number, "name": name.decode(errors="replace")}
            | {"mask": masks[at] if at < len(masks) and isinstance(masks[at], bytes) else None}
            | {"keypoints": points[at * each : (at + 1) * each]}
        )
    return found


def _values(features: Mapping[str, Any], key: str) -> list[Any]:
    if key not in features or not (kind := features[key].WhichOneof("kind")):
        return []
    found: list[Any] = getattr(features[key], kind).value[:]
    return np.array(found, np.uint32).view(np.float32).tolist() if kind == "float_list" else found


def _has_channels_first(shape: Sequence[int]) -> bool:
    return len(shape) == 3 and shape[0] in _CHANNELS and shape[2] not in _CHANNELS


def _in_8_bits(pixels: Any) -> Pixels:
    """Deep images seldom fill their range, and an array may have any."""
    if pixels.dtype == np.uint8:
        return np.atleast_3d(pixels)
    values = np.abs(pixels) if pixels.dtype.kind == "c" else pixels.astype(np.float32)
    values = np.where(np.isfinite(values), values, 0)
    low, high = min(0, float(values.min())), float(values.max())
    return np.atleast_3d(((values - low) * (255 / (high - low or 1))).astype(np.uint8))
