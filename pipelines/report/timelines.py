"""Charts the input's partitions in their order, with the odd and the lost ones marked."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from transforms.core.findings import count_of
from transforms.partitions.judge import Judgement
from transforms.partitions.peers import RECORDS, Statistic
from transforms.rebuilds.timeline import InputPartition
from transforms.stages.gate import Verdict

from .text import number_text

_SERIES, _FEATURES, _LISTED = 6, 3, 12  # at most so many are shown
_WIDEST = 4000  # periods; a series that spans more is drawn without its gaps
_FEWEST_FILES = 4  # with no dates; fewer make no chart
_OF_ALL = ("records", "repeat")  # the statistics of no one feature
_WORDS = {"note": "earlier", "s0": "new or changed", "error": "odd or missing"}


@dataclass(frozen=True)
class Chart:
    title: str
    span: str
    outlines: dict[str, str]  # by style
    marks: list[int]


@dataclass(frozen=True)
class Timeline:
    title: str
    facts: str
    width: int
    charts: list[Chart]
    ticks: list[str]
    keys: list[tuple[str, str]]
    odd: list[tuple[str, str]]  # the latest first


def timelines(verdict: Verdict) -> Iterator[Timeline]:
    judged = verdict.evidence.judgement
    groups = [[*run] for _, run in itertools.groupby(judged.timeline.partitions, lambda x: x.group)]
    shown = [
        own
        for own in groups
        if len(own) >= (2 if own[0].period else _FEWEST_FILES) or any(one.odd for one in own)
    ]
    shown.sort(key=lambda own: not any(one.odd and one.name in judged.new for one in own))
    return (_timeline(own, judged) for own in shown[:_SERIES])


def _timeline(own: Sequence[InputPartition], judged: Judgement) -> Timeline:
    first, last = own[0].period, own[-1].period
    places = {one.name: at for at, one in enumerate(own)}
    lost = [was for was, _ in judged.lost if was.group == own[0].group]
    absent = [x for series, run in judged.gaps if series == own[0].series for x in run]
    notes = [(_label(one), f"had {count_of(one.records, 'record')} before") for one in lost]
    notes += [(str(period), "has no files") for period in absent]
    notes += [(_label(one), _oddness(one)) for one in own if one.odd]
    marks = []
    if first and last and last.number - first.number < _WIDEST:
        places = {one.name: one.period.number - first.number for one in own if one.period}
        periods = [*absent, *(one.period for one in lost if one.period)]
        marks = [period.number - first.number for period in periods]
    width = max([*places.values(), *marks]) + 1

    def chart(title: str, feature: str, heights: dict[str, float], marks: list[int]) -> Chart:
        low, high = min(heights.values()), max(heights.values())
        bottom, top = min(0, low), max(0, high)
        outlines, marks = defaultdict[str, str](str), list(marks)
        for one in (one for one in own if one.name in heights):
            is_odd = any(_statistic(key).feature == feature for key in one.odd)
            style = "error" if is_odd else "s0" if one.name in judged.new else "note"
            zero, end = (
                round(100 * (top - y) / (top - bottom or 1)) for y in (0, heights[one.name])
            )
            outlines[style] += f"M{places[one.name]}.1 {zero}V{end}h.8V{zero}z"
            marks += [places[one.name]] if is_odd else []
        span = " to ".join(dict.fromkeys(map(number_text, (low, high))))
        return Chart(title, span, dict(outlines), marks[-200:])

    charts = [chart("Records", RECORDS.feature, {one.name: one.records for one in own}, marks)]
    odd = (_statistic(key) for one in reversed(own) for key in one.odd)
    telling = {one.feature: one for one in reversed(list(odd)) if one.sort not in _OF_ALL}
    for statistic in list(telling.values())[-_FEATURES:]:
        title, heights = _series(statistic, own)
        charts += [chart(title, statistic.feature, heights, [])] if heights else []
    styles = {style for one in charts for style in one.outlines} | ({"error"} if marks else set())
    unit = first.unit if first else "file"
    return Timeline(
        title=f"{own[0].series}…" if first else own[0].series or "Files",
        facts=f"{count_of(len(own), unit)}{f', and {len(notes):,} to look at' if notes else ''}",
        width=width,
        charts=charts,
        ticks=[_label(own[0]), _label(own[-1])],
        keys=[(style, word) for style, word in _WORDS.items() if style in styles],
        odd=sorted(notes, reverse=True)[:_LISTED],
    )


def _series(statistic: Statistic, own: Sequence[InputPartition]) -> tuple[str, dict[str, float]]:
    sort, feature, detail = statistic
    if sort == "missing":
        heights = {x.name: 100 * x.missing[feature] for x in own if feature in x.missing}
        return f"Percent missing in {feature}", heights
    if sort == "value":
        counts = ((x.name, x.values.get(feature)) for x in own)
        heights = {name: 100 * n.get(detail, 0) / sum(n.values()) for name, n in counts if n}
        return f"Percent of {detail} in {feature}", heights
    numbers = ((x.name, x.numbers.get(feature, {}).get(detail)) for x in own)
    title = f"Mean {'' if detail == 'value' else f'{detail} '}of {feature}"
    return title, {name: found.values.mean for name, found in numbers if found}


def _statistic(key: str) -> Statistic:
    return Statistic(*json.loads(key))


def _label(one: InputPartition) -> str:
    return str(one.period or one.name)


def _oddness(one: InputPartition) -> str:
    features = dict.fromkeys(
        _statistic(key).feature for key in one.odd if _statistic(key).sort not in _OF_ALL
    )
    said = [f"has {count_of(one.records, 'record')}"] if RECORDS.key in one.odd else []
    said += ["repeats another"] if Statistic("repeat").key in one.odd else []
    return "; ".join([*said, *([f"is odd in {', '.join(features)}"] if features else [])])
