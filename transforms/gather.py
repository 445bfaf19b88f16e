"""Brings the records of one part together from the sorted runs."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from . import staging
from .arrow import to_numpy
from .encode import Run
from .job import Job
from .plan import Part, ShardPlan
from .write import Written, write_shard


def assemble(shard: ShardPlan, runs: Iterable[Run], job: Job) -> list[Written]:
    """Writes a shard, each of whose parts reads its own slice of every run."""
    own = [run for run in runs if run.split == shard.split]
    parts = (sort_part(list(_slices(own, part)), part) for part in shard.parts)
    return [write_shard(shard, parts, job)]


def slice_of(run: pa.Table, part: Part) -> pa.Table:
    keys = to_numpy(run["key"])
    start = np.searchsorted(keys, np.uint64(part.first_key))
    return run[start : np.searchsorted(keys, np.uint64(part.last_key), side="right")]


def sort_part(slices: Sequence[pa.Table], part: Part) -> pa.Table:
    table = pa.concat_tables(slices)
    keys = to_numpy(table["key"])
    order = np.argsort(keys)
    if not np.diff(keys[order]).all():  # two inputs have files of the same name
        order = np.lexsort((to_numpy(table["sequence"]), keys))
    order = order[part.skip : part.skip + part.take]
    if len(order) != part.take:
        raise AssertionError(f"{part} found only {len(keys):,} records")
    return table.select(["source", "line", "record"]).take(order)


def _slices(runs: Iterable[Run], part: Part) -> Iterator[pa.Table]:
    for run in runs:
        if run.first_key <= part.last_key and part.first_key <= run.last_key:
            mapped = slice_of(staging.read_table(run.file), part)
            # A copy, so that one run is mapped at a time. The system maps far more than is read.
            if len(mapped):
                yield mapped.take(np.arange(len(mapped)))
