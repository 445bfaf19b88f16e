"""Columns whose values are arrays: each one's bytes, dtype and shape."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib import format as npy

from schemas.dtypes import numpy_dtype
from schemas.fields import NUMBER_DTYPES

from ..core.arrow import Array, binary_rows, to_numpy
from ..core.errors import Reject

ARRAY = pa.struct({"data": pa.large_binary(), "dtype": pa.string(), "shape": pa.list_(pa.int64())})


@dataclass(frozen=True)
class Header:
    """What the start of a `.npy` file says."""

    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype[Any]
    start: int  # of the values

    @property
    def num_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def read_header(file: IO[bytes], size: int) -> Header:
    """Checks a `.npy` file of `size` bytes without reading its values. Nothing is unpickled."""
    try:
        old = npy.read_magic(file) == (1, 0)
        parts = npy.read_array_header_1_0(file) if old else npy.read_array_header_2_0(file)
    except Exception as error:  # NumPy's parser of headers lets many kinds through
        if isinstance(error, OSError):
            raise
        raise Reject("bad_array", "this is not a .npy file. Save it with numpy.save.") from None
    header = Header(*parts, file.tell())
    dtype = header.dtype
    if dtype.name not in NUMBER_DTYPES and not (dtype.kind in "US" and dtype.itemsize):
        held = "Python objects, which are never unpickled" if dtype.hasobject else f"{dtype}"
        raise Reject(
            "unsupported_array",
            f"the array holds {held}. Save each part with a number dtype that TensorFlow has.",
        )
    if min(header.shape, default=0) < 0 or size != header.start + header.num_bytes:
        raise Reject(
            "bad_array",
            f"the file has {size:,} bytes, and its shape needs {header.start + header.num_bytes:,}."
            " It was cut off or appended to; save it again.",
        )
    return header


def load_array(data: bytes) -> Array:
    header = read_header(io.BytesIO(data), len(data))
    values = np.frombuffer(data, header.dtype, offset=header.start)
    return values.reshape(header.shape, order="F" if header.fortran else "C")


def rows_column(rows: Array) -> pa.Array:
    """A column with one value for each step along the first axis."""
    if rows.dtype.kind in "US":
        if rows.ndim > 1:
            raise Reject(
                "unsupported_array", "a record can hold one text, not an array of them. Join them."
            )
        kind = pa.large_string() if rows.dtype.kind == "U" else pa.large_binary()
        return pa.array(rows.tolist(), kind)  # Arrow's own conversion stops at a NUL
    rows = rows.astype(numpy_dtype(rows.dtype.name), copy=False)
    if rows.ndim == 1 and (rows.dtype.kind in "biu" or rows.dtype.name in ("float32", "float64")):
        return pa.array(rows)
    count, shape = len(rows), np.array(rows.shape[1:], np.int64)
    shapes = pa.ListArray.from_arrays(np.arange(count + 1) * len(shape), np.tile(shape, count))
    parts = [binary_rows(rows), pa.repeat(rows.dtype.name, count), shapes]
    return pa.StructArray.from_arrays(parts, fields=list(ARRAY))


def arrays_column(arrays: Sequence[Array | None]) -> pa.Array:
    """A column of number arrays that may differ in shape."""
    return pa.array([None if array is None else array_value(array) for array in arrays], ARRAY)


def array_value(array: Array) -> dict[str, Any]:
    data = array.astype(numpy_dtype(array.dtype.name), copy=False).tobytes()
    return {"data": data, "dtype": array.dtype.name, "shape": array.shape}


def to_array(value: dict[str, Any]) -> Array:
    return np.frombuffer(value["data"], numpy_dtype(value["dtype"])).reshape(value["shape"])


def shapes_of(arrays: pa.Array) -> Array:
    """One row for each shape. The arrays have one rank, and none is null."""
    return to_numpy(pc.struct_field(arrays, "shape").flatten()).reshape(len(arrays), -1)


def read_numbers(data: bytes) -> Array:
    array = load_array(data)
    if array.dtype.kind in "US":
        raise Reject("unsupported_array", "the array holds text. Put it in the table.")
    return array
