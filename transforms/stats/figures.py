"""Turns merged statistics into the plain figures that checks judge and reports show.

They are also what a later build reads back from `report.json` to compare itself with.
"""

import itertools
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from schemas.kinds import Classed, Kind, LabelList, Objects

from ..core.arrow import Array
from .features import FeatureStats, Moments
from .measure import has_classes

LEADING = 7
_TOP_VALUES = 40
_BINS = 24
_PERCENT = np.linspace(0, 1, 101)

Number = int | float


@dataclass(frozen=True)
class Measure:
    """One thing measured of a feature in a split. All but the counts are of finite values."""

    min: Number | None
    max: Number | None
    mean: float | None
    std: float | None
    zeros: int
    non_finite: int
    nan: int = 0
    count: int = 0
    sampled: int = 0  # values behind what follows, which is exact if that is all `count`
    percentiles: tuple[Number, ...] = ()  # the 0th to the 100th
    edges: tuple[float, ...] = ()  # the same in all splits; an outer bin may be wider than the rest
    histogram: tuple[int, ...] = ()


@dataclass(frozen=True)
class Common:
    value: Any
    count: int


@dataclass(frozen=True)
class Figures:
    """A feature in a split."""

    count: int
    missing: int
    measures: dict[str, Measure] = field(default_factory=dict)
    distinct: int | None = None
    top: tuple[Common, ...] = ()  # values, a list's items or an image's formats; every class
    counted: int = 0  # how many of those there are
    sampled: int = 0  # and how many of them were looked at
    repeats: bool = False  # whether any of those was seen twice
    approximate: tuple[str, ...] = ()  # the figures that are estimates
    # Its counts of the values that are commonest in all splits together, which `top` may lack.
    leading: tuple[Common, ...] = ()
    others: tuple[Common, ...] = ()  # all that `top` lacks, of text that has few values


def figures_of(
    kind: Kind, splits: Mapping[str, tuple[int, FeatureStats]], before: Mapping[str, Figures]
) -> dict[str, Figures]:
    """`splits` gives each one's records, and the feature's statistics there.

    The histograms leave room for the values that the baseline had `before`.
    """
    every = [stats for _, stats in splits.values()]
    ordered = {
        split: {name: _finite_in_order(one.values) for name, one in stats.samples.items()}
        for split, (_, stats) in splits.items()
    }
    edges = {
        name: _edges(
            [stats.moments[name] for stats in every if name in stats.moments],
            [samples[name] for samples in ordered.values() if len(samples.get(name, ()))],
            [one.measures[name].percentiles for one in before.values() if name in one.measures],
        )
        for name in {name for stats in every for name in stats.moments}
    }
    found, counts = {}, {split: _counts(stats) for split, (_, stats) in splits.items()}
    totals: dict[Any, float] = {}
    for own, counted, sampled in counts.values():
        for value, n in own.items():
            if n > 4 or sampled == counted:
                totals[value] = totals.get(value, 0) + n * counted / sampled
    leading = _commonest_first(totals)[:LEADING]
    for split, (records, stats) in splits.items():
        measures = {
            name: _measure(moments, ordered[split][name], edges[name])
            for name, moments in stats.moments.items()
        }
        top, counted, sampled, repeats = _top(kind, *counts[split])
        distinct, exact = (stats.distinct.count, stats.distinct.exact) if stats.distinct else (0, 1)
        if has_classes(kind) and not isinstance(kind, LabelList | Objects):
            distinct, exact = len(top), True
        is_sampled = any(one.sampled < one.count for one in measures.values())
        estimates = {"percentiles": is_sampled, "histogram": is_sampled}
        estimates |= {"distinct": not exact, "top": sampled < counted}
        found[split] = Figures(
            count=stats.present,
            missing=records - stats.present,
            measures=measures,
            distinct=min(distinct, stats.present),
            top=top,
            counted=counted,
            sampled=sampled,
            repeats=repeats,
            approximate=tuple(name for name, is_estimate in estimates.items() if is_estimate),
            leading=tuple(
                Common(
                    class_name(kind, value),
                    round(counts[split][0].get(value, 0) * counted / max(1, sampled)),
                )
                for value in leading
            ),
            others=_others(top, *counts[split]),
        )
    return found


def class_name(kind: Kind, class_id: int) -> Any:
    return kind.classes[class_id - kind.first_id] if isinstance(kind, Classed) else class_id


def _finite_in_order(values: Array) -> Array:
    return np.sort(values[np.isfinite(values)] if values.dtype.kind == "f" else values)


def _counts(stats: FeatureStats) -> tuple[dict[Any, int], int, int]:
    """How often each value was seen; how many values there are, and how many were looked at."""
    if stats.frequencies is None:
        return {}, 0, 0
    counts = stats.frequencies.counts
    if counts is not None:
        counted = sampled = sum(counts.values())
    else:
        assert stats.common is not None
        lengths = stats.moments.get("length")
        counted = round(lengths.mean * lengths.count) if lengths else stats.present
        counts, sampled = Counter(stats.common.values.tolist()), len(stats.common.values)
    return counts, counted, sampled


def _top(
    kind: Kind, counts: dict[Any, int], counted: int, sampled: int
) -> tuple[tuple[Common, ...], int, int, bool]:
    repeats = len(counts) < sampled
    if sampled < counted:  # a value that was drawn only a few times may have no more than those
        counts = {value: round(n * counted / sampled) for value, n in counts.items() if n > 4}
    values = _commonest_first(counts)[: None if has_classes(kind) else _TOP_VALUES]
    top = tuple(Common(class_name(kind, value), counts[value]) for value in values)
    return top, counted, sampled, repeats


def _commonest_first(counts: Mapping[Any, float]) -> list[Any]:
    """Values that are equally common come in their own order."""
    return sorted(sorted(counts), key=counts.__getitem__, reverse=True)


def _others(
    top: tuple[Common, ...], counts: dict[Any, int], counted: int, sampled: int
) -> tuple[Common, ...]:
    if sampled < counted or len(top) == len(counts) or not isinstance(top[0].value, str):
        return ()
    values = _commonest_first(counts)[len(top) :] if 2 * len(counts) <= counted else ()
    return tuple(Common(value, counts[value]) for value in values)


def _measure(moments: Moments, ordered: Array, edges: tuple[float, ...]) -> Measure:
    counts = moments.zeros, moments.non_finite, moments.nan, moments.count
    if not moments.count:
        return Measure(None, None, None, None, *counts)
    # The digits after these depend on the order in which chunks were merged.
    spread = 0.0 if moments.low == moments.high else moments.deviation
    ratio = abs(moments.mean) / spread if spread else 1
    shared = int(math.log10(ratio)) if 1 < ratio < math.inf else 0  # digits, by all the values
    mean, std = (
        _rounded(moments.mean, min(15, 9 + shared)),
        _rounded(spread, 9 if shared < 4 else 7),
    )
    if not len(ordered):
        return Measure(moments.low, moments.high, mean, std, *counts)
    points = ordered[np.rint(_PERCENT * (len(ordered) - 1)).astype(int)]
    points[[0, -1]] = moments.low, moments.high
    if points.dtype == np.float32:  # as it would be typed: 0.1, not 0.10000000149
        points = points.astype(str).astype(float)
    percentiles = points.tolist()
    below = np.searchsorted(ordered, np.array(edges[1:-1]))
    ends = [0, *np.rint(below * (moments.count / len(ordered))).astype(int).tolist(), moments.count]
    histogram = tuple(stop - start for start, stop in itertools.pairwise(ends)) if edges else ()
    low, high = percentiles[0], percentiles[-1]
    return Measure(
        low, high, mean, std, *counts, len(ordered), tuple(percentiles), edges, histogram
    )


def _edges(
    moments: list[Moments], samples: list[Array], before: list[tuple[Number, ...]]
) -> tuple[float, ...]:
    """Even bins, but that a far tail gets just one, so as not to squeeze the rest into one."""
    if not samples:
        return ()
    low, high = float(min(m.low for m in moments)), float(max(m.high for m in moments))
    first = float(min(sample[len(sample) // 100] for sample in samples))
    last = float(max(sample[-1 - len(sample) // 100] for sample in samples))
    for points in filter(None, before):
        low, high = min(low, points[0]), max(high, points[-1])
        first, last = min(first, points[1]), max(last, points[-2])
    reach = (last - first) / 2 or math.inf
    start, stop = first if first - low > reach else low, last if high - last > reach else high
    if not math.isfinite(high - low):
        return ()
    if samples[0].dtype.kind != "f" and max(-low, high) < 2**50:  # equally many integers in each
        width = math.ceil((stop - start + 1) / _BINS)
        inner = [start - 0.5 + width * n for n in range(math.ceil((stop - start + 1) / width) + 1)]
    else:
        bins = _BINS if stop > start else 1
        inner = [start + (stop - start) / bins * n for n in range(bins)] + [stop]
    below, above = [low] if low < inner[0] else [], [high] if high > inner[-1] else []
    return (*below, *inner, *above)


def _rounded(value: float, digits: int) -> float | None:
    """In two steps, since a mean often lies halfway, where its last bit would pick the side."""
    steady = float(f"{value:.{min(15, digits + 4)}g}")
    return float(f"{steady:.{digits}g}") if math.isfinite(value) else None
