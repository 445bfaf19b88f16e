"""Statistics of one feature's values in one split."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrow import Array, buffers, to_numpy
from .summary import Summary, merged

_BLOCK = 1 << 20  # values measured at once, so that a large tensor is never copied whole
_LONGEST_COUNTED = 4096  # bytes; longer texts are documents, which would bloat every summary


@dataclass(frozen=True)
class Moments:
    """Of the finite values; the others are only counted."""

    count: int = 0
    low: float = math.inf
    high: float = -math.inf
    mean: float = 0.0
    squares: float = 0.0  # about the mean
    zeros: int = 0
    non_finite: int = 0

    @classmethod
    def of(cls, values: Array) -> "Moments":
        if len(values) > _BLOCK:
            blocks = (values[start : start + _BLOCK] for start in range(0, len(values), _BLOCK))
            return sum(map(cls.of, blocks), cls())
        with np.errstate(all="ignore"):  # signalling NaNs, and squares past float64
            if values.dtype.kind == "b":
                values = values.view(np.uint8)
            elif values.dtype.kind not in "iu":
                values = (np.abs(values) if values.dtype.kind == "c" else values).astype(float)
            finite = np.isfinite(values)
            others = len(values) - int(np.count_nonzero(finite))
            values = values[finite] if others else values
            if not len(values):
                return cls(non_finite=others)
            mean = float(values.mean(dtype=float))
            apart = values - mean
            squares = float(np.dot(apart, apart))
        low, high = values.min().item(), values.max().item()
        zeros = len(values) - int(np.count_nonzero(values))
        return cls(len(values), low, high, mean, squares, zeros, others)

    def __add__(self, other: "Moments") -> "Moments":
        count, gap = self.count + other.count, other.mean - self.mean
        weight = other.count / max(1, count)
        return Moments(
            count,
            min(self.low, other.low),
            max(self.high, other.high),
            self.mean + gap * weight,
            self.squares + other.squares + gap * weight * self.count * gap,
            self.zeros + other.zeros,
            self.non_finite + other.non_finite,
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
    def of(cls, values: pa.Array, limit: float = 256) -> "Frequencies":
        if len(pc.unique(values[:1024])) > limit:  # settles most columns of ids at a glance
            return cls(None, limit)
        found = pc.value_counts(values)
        if len(found) > limit or _longest(found.field("values")) > _LONGEST_COUNTED:
            return cls(None, limit)
        pairs = zip(
            found.field("values").to_pylist(), found.field("counts").to_pylist(), strict=True
        )
        return cls(dict(pairs), limit)

    def __add__(self, other: "Frequencies") -> "Frequencies":
        if self.counts is None or other.counts is None:
            return Frequencies(None, self.limit)
        counts = merged(self.counts, other.counts)
        return Frequencies(counts if len(counts) <= self.limit else None, self.limit)


@dataclass(frozen=True)
class FeatureStats(Summary):
    present: int
    # By what was measured: "value", "length", "height" and so on.
    moments: dict[str, Moments]
    frequencies: Frequencies | None = None


def measure_scalars(values: pa.Array) -> FeatureStats:
    """For numbers, bools and strings, without nulls."""
    if pa.types.is_floating(values.type):
        return FeatureStats(len(values), {"value": Moments.of(to_numpy(values))})
    if pa.types.is_primitive(values.type):
        moments = {"value": Moments.of(to_numpy(values))}
        return FeatureStats(len(values), moments, Frequencies.of(values))
    lengths = {"length in bytes": Moments.of(np.diff(buffers(values)[0]))}
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    return FeatureStats(len(values), lengths, Frequencies.of(values) if is_text else None)


def measure_lists(lists: pa.Array) -> FeatureStats:
    items = lists.flatten()
    moments = {"length": Moments.of(to_numpy(pc.list_value_length(lists)))}
    if pa.types.is_primitive(items.type):
        moments["value"] = Moments.of(to_numpy(items))
    return FeatureStats(len(lists), moments)


def _longest(values: pa.Array) -> int:
    is_text = not pa.types.is_primitive(values.type)
    return int(np.diff(buffers(values)[0]).max(initial=0)) if is_text else 0
