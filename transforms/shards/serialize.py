"""Builds framed `tf.train.Example` records a column at a time.

A feature in a record is a header, which depends only on the key and the payload's length, and
then the payload. So each column gives a piece or two of every record, which are copied into place.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas import records
from schemas.dtypes import numpy_dtype
from schemas.fields import Field, Wire

from ..core.arrow import (
    Array,
    Mask,
    allocate,
    binary,
    binary_rows,
    buffers,
    byte_ranges,
    to_numpy,
    valid,
)
from ..core.errors import InvalidInput

_FIRST, _SECOND = b"\x0a", b"\x12"  # the tags of length-delimited fields 1 and 2
_LISTS = {"bytes": b"\x0a", "float": b"\x12", "int64": b"\x1a"}
_TRAILER = 4
_WINDOW = 96  # a piece of up to this many bytes is copied for all rows at once
_SHORT_KEY = 64  # bytes, with which a number's whole entry fits in a window
_LARGE = 1 << 10  # bytes of an average piece, from which a second copy costs more than a call
# Records are put together within the CPU's cache; but a wide table's calls need rows to pay off.
_BLOCK_BYTES, _BLOCK_ROWS = 1 << 20, 512

Columns = Iterable[tuple[Field, pa.Array]]
Payloads = tuple[Array, Array]  # offsets and bytes


@dataclass(frozen=True)
class _Pieces:
    """Some bytes of `data` for each row."""

    data: Array
    starts: Array
    lengths: Array
    width: int = 0  # of the rows of `data`, if it is a matrix with one short piece in each

    @classmethod
    def of(cls, payloads: Payloads) -> "_Pieces":
        offsets, data = payloads
        return cls(data, offsets[:-1], offsets[1:] - offsets[:-1])

    def copy_exactly(self, target: Array, at: Array, rows: Array | slice) -> None:
        source, into = self.data.data, target.data
        places = zip(
            at.tolist(), self.starts[rows].tolist(), self.lengths[rows].tolist(), strict=True
        )
        for to, start, size in places:
            into[to : to + size] = source[start : start + size]

    def copy_roughly(self, target: Array, at: Array, rows: slice) -> None:
        """Copies all short pieces at once. It may write up to _WINDOW other bytes after each."""
        if self.width:
            _windows(target, self.width)[at] = self.data.view(f"V{self.width}")[rows]
            return
        windows, all_fit = self._short
        if windows is not None:
            _windows(target, windows.itemsize)[at] = windows[self.starts[rows]]
        if not all_fit and len(long := np.flatnonzero(self.lengths[rows] > _WINDOW)):
            self.copy_exactly(target, at[long], long + rows.start)

    @functools.cached_property
    def _short(self) -> tuple[Array | None, bool]:
        """Windows that hold any of the short pieces, and whether all are short."""
        width = longest = int(self.lengths.max())
        if longest > _WINDOW:
            width = int(self.lengths[self.lengths <= _WINDOW].max(initial=0))
        padded = np.append(self.data, np.zeros(width, np.uint8)) if width else None
        return None if padded is None else _windows(padded, width), longest <= _WINDOW


def _windows(data: Array, width: int) -> Array:
    """The `width` bytes at every offset, each as one value."""
    return np.ndarray((len(data) - width + 1,), f"V{width}", data, 0, (1,))


def encode_records(columns: Columns, rows: int) -> pa.Array:
    """One TFRecord frame for each row. Keys are sorted, and a null leaves its key out.

    A field's values are scalars or lists; or, for the raw and image codecs, they may be structs
    with `data` and `shape`.
    """
    if not rows:
        return pa.array([], pa.large_binary())
    pieces, lengths, _ = _laid_out(columns, rows, {})
    return with_checksums(*_joined(pieces, lengths))


def encode_around(columns: Columns, key: str, left_out: Array) -> tuple[pa.Array, Array]:
    """Frames for values of this key that lack `left_out` bytes, and where in each those belong.

    Once they are there, `with_checksums` completes the frames.
    """
    pieces, lengths, payloads = _laid_out(columns, len(left_out), {key: left_out})
    gaps = np.sum([piece.lengths for piece in pieces[: payloads[key]]], axis=0)
    return binary(*_joined(pieces, lengths - left_out)), gaps


def with_checksums(offsets: Array, data: Array) -> pa.Array:
    """The frames, with each one's checksum written at its end."""
    crcs = records.masked(_checksums(offsets, data)).astype("<u4")
    _windows(data, _TRAILER)[offsets[1:] - _TRAILER] = crcs.view(f"V{_TRAILER}")
    return binary(offsets, data)


def are_whole(frames: pa.Array) -> bool:
    """Whether each frame states its own length, and both its checksums hold."""
    offsets, data = buffers(frames)
    starts, trailers = offsets[:-1], offsets[1:] - _TRAILER
    lengths = trailers - starts - records.HEADER.size
    if not len(lengths) or lengths.min() < 0:
        return not len(lengths)
    headers, size = _by_length(lengths, records.header), records.HEADER.size
    if (
        _windows(headers.data, size)[headers.starts].tobytes()
        != _windows(data, size)[starts].tobytes()
    ):
        return False
    stored = _words(data)[trailers]
    if len(data) >= _LARGE * 4 * len(starts):
        return bool((records.masked(_checksums(offsets, data)) == stored).all())
    # A payload followed by its CRC, less the two inversions, is a multiple of the CRC's polynomial.
    # So is a run of them with zeros between, so one call checks what would need a call each.
    joined = data.copy()
    _windows(joined, size)[starts] = np.void(size)
    _words(joined)[trailers] = ~records.unmasked(stored)
    _words(joined)[starts + size] ^= 0xFFFFFFFF
    joined.flags.writeable = False  # the checksum takes no other buffer
    return bool(google_crc32c.extend(0xFFFFFFFF, joined) == 0xFFFFFFFF)


def _words(data: Array) -> Array:
    """The little-endian uint32 at every offset."""
    return _windows(data, 4).view("<u4")


def _laid_out(
    columns: Columns, rows: int, left_out: Mapping[str, Array]
) -> tuple[list[_Pieces], Array, dict[str, int]]:
    """The pieces of the frames, their whole lengths, and which piece is each key's payload."""
    found = (one for f, values in columns for one in _entries(f, values, left_out.get(f.key, 0)))
    entries = sorted(found, key=lambda entry: entry[0])
    pieces, payloads, lengths = list[_Pieces](), {}, np.zeros(rows, np.int64)
    for key, own in entries:
        pieces += own
        payloads[key] = len(pieces)  # the last of these, once the opening is before them all
    for more in (*(piece.lengths for piece in pieces), *left_out.values()):
        lengths += more
    if lengths.max(initial=0) > records.MAX_RECORD_BYTES - 16:
        raise InvalidInput(
            f"A record has {lengths.max():,} bytes, and TensorFlow parses at most 2 GiB.\n"
            "Cut large arrays into rows or tiles."
        )
    opening = _by_length(lengths, _opening)
    return [opening, *pieces], lengths + opening.lengths + _TRAILER, payloads


def _opening(length: int) -> bytes:
    """All of a frame that comes before its features."""
    own = _FIRST + _varint(length)
    return records.header(len(own) + length) + own


def _joined(pieces: Sequence[_Pieces], lengths: Array) -> Payloads:
    """Each row's pieces in turn, at the start of `lengths[row]` bytes."""
    rows, offsets = len(lengths), np.append(0, np.cumsum(lengths))
    data = allocate(int(offsets[-1]))
    if len(data) >= _LARGE * rows * len(pieces):
        at = offsets[:-1].copy()
        for piece in pieces:
            piece.copy_exactly(data, at, slice(None))
            at += piece.lengths
        return offsets, data
    step = max(_BLOCK_ROWS, _BLOCK_BYTES * rows // (len(data) + rows * _WINDOW))
    for start in range(0, rows, step):
        block, bounds = slice(start, start + step), offsets[start : start + step + 1]
        spaced = bounds - bounds[0] + np.arange(len(bounds)) * _WINDOW
        rough, at = allocate(int(spaced[-1])), spaced[:-1].copy()
        for piece in pieces:
            piece.copy_roughly(rough, at, block)
            at += piece.lengths[block]
        tight = byte_ranges(rough, spaced[:-1], spaced[1:] - _WINDOW)
        data[bounds[0] : bounds[-1]] = buffers(tight)[1]
    return offsets, data


def _checksums(offsets: Array, data: Array) -> Array:
    """Returns the CRC of each frame's payload."""
    starts, stops = offsets[:-1] + records.HEADER.size, offsets[1:] - _TRAILER
    if len(data) >= _LARGE * 4 * len(starts):
        fixed = data.view()
        fixed.flags.writeable = False  # the checksum takes no other buffer
        payloads: Iterable[Any] = map(fixed.__getitem__, map(slice, starts, stops))
    else:
        step = _BLOCK_BYTES * len(starts) // len(data)
        blocks = (slice(start, start + step) for start in range(0, len(starts), step))
        found = (to_numpy(byte_ranges(data, starts[block], stops[block])) for block in blocks)
        payloads = itertools.chain.from_iterable(found)
    return np.fromiter(map(google_crc32c.value, payloads), np.uint32, len(starts))


def _entries(
    field: Field, values: pa.Array, left_out: Array | int
) -> Iterator[tuple[str, list[_Pieces]]]:
    """The key and pieces of each Example feature that a field has."""
    present = valid(values) if values.null_count else None
    is_number = field.codec == "plain" and not field.shape and field.wire != "bytes"
    if is_number and len(field.key.encode()) <= _SHORT_KEY:
        yield field.key, [_numbers(field, values, present)]
        return
    values = values if present is None else values.drop_null()
    is_struct = pa.types.is_struct(values.type)
    items, ends = values, None
    if is_struct:
        items = values.field("data")
    elif field.shape:
        items, ends = values.flatten(), _ends(values)

    framed = field.wire == "bytes" and field.codec != "raw" and ends is not None
    payloads = _items(items, field, framed)
    yield _entry(field.key, field.wire, _grouped(payloads, ends), present, framed, left_out)
    if field.shape_key:
        sizes = values.field("shape").flatten() if is_struct else pc.list_value_length(values)
        ends = np.arange(len(values) + 1) * len(field.shape)
        shapes = _grouped(_varints(to_numpy(sizes)), ends)
        yield _entry(field.shape_key, "int64", shapes, present, False)


def _numbers(field: Field, values: pa.Array, present: Mask | None) -> _Pieces:
    """Lays out a field of single numbers, the commonest case, as rows of a matrix."""
    filled = values if present is None else values.fill_null(pa.scalar(0).cast(values.type))
    numbers, sizes = to_numpy(filled), None
    if field.wire == "float":
        digits = np.ascontiguousarray(numbers, "<f4").view(np.uint8).reshape(-1, 4)
    else:
        digits, sizes = _padded_varints(numbers)
    rows, width = digits.shape
    sizes = np.full(rows, width) if sizes is None else sizes.astype(np.int64)
    table = _entry_table(field.key, field.wire, width)
    entries = table.take(sizes - 1)
    entries["digits"] = digits.view(f"V{width}")[:, 0]
    sizes += table.itemsize - width
    if present is not None:
        sizes *= present
    starts = np.arange(0, entries.nbytes, table.itemsize)
    return _Pieces(entries.view(np.uint8), starts, sizes, table.itemsize)


@functools.lru_cache(maxsize=1 << 16)
def _entry_table(key: str, wire: Wire, width: int) -> Array:
    """For each size of payload from 1 to `width`, its header and room for the largest."""
    headers = [_header(key, wire, False, size + 1) for size in range(width)]
    entry = np.dtype([("header", f"V{len(headers[0])}"), ("digits", f"V{width}")])
    return np.frombuffer(b"".join(header + bytes(width) for header in headers), entry)


def _items(items: pa.Array, field: Field, framed: bool) -> Payloads:
    """The bytes of each item. `framed` items are already fields of a BytesList."""
    if field.wire == "int64":
        return _varints(to_numpy(items))
    if pa.types.is_primitive(items.type):
        return buffers(binary_rows(to_numpy(items).astype(numpy_dtype(field.dtype), copy=False)))
    if not framed or not len(items):
        return buffers(items)
    own = _Pieces.of(buffers(items))
    tags = _by_length(own.lengths, lambda size: _FIRST + _varint(size))
    return _joined([tags, own], tags.lengths + own.lengths)


def _ends(lists: pa.Array) -> Array:
    return np.append(0, np.cumsum(to_numpy(pc.list_value_length(lists)), dtype=np.int64))


def _grouped(items: Payloads, ends: Array | None) -> Payloads:
    return items if ends is None else (items[0][ends], items[1])


def _entry(
    key: str,
    wire: Wire,
    payloads: Payloads,
    present: Mask | None,
    framed: bool,
    left_out: Array | int = 0,
) -> tuple[str, list[_Pieces]]:
    offsets, data = payloads
    if present is not None:
        offsets = offsets[np.append(0, np.cumsum(present))]
    own = _Pieces.of((offsets, data))
    lengths = own.lengths + left_out
    lengths = lengths if present is None else np.where(present, lengths, -1)
    return key, [_by_length(lengths, functools.partial(_header, key, wire, framed)), own]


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


def _by_length(lengths: Array, make: Callable[[int], bytes]) -> _Pieces:
    """`make(length)` for each row, called once for each distinct length."""
    low, high = (int(lengths.min()), int(lengths.max())) if len(lengths) else (0, 0)
    if high - low <= min(len(lengths), 1024):
        distinct, picks = range(low, high + 1), lengths - low
    else:
        found, picks = np.unique(lengths, return_inverse=True)
        distinct = found.tolist()
    made = list(map(make, distinct))
    offsets = np.cumsum([0, *map(len, made)])
    return _Pieces(np.frombuffer(b"".join(made), np.uint8), offsets[picks], np.diff(offsets)[picks])


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _varints(values: Array) -> Payloads:
    digits, sizes = _padded_varints(values)
    if sizes is None:
        return np.arange(len(digits) + 1), digits.ravel()
    used = np.arange(digits.shape[1], dtype=np.uint8) < sizes[:, None]
    return np.append(0, np.cumsum(sizes, dtype=np.int64)), digits[used]


def _padded_varints(values: Array) -> tuple[Array, Array | None]:
    """A row of digits for each value, and how many it uses; None if each uses one."""
    rest = values.astype(np.int64, copy=False).view(np.uint64)
    width = max(1, -(-int(rest.max(initial=0)).bit_length() // 7))
    if width == 1:
        return rest.astype(np.uint8)[:, None], None
    digits, sizes = np.empty((len(rest), width), np.uint8), np.ones(len(rest), np.uint8)
    for place in range(width - 1):
        more = (rest > 0x7F).view(np.uint8)
        digits[:, place] = rest.astype(np.uint8) & 0x7F | more * np.uint8(0x80)
        sizes += more
        rest = rest >> np.uint64(7)
    digits[:, -1] = rest
    return digits, sizes
