"""Words what is odd about the new partitions of the input, and which are lost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from schemas.errors import quoted

from ..core.findings import Example, Finding, FindingType, Severity, count_of, percent
from ..partitions.judge import Odd
from ..rebuilds.timeline import InputPartition
from ..stats.examples import EXAMPLES
from .distance import measure_title, number_text
from .evidence import Evidence, check

PARTITION_DRIFT = FindingType("partition_drift", "warning", threshold=5, is_about_change=True)
PARTITION_VOLUME = FindingType("partition_volume", "warning", is_about_change=True)
SOURCE_VANISHED = FindingType("source_vanished", "warning", is_about_change=True)
DATE_GAP = FindingType("date_gap", "warning", is_about_change=True)

_TELLING = (
    "missing",
    "stuck",
    "size",
    "added",
    "value",
    "zeros",
    "mean",
    "negative",
)  # the first that is odd says it best


@check
def odd_partitions(evidence: Evidence) -> Iterator[Finding]:
    by_topic: dict[tuple[str | None, bool], list[Odd]] = defaultdict(list)
    for one in evidence.judgement.odd:
        statistic = one.oddity.statistic
        by_topic[
            None if statistic.sort in ("records", "repeat") else statistic.feature, one.goes_on
        ].append(one)
    for (feature, goes_on), found in by_topic.items():
        worst = max(found, key=lambda one: one.oddity.excess).partition
        own = (one for one in found if one.partition is worst)
        first = min(own, key=_telling) if feature is not None else next(own)
        others = [*{one.partition.name: one.partition for one in [first, *found]}.values()]
        remedy = "Check that its files are whole, and that none is there twice."
        if feature is not None:
            remedy = "Check its source for a change of unit or meaning."
        if goes_on:
            remedy = "The one before was alike. After seven, that counts as usual."
        severity: Severity = "note" if goes_on else "warning"
        message = f"{_said(first)}{_more(others)} {remedy}"
        code = PARTITION_VOLUME if feature is None else PARTITION_DRIFT
        yield code(feature, message, _examples(others), severity)
    if empty := evidence.judgement.empty:
        message = f"{empty[0].name} has no records.{_more(empty)} Check what wrote it."
        yield PARTITION_VOLUME(None, message, _examples(empty))


@check
def lost_partitions(evidence: Evidence) -> Iterator[Finding]:
    if (lost := evidence.judgement.lost) and evidence.baseline:
        was, now = lost[0]
        state = f"has {count_of(now.records, 'record')}" if now else "is gone"
        if now and now.files < was.files:
            state += f" in {now.files:,} of its {was.files:,} files"
        every = [one for one, _ in lost]
        message = (
            f"{was.name} {state}, and in {evidence.baseline.name} had "
            f"{count_of(was.records, 'record')}.{_more(every)} Restore it, unless that is meant."
        )
        yield SOURCE_VANISHED(None, message, _examples(every))
    if gaps := evidence.judgement.gaps:
        series, run = gaps[-1]
        span = f"{run[0]}" if len(run) == 1 else f"{run[0]} to {run[-1]}"
        more = f" There {'is' if len(gaps) == 2 else 'are'} {count_of(len(gaps) - 1, 'other gap')}."
        message = (
            f"{series}… has nothing for {span}, and the input has earlier and later {run[0].unit}s."
            f"{more if len(gaps) > 1 else ''} Find the missing files, if there are any."
        )
        yield DATE_GAP(None, message)


def _telling(one: Odd) -> tuple[int, float]:
    return _TELLING.index(one.oddity.statistic.sort), -one.oddity.excess


def _said(odd: Odd) -> str:
    own, found = odd.partition, odd.oddity
    sort, _, detail = found.statistic
    noun: str = own.period.unit if own.period else "file"
    if found.is_by_phase and own.period:
        noun = own.period.weekday if noun == "day" else f"like {noun}"
    peers = count_of(found.peers, f"other {noun}")
    text = percent if sort in ("missing", "zeros", "negative", "value") else number_text
    usual = " to ".join(dict.fromkeys(map(text, (found.low, found.high))))
    if sort == "records":
        return f"{own.name} has {count_of(own.records, 'record')}, and {peers} had {usual}."
    of = "" if detail == "value" else f" of {measure_title(detail)}"
    if sort == "repeat":
        return f"{own.name} has the very figures of {found.other}, so it seems to be a copy."
    if sort == "stuck":
        return f"In {own.name}, every value{of} is {text(found.found)}. In {peers} they vary."
    if sort == "added":
        return (
            f"In the new files of {own.name}, the typical size{of} is {text(found.found)}. In its "
            f"earlier ones it is {usual}."
        )
    what = {
        "negative": f"the share below zero{of}",
        "missing": "the share missing",
        "zeros": f"the share of zeros{of}",
        "value": f"the share of {quoted(detail)}",
        "size": f"the typical size{of}",
        "mean": f"the mean{of}",
    }[sort]
    return f"In {own.name}, {what} is {text(found.found)}. In {peers} it was {usual}."


def _more(partitions: Sequence[InputPartition]) -> str:
    others = len(partitions) - 1
    return f" The same goes for {others:,} more, such as {partitions[1].name}." if others else ""


def _examples(partitions: Sequence[InputPartition]) -> tuple[Example, ...]:
    return tuple(Example(one.name) for one in partitions[:EXAMPLES])
