"""Stages counted values in the vocabulary's order, and merges such runs a block at a time."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.storage import Location, overlapped

from ...core import work_sizes
from ...core.arrow import to_numpy

_ORDER = [("place", "ascending"), ("count", "descending"), ("value", "ascending")]


@dataclass(frozen=True)
class Run:
    stem: str
    file: Location
    offsets: tuple[int, ...]  # of each block, and of the end
    block_rows: int


def stage_run(table: pa.Table, stem: str, file: Location, runs: int) -> Run:
    """Its blocks are so small that one from each of so many `runs` can be held."""
    rows = max(1, len(table) * work_sizes.COUNTED_BYTES // (4 * runs * max(1, table.nbytes)))
    offsets = [0]
    with file.writer(durable=False) as sink:
        for block in table.sort_by(_ORDER).combine_chunks().to_batches(rows):
            if len(block):
                sink.write(data := block.serialize())
                offsets.append(offsets[-1] + len(data))
    return Run(stem, file, tuple(offsets), rows)


def merged(runs: Sequence[Run], schema: pa.Schema) -> Iterator[pa.Table]:
    """All rows in order. No value is in two runs."""
    unread = [collections.deque(itertools.pairwise(run.offsets)) for run in runs]
    held = [schema.empty_table() for _ in runs]

    def refilled(n: int) -> pa.Table:
        if not unread[n] or 2 * len(held[n]) >= runs[n].block_rows:
            return held[n]
        data = pa.py_buffer(runs[n].file.read(*unread[n].popleft()))
        return pa.concat_tables([held[n], pa.table(pa.ipc.read_record_batch(data, schema))])

    while any(unread) or any(map(len, held)):
        held = list(overlapped(refilled, range(len(runs)), runs[0].file.is_remote))
        table, sizes = pa.concat_tables(held).combine_chunks(), np.array(list(map(len, held)))
        order = to_numpy(pc.sort_indices(table, _ORDER)).astype(np.int64)
        # Past the last row that is held of a run, a row that is still unread may come first.
        lasts = (np.cumsum(sizes) - 1)[list(map(bool, unread))]
        if len(lasts):
            order = order[: np.isin(order, lasts).argmax() + 1]
        yield table.take(order)
        used = np.bincount(np.repeat(np.arange(len(runs)), sizes)[order], minlength=len(runs))
        held = [own[count:] for own, count in zip(held, used.tolist(), strict=True)]
