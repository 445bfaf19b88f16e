"""Brings each part's records together through the runner's GroupByKey.

On a cluster every part reading its slice of every run would cost runs x parts requests. Here
each run is read once and cut into pieces, and each sorted part is staged until its shard is
written. The bytes are the same as `gather_local` gives.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from schemas.storage import Location

from ..core import staging, work_sizes
from ..core.arrow import Array, binary, buffers, single, to_numpy
from ..job.job import Job
from .gather_local import ranked
from .runs import SortedRun, whole_records
from .sharding import ShardPlan
from .write import Written, write_shard

# What a piece holds of each record, beside its source's name and its bytes.
_ROW = np.dtype(
    [("key", "<u8"), ("sequence", "<u8"), ("line", "<i8"), ("source", "<i4"), ("record", "<u4")]
)
Piece = tuple[bytes, bytes, bytes]
PartId = tuple[int, int]  # the shard's place among all shards, and the part's in it


@dataclass(frozen=True, eq=False)
class Routes:
    """Which parts want which keys."""

    shards: tuple[ShardPlan, ...]
    by_split: dict[str, Array]  # a row for each part: its first and last key, and its id

    @classmethod
    def of(cls, shards: Sequence[ShardPlan]) -> "Routes":
        rows: dict[str, list[tuple[int, ...]]] = {}
        for number, shard in enumerate(shards):
            for place, part in enumerate(shard.parts):
                rows.setdefault(shard.split, []).append(
                    (part.first_key, part.last_key, number, place)
                )
        return cls(
            tuple(shards), {split: np.array(some, np.uint64) for split, some in rows.items()}
        )


def cut_run(run: SortedRun, routes: Routes, job: Job) -> Iterator[tuple[PartId, Piece]]:
    if run.split not in routes.by_split:  # the build was refused
        return
    table, parts = staging.read_table(run.file), routes.by_split[run.split]
    names_at, names = buffers(single(table["source"]))
    records_at, records = buffers(whole_records(single(table["record"]), table))
    rows = np.empty(len(table), _ROW)
    rows["key"], rows["sequence"] = to_numpy(table["key"]), to_numpy(table["sequence"])
    rows["line"] = to_numpy(table["line"].fill_null(-1))
    rows["source"], rows["record"] = np.diff(names_at), np.diff(records_at)
    starts = np.searchsorted(rows["key"], parts[:, 0])
    stops = np.searchsorted(rows["key"], parts[:, 1], side="right")
    sizes = records_at + names_at + np.arange(len(rows) + 1) * _ROW.itemsize
    breaks = np.flatnonzero(np.diff(sizes[:-1] // work_sizes.PIECE_BYTES)) + 1
    for part in np.flatnonzero(starts < stops).tolist():
        start, stop = int(starts[part]), int(stops[part])
        inner = breaks[(breaks > start) & (breaks < stop)].tolist()
        for low, high in itertools.pairwise([start, *inner, stop]):
            piece = (
                rows[low:high].tobytes(),
                names[names_at[low] : names_at[high]].tobytes(),
                records[records_at[low] : records_at[high]].tobytes(),
            )
            yield (int(parts[part, 2]), int(parts[part, 3])), piece


def sort_part(
    group: tuple[PartId, Iterable[Piece]], routes: Routes, job: Job
) -> list[tuple[int, tuple[int, Location]]]:
    """Stages one sorted part, keyed by its shard."""
    (shard, place), pieces = group
    fixed, names, records = (b"".join(own) for own in zip(*pieces, strict=True))
    rows = np.frombuffer(fixed, _ROW)
    table = pa.table(
        {
            "key": rows["key"].copy(),
            "sequence": rows["sequence"].copy(),
            "line": pa.array(rows["line"].copy(), mask=rows["line"] < 0),
            "source": _values(rows["source"], names).cast(pa.large_string()).cast(pa.string()),
            "record": _values(rows["record"], records),
        }
    )
    file = job.staged("parts", shard << 32 | place)
    order = ranked(table, routes.shards[shard].parts[place])
    staging.write_table(file, table.select(["source", "line", "record"]).take(order))
    return [(shard, (place, file))]


def join_parts(
    group: tuple[int, Iterable[tuple[int, Location]]], routes: Routes, job: Job
) -> list[Written]:
    shard, files = group
    tables = (staging.read_table(file) for _, file in sorted(files, key=lambda pair: pair[0]))
    parts = ((table.select(["source", "line"]), table["record"].chunks) for table in tables)
    return [write_shard(routes.shards[shard], parts, job)]


def _values(lengths: Array, data: bytes) -> pa.Array:
    return binary(np.append(0, np.cumsum(lengths, dtype=np.int64)), data)
