"""Checks on how many records went where."""

import math
from collections.abc import Iterator

from ..decide import Plan
from ..encode import Measures
from ..findings import Finding, count_of
from ..job import Job
from ..plan import shard_count

_DEFAULT_REJECT_SHARE = 0.01


def rejects(plan: Plan, measures: Measures, job: Job) -> Iterator[Finding]:
    counts, share = plan.account.counts, job.settings.max_rejects
    if not counts.rejected:
        return
    allowed = math.floor(counts.inputs * (_DEFAULT_REJECT_SHARE if share is None else share) + 1e-9)
    allowed = max(1, allowed) if share is None else allowed
    seen = max(plan.account.rejects.values(), key=lambda seen: (seen.count, -seen.sequence))
    said = f"{counts.rejected:,} of {count_of(counts.inputs, 'input')} rejected"
    example = f"For example, {seen.place}: {seen.text} All are in rejects.jsonl."
    if counts.rejected <= allowed:
        yield Finding("records_rejected", "warning", None, f"{said}. {example}")
        return
    enough = math.ceil(counts.rejected / counts.inputs * 1000) / 1000
    accept = f" To build without them, give --max_rejects {enough:g}." * bool(counts.written)
    yield Finding(
        "too_many_rejects", "error", None, f"{said}, and {allowed:,} may be. {example}{accept}"
    )


def empty_splits(plan: Plan, measures: Measures, job: Job) -> Iterator[Finding]:
    for split in sorted(plan.account.splits - measures.splits.keys()):
        remedy = "Give it input that is not rejected, or leave the split out."
        if split in job.settings.shares and plan.account.written:
            remedy = (
                "Identical records stay together, and a rebuild keeps its cuts. Add records, "
                "change --splits, or name a column that tells records apart with --key."
            )
        yield Finding("empty_split", "error", None, f'The split "{split}" has no records. {remedy}')


def shard_counts(plan: Plan, measures: Measures, job: Job) -> Iterator[Finding]:
    for split, stats in sorted(measures.splits.items()):
        wanted = job.settings.shards_of(split) or job.settings.train_workers
        count = shard_count(split, stats.records, int(stats.histogram.sizes.sum()), job.settings)
        if count < wanted:
            message = (
                f'The split "{split}" has {count_of(count, "shard")}, not {wanted:,}, because it '
                "has no more records and no shard may be empty."
            )
            yield Finding("fewer_shards", "note", None, message)
