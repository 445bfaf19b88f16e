"""A few sums for each partition of the input, by which the gate judges a new one on its own."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from schemas.kinds import Vector
from schemas.schema import Schema

from ..core.arrow import Array, single, to_numpy
from ..core.partition_names import Partitioning
from ..core.summary import Span, Summary
from .examples import RowSelection

MOST_VALUES = 64  # a feature with more has no shares to compare
_MOST_COLUMNS = 200
_ALL_COLUMNS = 100_000  # in all partitions together, which keeps the sums to tens of MB

PRESENT = "present"


@dataclass(frozen=True)
class PartitionSums(Summary):
    records: int
    # By feature and measure. Under PRESENT: the records, and those with a value. Otherwise the
    # count, sum and sum of squares: of the numbers, and of the logarithms of their sizes; and
    # last, how many are negative, and how many are NaN or infinite.
    sums: dict[tuple[str, str], Array] = field(default_factory=dict)
    values: dict[str, dict[Any, int]] = field(default_factory=dict)  # by feature
    spans: dict[tuple[str, str], Span] = field(default_factory=dict)  # of the numbers


class PartitionMeter:
    """Gathers the sums of some records. Places are among those records."""

    def __init__(self, rows: RowSelection, partitioning: Partitioning, schema: Schema) -> None:
        sources = single(rows.batch.origins["source"])
        found = map(partitioning.of, sources.dictionary.to_pylist())
        names = pa.array([one.name if one else "" for one in found]).dictionary_encode()
        self._names = names.dictionary.to_pylist()
        self._codes = None  # where all are of one partition
        self._records = np.array([len(rows)])
        if len(self._names) > 1:
            self._codes = to_numpy(names.indices)[to_numpy(sources.indices)[rows.rows]].astype(int)
            self._records = np.bincount(self._codes, minlength=len(self._names))
        self._wanted = set(itertools.islice(_columns(schema), _most(partitioning)))
        self._sums: dict[tuple[str, str], Array] = {}
        self._spans: dict[tuple[str, str], list[Span]] = {}
        self._values: dict[str, list[dict[Any, int]]] = {}

    def present(self, feature: str, places: Array) -> None:
        if (feature, "") in self._wanted:
            self._sums[feature, PRESENT] = np.stack([self._records, self._total(places)], axis=1)

    def numbers(self, feature: str, measure: str, numbers: Array, places: Array) -> None:
        if (feature, measure if measure.startswith("column ") else "") not in self._wanted:
            return
        with np.errstate(all="ignore"):
            numbers = numbers.astype(float)
            sizes = np.log(np.abs(numbers).clip(1e-38, 1e38).astype(np.float32)).astype(float)
            finite = np.isfinite(numbers)
            sums = self._moments(numbers, places, finite)
            sums += self._moments(sizes, places, finite & (numbers != 0))
        sums += self._total(places[finite & (numbers < 0)]), self._total(places[~finite])
        self._sums[feature, measure] = np.stack(sums, axis=1)
        self._spans[feature, measure] = self._span(numbers, places, finite)

    def items(
        self, feature: str, measure: str, items: Array, lengths: Array, places: Array
    ) -> None:
        """A list or an array counts as one number: the mean of its items."""
        if (feature, "") in self._wanted and (filled := lengths > 0).any():
            starts = (np.cumsum(lengths) - lengths)[filled]
            with np.errstate(all="ignore"):
                means = np.add.reduceat(items, starts, dtype=float) / lengths[filled]
            self.numbers(feature, measure, means, places[filled])

    def values(self, feature: str, values: pa.Array, counts: dict[Any, int], places: Array) -> None:
        """`counts` are of the same values."""
        if (feature, "") not in self._wanted or len(counts) > MOST_VALUES:
            return
        if self._codes is None:
            self._values[feature] = [counts]
            return
        coded = values.dictionary_encode()
        known, size = coded.dictionary.to_pylist(), len(self._names) * len(coded.dictionary)
        pairs = self._codes[places] * len(known) + to_numpy(coded.indices)
        self._values[feature] = [
            {value: count for value, count in zip(known, row, strict=True) if count}
            for row in np.bincount(pairs, minlength=size).reshape(-1, len(known)).tolist()
        ]

    def result(self) -> dict[str, PartitionSums]:
        return {
            name: PartitionSums(
                int(self._records[at]),
                {key: sums[at] for key, sums in self._sums.items()},
                {feature: counts[at] for feature, counts in self._values.items()},
                {key: spans[at] for key, spans in self._spans.items()},
            )
            for at, name in enumerate(self._names)
            if name and self._records[at]
        }

    def _moments(self, numbers: Array, places: Array, counted: Array) -> list[Array]:
        if not counted.all():
            numbers, places = numbers[counted], places[counted]
        return [self._total(places, one) for one in (None, numbers, numbers * numbers)]

    def _span(self, numbers: Array, places: Array, counted: Array) -> list[Span]:
        if not counted.all():
            numbers, places = numbers[counted], places[counted]
        if self._codes is None:
            return [Span(float(numbers.min(initial=np.inf)), float(numbers.max(initial=-np.inf)))]
        lows, highs = np.full(len(self._names), np.inf), np.full(len(self._names), -np.inf)
        np.minimum.at(lows, codes := self._codes[places], numbers)
        np.maximum.at(highs, codes, numbers)
        return list(map(Span, lows.tolist(), highs.tolist()))

    def _total(self, places: Array, weights: Array | None = None) -> Array:
        if self._codes is None:
            return np.array([len(places) if weights is None else weights.sum()])
        codes = self._codes if len(places) == len(self._codes) else self._codes[places]
        return np.bincount(codes, weights, len(self._names))


def compared_columns(schema: Schema, partitioning: Partitioning) -> int | None:
    """How many columns have their partitions compared; None if all do."""
    most = _most(partitioning)
    return most if any(itertools.islice(_columns(schema), most, None)) else None


def _most(partitioning: Partitioning) -> int:
    return min(_MOST_COLUMNS, _ALL_COLUMNS // max(1, partitioning.count))


def _columns(schema: Schema) -> Iterator[tuple[str, str]]:
    """The targets, the other features, and last the columns of packed vectors."""
    names = dict.fromkeys([*schema.targets, *schema])
    aside = {*schema.identifiers} - {*schema.targets}
    yield from ((name, "") for name in names if name not in aside)
    for kind in schema.features:
        if isinstance(kind, Vector):
            yield from ((kind.name, f"column {column}") for column in kind.columns)
