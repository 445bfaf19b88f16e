"""References to bytes that stay in their input files until a shard is written.

A large image or array would otherwise be written three times: in a batch, in a sorted run and in a
shard. Whoever reads a range checks the file's stamp, so what is stored is what was checked.
"""

import itertools
import os
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from schemas.storage import DiskLocation, InputChanged, Location

from .archives import Archived, locate_input
from .arrow import Array, allocate, binary, buffers, to_numpy, valid

# A column of these has null for a value that is not in a file.
FILE_RANGE = pa.struct(
    {"path": pa.binary(), "stamp": pa.string(), "start": pa.int64(), "size": pa.int64()}
)
_LEAST_BYTES = 16 << 10  # under this, opening the file again costs more than two copies
_STAGED = ""  # the stamp of a file that only this build writes, and a second try alike


def is_left_in(file: Location, size: int) -> bool:
    return size >= _LEAST_BYTES and not file.is_remote


def file_range(file: Location, stamp: str, start: int, size: int) -> dict[str, Any] | None:
    """Returns a reference to these bytes, or None if they are better copied."""
    if not stamp or not is_left_in(file, size):
        return None
    return {"path": os.fsencode(file.path), "stamp": stamp, "start": start, "size": size}


class Inflated:
    """Stages what was inflated from zips, and turns its ranges to that copy."""

    def __init__(self) -> None:
        self._folder: Location | None = None
        self._held: list[tuple[dict[str, Any], bytes]] = []

    def add(self, file: Location, where: dict[str, Any], data: bytes) -> None:
        if isinstance(file, Archived) and (folder := file.place_for_inflated()):
            self._folder = folder
            self._held.append((where, data))

    def stage(self) -> None:
        if self._folder is None:
            return
        content = xxhash.xxh3_128_hexdigest(repr([where for where, _ in self._held]).encode())
        copy, start = self._folder / f"inflated-{content}", 0
        with copy.writer(durable=False) as sink:
            for where, data in self._held:
                where.update(path=os.fsencode(copy.path), stamp=_STAGED, start=start)
                start += sink.write(data)


def packed(gaps: pa.Array, ranges: pa.Array) -> pa.Array:
    """Each record's gap and range as one binary value. No value is empty."""
    pairs = zip(gaps.to_pylist(), ranges.to_pylist(), strict=True)
    values = [
        b"%d\0%d\0%d\0%b\0%b" % (gap, x["start"], x["size"], x["path"], x["stamp"].encode())
        if x
        else b"-"
        for gap, x in pairs
    ]
    return pa.array(values, pa.large_binary())


def unpacked(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Undoes `packed`. An empty value has no range."""
    rows = [value.split(b"\0", 4) if len(value) > 1 else None for value in values.to_pylist()]
    ranges = [row and (row[3], row[4].decode(), int(row[1]), int(row[2])) for row in rows]
    return pa.array([row and int(row[0]) for row in rows], pa.int64()), pa.array(ranges, FILE_RANGE)


def sizes_of(ranges: pa.Array) -> Array:
    return to_numpy(pc.struct_field(ranges, "size").fill_null(0))


def unread_bytes(values: pa.Array, ranges: pa.Array) -> int:
    if ranges.null_count == len(ranges):
        return 0
    return int((sizes_of(ranges) - np.diff(buffers(values.field("data"))[0]))[valid(ranges)].sum())


def without_bytes(values: pa.Array, ranges: pa.Array) -> pa.Array:
    """The arrays or images without the bytes of their ranges."""
    data = values.field("data")
    kept = data.take(pa.array(np.arange(len(data)), mask=valid(ranges)))
    return _with_data(values, kept.fill_null(b""))


def with_bytes(values: pa.Array, ranges: pa.Array) -> pa.Array:
    """Undoes `without_bytes`."""
    gaps = np.zeros(len(values), np.int64)
    return _with_data(values, binary(*filled_in(values.field("data"), gaps, ranges)))


def filled_in(stubs: pa.Array, gaps: Array, ranges: pa.Array) -> tuple[Array, Array]:
    """The offsets and bytes of these binary values, each with its range put in at its gap."""
    (bounds, own), sizes = buffers(stubs), sizes_of(ranges)
    offsets = bounds + np.append(0, np.cumsum(sizes))
    data, rows = allocate(int(offsets[-1])), np.flatnonzero(sizes)
    cuts, places = bounds[rows] + gaps[rows], offsets[rows] + gaps[rows]
    if len(own):
        source, target = own.data, data.data
        starts, stops = [0, *cuts.tolist()], [*cuts.tolist(), len(own)]
        for start, stop, at in zip(
            starts, stops, [0, *(places + sizes[rows]).tolist()], strict=True
        ):
            target[at : at + stop - start] = source[start:stop]
    _read(ranges.take(rows), data.data, places)
    return offsets, data


def _read(ranges: pa.Array, target: memoryview, places: Array) -> None:
    wanted = zip(*(part.to_pylist() for part in ranges.flatten()), places.tolist(), strict=True)
    for (path, stamp), own in itertools.groupby(wanted, lambda one: one[:2]):
        file = locate_input(DiskLocation(os.fsdecode(path)))
        try:
            file.read_into((start, target[at : at + size]) for _, _, start, size, at in own)
        finally:  # also after an error, of which a change would be the true cause
            if stamp != _STAGED and ((now := file.stat()) is None or now.stamp != stamp):
                raise InputChanged(file.path)


def _with_data(values: pa.Array, data: pa.Array) -> pa.Array:
    parts = [data if part.name == "data" else values.field(part.name) for part in values.type]
    return pa.StructArray.from_arrays(parts, fields=list(values.type), mask=values.is_null())
