"""Cut points: the hashes at which one split ends and the next begins, and how they are picked."""

import itertools
from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from schemas.version.manifest import Cuts

from ..core.arrow import Array, to_numpy
from ..stats.histogram import DigestCounts

_TOP = 2**64
_MOST_OWED = 0.99  # of a record, so that no class is cut far from its own shares


class Tally:
    """How many records lie below any digest.

    It searches with `bisect`, since there may be 100,000 small classes and NumPy's calls are slow.
    """

    def __init__(self, counts: DigestCounts) -> None:
        histogram = counts.histogram
        below = np.zeros(len(histogram.keys) + 1, np.int64)
        histogram.counts.cumsum(out=below[1:])
        self.keys, self.width = histogram.keys.data, 1 << counts.shift  # of the buckets
        self.below = below.data  # the records before each bucket, and last of all their number
        self.records: int = self.below[-1]

    def nearest(self, records: float) -> int:
        """The first of the buckets that come nearest to having so many records before them."""
        at = min(bisect_left(self.below, records), len(self.keys))
        is_lower = at > 0 and records - self.below[at - 1] <= self.below[at] - records
        return at - 1 if is_lower else at

    def ends(self, points: Sequence[str]) -> list[int]:
        """The records up to the end of each split."""
        return [*(self.below[bisect_left(self.keys, int(p, 16))] for p in points), self.records]


def assign(digests: Array, points: Sequence[str]) -> Array:
    """Each record's split, as its place among the shares."""
    return np.searchsorted(np.array([int(p, 16) for p in points], np.uint64), digests, side="right")


def assign_by_class(digests: Array, strata: pa.Array, cuts: Cuts) -> Array:
    """The same, where each record is placed by the points of its class."""
    coded, places = strata.dictionary_encode(), np.zeros(len(digests), np.int64)
    codes = to_numpy(coded.indices)
    by_class = [cuts.classes.get(name, cuts.points) for name in coded.dictionary.to_pylist()]
    for points in zip(*by_class, strict=True):
        places += digests >= np.array([int(p, 16) for p in points], np.uint64)[codes]
    return places


def choose_points(shares: Mapping[str, float], counts: DigestCounts | None) -> tuple[str, ...]:
    """Cuts that give these records their shares, and otherwise lie where the shares put them."""
    if counts is None:
        return tuple(f"{int(end * _TOP):016x}" for end in _ends(shares))
    return _points(_ends(shares), Tally(counts), None)


def class_points(
    shares: Mapping[str, float], tallies: Mapping[str, Tally], kept: Mapping[str, tuple[str, ...]]
) -> dict[str, tuple[str, ...]]:
    """Each class makes up for the rounding of those before it, so that the totals come right."""
    classes, ends = dict(kept), _ends(shares)
    owed = [0.0] * len(ends)
    for name in sorted(tallies.keys() - kept.keys()):
        tally, due = tallies[name], [min(max(one, -_MOST_OWED), _MOST_OWED) / 2 for one in owed]
        classes[name] = _points(ends, tally, due)
        for number, records in enumerate(tally.ends(classes[name])[:-1]):
            owed[number] += ends[number] * tally.records - records
    return classes


def _ends(shares: Mapping[str, float]) -> list[float]:
    total = sum(shares.values())
    return [end / total for end in itertools.accumulate(shares.values())][:-1]


def _points(ends: list[float], tally: Tally, owed: list[float] | None) -> tuple[str, ...]:
    """`owed` are the records that earlier classes left too few before each cut."""
    keys, points, bucket = tally.keys, [], 0
    each = int(owed is None or len(keys) > len(ends))  # a bucket for each split, if possible
    for number, end in enumerate(ends):
        wanted = end * tally.records + (owed[number] if owed else 0)
        nearest = min(tally.nearest(wanted), len(keys) - each * (len(ends) - number))
        least = bucket + (each or (not number and ends[0] >= 0.5))  # a lone record trains
        bucket = min(len(keys), max(least, nearest))
        low = keys[bucket - 1] + tally.width if bucket else 0
        high = keys[bucket] if bucket < len(keys) else _TOP - 1
        points.append(f"{min(max(int(end * _TOP), low), high):016x}")
    return tuple(points)
