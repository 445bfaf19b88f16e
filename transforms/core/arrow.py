"""Moves between Arrow arrays and NumPy without a Python object for each value."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

Array = npt.NDArray[Any]
Mask = npt.NDArray[np.bool_]


def single(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The column in one piece, copied only if it is in several."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_numpy(array: pa.Array | pa.ChunkedArray) -> Array:
    """An array that has no nulls."""
    values: Array = single(array).to_numpy(zero_copy_only=False)
    return values


def valid(array: pa.Array) -> Mask:
    return to_numpy(array.is_valid()) if array.null_count else np.ones(len(array), bool)


def allocate(size: int) -> Array:
    """Bytes from Arrow's pool, which reuses them; NumPy would ask the system for new pages."""
    return np.frombuffer(pa.allocate_buffer(size), np.uint8)


def buffers(strings: pa.Array) -> tuple[Array, Array]:
    """The offsets and bytes of a string or binary array. The offsets start at zero."""
    large = pa.types.is_large_binary(strings.type) or pa.types.is_large_string(strings.type)
    if not len(strings):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    _, offset_buffer, data = strings.buffers()
    count = strings.offset + len(strings) + 1
    offsets = np.frombuffer(offset_buffer, np.int64 if large else np.int32, count)[strings.offset :]
    content = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return (offsets - offsets[0] if offsets[0] else offsets), content


def binary(offsets: Array, data: Array | bytes) -> pa.Array:
    """The large_binary array whose value i is `data[offsets[i]:offsets[i + 1]]`."""
    parts = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, parts)


def byte_ranges(data: Array, starts: Array, stops: Array) -> pa.Array:
    """A copy of each of these ranges, which must be in order, as one binary value."""
    if not len(starts):
        return pa.array([], pa.large_binary())
    return binary(np.column_stack([starts, stops]).ravel(), data).take(np.arange(len(starts)) * 2)


def binary_rows(values: Array) -> pa.Array:
    """The bytes of each row of an array, as one binary value."""
    data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    return binary(np.arange(len(values) + 1) * (len(data) // max(1, len(values))), data)


def spread(values: pa.Array, present: Mask) -> pa.Array:
    """Undoes a filter: the values where `present` is true, and null elsewhere."""
    if len(values) == len(present):
        return values
    return values.take(pa.array(np.cumsum(present) - 1, mask=~present))


def regrouped(items: pa.Array, lengths: Array, present: Mask) -> pa.Array:
    """Lists of these lengths, and null where `present` is false."""
    ends = np.append(0, np.cumsum(lengths, dtype=np.int64))
    return pa.LargeListArray.from_arrays(ends, items, mask=pa.array(~present))


def list_lengths(lists: pa.Array) -> Array:
    """0 for a null list."""
    return to_numpy(pc.list_value_length(lists).fill_null(0)).astype(np.int64)


def with_items(lists: pa.Array, items: pa.Array) -> pa.Array:
    """Lists of the same lengths, with other items."""
    return regrouped(items, list_lengths(lists), valid(lists))


def runs_by_value(values: pa.Array) -> tuple[Array, dict[Any, slice]]:
    """The rows of an array without nulls, grouped by value; and where each value's rows lie."""
    encoded = values.dictionary_encode()
    # Up to 16 bits NumPy sorts by radix, which is four times as fast.
    codes = to_numpy(encoded.indices).astype(np.min_scalar_type(len(encoded.dictionary)))
    ends = np.cumsum(np.bincount(codes)).tolist()
    runs = map(slice, [0, *ends], ends)
    order = np.argsort(codes, kind="stable")
    return order, dict(zip(encoded.dictionary.to_pylist(), runs, strict=True))


def rows_by_value(values: pa.Array) -> Iterator[tuple[Any, Array]]:
    """Each different value of an array without nulls, and the rows that have it."""
    order, runs = runs_by_value(values)
    return ((value, order[run]) for value, run in runs.items())
