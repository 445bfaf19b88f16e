"""Parses many serialized Examples at once, into a column for each key.

It follows only the plain layout that writers use. For anything else it gives up, and the caller
asks protobuf about each record, so it never judges a record to be bad.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..core.arrow import Array, buffers, byte_ranges, to_numpy

_FIRST, _SECOND = 0x0A, 0x12  # the tags of length-delimited fields 1 and 2
_KINDS = {0x0A: "bytes_list", 0x12: "float_list", 0x1A: "int64_list"}
_WORTH_A_STEP = 16  # values; protobuf is quicker than NumPy on fewer


class FeatureColumn(NamedTuple):
    kind: str | None  # None if no record gives it a type
    rows: Array  # the records that do
    lists: pa.Array  # one for each of those


class _Irregular(Exception):
    pass


def parse_examples(payloads: Sequence[bytes]) -> dict[str, FeatureColumn] | None:
    """Keys are in the order of the records that first have them, and then of their names."""
    if len(payloads) < _WORTH_A_STEP:
        return None
    try:
        found = sorted(_columns(payloads), key=lambda one: one[:2])
    except (_Irregular, UnicodeDecodeError):
        return None
    return {key: column for _, key, column in found}


def _columns(payloads: Sequence[bytes]) -> Iterator[tuple[int, str, FeatureColumn]]:
    data = np.frombuffer(b"".join([*payloads, bytes(8)]), np.uint8)  # a length may run past the end
    sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
    stops = np.cumsum(sizes)
    counts, starts, stops = _repeated(data, *_only_field(data, stops - sizes, stops))
    if not len(starts):
        return
    rows = np.repeat(np.arange(len(payloads)), counts)
    key_starts, key_stops = _field(data, starts, stops, _FIRST)
    starts, ends = _field(data, key_stops, stops, _SECOND)
    keys = byte_ranges(data, key_starts, key_stops).dictionary_encode()
    names, codes = keys.dictionary.to_pylist(), to_numpy(keys.indices)
    _require(np.array_equal(ends, stops) and all(names))
    _require(len(names) * _WORTH_A_STEP <= len(codes))
    order = np.argsort(codes.astype(np.min_scalar_type(len(names))), kind="stable")
    for name, own in zip(names, np.split(order, np.cumsum(np.bincount(codes))[:-1]), strict=True):
        _require(np.diff(own_rows := rows[own]).all())  # no record has the key twice
        yield int(own_rows[0]), name.decode(), _column(data, own_rows, starts[own], stops[own])


def _column(data: Array, rows: Array, starts: Array, stops: Array) -> FeatureColumn:
    """From the places of one key's Feature messages."""
    if not (typed := starts < stops).all():  # TensorFlow takes one with no type for absent
        rows, starts, stops = rows[typed], starts[typed], stops[typed]
    if not len(rows):
        return FeatureColumn(None, rows, pa.nulls(0))
    _require((tag := int(data[starts[0]])) in _KINDS)
    kind, (starts, stops) = _KINDS[tag], _only_field(data, starts, stops, tag)
    if kind == "bytes_list":
        counts, starts, stops = _repeated(data, starts, stops)
        ends, items = np.append(0, np.cumsum(counts)), byte_ranges(data, starts, stops)
    else:
        offsets, packed = buffers(byte_ranges(data, *_only_field(data, starts, stops)))
        ends, items = (_floats if kind == "float_list" else _integers)(offsets, packed)
    return FeatureColumn(kind, rows, pa.LargeListArray.from_arrays(ends, items))


def _floats(offsets: Array, packed: Array) -> tuple[Array, Array]:
    _require(not (offsets & 3).any())
    return offsets >> 2, packed.view("<f4")


def _integers(offsets: Array, packed: Array) -> tuple[Array, Array]:
    """Where each list ends among the values, and the values."""
    bounds = np.append(0, np.flatnonzero(packed < 0x80) + 1)
    ends = np.minimum(np.searchsorted(bounds, offsets), len(bounds) - 1)
    _require(np.array_equal(bounds[ends], offsets))
    starts, sizes = bounds[:-1], np.diff(bounds)
    values, longer = (packed[starts] & 0x7F).astype(np.uint64), np.flatnonzero(sizes > 1)
    for place in range(1, int(sizes.max(initial=0))):
        digits = packed[starts[longer] + place]
        _require(place < 9 or digits.max() <= 1)
        values[longer] |= (digits & 0x7F).astype(np.uint64) << np.uint64(7 * place)
        longer = longer[digits >= 0x80]
    return ends, values.view(np.int64)


def _field(data: Array, at: Array, stops: Array, tag: int) -> tuple[Array, Array]:
    """Where the content of the field at each offset starts and stops."""
    _require((data[at] == tag).all())
    first, starts = data[at + 1], at + 2
    sizes, longer = (first & 0x7F).astype(np.int64), np.flatnonzero(first >= 0x80)
    for shift in 7, 14, 21:
        if len(longer):
            digits = data[starts[longer]]
            sizes[longer] |= (digits & 0x7F).astype(np.int64) << shift
            starts[longer] += 1
            longer = longer[digits >= 0x80]
    ends = starts + sizes
    _require(not len(longer) and (ends <= stops).all())
    return starts, ends


def _only_field(data: Array, starts: Array, stops: Array, tag: int = _FIRST) -> tuple[Array, Array]:
    """The content of each message's one field. An empty message has empty content."""
    full, starts = np.flatnonzero(starts < stops), starts.copy()
    starts[full], ends = _field(data, starts[full], stops[full], tag)
    _require(np.array_equal(ends, stops[full]))
    return starts, stops


def _repeated(data: Array, at: Array, stops: Array) -> tuple[Array, Array, Array]:
    """How many fields each message has, and their contents in order. A step takes one of each."""
    counts, owners = np.zeros(len(at), np.int64), np.arange(len(at))
    steps, total = [], 0
    while (more := at < stops).any():
        if not more.all():
            owners, at, stops = owners[more], at[more], stops[more]
        starts, at = _field(data, at, stops, _FIRST)
        steps.append((owners, starts, at))
        counts[owners] = len(steps)
        _require((total := total + len(owners)) >= (len(steps) - 100) * _WORTH_A_STEP)
    firsts, (all_starts, all_stops) = np.cumsum(counts) - counts, np.empty((2, total), np.int64)
    for number, (owners, starts, ends) in enumerate(steps):
        places = firsts[owners] + number
        all_starts[places], all_stops[places] = starts, ends
    return counts, all_starts, all_stops


def _require(holds: object) -> None:
    if not holds:
        raise _Irregular
