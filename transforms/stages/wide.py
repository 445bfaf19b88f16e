"""Makes a wide table's figures on the workers of a local build, a block of columns at a time.

Merging, describing and printing thousands of features would keep the driver busy for longer than
all workers need for the records. So the workers stage their statistics, and the gate gets back
only what its checks read.
"""

import itertools
import pickle
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from schemas.kinds import Kind
from schemas.storage import Location

from ..checks.evidence import Measures, in_order
from ..checks.giveaways import Target, find_leaks, targets_of
from ..checks.shift import may_be_skewed
from ..core import staging, work_sizes
from ..core.findings import Finding
from ..core.summary import merge_into
from ..job.job import Job
from ..plan import Plan
from ..rebuilds.baseline import read_baseline
from ..stats.features import FeatureStats
from ..stats.figures import Figures, figures_of
from ..stats.printed import Printed
from ..stats.sketches import Distinct

BySplit = dict[str, dict[str, FeatureStats]]  # and then by feature


@dataclass(frozen=True)
class Columns:
    """A block of features, and the files that hold each worker's statistics of them."""

    kinds: tuple[Kind, ...]
    files: frozenset[Location]
    records: dict[str, int]  # by split, in their order
    targets: tuple[str, ...]
    sampled_targets: list[Target]
    before: dict[str, dict[str, Figures]]  # the baseline's
    has_partitions: bool
    cost: int


@dataclass(frozen=True)
class Described:
    """Some features as the gate needs them, and any files that hold their `Printed`."""

    stats: BySplit
    figures: dict[str, dict[str, Figures]]
    leaks: dict[str, list[Finding]]
    unskewed: frozenset[str] = frozenset()
    printed: tuple[Location, ...] = ()


def set_aside(measures: Measures, job: Job) -> Measures:
    """Stages one worker's statistics, if they are of many features and need not be kept."""
    names = list(next((split.features for split in measures.splits.values()), ()))
    if len(names) < work_sizes.WIDE_FEATURES or job.keeps_summaries:
        return measures
    aside, folder = {}, f"statistics/{secrets.token_hex(8)}"
    for start in range(0, len(names), work_sizes.DESCRIBED_AT_ONCE):
        own = tuple(names[start : start + work_sizes.DESCRIBED_AT_ONCE])
        stats = {k: {name: v.features[name] for name in own} for k, v in measures.splits.items()}
        aside[own] = frozenset([_staged(stats, job.staged(folder, start))])
    splits = {
        name: replace(split, features={one: split.features[one] for one in measures.targets})
        for name, split in measures.splits.items()
    }
    return replace(measures, splits=splits, aside=aside)


def plan_columns(plan: Plan, measures: Measures | None, job: Job) -> Iterator[Columns]:
    if not measures or not measures.aside:
        return
    known = baseline.figures if (baseline := read_baseline(job)) else {}
    splits = in_order(measures.splits)
    records = {name: split.records for name, split in splits.items()}
    targets = targets_of(plan.schema, splits)
    for names, files in measures.aside.items():
        yield Columns(
            tuple(plan.schema[name] for name in names),
            files,
            records,
            plan.schema.targets,
            targets,
            {name: _ranges(known[name]) for name in names if name in known},
            plan.account.partitioning is not None,
            sum(entry.size for file in files if (entry := file.stat())),
        )


def describe(task: Columns, job: Job) -> list[Location]:
    """Gives the file that holds the block's `Described`."""
    merged: BySplit = {}
    for file in task.files:
        merge_into(merged, _unstaged(file))
    figures = {}
    for kind in task.kinds:
        stats = {split: (n, merged[split][kind.name]) for split, n in task.records.items()}
        figures[kind.name] = figures_of(kind, stats, task.before.get(kind.name, {}))
    folder = f"described/{secrets.token_hex(8)}"
    printed = _staged(Printed.of(task.kinds, figures, task.targets), job.staged(folder, 0))
    judged = {
        split: {name: _for_checks(one, task) for name, one in features.items()}
        for split, features in merged.items()
    }
    others = (kind for kind in task.kinds if kind.name not in task.targets)
    leaks = find_leaks(task.sampled_targets, others, merged, figures)
    unskewed = frozenset(
        kind.name
        for kind in task.kinds
        if not may_be_skewed(kind, figures[kind.name], job.settings)
    )
    described = Described(judged, figures, leaks, unskewed, (printed,))
    return [_staged(described, job.staged(folder, 1))]


def brought_back(plan: Plan, files: Iterable[Location]) -> Described:
    """All the blocks as one, in the schema's order."""
    places = {kind.name: place for place, kind in enumerate(plan.schema.features)}
    blocks: list[Described] = [_unstaged(file) for file in files]
    blocks.sort(key=lambda block: places[next(iter(block.figures))])
    return Described(
        {split: _joined(block.stats[split] for block in blocks) for split in blocks[0].stats},
        _joined(block.figures for block in blocks),
        _joined(block.leaks for block in blocks),
        frozenset(name for block in blocks for name in block.unskewed),
        tuple(file for block in blocks for file in block.printed),
    )


def read_printed(files: Iterable[Location]) -> list[Printed]:
    return [_unstaged(file) for file in files]


def _for_checks(stats: FeatureStats, task: Columns) -> FeatureStats:
    """Frequencies judge partitions, and two hashes show a constant."""
    return replace(
        stats,
        moments={},
        samples={},
        common=None,
        frequencies=stats.frequencies if task.has_partitions else None,
        distinct=stats.distinct and Distinct(stats.distinct.hashes[:2], 2),
    )


def _ranges(splits: Mapping[str, Figures]) -> dict[str, Figures]:
    """All that a histogram needs of the baseline."""
    return {name: Figures(x.count, x.missing, x.measures) for name, x in splits.items()}


def _joined(parts: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return dict(itertools.chain.from_iterable(part.items() for part in parts))


def _staged(value: object, file: Location) -> Location:
    with file.writer(durable=False) as sink:
        pickle.dump(value, sink, pickle.HIGHEST_PROTOCOL)
    return file


def _unstaged(file: Location) -> Any:
    return pickle.loads(staging.content_of(file))
