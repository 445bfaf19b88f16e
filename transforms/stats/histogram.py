"""Sparse histograms over 64-bit keys, for split cuts and for planning shards."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.arrow import Array
from .sketches import first_of_each


@dataclass(frozen=True, eq=False)
class Histogram:
    """Records and their bytes by bucket. A bucket is named by its least key."""

    keys: Array  # sorted and distinct
    counts: Array
    sizes: Array

    @classmethod
    def of(cls, keys: Array, counts: Array, sizes: Array) -> Self:
        order = np.argsort(keys, kind="stable")  # quick on the sorted runs that it mostly gets
        keys = keys[order]
        starts = np.flatnonzero(first_of_each(keys))
        return cls(keys[starts], *(np.add.reduceat(x[order], starts) for x in (counts, sizes)))

    def __add__(self, other: Self) -> Self:
        pairs = (self.keys, other.keys), (self.counts, other.counts), (self.sizes, other.sizes)
        return self.of(*map(np.concatenate, pairs))


@dataclass(frozen=True, eq=False)
class DigestCounts:
    """Counts digests exactly while they are few, and by ever shorter prefixes after that.

    The prefix is the longest that keeps to LIMIT buckets, so the order of merging plays no part.
    """

    LIMIT = 1 << 17  # 3 MB, and a cut that is off by at most 1 record in about 100,000

    histogram: Histogram
    shift: int = 0  # how many low bits were let go

    @classmethod
    def of(cls, digests: Array) -> "DigestCounts":
        ones = np.ones(len(digests), np.int64)
        return cls.bounded(Histogram.of(np.sort(digests), ones, ones))

    def __add__(self, other: "DigestCounts") -> "DigestCounts":
        shift = max(self.shift, other.shift)
        own, more = (
            one.histogram if one.shift == shift else _coarser(one.histogram, shift)
            for one in (self, other)
        )
        return self.bounded(own + more, shift)

    @classmethod
    def bounded(cls, histogram: Histogram, shift: int = 0) -> "DigestCounts":
        if len(histogram.keys) <= cls.LIMIT:
            return cls(histogram, shift)
        # Neighbours stay apart for as long as their highest differing bit is kept.
        differences = histogram.keys[1:] ^ histogram.keys[:-1]
        shift = int(np.partition(differences, -cls.LIMIT)[-cls.LIMIT]).bit_length()
        return cls(_coarser(histogram, shift), shift)


def bucket_of(keys: Array, shift: int) -> Array:
    return keys >> np.uint64(shift) << np.uint64(shift)


def _coarser(histogram: Histogram, shift: int) -> Histogram:
    return Histogram.of(bucket_of(histogram.keys, shift), histogram.counts, histogram.sizes)
