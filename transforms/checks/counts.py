"""Checks on how many records went where."""

import math
from collections.abc import Iterator

from schemas.errors import quoted

from ..core.errors import place
from ..core.findings import Finding, FindingType, Severity, count_of, examples_of
from ..settings import Settings
from ..shards.sharding import SHARD_BYTES, shard_count
from ..stats.examples import EXAMPLES, Examples
from .evidence import Evidence, check

RECORDS_REJECTED = FindingType("records_rejected", "warning")
TOO_MANY_REJECTS = FindingType("too_many_rejects", "error", threshold=0.01)
SOURCE_REJECTED = FindingType("source_rejected", "error", threshold=0.5)
TOO_FEW_RECORDS = FindingType("too_few_records", "error")
EMPTY_SPLIT = FindingType("empty_split", "error")
FEWER_SHARDS = FindingType("fewer_shards", "note")
SMALL_SHARDS = FindingType("small_shards", "warning", threshold=400, is_about_change=True)


@check
def rejects(evidence: Evidence) -> Iterator[Finding]:
    counts, share = evidence.plan.account.counts, _chosen_share(evidence.settings)
    if not counts.rejected:
        return
    allowed = math.floor(
        counts.inputs
        * (evidence.settings.threshold_of(TOO_MANY_REJECTS) if share is None else share)
        + 1e-9
    )
    allowed = max(1, allowed) if share is None else allowed
    seen = max(
        evidence.plan.account.rejects.values(), key=lambda seen: (seen.count, -seen.sequence)
    )
    said = f"{counts.rejected:,} of {count_of(counts.inputs, 'input')} rejected"
    example = f"For example, {seen.place}: {_closed(seen.text)} All are in rejects.jsonl."
    refs = sum(evidence.plan.account.origins.rejects.values(), Examples()).refs
    if counts.rejected <= allowed:
        yield RECORDS_REJECTED(None, f"{said}. {example}", examples_of(refs))
        return
    enough = math.ceil(counts.rejected / counts.inputs * 1000) / 1000
    accept = f" To build without them, give --max_rejects {enough:g}." if counts.written else ""
    message = f"{said}, and {allowed:,} may be. {example}{accept}"
    yield TOO_MANY_REJECTS(None, message, examples_of(refs))


@check
def rejected_sources(evidence: Evidence) -> Iterator[Finding]:
    """Finds files that lost most of their rows, or more than --max_rejects allows."""
    limit = max(
        evidence.settings.threshold_of(SOURCE_REJECTED), _chosen_share(evidence.settings) or 0
    )
    files = evidence.plan.account.origins.files.values()
    lost = sorted(
        (
            one
            for one in files
            if limit * one.total < one.rejected.count and one.total < evidence.plan.account.inputs
        ),
        key=lambda one: one.rejected.refs[0],
    )
    if lost:
        first, refs = lost[0], [one.rejected.refs[0] for one in lost[:EXAMPLES]]
        others = f" So did {count_of(len(lost) - 1, 'other file')}." if len(lost) > 1 else ""
        message = (
            f"{place(refs[0].source, None)} lost {first.rejected.count:,} of its "
            f"{count_of(first.total, 'row')}.{others} At line {refs[0].line}: "
            f"{_closed(refs[0].text)} Check how the file was made, or leave it out."
        )
        yield SOURCE_REJECTED(None, message, examples_of(refs))


@check
def minimums(evidence: Evidence) -> Iterator[Finding]:
    found = {split: stats.records for split, stats in evidence.measures.splits.items()}
    for split, least in () if evidence.settings.limit else evidence.settings.min_records.items():
        records = sum(found.values()) if split == "*" else found.get(split, 0)
        if records < least:
            whose = "The dataset" if split == "*" else f"The split {quoted(split)}"
            message = (
                f"{whose} has {count_of(records, 'record')}, and --min_records asks for {least:,}. "
                "Check that no input is missing or cut short."
            )
            yield TOO_FEW_RECORDS(None, message)


@check
def empty_splits(evidence: Evidence) -> Iterator[Finding]:
    refused = any(finding.severity == "error" for finding in rejects(evidence))
    if (
        refused and not evidence.measures.splits
    ):  # the rejects are the cause, and are to be read first
        return
    for split in sorted(evidence.plan.account.splits - evidence.measures.splits.keys()):
        remedy = "Give it input that is not rejected, or leave the split out."
        settings = evidence.settings
        has_divided = settings.shares.keys() & evidence.measures.splits.keys()
        if settings.limit and evidence.measures.splits:
            remedy = "Raise --limit."
        elif settings.split_column and split in settings.shares and not has_divided:
            remedy = (
                f'--splits divides the records that have "train" in {quoted(settings.split_column)}'
                ", and none has. Name another column, or leave out one of the two."
            )
        elif split in settings.shares and evidence.plan.account.written:
            remedy = (
                "Identical records stay together, and a rebuild keeps its cuts. Add records, "
                "change --splits, or name a column that tells records apart with --key."
            )
        severity: Severity = (
            "warning" if evidence.settings.limit and evidence.measures.splits else "error"
        )
        yield EMPTY_SPLIT(None, f'The split "{split}" has no records. {remedy}', severity=severity)


@check
def shard_counts(evidence: Evidence) -> Iterator[Finding]:
    if evidence.shards:
        yield from _small_shards(evidence)
        return
    for split, stats in sorted(evidence.measures.splits.items()):
        wanted = evidence.settings.shards_of(split) or evidence.settings.train_workers
        count = shard_count(
            split, stats.records, int(stats.histogram.sizes.sum()), evidence.settings
        )
        if count < wanted:
            message = (
                f'The split "{split}" has {count_of(count, "shard")}, not {wanted:,}, because it '
                "has no more records and no shard may be empty."
            )
            yield FEWER_SHARDS(None, message)


def _small_shards(evidence: Evidence) -> Iterator[Finding]:
    split, (count, size) = max(evidence.shards.items(), key=lambda item: item[1][0])
    if count >= evidence.settings.threshold_of(SMALL_SHARDS) and size < count * SHARD_BYTES / 4:
        message = (
            f'The split "{split}" has grown to over {count:,} shards, of {size / count / 1e6:.2g} '
            "MB on average, and each costs a request or a seek. Build once without --append."
        )
        yield SMALL_SHARDS(None, message)


def _chosen_share(settings: Settings) -> float | None:
    share = settings.max_rejects
    return settings.threshold.get(TOO_MANY_REJECTS.code) if share is None else share


def _closed(text: str) -> str:
    """A function's own reason may lack its full stop."""
    return text if text.endswith((".", "!", "?")) else f"{text}."
