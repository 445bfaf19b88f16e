"""Large values that stay in their input files until a shard is written.

A local build would otherwise write them three times: in a batch, in a sorted run and in a shard.
So a staged file holds a loan in their place, which says where they are. Whoever reads them then
sees that the file is as it was, so what is stored is what was checked.
"""

import itertools
import os
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.storage import DiskLocation, InputChanged, Location

from .arrow import Array, allocate, binary, buffers, to_numpy, valid

# Before the key of a column of arrays or images, it names their loans; null for a value with none.
LENT = "\0lent "
LOAN = pa.struct(
    {"path": pa.binary(), "stamp": pa.string(), "start": pa.int64(), "size": pa.int64()}
)
_LEAST_BYTES = 16 << 10  # under this, opening the file again costs more than two copies


def loan(file: Location, stamp: str, start: int, size: int) -> dict[str, Any] | None:
    """None for bytes that are better copied."""
    if file.is_remote or not stamp or size < _LEAST_BYTES:
        return None
    return {"path": os.fsencode(file.path), "stamp": stamp, "start": start, "size": size}


def sizes_of(loans: pa.Array) -> Array:
    return to_numpy(pc.struct_field(loans, "size").fill_null(0))


def emptied(values: pa.Array, loans: pa.Array) -> pa.Array:
    """The arrays or images without their lent bytes."""
    data = values.field("data")
    kept = data.take(pa.array(np.arange(len(data)), mask=valid(loans)))
    return _with_data(values, kept.fill_null(b""))


def refilled(values: pa.Array, loans: pa.Array) -> pa.Array:
    """Undoes `emptied`."""
    gaps = np.zeros(len(values), np.int64)
    return _with_data(values, binary(*filled_in(values.field("data"), gaps, loans)))


def filled_in(stubs: pa.Array, gaps: Array, loans: pa.Array) -> tuple[Array, Array]:
    """The offsets and bytes of these binary values, each with its loan put in at its gap."""
    (bounds, own), sizes = buffers(stubs), sizes_of(loans)
    offsets = bounds + np.append(0, np.cumsum(sizes))
    data, lent = allocate(int(offsets[-1])), np.flatnonzero(sizes)
    cuts, places = bounds[lent] + gaps[lent], offsets[lent] + gaps[lent]
    if len(own):
        source, target = own.data, data.data
        starts, stops = [0, *cuts.tolist()], [*cuts.tolist(), len(own)]
        for start, stop, at in zip(
            starts, stops, [0, *(places + sizes[lent]).tolist()], strict=True
        ):
            target[at : at + stop - start] = source[start:stop]
    _read(loans.take(lent), data.data, places)
    return offsets, data


def _read(loans: pa.Array, target: memoryview, places: Array) -> None:
    wanted = zip(*(part.to_pylist() for part in loans.flatten()), places.tolist(), strict=True)
    for (path, stamp), ranges in itertools.groupby(wanted, lambda one: one[:2]):
        file = DiskLocation(os.fsdecode(path))
        try:
            file.read_into((start, target[at : at + size]) for _, _, start, size, at in ranges)
        finally:  # also after an error, of which a change would be the true cause
            if (now := file.stat()) is None or now.stamp != stamp:
                raise InputChanged(file.path)


def _with_data(values: pa.Array, data: pa.Array) -> pa.Array:
    parts = [data if part.name == "data" else values.field(part.name) for part in values.type]
    return pa.StructArray.from_arrays(parts, fields=list(values.type), mask=values.is_null())
