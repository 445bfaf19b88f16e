"""Sorted runs: the framed records that Encode stages, and that Assemble gathers into shards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from schemas.fields import Field
from schemas.storage import Location

from ..core import file_ranges
from ..core.arrow import Array, buffers, single, to_numpy
from .serialize import encode_around, encode_records, with_checksums


@dataclass(frozen=True)
class SortedRun:
    """A staged table of one split's records, sorted by key, with their origins.

    If it has a column `range`, each `record` lacks those bytes at its `gap`, and its checksum.
    """

    file: Location
    split: str
    first_key: int
    last_key: int
    cost: int
    key_range: tuple[int, int] = (0, 2**64)  # that it was cut for, without the end


def record_columns(
    columns: Sequence[tuple[Field, pa.Array]], ranges: Mapping[str, pa.Array]
) -> tuple[dict[str, pa.Array], Array]:
    """A run's columns that hold the records, and each record's whole size.

    `ranges` says, by a field's key, where its values lie in the input's files.
    """
    if not ranges:
        records = encode_records(columns, len(columns[0][1]))
        return {"record": records}, np.diff(buffers(records)[0])
    key = max(ranges, key=lambda key: file_ranges.sizes_of(ranges[key]).sum())  # there is one gap
    bare = [
        (f, file_ranges.without_bytes(x, ranges[key]) if f.key == key else x) for f, x in columns
    ]
    stubs, gaps = encode_around(bare, key, left_out := file_ranges.sizes_of(ranges[key]))
    sizes = np.diff(buffers(stubs)[0]) + left_out
    return {"record": stubs, "gap": pa.array(gaps), "range": ranges[key]}, sizes


def whole_records(records: pa.Array, rows: pa.Table) -> pa.Array:
    """The records with their ranges read in. `rows` are their other columns."""
    if "range" not in rows.column_names:
        return records
    gaps = to_numpy(rows["gap"].fill_null(0))
    return with_checksums(*file_ranges.filled_in(records, gaps, single(rows["range"])))
