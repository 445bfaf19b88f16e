"""Tells whether a partition lies outside the range of its peers, by more than they vary."""

import json
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..core.arrow import Array
from ..rebuilds.timeline import InputPartition
from .calendars import follows_the_calendar

WEEK = 7  # with fewer peers, a weekend may not have been seen, so only gross changes count
_FEW = 5  # numbers, whose mean says little
# The least change that matters, with a week of peers and with fewer. A share is measured as
# 2 asin(sqrt(share)), by which 0% to 3% is as far as 50% to 67%.
_FLOORS = {"share": (0.35, 0.7), "size": (math.log(1.5), math.log(3)), "mean": (0.5, 1.0)}
_LEAST_MOVE = 0.05  # of a mean's own size, so that a clock or a counter may go on
_BEYOND_A_CALENDAR = math.log(40)  # from the 31st to the 1st is less
_DAYS_IN_A_YEAR = math.log(367)
_LAST_OF_A_YEAR = 4, 12, 52, 53, 365, 366
_LONGEST_TOTAL = 1000  # in steps. A clock has made more, and never restarts
_ALL_BUT_ZERO = math.log(1e-12)  # as the sine of a date may be

Sort = Literal[
    "records", "missing", "zeros", "negative", "value", "size", "mean", "repeat", "stuck", "added"
]


class Statistic(NamedTuple):
    sort: Sort
    feature: str = ""
    detail: str = ""  # the measure, or the value whose share it is

    @property
    def key(self) -> str:
        return json.dumps(self, ensure_ascii=False)


RECORDS = Statistic("records")
_SIZE_AND_SIGN: tuple[Sort, Sort] = "size", "negative"


@dataclass(frozen=True)
class Oddity:
    """The three figures are plain: counts, shares, means or geometric means."""

    statistic: Statistic
    found: float
    low: float
    high: float
    peers: int
    distance: float  # signed, on the scale that it is judged on
    excess: float  # in margins
    is_by_phase: bool = False  # the peers are those of its weekday
    other: str = ""  # the partition that it repeats


class Table:
    """The statistics of some partitions, a row for each."""

    def __init__(self, partitions: Sequence[InputPartition], deviations: float) -> None:
        self._partitions, self._deviations = partitions, deviations
        known: dict[str, set[str]] = {}
        for one in partitions:
            for feature, counts in one.values.items():
                known.setdefault(feature, set()).update(counts)
        rows = [dict(_statistics(one, known)) for one in partitions]
        self._statistics = sorted({statistic for row in rows for statistic in row})
        self._columns = {one.key: column for column, one in enumerate(self._statistics)}
        nothing = math.nan, math.nan, math.nan
        cells = np.array([[row.get(one, nothing) for one in self._statistics] for row in rows])
        cells = cells.reshape(len(rows), len(self._statistics), 3)
        self._values, self._spreads, self._counts = cells.transpose(2, 0, 1)
        self._usual = self._values.copy()
        sorts = np.array([one.sort for one in self._statistics], str)
        self._is_mean, self._is_size = sorts == "mean", sorts == "size"
        self._is_level = sorts != "missing"
        floors = [_FLOORS.get(one.sort, _FLOORS["share"]) for one in self._statistics]
        self._floors = np.array(floors).reshape(-1, 2).T
        self._is_uniform = np.array(
            [[_is_uniform(one, statistic) for statistic in self._statistics] for one in partitions],
            bool,
        ).reshape(self._values.shape)
        self._odd_in_size = [False] * len(partitions)
        for row, one in enumerate(partitions):
            self.set_aside(row, list(one.odd))

    def set_aside(self, row: int, keys: Sequence[str]) -> None:
        """In these statistics, the row is no one's peer."""
        self._usual[row, [self._columns[key] for key in keys if key in self._columns]] = np.nan
        self._odd_in_size[row] |= RECORDS.key in keys

    def odd_values(self, row: int, peers: Sequence[int], least: int) -> Iterator[Oddity]:
        """It judges a statistic if at least `least` of the peers have it."""
        if not peers:
            return
        found = {one.statistic: one for one in self._out_of_range(row, peers, least)}
        for one in self._in_other_units(row, peers):
            found.setdefault(one.statistic, one)
        yield from (
            x for x in found.values() if not self._repeats_the_date(x.statistic, row, peers)
        )

    def _repeats_the_date(self, statistic: Statistic, row: int, peers: Sequence[int]) -> bool:
        column = self._columns.get(statistic._replace(sort="mean").key)
        if column is None or not self._is_uniform[row, column]:
            return False
        rows = [at for at in (row, *peers) if not np.isnan(self._usual[at, column])]
        periods = [period for at in rows if (period := self._partitions[at].period)]
        return bool(periods) and follows_the_calendar(periods, self._values[rows, column])

    def _out_of_range(self, row: int, peers: Sequence[int], least: int) -> Iterator[Oddity]:
        usual = self._usual[peers]
        value, count, there = self._values[row], self._counts[row], ~np.isnan(usual)
        counts, found = np.where(there, self._counts[peers], 0), there.sum(axis=0)
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            low, high = np.nanmin(usual, axis=0), np.nanmax(usual, axis=0)
            spread = np.sqrt(np.nansum(counts * self._spreads[peers] ** 2, axis=0) / counts.sum(0))
            noise = np.maximum(spread, self._spreads[row]) * np.sqrt(1 / count + 1 / counts.sum(0))
            floor = np.where(found >= WEEK, *self._floors)
            size = np.maximum(np.abs(low), np.abs(high))
            has_singles = counts.max(axis=0) <= 1
            of_mean = np.maximum(floor * np.where(has_singles, size, spread), _LEAST_MOVE * size)
            margin = np.maximum(np.where(self._is_mean, of_mean, floor), high - low) / 5
            margin = np.maximum(margin, noise) * self._deviations
            distance = value - np.clip(value, low, high)
            excess = np.abs(distance) / margin
        # A column such as the weekday or the region describes the partition, and not its records.
        describes = (self._is_uniform[peers] | ~there).all(axis=0) & self._is_uniform[row]
        is_gross = self._is_size & (np.abs(distance) > _BEYOND_A_CALENDAR)
        starts_anew = (value == 0) & (high <= _DAYS_IN_A_YEAR)  # at 1, as a week's number does
        describes &= ~is_gross | starts_anew | (value < _ALL_BUT_ZERO)
        is_told = ~self._is_mean | has_singles | (count >= _FEW)
        is_told &= ~(describes & self._is_level & ~has_singles)
        for column in np.flatnonzero((excess > 1) & (found >= least) & is_told).tolist():
            statistic = self._statistics[column]
            if statistic.sort in ("size", "mean") and (
                self._counts_up(statistic, peers) or self._wraps_around(statistic, row, peers)
            ):
                continue
            if statistic.sort in ("size", "negative") and self._crosses_zero(
                statistic, row, peers, distance
            ):
                continue
            plain = (_plain(statistic, x[column]) for x in (value, low, high))
            figures = int(found[column]), float(distance[column]), float(excess[column])
            yield Oddity(statistic, next(plain), next(plain), next(plain), *figures)

    def _in_other_units(self, row: int, peers: Sequence[int]) -> Iterator[Oddity]:
        """Judges what counts up by its three nearest peers, since the range of all is too wide."""
        by_distance = np.array(sorted(peers, key=lambda at: abs(at - row)))
        value, sizes = self._values[row], self._usual[by_distance]
        there = ~np.isnan(sizes)
        is_near = there & (there.cumsum(axis=0) <= 3)
        low = sizes.min(0, where=is_near, initial=np.inf)
        high = sizes.max(0, where=is_near, initial=-np.inf)
        distance = value - np.clip(value, low, high)
        excess = np.abs(distance) / (_BEYOND_A_CALENDAR * self._deviations / 5)
        for column in np.flatnonzero(self._is_size & (excess > 1) & (is_near.sum(0) == 3)).tolist():
            statistic = self._statistics[column]
            means = self._usual[by_distance, self._columns[statistic._replace(sort="mean").key]]
            counted = by_distance[there[:, column] | (means == 0)]  # a zero has no size
            if self._leaves_its_count(statistic, row, counted):
                plain = (math.exp(x[column]) for x in (value, low, high))
                figures = 3, float(distance[column]), float(excess[column])
                yield Oddity(statistic, next(plain), next(plain), next(plain), *figures)

    def _leaves_its_count(self, statistic: Statistic, row: int, by_distance: Array) -> bool:
        """Whether the peers count up, or down from zero, and the row neither goes on nor restarts.

        A restart keeps the spread, which another unit scales. With few values, only the date tells.
        """
        column = self._columns[statistic._replace(sort="mean").key]
        rows, nearest = np.sort(by_distance), by_distance[0]
        peers = rows.tolist()
        if not self._counts_up(statistic, peers) or self._wraps_around(statistic, row, peers):
            return False
        means = self._values[:, column] * _direction(self._values[rows, column])
        spreads = self._spreads[:, column]
        step = np.median(np.diff(means[rows]) / np.diff(rows))
        goes_on = abs(means[row] - means[nearest] - step * (row - nearest)) < step
        is_near_zero = 0 <= means[row] < min(WEEK * step, means[nearest])
        is_near_zero &= means[nearest] < _LONGEST_TOTAL * step
        keeps_its_spread = spreads[row] > np.median(spreads[rows]) / 10 > 0
        by_the_calendar = self._counts[row, column] < _FEW and self._opens_a_period(row)
        return not (goes_on or (is_near_zero and (keeps_its_spread or by_the_calendar)))

    def _opens_a_period(self, row: int) -> bool:
        """Whether it is the first day of its month, or the like, that has a partition."""
        before, own = self._partitions[max(0, row - 1)].period, self._partitions[row].period
        return bool(before and own and before.within != own.within)

    def _wraps_around(self, statistic: Statistic, row: int, peers: Sequence[int]) -> bool:
        """Whether the number of a quarter, a month, a week or a day in the year is back at 1."""
        column = self._columns[statistic._replace(sort="mean").key]
        means = self._values[:, column]
        return bool(means[row] == 1 and np.nanmax(means[list(peers)]) in _LAST_OF_A_YEAR)

    def _crosses_zero(
        self, statistic: Statistic, row: int, peers: Sequence[int], distances: Array
    ) -> bool:
        """Whether the values may just have moved near zero, as temperatures do.

        Sizes and signs then both change, unless the mean just keeps its course. A wrong sign leaves
        the size, and a wrong unit the sign.
        """
        size, sign = (self._columns.get(statistic._replace(sort=x).key) for x in _SIZE_AND_SIGN)
        if size is None or sign is None or not np.nanmax(self._values[[row, *peers], sign]):
            return False
        return self._keeps_its_course(statistic, row, peers) or bool(
            distances[size] < -0.1
            if statistic.sort == "negative"
            else abs(distances[size]) < math.log(10)
        )

    def _keeps_its_course(self, statistic: Statistic, row: int, peers: Sequence[int]) -> bool:
        """Whether the mean's step to this row is much like each of the two before it."""
        rows = [*sorted(at for at in peers if at < row)[-3:], row]
        steps = np.diff(self._values[rows, self._columns[statistic._replace(sort="mean").key]])
        return len(steps) == 3 and bool((abs(steps - steps[-1]) < abs(steps[-1]) / 3).all())

    def _counts_up(self, statistic: Statistic, peers: Sequence[int]) -> bool:
        """Whether each peer's values lie past those of the one before, as ids and clocks do."""
        rows, column = sorted(peers), self._columns[statistic._replace(sort="mean").key]
        means, spreads = self._values[rows, column], self._spreads[rows, column]
        means, spreads = means[~np.isnan(means)], spreads[~np.isnan(means)]
        rises = _direction(means) * np.diff(means) > spreads[1:] + spreads[:-1]
        return len(rises) > 1 and bool(rises.mean() >= 0.9)

    def odd_size(self, row: int, peers: Sequence[int], least: int) -> Oddity | None:
        """Judges the number of records; that of a day by the same weekday, once there are three."""
        own = self._partitions[row]
        others = [self._partitions[at] for at in peers if not self._odd_in_size[at]]
        others = [one for one in others if one.records]
        if len(others) < (least if own.period else 3):
            return None
        sizes, is_alike = np.log([one.records for one in others]), np.ones(len(others), bool)
        factor, wobble = 2.0 if own.period and len(others) >= WEEK else 10, 0.0
        numbers = np.array([one.period.number for one in others if one.period])
        for cycle in own.period.cycles if own.period else ():
            assert own.period is not None
            if (same := numbers % cycle == own.period.number % cycle).sum() >= 3:
                is_alike, factor, wobble = same, 1.5, _std_within(sizes, numbers % cycle)
                break
        low, high = sizes[is_alike].min(), sizes[is_alike].max()
        nearest = float(np.clip(size := math.log(own.records), low, high))
        margin = max(math.log(factor), 4 * wobble if wobble else high - low) * self._deviations / 5
        by_chance = 2 * abs(math.sqrt(own.records) - math.exp(nearest / 2)) < self._deviations
        if by_chance or abs(size - nearest) <= margin:
            return None
        usual = round(math.exp(low)), round(math.exp(high)), int(is_alike.sum())
        excess = abs(size - nearest) / max(margin, 1e-9)
        return Oddity(RECORDS, own.records, *usual, size - nearest, excess, not is_alike.all())


def _statistics(
    one: InputPartition, known: dict[str, set[str]]
) -> Iterator[tuple[Statistic, tuple[float, float, float]]]:
    """Each with its value, the spread of what it is the mean of, and the number of those."""
    for feature, share in one.missing.items():
        yield Statistic("missing", feature), (_angle(share), 1, one.records)
    for feature, counts in one.values.items():
        total = sum(counts.values())
        for value in known[feature] if total else ():
            yield (
                Statistic("value", feature, value),
                (_angle(counts.get(value, 0) / total), 1, total),
            )
    for feature, measures in one.numbers.items():
        for measure, (values, sizes, negative) in measures.items():
            zeros = 1 - (sizes.total if sizes else 0) / values.total
            yield Statistic("zeros", feature, measure), (_angle(zeros), 1, values.total)
            yield Statistic("negative", feature, measure), (_angle(negative), 1, values.total)
            yield Statistic("mean", feature, measure), (values.mean, values.std, values.total)
            if sizes:
                yield Statistic("size", feature, measure), (sizes.mean, sizes.std, sizes.total)


def _is_uniform(one: InputPartition, statistic: Statistic) -> bool:
    if statistic.sort == "value":
        return len(one.values.get(statistic.feature, ())) == 1
    numbers = one.numbers.get(statistic.feature, {}).get(statistic.detail)
    return numbers is not None and not numbers.values.std


def _direction(means: Array) -> int:
    """A debt counts down from zero as a total counts up."""
    return -1 if (means <= 0).all() else 1


def _angle(share: float) -> float:
    return 2 * math.asin(math.sqrt(share))


def _plain(statistic: Statistic, value: float) -> float:
    if statistic.sort in ("mean", "size"):
        return math.exp(value) if statistic.sort == "size" else float(value)
    return round(math.sin(value / 2) ** 2, 9)


def _std_within(values: Array, groups: Array) -> float:
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    apart = values - (np.bincount(groups, values) / sizes)[groups]
    return math.sqrt(apart @ apart / (len(values) - len(sizes)))
