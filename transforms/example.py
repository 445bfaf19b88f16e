"""Builds framed `tf.train.Example` records a column at a time.

A feature in a record is a header, which depends only on the key and the payload's length, and
then the payload. So each column gives two arrays of pieces, and one join makes the records.
"""

import functools
from collections.abc import Callable, Iterable, Iterator

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas import records
from schemas.dtypes import numpy_dtype
from schemas.fields import Field, Wire

from .arrow import Array, binary, binary_rows, buffers, to_numpy, valid
from .errors import InvalidInput

_FIRST, _SECOND = b"\x0a", b"\x12"  # the tags of length-delimited fields 1 and 2
_LISTS = {"bytes": b"\x0a", "float": b"\x12", "int64": b"\x1a"}
_NOTHING = pa.scalar(b"", pa.large_binary())

Payloads = tuple[Array, Array]  # offsets and bytes


def encode_records(columns: Iterable[tuple[Field, pa.Array]], rows: int) -> pa.Array:
    """One TFRecord frame for each row. Keys are sorted, and a null leaves its key out.

    A field's values are scalars or lists; or, for the raw and image codecs, they may be structs
    with `data` and `shape`.
    """
    entries = sorted(
        (entry for column in columns for entry in _entries(*column)), key=lambda e: e[0]
    )
    pieces = [piece for _, header, payload in entries for piece in (header, payload)]
    lengths = np.zeros(rows, np.int64)
    for piece in pieces:
        lengths += np.diff(buffers(piece)[0])
    if lengths.max(initial=0) > records.MAX_RECORD_BYTES - 16:
        raise InvalidInput(
            f"A record has {lengths.max():,} bytes, and TensorFlow parses at most 2 GiB.\n"
            "Cut large arrays into rows or tiles."
        )
    opening = _by_length(lengths, lambda length: _FIRST + _varint(length))
    examples = pc.binary_join_element_wise(opening, *pieces, _NOTHING)
    crcs = np.fromiter(map(google_crc32c.value, to_numpy(examples)), np.uint32, rows)
    headers = _by_length(np.diff(buffers(examples)[0]), records.header)
    trailers = binary_rows(records.masked(crcs).astype("<u4"))
    return pc.binary_join_element_wise(headers, examples, trailers, _NOTHING)


def _entries(field: Field, values: pa.Array) -> Iterator[tuple[str, pa.Array, pa.Array]]:
    """The key, headers and payloads of each Example feature that a field has."""
    present = valid(values)
    values = values.drop_null() if values.null_count else values
    is_struct = pa.types.is_struct(values.type)
    items, ends = values, None
    if is_struct:
        items = values.field("data")
    elif field.shape:
        items, ends = values.flatten(), _ends(values)

    framed = field.wire == "bytes" and field.codec != "raw" and ends is not None
    payloads = _items(items, field, framed)
    yield _entry(field.key, field.wire, _grouped(payloads, ends), present, framed)
    if field.shape_key:
        sizes = values.field("shape").flatten() if is_struct else pc.list_value_length(values)
        ends = np.arange(len(values) + 1) * len(field.shape)
        shapes = _grouped(_varints(to_numpy(sizes)), ends)
        yield _entry(field.shape_key, "int64", shapes, present, False)


def _items(items: pa.Array, field: Field, framed: bool) -> Payloads:
    """The bytes of each item. `framed` items are already fields of a BytesList."""
    if field.wire == "int64":
        return _varints(to_numpy(items))
    if pa.types.is_primitive(items.type):
        return buffers(binary_rows(to_numpy(items).astype(numpy_dtype(field.dtype), copy=False)))
    if framed:
        tags = _by_length(np.diff(buffers(items)[0]), lambda length: _FIRST + _varint(length))
        items = pc.binary_join_element_wise(tags, items.cast(tags.type), _NOTHING)
    return buffers(items)


def _ends(lists: pa.Array) -> Array:
    return np.append(0, np.cumsum(to_numpy(pc.list_value_length(lists)), dtype=np.int64))


def _grouped(items: Payloads, ends: Array | None) -> Payloads:
    return items if ends is None else (items[0][ends], items[1])


def _entry(
    key: str, wire: Wire, payloads: Payloads, present: Array, framed: bool
) -> tuple[str, pa.Array, pa.Array]:
    offsets, data = payloads
    if len(offsets) - 1 < len(present):
        offsets = offsets[np.append(0, np.cumsum(present))]
    lengths = np.where(present, np.diff(offsets), -1)
    headers = _by_length(lengths, functools.partial(_header, key, wire, framed))
    return key, headers, binary(offsets, data)


@functools.lru_cache(maxsize=1 << 16)
def _header(key: str, wire: Wire, framed: bool, length: int) -> bytes:
    """All of a feature's entry in the Example that comes before its payload."""
    if length < 0:
        return b""
    bare = framed or (length == 0 and wire != "bytes")
    header = b"" if bare else _FIRST + _varint(length)
    for tag in (_LISTS[wire], _SECOND):
        header = tag + _varint(len(header) + length) + header
    header = _FIRST + _varint(len(key.encode())) + key.encode() + header
    return _FIRST + _varint(len(header) + length) + header


def _by_length(lengths: Array, make: Callable[[int], bytes]) -> pa.Array:
    """`make(length)` for each row, called once for each distinct length."""
    low, high = (int(lengths.min()), int(lengths.max())) if len(lengths) else (0, 0)
    if high - low <= min(len(lengths), 1024):
        distinct, indices = range(low, high + 1), lengths - low
    else:
        found, indices = np.unique(lengths, return_inverse=True)
        distinct = found.tolist()
    return pa.array([make(length) for length in distinct], pa.large_binary()).take(indices)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _varints(values: Array) -> Payloads:
    rest = values.astype(np.int64, copy=False).view(np.uint64)
    width = max(1, -(-int(rest.max(initial=0)).bit_length() // 7))
    if width == 1:
        return np.arange(len(rest) + 1), rest.astype(np.uint8)
    digits, used = np.empty((len(rest), width), np.uint8), np.ones((len(rest), width), bool)
    sizes = np.ones(len(rest), np.uint8)
    for place in range(width - 1):
        more = rest > 0x7F
        digits[:, place] = rest.astype(np.uint8) & 0x7F | more.view(np.uint8) << 7
        used[:, place + 1], sizes = more, sizes + more
        rest = rest >> np.uint64(7)
    digits[:, -1] = rest
    return np.append(0, np.cumsum(sizes, dtype=np.int64)), digits[used]
