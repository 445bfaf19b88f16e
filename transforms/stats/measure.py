"""Measures a feature's encoded values. Each kind's entry says in which way."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.dtypes import numpy_dtype
from schemas.kinds import Classed, Kind, Scalar, Vector

from ..core.arrow import Array, buffers, to_numpy, valid
from ..parsing.arrays import shapes_of
from .examples import Examples, RowSelection
from .features import Extreme, FeatureStats, Firsts, Frequencies, Moments, looks_few, real
from .partitions import PartitionMeter
from .sketches import Distinct, Sample, sample_items
from .value_hashes import has_field, hash_values, mix

STEPS_PER_DOUBLING = 4  # in which images are counted by size and by aspect
PICTURED_CLASSES = 40  # the first so many keep examples to make thumbnails of

SAMPLE_SIZE = 16384  # values, which puts a quantile's rank within about 1%
LEAST_SAMPLE_SIZE = 512
_ALL_SAMPLES = 1 << 20  # values in one split, so that a wide table's summary stays small
_MANY = 2048  # values, from which a short cut saves more than it costs
_SAMPLED_TEXT = 200  # characters


@dataclass(frozen=True)
class Sampling:
    """Which of a split's records stand for it: those with a key below `rate`, up to `limit`."""

    rate: float
    limit: int

    @classmethod
    def of(cls, records: float | None, features: tuple[Kind, ...]) -> "Sampling":
        """`records` is about how many the split has, if that is known."""
        width = sum(len(kind.columns) if isinstance(kind, Vector) else 1 for kind in features)
        limit = min(SAMPLE_SIZE, max(LEAST_SAMPLE_SIZE, _ALL_SAMPLES // max(1, width)))
        return cls(1 if not records or records < 2 * limit else limit / records, limit)


def has_classes(kind: Kind) -> bool:
    counted = isinstance(kind, Scalar) and bool(kind.num_classes)
    return counted or isinstance(kind, Classed)


def has_shares(kind: Kind) -> bool:
    """Whether its values are names, and not amounts."""
    return has_classes(kind) or (isinstance(kind, Scalar) and kind.dtype in ("string", "bool"))


class Meter:
    """Measures the features of some records, all of one split."""

    def __init__(
        self,
        rows: RowSelection,
        sampling: Sampling,
        resized: bool,
        pictured: bool,
        by_partition: PartitionMeter | None = None,
    ) -> None:
        self.by_partition = by_partition
        self.rows, self.limit, self.resized, self.pictured = rows, sampling.limit, resized, pictured
        self.keys = (mix(rows.origin("shuffle")) >> np.uint64(11)) * 2.0**-53
        self.sampled = self.keys < sampling.rate
        self.places = np.arange(len(rows))
        self.picked = np.flatnonzero(self.sampled)
        self.earliest = self.earliest_of(self.places)

    def earliest_of(self, places: Array) -> int:
        """The one that comes first in the input."""
        return int(places[self.rows.rows[places].argmin() if len(places) > 1 else 0])

    def measure(
        self, values: pa.Array, kind: Kind, how: Callable[["Measurer", pa.Array, Kind], None]
    ) -> tuple[FeatureStats, Array]:
        """The statistics, and a hash of each value."""
        hashes, known = _hashed(values)
        notable, places, picked = {}, self.places, self.picked
        if values.null_count:
            present = valid(values)
            notable["missing"] = self.rows.examples(~present, 3)
            places, values = np.flatnonzero(present), values.drop_null()
            picked = np.flatnonzero(self.sampled[places])
        if self.by_partition:
            self.by_partition.present(kind.name, places)
        if not len(values):
            return FeatureStats(0, notable=notable), hashes
        is_first_there = places is self.places or present[self.earliest]
        first = self.rows.ref(self.earliest if is_first_there else self.earliest_of(places))
        notable["present"] = Examples(len(places), (first,), 1)
        found = Measurer(self, kind.name, places, picked, notable, known)
        how(found, values, kind)
        counts, telling = found.frequencies and found.frequencies.counts, hashes
        if (
            counts
            and self.by_partition
            and has_shares(kind)
            and not pa.types.is_nested(values.type)
        ):
            self.by_partition.values(kind.name, values, counts, places)
        if counts and len(values) > _MANY and not pa.types.is_nested(values.type):
            telling = hash_values(pa.array(list(counts), values.type))
        stats = FeatureStats(
            len(values),
            found.moments,
            found.samples,
            found.frequencies,
            found.common,
            Distinct.of(telling, max(LEAST_SAMPLE_SIZE, self.limit // 8)),
            notable,
            found.extremes,
            found.firsts,
        )
        return stats, hashes


def _hashed(values: pa.Array) -> tuple[Array, Frequencies | None]:
    """Text that repeats itself is hashed and counted in the same pass."""
    if not _is_text(values) or len(values) <= _MANY or not looks_few(values):
        return hash_values(values), None
    coded = values.dictionary_encode()
    texts, codes = coded.dictionary, to_numpy(coded.indices.fill_null(len(coded.dictionary)))
    counts = np.bincount(codes, minlength=len(texts))[: len(texts)]
    return np.append(hash_values(texts), np.uint64(0))[codes], Frequencies.counted(texts, counts)


def _is_text(values: pa.Array) -> bool:
    return bool(pa.types.is_string(values.type) or pa.types.is_large_string(values.type))


@dataclass
class Measurer:
    """One feature's statistics as they are gathered. None of the values is null."""

    meter: Meter
    feature: str
    places: Array  # of the values, among the meter's rows
    picked: Array  # the values that are sampled
    notable: dict[Any, Examples]
    frequencies: Frequencies | None
    moments: dict[str, Moments] = field(default_factory=dict)
    samples: dict[str, Sample] = field(default_factory=dict)
    common: Sample | None = None
    extremes: dict[str, Extreme] = field(default_factory=dict)
    firsts: Firsts | None = None

    def __post_init__(self) -> None:
        self.keys = self.meter.keys[self.places[self.picked]]

    def scalars(self, values: pa.Array) -> None:
        if not pa.types.is_primitive(values.type):
            self.each("length in bytes", np.diff(buffers(values)[0]))
        else:
            self.each("value", numbers := to_numpy(values))
            if self.moments["value"].non_finite:
                self.mark("non_finite", ~np.isfinite(numbers))
        self._count(values, self.keys, self.picked)

    def classes(self, values: pa.Array, kind: Kind) -> None:
        ids, owners = values, self.places
        if pa.types.is_nested(values.type):
            self.each("length", lengths := to_numpy(pc.list_value_length(values)))
            ids, owners = values.flatten(), np.repeat(self.places, lengths)
        elif isinstance(kind, Scalar):
            self.each("value", to_numpy(values))
        self.frequencies = Frequencies.of(ids, np.inf)
        rows, numbers = self.meter.rows, to_numpy(ids).astype(np.int64)
        if ids is values:
            self.common = Sample.of(self.keys, numbers[self.picked], self.meter.limit)
        order = np.argsort(rows.rows[owners])
        found, first = np.unique(numbers[order], return_index=True)
        origins = rows.batch.origins.take(rows.rows[owners[order[first]]])
        sources, lines = origins["source"].cast(pa.string()), origins["line"].fill_null(-1)
        self.firsts = Firsts(found, *map(to_numpy, (origins["sequence"], sources, lines)))
        pictured = found < getattr(kind, "first_id", 0) + PICTURED_CLASSES
        for one in found[pictured].tolist() if self.meter.pictured else ():
            self.notable["class", one] = rows.examples(np.unique(owners[numbers == one]))

    def lists(self, values: pa.Array) -> None:
        items, lengths = values.flatten(), to_numpy(pc.list_value_length(values))
        drawn = sample_items(self.meter.keys[self.places], lengths, self.meter.limit)
        if pa.types.is_primitive(items.type):
            self._items(to_numpy(items), lengths, *drawn)
        self.each("length", lengths)
        self._count(items, *drawn)

    def pack(self, values: pa.Array, columns: tuple[str, ...]) -> None:
        items, lengths = to_numpy(values.flatten()), np.full(len(values), len(columns))
        drawn = sample_items(self.meter.keys[self.places], lengths, self.meter.limit)
        self._items(items, lengths, *drawn)
        for name, column in zip(columns, items.reshape(len(values), -1).T, strict=True):
            self.each(f"column {name}", np.ascontiguousarray(column))

    def tensors(self, values: pa.Array, dtype: str) -> None:
        offsets, data = buffers(pc.struct_field(values, "data"))
        items = data.view(numpy_dtype(dtype))
        lengths = np.diff(offsets) // items.itemsize
        drawn = sample_items(self.meter.keys[self.places], lengths, self.meter.limit)
        self._items(items, lengths, *drawn)
        for axis, sizes in enumerate(shapes_of(values).T):
            self.each(f"axis {axis}", sizes)

    def images(self, values: pa.Array, are_photos: bool) -> None:
        height, width, _ = shapes_of(values).T
        self.mark("first", np.arange(len(values)))
        if are_photos and has_field(values, "brightness"):
            self.each("brightness", to_numpy(pc.struct_field(values, "brightness")))
            self.mark("blank", to_numpy(pc.struct_field(values, "blank")))
        self.each("height", height)
        self.each("width", width)
        if self.meter.resized and has_field(values, "given"):
            height, width = to_numpy(pc.struct_field(values, "given").flatten()).reshape(-1, 2).T
            self.each("height before resizing", height)
            self.each("width before resizing", width)
        self.each("aspect", width / height)
        if has_field(values, "size"):  # its bytes may still be in their file
            self.each("length in bytes", to_numpy(pc.struct_field(values, "size")))
        else:
            self.each("length in bytes", np.diff(buffers(pc.struct_field(values, "data"))[0]))
        self.frequencies = Frequencies.of(pc.struct_field(values, "format"))
        shapes = {"size": np.sqrt(height * width), "aspect": width / height} if are_photos else {}
        for name, figures in shapes.items():
            steps = np.rint(np.log2(figures) * STEPS_PER_DOUBLING).astype(int)
            for step in np.unique(steps).tolist():
                self.mark((name, step), steps == step)

    def items(self, name: str, numbers: Array, lengths: Array) -> None:
        """`lengths` finite numbers for each record."""
        keys, drawn = sample_items(self.meter.keys[self.places], lengths, self.meter.limit)
        self.moments[name] = Moments.of(numbers)
        self.samples[name] = Sample.of(keys, numbers[drawn], self.meter.limit)
        if by_partition := self.meter.by_partition:
            by_partition.items(self.feature, name, numbers, lengths, self.places)

    def each(self, name: str, numbers: Array) -> None:
        """One number for each record."""
        self.moments[name] = moments = Moments.of(numbers)
        keys, picked, sampled = self.keys, self.picked, real(numbers[self.picked])
        if by_partition := self.meter.by_partition:
            by_partition.numbers(self.feature, name, real(numbers), self.places)
        if moments.non_finite:
            finite = np.isfinite(sampled)
            keys, picked, sampled = keys[finite], picked[finite], sampled[finite]
        self.samples[name] = Sample.of(keys, sampled, self.meter.limit)
        if len(sampled) and len(self.moments) == 1:  # the first measure is the main one
            for end, sign, extreme in ("low", 1, sampled.min()), ("high", -1, sampled.max()):
                at = self.places[picked[sampled == extreme]]
                ref = self.meter.rows.ref(self.meter.earliest_of(at))
                self.extremes[end] = Extreme(sign * extreme.item(), ref)

    def _items(self, items: Array, lengths: Array, keys: Array, drawn: Array) -> None:
        """`lengths` numbers for each record."""
        self.moments["value"] = moments = Moments.of(items)
        sampled = real(items[drawn])
        self.samples["value"] = Sample.of(keys, sampled, self.meter.limit)
        if by_partition := self.meter.by_partition:
            by_partition.items(self.feature, "value", real(items), lengths, self.places)
        if moments.non_finite:
            with np.errstate(invalid="ignore"):
                odd = np.flatnonzero(~np.isfinite(items))
            self.mark("non_finite", np.unique(np.searchsorted(np.cumsum(lengths), odd, "right")))

    def _count(self, values: pa.Array, keys: Array, picked: Array) -> None:
        is_text = _is_text(values)
        if is_text or pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
            self.frequencies, sampled = (
                self.frequencies or Frequencies.of(values),
                values.take(picked),
            )
            sampled = pc.utf8_slice_codeunits(sampled, 0, _SAMPLED_TEXT) if is_text else sampled
            self.common = Sample.of(keys, to_numpy(sampled), self.meter.limit)

    def mark(self, name: Any, which: Array) -> None:
        if len(places := self.places[which]):
            self.notable[name] = self.meter.rows.examples(places)
