"""Finds the partitions that have gone, and the periods that never came."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ..core.partition_names import Period
from ..rebuilds.timeline import InputPartition

_HABIT = 3  # so many other absences, and at least this share of all periods, are a habit:
_HABITUAL_SHARE = 0.02  # as a market's holidays are
_LONGEST = 100_000  # periods; a series that spans more has stray dates, and no run to have gaps in


def vanished(
    before: Sequence[InputPartition], now: Sequence[InputPartition]
) -> Iterator[InputPartition]:
    """Those of one group that are gone, unless a window rolled on or other files replace them."""
    names, had = {one.name for one in now}, {one.name for one in before}
    gone = [one for one in before if one.name not in names and one.records]
    new = [one for one in now if one.name not in had]
    if not gone:
        return
    if gone[0].period:
        periods = {one.period for one in now if one.period}
        first = min(periods, default=None)
        for one in gone:
            if not (first and one.period and (one.period < first or one.period in periods)):
                yield one
        return
    if len(new) == len(now) and new:  # written anew under other names, as Spark does
        return
    sizes, patterns = [one.records for one in new], {_pattern(one.name) for one in new}
    oldest = min((_in_order(name) for name in names), default=())
    for one in gone:
        if one.records in sizes:  # it was renamed
            sizes.remove(one.records)
        elif not (_pattern(one.name) in patterns and _in_order(one.name) < oldest):
            yield one


def gaps(present: Sequence[Period], accounted: Collection[int]) -> Iterator[list[Period]]:
    """Each run of absent periods that is no habit. `accounted` ones need no more words."""
    numbers = {one.number for one in present}
    if len(numbers) < _HABIT or max(numbers) - min(numbers) > _LONGEST:
        return
    absent = set(range(min(numbers), max(numbers))) - numbers
    for run in unusual_runs(absent, present):
        if left := [Period(present[0].unit, number) for number in run if number not in accounted]:
            yield left


def fallen_behind(present: Sequence[Period], latest: int, latest_before: int) -> list[Period]:
    """The periods that a series lacks at its end, on the night that it falls behind the others."""
    numbers = sorted({one.number for one in present})
    patience = max([_HABIT, *(later - one for one, later in itertools.pairwise(numbers[-30:]))])
    if not latest_before - numbers[-1] <= patience < latest - numbers[-1] < _LONGEST:
        return []
    return [Period(present[0].unit, number) for number in range(numbers[-1] + 1, latest + 1)]


def unusual_runs(marked: Collection[int], periods: Sequence[Period]) -> list[list[int]]:
    """The runs of marked periods, less weekends and what else happens all the time."""
    first = min(periods).number
    is_marked = np.zeros(max(periods).number - first + 1, bool)
    is_marked[[number - first for number in marked]] = True
    is_due = np.ones(len(is_marked), bool)
    for cycle in periods[0].cycles:
        phases = np.arange(len(is_marked)) % cycle
        turns = np.arange(len(is_marked)) // cycle
        counted = (np.bincount(turns, ~is_marked) > 0)[turns]  # a week with nothing shows no habit
        times = np.bincount(phases, is_marked & counted)
        is_due &= ~((times > 1) & (2 * times > np.bincount(phases, counted)))[phases]
    if periods[0].unit == "day":  # a first weekend is no gap either
        is_weekend = (np.arange(len(is_marked)) + first - 1) % 7 >= 5
        is_due &= ~(is_weekend & is_marked[is_weekend].all())
    due = np.flatnonzero(is_due).tolist()
    runs = [
        [first + at for at in run]
        for is_run, run in itertools.groupby(due, is_marked.__getitem__)
        if is_run
    ]
    if len(runs) - 1 < max(_HABIT, _HABITUAL_SHARE * len(due)):
        return runs
    usual_length = sorted(map(len, runs))[-2]
    return [run for run in runs if len(run) > 2 * usual_length]


def _pattern(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _in_order(name: str) -> tuple[str, ...]:
    return tuple(part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name))
