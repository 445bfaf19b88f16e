"""Sketches: samples and distinct counts in bounded memory, from the values with the least hashes.

So they come out the same however the records were cut up, and in whatever order they merge.
"""

from dataclasses import dataclass

import numpy as np

from ..core.arrow import Array

_STEP = 2_654_435_761  # a prime above any length, so its multiples visit every place once


@dataclass(frozen=True, eq=False)
class Sample:
    """The values with the least keys, in no order. Keys are spread evenly from 0 to 1."""

    keys: Array
    values: Array
    limit: int

    @classmethod
    def of(cls, keys: Array, values: Array, limit: int) -> "Sample":
        if len(keys) > limit:
            kept = np.flatnonzero(keys <= np.partition(keys, limit - 1)[limit - 1])
            if len(kept) > limit:  # files of one name share their keys
                kept = kept[np.argsort(values[kept], kind="stable")]
                kept = kept[np.argsort(keys[kept], kind="stable")[:limit]]
            keys, values = keys[kept], values[kept]
        return cls(keys, values, limit)

    def __add__(self, other: "Sample") -> "Sample":
        keys = np.concatenate([self.keys, other.keys])
        return self.of(keys, np.concatenate([self.values, other.values]), self.limit)


def sample_items(keys: Array, lengths: Array, limit: int) -> tuple[Array, Array]:
    """The keys and places of at least `limit` items of these lists, those with the least keys.

    Of a list's L items, the one drawn j-th has the key (the list's key + j) / L. So every item
    has the same chance, and a large array's other items are never looked at.
    """
    lengths = lengths.astype(np.int64)
    rate = min(1, (limit + len(keys)) / max(1, int(lengths.sum())))
    counts = lengths if rate == 1 else np.ceil(rate * lengths - keys).astype(np.int64)
    owners = np.repeat(np.arange(len(keys)), counts)
    draws = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    first = (keys * 2.0**52).astype(np.int64)[owners]
    places = (np.cumsum(lengths) - lengths)[owners] + (first + draws * _STEP) % lengths[owners]
    return (keys[owners] + draws) / lengths[owners], places


@dataclass(frozen=True, eq=False)
class Distinct:
    """The least hashes among some values. How small they are tells how many values differ."""

    hashes: Array  # sorted and distinct
    limit: int

    @classmethod
    def of(cls, hashes: Array, limit: int) -> "Distinct":
        """A hash of 0 stands for no value."""
        if len(hashes) <= 2 * limit:
            return cls(_distinct(hashes)[:limit], limit)
        # If most differ, only the least few need sorting.
        least = _distinct(hashes.compress(hashes < np.uint64(5 * 2**62 * limit // len(hashes))))
        if len(least) < limit:  # so many repeat, and a table with a slot for each sheds the copies
            slots, table = (hashes >> np.uint64(49)).view(np.intp), np.zeros(1 << 15, np.uint64)
            table[slots] = hashes
            crowded_out = hashes.compress(table[slots] != hashes)
            least = _distinct(np.append(table.compress(table > 0), crowded_out))
        return cls(least[:limit], limit)

    def __add__(self, other: "Distinct") -> "Distinct":
        more = other.hashes
        if not self.exact:  # and then few are small enough, the more so the more it has seen
            more = more[: np.searchsorted(more, self.hashes[-1])]
        both = np.sort(np.concatenate([self.hashes, more]), kind="stable")  # which merges two runs
        return Distinct(both[first_of_each(both)][: self.limit], self.limit)

    @property
    def exact(self) -> bool:
        return len(self.hashes) < self.limit

    @property
    def count(self) -> int:
        if self.exact:
            return len(self.hashes)
        return max(self.limit, round((self.limit - 1) * 2**64 / int(self.hashes[-1])))


def _distinct(hashes: Array) -> Array:
    ordered = np.sort(hashes)
    distinct: Array = ordered[first_of_each(ordered) & (ordered > 0)]
    return distinct


def first_of_each(keys: Array) -> Array:
    """Marks where each run of equal keys begins."""
    first = np.ones(len(keys), bool)
    first[1:] = keys[1:] != keys[:-1]
    return first
