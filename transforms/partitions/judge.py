"""Goes through the partitions in order, and says what is odd about those that are new."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..core.partition_names import Period
from ..rebuilds.timeline import InputPartition, Timeline
from . import absences
from .peers import RECORDS, WEEK, Oddity, Table
from .signs import odd_additions, repetition, stuck_values

T = TypeVar("T")
_Measures = set[tuple[str, str]]  # each with its feature
_Groups = Mapping[tuple[str, str], list[InputPartition]]

# Only the nearest, so that growth is no fault.
_PEERS = {"hour": 4 * 168, "day": 56, "month": 48, "": 56}
_SHRUNK = 0.5  # of its records, with as many files as before


@dataclass(frozen=True)
class Odd:
    partition: InputPartition
    oddity: Oddity
    goes_on: bool  # it is as odd as the partition before it, which was published


@dataclass(frozen=True)
class Judgement:
    timeline: Timeline = field(default_factory=Timeline)
    new: frozenset[str] = frozenset()  # or changed
    odd: tuple[Odd, ...] = ()
    empty: tuple[InputPartition, ...] = ()  # new ones
    lost: tuple[tuple[InputPartition, InputPartition | None], ...] = ()  # as each was, and is
    gaps: tuple[tuple[str, tuple[Period, ...]], ...] = ()  # each with its series


def judge(now: Timeline, before: Timeline, deviations: float, varied: _Measures) -> Judgement:
    """The `varied` measures have no value that makes up half of all."""
    names = {one.name for one in now.partitions}
    if names.isdisjoint(one.name for one in before.partitions):
        before = before.moved_to(now.base)
    old, groups = _grouped(before.partitions), _grouped(now.partitions)
    is_other_input = not groups.keys() & old.keys()
    judged = [
        _judge_group(groups.get(key, []), old.get(key, []), deviations, varied)
        for key in sorted({*groups, *(() if is_other_input else old)})
    ]
    judged.append(Judgement(gaps=tuple(_stalled(groups, old))))
    return Judgement(
        Timeline(now.base, _joined(one.timeline.partitions for one in judged)),
        frozenset(_joined(one.new for one in judged)),
        _joined(one.odd for one in judged),
        _joined(one.empty for one in judged),
        _joined(one.lost for one in judged),
        _joined(one.gaps for one in judged),
    )


def _stalled(now: _Groups, before: _Groups) -> Iterator[tuple[str, tuple[Period, ...]]]:
    def latest(groups: _Groups, unit: str) -> int:
        ends = (own[-1].period for key, own in groups.items() if key[1] == unit)
        return max(end.number for end in ends if end)

    for (series, unit), own in now.items():
        if unit and (series, unit) in before:
            periods = [one.period for one in own if one.period]
            if run := absences.fallen_behind(periods, latest(now, unit), latest(before, unit)):
                yield series, tuple(run)


def _judge_group(
    now: list[InputPartition], before: list[InputPartition], deviations: float, varied: _Measures
) -> Judgement:
    was = {one.name: one for one in before}
    same = {one.name for one in now if one.name in was and _is_same(one, was[one.name])}
    now = [replace(one, odd=was[one.name].odd) if one.name in same else one for one in now]
    fresh = [one for one in now if one.name not in same]
    lost: list[tuple[InputPartition, InputPartition | None]]
    lost = [(one, None) for one in absences.vanished(before, now)]
    lost += [(was[x.name], x) for x in fresh if x.name in was and _has_shrunk(x, was[x.name])]
    periods = [one.period for one in now if one.period]
    if not periods and not before:  # a first build's files need not be alike
        return Judgement(Timeline("", tuple(now)))
    if len(now) == 1 and len(before) == 1 and not periods:  # the whole is compared already
        return Judgement(
            Timeline("", tuple(now)), lost=tuple(x for x in lost if not now[0].records)
        )
    shrunk = {one.name for one, _ in lost}
    past = [one for one in before if one.name not in same]
    odd = list(_odd(now, past, {one.name for one in fresh}, bool(before), deviations, varied))
    for one in fresh:
        if one.name in was:
            odd += (
                Odd(one, oddity, False) for oddity in odd_additions(one, was[one.name], deviations)
            )
    marks: dict[str, dict[str, float]] = defaultdict(dict)
    for found in odd:
        marks[found.partition.name][found.oddity.statistic.key] = round(found.oddity.distance, 4)
    empty = [one for one in _unusually_empty(now) if one.name not in same | shrunk]
    marks |= {one.name: {RECORDS.key: 0} for one in empty}
    now = [replace(one, odd=marks[one.name]) if one.name in marks else one for one in now]
    had = [one.period.number for one in before if one.period]
    accounted = range(min(had), max(had) + 1) if had else ()  # as vanished, or as earlier gaps
    return Judgement(
        Timeline("", tuple(now)),
        frozenset(one.name for one in fresh),
        tuple(x for x in odd if x.oddity.statistic != RECORDS or x.partition.name not in shrunk),
        tuple(empty),
        tuple(lost),
        tuple((now[0].series, tuple(run)) for run in absences.gaps(periods, accounted)),
    )


def _odd(
    now: list[InputPartition],
    past: list[InputPartition],
    fresh: set[str],
    has_baseline: bool,
    deviations: float,
    varied: _Measures,
) -> Iterator[Odd]:
    """`past` are the baseline's that have changed or gone. They are peers too."""
    if not fresh:
        return
    rows = sorted([*((x, False) for x in past), *((x, x.name in fresh) for x in now)], key=_place)
    most = _PEERS[now[0].group[1]]
    rows = rows[max(0, next(n for n, (_, is_new) in enumerate(rows) if is_new) - most) :]
    table, least = Table([one for one, _ in rows], deviations), 3 if now[0].period else 1
    known = [at for at, (_, is_new) in enumerate(rows) if not is_new]
    waiting = [at for at, (_, is_new) in enumerate(rows) if is_new]
    marks = [dict(one.odd) for one, _ in rows]
    for turn, at in enumerate(waiting):
        own, middle = rows[at][0], bisect.bisect(known, at)
        near = known[max(0, middle - most) : middle + most]
        peers = sorted(near, key=lambda other: abs(other - at))[:most]
        if not has_baseline:  # the first few have only later ones to go by
            peers += waiting[turn + 1 :][: max(0, 2 * WEEK - len(peers))]
        size = table.odd_size(at, peers, least) if own.records else None
        others = [rows[other][0] for other in peers]
        plain = *repetition(own, others), *stuck_values(own, others, varied)
        for oddity in (*filter(None, [size]), *table.odd_values(at, peers, least), *plain):
            key, earlier = oddity.statistic.key, range(max(0, at - WEEK), at)
            alike = [n for n in earlier if 0.5 < marks[n].get(key, 0) / oddity.distance < 2]
            if own.period and len(alike) == WEEK:  # after a week, it is the new level
                continue
            marks[at][key] = oddity.distance
            is_published = any(not rows[n][1] for n in alike)
            yield Odd(own, oddity, at - 1 in alike and is_published)
        table.set_aside(at, list(marks[at]))
        known.insert(middle, at)


def _unusually_empty(now: Sequence[InputPartition]) -> list[InputPartition]:
    empty = [one for one in now if not one.records]
    if not empty or not (periods := [one.period for one in now if one.period]):
        return empty if len(empty) <= 3 else []  # Spark writes empty files all the time
    runs = absences.unusual_runs({one.period.number for one in empty if one.period}, periods)
    unusual = {number for run in runs for number in run}
    return [one for one in empty if one.period and one.period.number in unusual]


def _is_same(one: InputPartition, was: InputPartition) -> bool:
    """A file that was only copied or touched has the same figures."""
    if one.fingerprint == was.fingerprint:
        return True
    figures = ("records", "missing", "numbers", "values")
    return all(getattr(one, name) == getattr(was, name) for name in figures)


def _has_shrunk(one: InputPartition, was: InputPartition) -> bool:
    return one.records < was.records * (1 if one.files < was.files else _SHRUNK)


def _place(row: tuple[InputPartition, bool]) -> tuple[int, str, bool]:
    one, is_new = row
    return one.period.number if one.period else 0, one.name, is_new


def _grouped(partitions: Iterable[InputPartition]) -> _Groups:
    groups = defaultdict(list)
    for one in sorted(partitions, key=lambda one: _place((one, False))):
        groups[one.group].append(one)
    return dict(groups)


def _joined(parts: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(item for part in parts for item in part)
