"""Tells whether one bytes value is text, an image, a tensor, a .npy file or raw data."""

import functools
import io
import math
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.message import DecodeError
from numpy.lib import format as npy

from schemas.dtypes import numpy_dtype
from schemas.example import TensorProto
from schemas.foreign import CONTROLS
from transforms.core.arrow import buffers
from transforms.core.errors import Reject
from transforms.media.embedded import embedded_image
from transforms.parsing.arrays import read_header

Sort = Literal["empty", "text", "image", "broken image", "tensor", "npy", "raw"]

# TensorFlow's DataType numbers.
_DTYPES = {
    1: "float32",
    2: "float64",
    3: "int32",
    4: "uint8",
    5: "int16",
    6: "int8",
    7: "string",
    8: "complex64",
    9: "int64",
    10: "bool",
    14: "bfloat16",
    17: "uint16",
    18: "complex128",
    19: "float16",
    22: "uint32",
    23: "uint64",
}
_SHORT_BYTES = 100  # such values are mostly categories, which repeat


class Content(NamedTuple):
    sort: Sort
    dtype: str = ""
    shape: tuple[int, ...] = ()
    format: str = ""  # of an image; or why it is broken
    decodes: bool = False  # TensorFlow is sure to read it rightly
    start: int = 0  # of a .npy file's values


_IS_CONTROL = np.array([bool(CONTROLS.match(bytes([n]))) for n in range(256)])
EMPTY, TEXT, _RAW = Content("empty"), Content("text"), Content("raw")


def content_of(data: bytes) -> Content:
    return _short(data) if len(data) <= _SHORT_BYTES else _content_of(data)


def are_text(values: pa.Array) -> bool:
    """True only if `content_of` would call each of these text, or empty."""
    try:
        values.cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    # Of all other contents, only a WebP file may start with no control character.
    is_riff = pc.any(pc.starts_with(values, "RIFF")).as_py()
    return not (is_riff or _IS_CONTROL[buffers(values)[1]].any())


def _content_of(data: bytes) -> Content:
    if not data:
        return EMPTY
    try:
        if picture := embedded_image(data):
            decodes = picture.portable or picture.format == "png"
            return Content("image", picture.dtype, picture.shape, picture.format, decodes)
    except Reject as reject:
        return Content("broken image", format=reject.message.partition(". ")[0])
    return _tensor(data) or _npy(data) or (TEXT if _is_text(data) else _RAW)


_short = functools.lru_cache(maxsize=1 << 12)(_content_of)


def _is_text(data: bytes) -> bool:
    try:
        return not CONTROLS.search(data) and bool(data.decode())
    except UnicodeDecodeError:
        return False


def _tensor(data: bytes) -> Content | None:
    """Recognizes what `tf.io.serialize_tensor` writes: a dtype, a shape and its values."""
    if data[:3:2] != b"\x08\x12" or data[1] not in _DTYPES:
        return None
    try:
        message = TensorProto.FromString(data)
    except DecodeError:
        return None
    dtype, shape = _DTYPES[data[1]], tuple(axis.size for axis in message.tensor_shape.dim)
    if dtype != "string" and (size := len(message.tensor_content)):
        width = 2 if dtype == "bfloat16" else numpy_dtype(dtype).itemsize
        if size != math.prod(shape) * width:
            return None
    return Content("tensor", dtype, shape, decodes=True) if min(shape, default=0) >= 0 else None


def _npy(data: bytes) -> Content | None:
    if not data.startswith(npy.MAGIC_PREFIX):
        return None
    try:
        header = read_header(io.BytesIO(data), len(data))
    except Reject:
        return None
    plain = not header.fortran and header.dtype.kind not in "US" and header.dtype.str[0] != ">"
    return Content("npy", header.dtype.name, header.shape, decodes=plain, start=header.start)
