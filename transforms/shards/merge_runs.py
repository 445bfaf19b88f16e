"""Merges a large local build's runs, so that gathering stays at n log n.

Shuffled runs all span the whole range of keys, so each part of a shard would read a sliver of every
one. A pass takes them in groups, and cuts each group anew into runs of narrow ranges. That divides
the runs that hold any one key by the size of a group.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from schemas.storage import Location

from ..core import file_ranges, staging, work_sizes
from ..core.arrow import buffers, single, to_numpy
from ..job.job import Job
from .runs import SortedRun

PASSES = 2  # enough for MERGED_RUNS cubed, which is a petabyte
_CUTS_IN_A_TASK = 8  # so that a task's list of runs is not sent for each


@dataclass(frozen=True)
class Merge:
    """Makes a run of each range of keys between `cuts`."""

    runs: tuple[SortedRun, ...]
    cuts: tuple[int, ...]
    folder: Location
    cost: int


def plan_merges(runs: Iterable[SortedRun], job: Job) -> Iterator[Merge]:
    """The work of one pass, on the runs that the pass before it made."""
    for (_, (low, high)), own in _by_range(runs).items():
        if not _are_too_many(own, job):
            continue
        own.sort(key=lambda run: run.file.path)
        count = math.ceil(len(own) / work_sizes.MERGED_RUNS)
        groups = [tuple(own[n::count]) for n in range(count)]
        size = max(sum(run.cost for run in group) for group in groups)
        ranges = math.ceil(size / work_sizes.PART_BYTES)
        cuts = [low + (high - low) * n // ranges for n in range(ranges + 1)]
        for group, at in itertools.product(groups, range(0, ranges, _CUTS_IN_A_TASK)):
            some, first = tuple(cuts[at : at + _CUTS_IN_A_TASK + 1]), group[0].file
            folder = first.parent / f"{first.name}-merged"
            yield Merge(group, some, folder, size * (len(some) - 1) // ranges)


def final_runs(by_pass: Sequence[Iterable[SortedRun]], job: Job) -> list[SortedRun]:
    """Of Encode's runs and those that each pass made, the ones that no later pass took."""
    earlier = (own for runs in by_pass[:-1] for own in _by_range(runs).values())
    return [*(run for own in earlier if not _are_too_many(own, job) for run in own), *by_pass[-1]]


def _by_range(runs: Iterable[SortedRun]) -> dict[tuple[str, tuple[int, int]], list[SortedRun]]:
    alike = defaultdict(list)
    for run in runs:
        alike[run.split, run.key_range].append(run)
    return alike


def _are_too_many(runs: Sequence[SortedRun], job: Job) -> bool:
    return len(runs) > work_sizes.MERGED_RUNS and job.settings.shuffles(runs[0].split)


def merge(task: Merge, job: Job) -> Iterator[SortedRun]:
    for low, high in itertools.pairwise(task.cuts):
        slices = [_between(run, low, high) for run in task.runs]
        if len(table := pa.concat_tables(slices, promote_options="default")):
            table = table.sort_by("key")
            staging.write_table(file := task.folder / f"{low:016x}", table)
            keys, size = to_numpy(table["key"]), len(buffers(single(table["record"]))[1])
            if "range" in table.column_names:
                size += int(file_ranges.sizes_of(single(table["range"])).sum())
            split = task.runs[0].split
            yield SortedRun(file, split, int(keys[0]), int(keys[-1]), size, (low, high))


def _between(run: SortedRun, low: int, high: int) -> pa.Table:
    """A copy, so that one run is mapped at a time."""
    table = staging.read_table(run.file)
    keys = to_numpy(table["key"])
    stop = np.searchsorted(keys, np.uint64(high - 1), side="right")
    return table.take(np.arange(np.searchsorted(keys, np.uint64(low)), stop))
