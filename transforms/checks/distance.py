"""Tells whether two sets of records differ in a feature, by enough to matter and not by chance."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from schemas.errors import quoted
from schemas.kinds import Kind
from schemas.kinds.image import is_picture

from ..core.findings import percent
from ..features.feature_type import type_of
from ..stats.figures import Figures, Measure
from ..stats.measure import has_classes

FALSE_ALARMS = 1e-4  # the chance that any of a build's tests fails on records that are alike
_FEW = 5  # records, of which nothing can be said
_DEVIATIONS = 4.5  # that the mean may move, times the threshold's odds: 0.5 at 0.1
_DOCUMENT = 40  # bytes; the lengths of shorter texts are those of names and serial numbers


@dataclass(frozen=True)
class Difference:
    size: float  # from 0 to 1
    what: str
    ours: str
    theirs: str
    end: str = ""  # "low" or "high", if our values lie more that way


@dataclass(frozen=True)
class ShiftTest:
    threshold: float
    tests: int  # that the build makes, all told

    def differences(self, kind: Kind, ours: Figures, theirs: Figures) -> Iterator[Difference]:
        yield from self._missing(ours, theirs)
        if min(ours.count, theirs.count) < _FEW or not type_of(kind).is_quantity:
            return
        if is_serial(ours) and is_serial(theirs):
            return
        yield from self._shares(ours, theirs)
        for name, left in ours.measures.items():
            right = theirs.measures.get(name)
            if right and right.min is not None and left.count and tells(kind, name, left, right):
                yield from self._numbers(name, left, right, ours.count, theirs.count)

    def _noise(self, ours: int, theirs: int) -> float:
        """What the gap in a share stays within by chance (Hoeffding; the same as Kolmogorov's)."""
        return math.sqrt(math.log(2 * self.tests / FALSE_ALARMS) / 2 * (1 / ours + 1 / theirs))

    def _missing(self, ours: Figures, theirs: Figures) -> Iterator[Difference]:
        sizes = ours.count + ours.missing, theirs.count + theirs.missing
        left, right = ours.missing / sizes[0], theirs.missing / sizes[1]
        if abs(left - right) > max(self.threshold, self._noise(*sizes)):
            yield Difference(abs(left - right), "The share missing", percent(left), percent(right))

    def _shares(self, ours: Figures, theirs: Figures) -> Iterator[Difference]:
        """Total variation, or as much of it as the listed values prove."""
        if not ours.top or not theirs.top:
            return
        sizes = [min(side.count, side.sampled or side.count) for side in (ours, theirs)]
        (left, left_rest), (right, right_rest) = _share_of_each(ours), _share_of_each(theirs)
        gaps, wobble = {}, 0.0
        both, fewer, inverse = sum(sizes), min(sizes), sum(1 / n for n in sizes)
        for value in {**left, **right}:
            here = left[value] if value in left else min(left_rest, right[value])
            there = right[value] if value in right else min(right_rest, here)
            pooled = (here * sizes[0] + there * sizes[1]) / both
            if pooled * fewer >= 1:  # the rarer ones say nothing, and are many
                gaps[value] = here - there
                wobble += math.sqrt(max(0, pooled * (1 - pooled)) * inverse) / 2
        size = (sum(map(abs, gaps.values())) + abs(sum(gaps.values()))) / 2
        if len(gaps) <= 2:  # both shares move together, so the noise alone covers them
            wobble = 0
        if size > max(self.threshold, self._noise(*sizes) + wobble):
            value = max(gaps, key=lambda value: (round(abs(gaps[value]), 9), gaps[value]))
            shown = [
                percent(shares.get(value, 0)) if value in shares or not rest else "rare"
                for shares, rest in ((left, left_rest), (right, right_rest))
            ]
            yield Difference(min(size, 1), f"The share of {quoted(str(value))}", *shown)

    def _numbers(
        self, name: str, left: Measure, right: Measure, *records: int
    ) -> Iterator[Difference]:
        """The Kolmogorov-Smirnov distance; and the mean, for small sets and long tails.

        The items of one list or array are not independent, so each record counts as one draw.
        """
        what = "" if name == "value" else f" of {measure_title(name)}"
        n, m = (
            min(side.count or most, most) for side, most in zip((left, right), records, strict=True)
        )
        if min(n, m) < _FEW:
            return
        if left.percentiles and right.percentiles:
            points = [np.array(side.percentiles, float) for side in (left, right)]
            at = np.concatenate(points)
            ours, theirs = (np.searchsorted(side, at, "right") / len(side) for side in points)
            worst = int(np.abs(ours - theirs).argmax())
            size, noise = (
                abs(ours - theirs)[worst],
                self._noise(min(n, left.sampled), min(m, right.sampled)),
            )
            if size > max(self.threshold, noise + 0.01):  # percentiles are that coarse
                end = "high" if ours[worst] < theirs[worst] else "low"
                middles = [number_text(side[50]) for side in points]
                if middles[0] == middles[1] or not 0.25 < (ours + theirs)[worst] / 2 < 0.75:
                    shown = percent(ours[worst]), percent(theirs[worst])
                    yield Difference(
                        size, f"The share{what} up to {number_text(at[worst])}", *shown, end
                    )
                else:
                    yield Difference(size, f"The median{what}", middles[0], middles[1], end)
                return
        if left.mean is None or right.mean is None or left.std is None or right.std is None:
            return
        gap, spreads = abs(left.mean - right.mean), (left.std, right.std)
        # The greater of two errors: Welch's is too small beside a rare value that one side happens
        # to lack, and the pooled one when the smaller side has an outlier.
        welch = math.hypot(left.std / math.sqrt(n - 1), right.std / math.sqrt(m - 1))
        pooled = math.hypot(left.std / math.sqrt(m), right.std / math.sqrt(n))
        z = -statistics.NormalDist().inv_cdf(FALSE_ALARMS / self.tests / 2)
        t = z * (1 + (z * z + 1) / (4 * (n + m - 2)))  # Student's, nearly
        size = gap / (gap + _DEVIATIONS * (min(spreads) or max(spreads))) if gap else 0
        if size > self.threshold and gap > t * max(welch, pooled):
            end = "high" if left.mean > right.mean else "low"
            yield Difference(
                size, f"The mean{what}", number_text(left.mean), number_text(right.mean), end
            )


def tells(kind: Kind, name: str, *sides: Measure) -> bool:
    """Whether a change in this measure is a change in the feature."""
    if name == "length in bytes":
        return not is_picture(kind) and max(one.mean or 0 for one in sides) > _DOCUMENT
    return not (name == "value" and has_classes(kind))


def is_serial(figures: Figures) -> bool:
    """Whether these are row numbers or the like, which grow as time does."""
    value = figures.measures.get("value")
    if (
        not value
        or len(figures.measures) > 1
        or not isinstance(value.min, int)
        or value.max is None
    ):
        return False
    return not figures.repeats and value.max - value.min < 20 * figures.count


def _share_of_each(figures: Figures) -> tuple[dict[object, float], float]:
    """The listed values' shares, and the most that another can have."""
    total = figures.counted or figures.count
    shares = {one.value: one.count / total for one in figures.top}
    whole = "top" not in figures.approximate and sum(one.count for one in figures.top) >= total
    return shares, 0 if whole else min(shares.values())


def measure_title(name: str) -> str:
    column = name.removeprefix("column ")
    return f"the {name}" if column == name else f"the column {quoted(column)}"


def number_text(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
