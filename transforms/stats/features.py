"""Statistics of one feature's values in one split."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrow import Array, buffers
from ..core.summary import Summary
from .examples import Examples, RecordRef
from .sketches import Distinct, Sample, first_of_each

_BLOCK = 1 << 20  # values measured at once, so that a large tensor is never copied whole
_CLOSE = 1 << 20  # times as large as their range, values are measured from the least of them
_COUNTED = 256  # distinct values; past this, the commonest come from a sample
_LONGEST_COUNTED = 4096  # bytes; longer texts are documents, which would bloat every summary


def real(values: Array) -> Array:
    """As integers, float32 or float64. A complex number gives its magnitude."""
    if values.dtype.kind == "b":
        return values.view(np.uint8)
    if values.dtype.kind in "iu" or values.dtype in (np.float32, np.float64):
        return values
    with np.errstate(all="ignore"):
        return np.abs(values) if values.dtype.kind == "c" else values.astype(np.float32)


@dataclass(frozen=True)
class Moments:
    """Count, range, mean and spread of the finite values. The others are only counted."""

    count: int = 0
    low: float = math.inf
    high: float = -math.inf
    mean: float = 0.0
    squares: float = 0.0  # about the mean
    zeros: int = 0
    non_finite: int = 0
    nan: int = 0  # the rest of `non_finite` are infinite
    rest: float = 0.0  # what `mean` is too coarse to hold, which counts if the values lie close

    @classmethod
    def of(cls, values: Array) -> "Moments":
        if len(values) > _BLOCK:
            blocks = (values[start : start + _BLOCK] for start in range(0, len(values), _BLOCK))
            return sum(map(cls.of, blocks), cls())
        with np.errstate(all="ignore"):  # signalling NaNs, and squares past float64
            values, others, nan = real(values), 0, 0
            if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
                nan = int(np.count_nonzero(np.isnan(values)))
                values, others = values[finite], len(values) - int(np.count_nonzero(finite))
            if not len(values):
                return cls(non_finite=others, nan=nan)
            low, high = values.min().item(), values.max().item()
            are_close = abs(low) > _CLOSE * (high - low)
            apart = (values - low if are_close else values).astype(float)
            mean, rest = float(apart.sum()) / len(values), 0.0
            apart -= mean
            squares = float(np.dot(apart, apart))
        if are_close:
            exact = Fraction(low) + Fraction(mean)
            mean, rest = float(exact), float(exact - Fraction(float(exact)))
        zeros = int(np.count_nonzero(values == 0))
        return cls(len(values), low, high, mean, squares, zeros, others, nan, rest)

    def __add__(self, other: "Moments") -> "Moments":
        if other.count > self.count:  # so that the mean moves least
            return other + self
        count, gap = self.count + other.count, (other.mean - self.mean) + (other.rest - self.rest)
        weight = other.count / max(1, count)
        mean = self.mean + (step := self.rest + gap * weight)
        return Moments(
            count,
            min(self.low, other.low),
            max(self.high, other.high),
            mean,
            self.squares + other.squares + gap * weight * self.count * gap,
            self.zeros + other.zeros,
            self.non_finite + other.non_finite,
            self.nan + other.nan,
            step - (mean - self.mean),
        )

    @property
    def deviation(self) -> float:
        return math.sqrt(self.squares / self.count)


@dataclass(frozen=True)
class Frequencies:
    """Exact counts of each value, or None once more than `limit` values are distinct."""

    counts: dict[Any, int] | None
    limit: float

    @classmethod
    def of(cls, values: pa.Array, limit: float = _COUNTED) -> "Frequencies":
        if not looks_few(values, limit):
            return cls(None, limit)
        found = pc.value_counts(values)
        return cls.counted(found.field("values"), found.field("counts"), limit)

    @classmethod
    def counted(cls, values: pa.Array, counts: Any, limit: float = _COUNTED) -> "Frequencies":
        if len(values) > limit or _longest(values) > _LONGEST_COUNTED:
            return cls(None, limit)
        return cls(dict(zip(values.to_pylist(), counts.tolist(), strict=True)), limit)

    def __add__(self, other: "Frequencies") -> "Frequencies":
        if self.counts is None or other.counts is None:
            return Frequencies(None, self.limit)
        counts = dict(self.counts)
        for value, count in other.counts.items():
            counts[value] = counts.get(value, 0) + count
        return Frequencies(counts if len(counts) <= self.limit else None, self.limit)


@dataclass(frozen=True, order=True)
class Extreme:
    """The record that goes furthest one way: that with the least `rank`."""

    rank: float
    ref: RecordRef

    def __add__(self, other: "Extreme") -> "Extreme":
        return min(self, other)


@dataclass(frozen=True, eq=False)
class Firsts:
    """Each class's first record. In arrays, since there may be a million classes."""

    ids: Array  # sorted and distinct
    sequences: Array
    sources: Array
    lines: Array  # -1 for none

    @classmethod
    def of(cls, ids: Array, sequences: Array, sources: Array, lines: Array) -> "Firsts":
        order = np.lexsort((sequences, ids))
        first = order[first_of_each(ids[order])]
        return cls(ids[first], sequences[first], sources[first], lines[first])

    def __add__(self, other: "Firsts") -> "Firsts":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return self.of(*map(np.concatenate, pairs))

    def ref(self, class_id: int) -> RecordRef:
        at = np.searchsorted(self.ids, class_id)
        line = int(self.lines[at])
        return RecordRef(int(self.sequences[at]), self.sources[at], None if line < 0 else line)


@dataclass(frozen=True)
class FeatureStats(Summary):
    present: int
    # By what was measured: "value", "length", "height" and so on.
    moments: dict[str, Moments] = field(default_factory=dict)
    samples: dict[str, Sample] = field(default_factory=dict)
    frequencies: Frequencies | None = None  # of values, a list's items, or an image's formats
    common: Sample | None = None  # of the same, for when they are too many to count
    distinct: Distinct | None = None
    # Records by what is notable in them: "missing", "blank", ("size", step) and so on.
    notable: dict[Any, Examples] = field(default_factory=dict)
    extremes: dict[str, Extreme] = field(default_factory=dict)  # "low" and "high", of the sampled
    firsts: Firsts | None = None


def looks_few(values: pa.Array, limit: float = _COUNTED) -> bool:
    """False for most columns of ids, at a glance; never for one with few enough values."""
    return bool(pc.count_distinct(values[:1024]).as_py() <= limit)


def _longest(values: pa.Array) -> int:
    is_text = not pa.types.is_primitive(values.type)
    return int(np.diff(buffers(values)[0]).max(initial=0)) if is_text else 0
