"""Checks on how many records went where."""

import math
from collections.abc import Iterator

from schemas.errors import quoted

from ..core.errors import place
from ..core.findings import Finding, Severity, count_of, examples_of
from ..job.job import Job
from ..settings.validation import THRESHOLDS
from ..shards.sharding import shard_count
from ..stages.decide import Plan
from ..stages.encode import Measures
from ..stats.examples import EXAMPLES, Examples


def rejects(plan: Plan, measures: Measures, job: Job) -> Iterator[Finding]:
    counts, share = plan.account.counts, _chosen_share(job)
    if not counts.rejected:
        return
    allowed = math.floor(
        counts.inputs * (THRESHOLDS["too_many_rejects"] if share is None else share) + 1e-9
    )
    allowed = max(1, allowed) if share is None else allowed
    seen = max(plan.account.rejects.values(), key=lambda seen: (seen.count, -seen.sequence))
    said = f"{counts.rejected:,} of {count_of(counts.inputs, 'input')} rejected"
    example = f"For example, {seen.place}: {seen.text} All are in rejects.jsonl."
    refs = sum(plan.account.origins.rejects.values(), Examples()).refs
    if counts.rejected <= allowed:
        yield Finding("records_rejected", "warning", None, f"{said}. {example}", examples_of(refs))
        return
    enough = math.ceil(counts.rejected / counts.inputs * 1000) / 1000
    accept = f" To build without them, give --max_rejects {enough:g}." * bool(counts.written)
    message = f"{said}, and {allowed:,} may be. {example}{accept}"
    yield Finding("too_many_rejects", "error", None, message, examples_of(refs))


def rejected_sources(plan: Plan, measures: Measures, job: Job) -> Iterator[Finding]:
    """What may be rejected of the whole may be of each file too."""
    limit = max(job.settings.threshold_of("source_rejected"), _chosen_share(job) or 0)
    files = plan.account.origins.files.values()
    lost = sorted(
        (
            one
            for one in files
            if limit * one.total < one.rejected.count and one.total < plan.account.inputs
        ),
        key=lambda one: one.rejected.refs[0],
    )
    if lost:
        first, refs = lost[0], [one.rejected.refs[0] for one in lost[:EXAMPLES]]
        others = f" So did {count_of(len(lost) - 1, 'other file')}." * (len(lost) > 1)
        message = (
            f"{place(refs[0].source, None)} lost {first.rejected.count:,} of its "
            f"{count_of(first.total, 'row')}.{others} At line {refs[0].line}: {refs[0].text} "
            "Check how the file was made, or leave it out."
        )
        yield Finding("source_rejected", "error", None, message, examples_of(refs))


def minimums(plan: Plan, measures: Measures, job: Job) -> Iterator[Finding]:
    found = {split: stats.records for split, stats in measures.splits.items()}
    for split, least in () if job.settings.limit else job.settings.min_records.items():
        records = sum(found.values()) if split == "*" else found.get(split, 0)
        if records < least:
            whose = "The dataset" if split == "*" else f"The split {quoted(split)}"
            message = (
                f"{whose} has {count_of(records, 'record')}, and --min_records asks for {least:,}. "
                "Check that no input is missing or cut short."
            )
            yield Finding("too_few_records", "error", None, message)


def empty_splits(plan: Plan, measures: Measures, job: Job) -> Iterator[Finding]:
    refused = any(finding.severity == "error" for finding in rejects(plan, measures, job))
    if refused and not measures.splits:  # the rejects are the cause, and are to be read first
        return
    for split in sorted(plan.account.splits - measures.splits.keys()):
        remedy = "Give it input that is not rejected, or leave the split out."
        if split in job.settings.shares and plan.account.written:
            remedy = (
                "Identical records stay together, and a rebuild keeps its cuts. Add records, "
                "change --splits, or name a column that tells records apart with --key."
            )
        severity: Severity = "warning" if job.settings.limit and measures.splits else "error"
        yield Finding(
            "empty_split", severity, None, f'The split "{split}" has no records. {remedy}'
        )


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


def _chosen_share(job: Job) -> float | None:
    share = job.settings.max_rejects
    return job.settings.threshold.get("too_many_rejects") if share is None else share
