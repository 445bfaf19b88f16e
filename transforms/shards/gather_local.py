"""Brings the records of a shard together from the sorted runs.

A part has a slice of hundreds of runs, so a slice must cost little. One sweep over the runs finds
where the records of several parts are, and each slice is then a single read.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..core import file_ranges, staging, work_sizes
from ..core.arrow import Array, allocate, binary, buffers, single, to_numpy
from ..job.job import Job
from .runs import SortedRun, whole_records
from .sharding import Part, ShardPlan
from .write import Gathered, Written, write_shard

_PIECE_RECORDS = 128


@dataclass(frozen=True)
class Gather:
    """A shard, and the runs that may hold its records."""

    shard: ShardPlan
    runs: tuple[SortedRun, ...]

    @property
    def cost(self) -> int:
        return self.shard.cost


def plan_gathers(shards: Iterable[ShardPlan], runs: Sequence[SortedRun]) -> Iterator[Gather]:
    """The shards of a split must come together, and in order."""
    for split, own in itertools.groupby(shards, lambda shard: shard.split):
        waiting = sorted((r for r in runs if r.split == split), key=lambda run: -run.first_key)
        reached: list[SortedRun] = []
        for shard in own:
            while waiting and waiting[-1].first_key <= shard.parts[-1].last_key:
                reached.append(waiting.pop())
            reached = [run for run in reached if run.last_key >= shard.parts[0].first_key]
            yield Gather(shard, tuple(reached))


def assemble(task: Gather, job: Job) -> list[Written]:
    shard, own = task.shard, task.runs
    ends = np.cumsum([part.take for part in shard.parts])
    count = max(1, round(ends[-1] / work_sizes.SWEEP_RECORDS))  # a short one would cost as much
    sweeps = (ends - 1) * count // ends[-1]
    groups = itertools.groupby(zip(sweeps, shard.parts, strict=True), lambda pair: pair[0])
    parts = (one for _, group in groups for one in _sweep(own, [part for _, part in group]))
    return [write_shard(shard, parts, job)]


def ranked(table: pa.Table, part: Part) -> Array:
    """The part's rows in order, from a table of all records in its range of keys."""
    keys = to_numpy(table["key"])
    order = np.argsort(keys)
    if not np.diff(keys[order]).all():  # two inputs have files of the same name
        order = np.lexsort((to_numpy(table["sequence"]), keys))
    if len(order) < part.skip + part.take:
        raise AssertionError(f"{part} found only {len(keys):,} records")
    return order[part.skip : part.skip + part.take]


def _sweep(runs: Sequence[SortedRun], parts: Sequence[Part]) -> Iterator[Gathered]:
    takes = np.cumsum([part.take for part in parts])
    whole = Part(parts[0].first_key, parts[-1].last_key, parts[0].skip, int(takes[-1]))
    runs = [r for r in runs if r.first_key <= whole.last_key and whole.first_key <= r.last_key]
    tables = [_places(run, whole) for run in runs]
    owners = np.repeat(np.arange(len(runs)), list(map(len, tables)))
    places = pa.concat_tables(tables, promote_options="default").combine_chunks()
    del tables
    for rows in np.split(ranked(places, whole), takes[:-1]):
        yield places.select(["source", "line"]).take(rows), _records(runs, owners, places, rows)


def _places(run: SortedRun, part: Part) -> pa.Table:
    """The run's rows in this range of keys, with each record's place in the file for its bytes."""
    content = staging.content_of(run.file)
    table = pa.ipc.open_file(content).get_batch(0)
    keys, (_, bounds, data) = to_numpy(table["key"]), table["record"].buffers()
    start = np.searchsorted(keys, np.uint64(part.first_key))
    stop = np.searchsorted(keys, np.uint64(part.last_key), side="right")
    offsets = np.frombuffer(bounds, np.int64)[start : stop + 1] + (data.address - content.address)
    # A copy, so that one run is mapped at a time. The system maps far more than is read.
    rest = table.drop_columns("record")[start:stop]
    copies = [pa.concat_arrays([column]) for column in rest.columns]
    names = [*rest.column_names, "start", "stop"]
    return pa.Table.from_arrays([*copies, offsets[:-1], offsets[1:]], names)


def _records(
    runs: Sequence[SortedRun], owners: Array, places: pa.Table, rows: Array
) -> Iterator[pa.Array]:
    by_place = np.argsort(rows)
    stored, order = rows[by_place], np.empty_like(rows)
    order[by_place] = np.arange(len(rows))
    starts, stops = (to_numpy(places[name])[stored] for name in ("start", "stop"))
    others = places.select([name for name in ("gap", "range") if name in places.column_names])
    others = others.take(rows) if others.num_columns else others
    yield from in_order(_read(runs, owners[stored], starts, stops), order, others)


def in_order(records: pa.Array, order: Array, others: pa.Table) -> Iterator[pa.Array]:
    """These of the records, whole and a few at a time. `others` may give each a gap and range."""
    sizes = np.diff(buffers(records)[0])[order]
    if others.num_columns:
        sizes = sizes + file_ranges.sizes_of(single(others["range"]))
    # Each piece costs some twenty calls, which a few large records would not pay for.
    times = np.clip(_PIECE_RECORDS * sizes.mean() // work_sizes.PIECE_BYTES, 1, 4)
    breaks = np.flatnonzero(np.diff(np.cumsum(sizes) // int(times * work_sizes.PIECE_BYTES))) + 1
    for start, stop in itertools.pairwise([0, *breaks.tolist(), len(order)]):
        yield whole_records(records.take(order[start:stop]), others[start:stop])


def _read(runs: Sequence[SortedRun], owners: Array, starts: Array, stops: Array) -> pa.Array:
    """Ranges of the runs' files. Those that adjoin are read at once."""
    offsets = np.append(0, np.cumsum(stops - starts))
    data = allocate(int(offsets[-1]))
    breaks = np.flatnonzero((owners[1:] != owners[:-1]) | (starts[1:] != stops[:-1])) + 1
    for first, after in itertools.pairwise([0, *breaks.tolist(), len(starts)]):
        target = data[offsets[first] : offsets[after]].data
        runs[owners[first]].file.read_into([(int(starts[first]), target)])
    return binary(offsets, data)
