"""Counts what each feature holds. No tally grows in step with the number of records.

For a raw array it also tracks which other features give its size: height and width, or a shape.
"""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.core.arrow import Array, buffers, to_numpy
from transforms.core.errors import place
from transforms.parsing.examples import FeatureColumn

from .contents import EMPTY, TEXT, Content, are_text, content_of

K = TypeVar("K", bound=Hashable)

_MOST_CLASSES = 25_000  # ImageNet-21k has fewer
_LONGEST_CLASS = 100  # bytes
_SAMPLE_BYTES = 1 << 18  # of one value: some rows of even a large image
_SAMPLES = 256  # at most, and fewer once they have this many bytes:
_ALL_SAMPLE_BYTES = 1 << 20

_AXES = {
    "height": "height|h|n?rows?",
    "width": "width|w|n?cols?|columns",
    "depth": "depth|d|slices|frames",
    "channels": "n?channels?|c|bands",
    "shape": "shape|dims|size|len|length",
}
_AXIS_NAME = re.compile(
    r"(?is)(.*[\W_]|.*(?-i:[a-z](?=[A-Z]))|)(?:"
    + "|".join(f"(?P<{axis}>{words})" for axis, words in _AXES.items())
    + ")"
)


class Place(NamedTuple):
    file: str
    record: int  # counted from 0
    offset: int  # in a compressed file, after decompression

    def __str__(self) -> str:
        return f"{place(self.file, None)}, record {self.record}"


class Occurrences(Generic[K]):
    """Counts each value, and keeps the place where it first occurred."""

    def __init__(self) -> None:
        self.counts: dict[K, int] = {}
        self.first: dict[K, Place] = {}

    def add(self, thing: K, where: Place) -> None:
        try:
            self.counts[thing] += 1
        except KeyError:
            self.counts[thing], self.first[thing] = 1, where

    def add_all(
        self, numbers: Array, thing: Callable[[int], K], where: Callable[[int], Place]
    ) -> None:
        """Counts `thing(n)` for each number. `where` gives the place of an index."""
        found = zip(*np.unique(numbers, return_index=True, return_counts=True), strict=True)
        for number, index, count in sorted(found, key=lambda one: one[1]):
            if (own := thing(int(number))) not in self.counts:
                self.counts[own], self.first[own] = 0, where(index)
            self.counts[own] += int(count)

    def grouped(self, group_of: Callable[[K], str]) -> Counter[str]:
        totals: Counter[str] = Counter()
        for thing, count in self.counts.items():
            totals[group_of(thing)] += count
        return totals


@dataclass
class Classes:
    """How the values of a feature that may be a label are spread through the files."""

    totals: Counter[Any] = field(default_factory=Counter)
    in_file: dict[Any, int] = field(default_factory=dict)
    squares: dict[Any, float] = field(default_factory=dict)  # sum of count² / file's records
    files: int = 0
    changes: int = 0  # between one record and the next
    last: Any = None

    def add(self, value: Any, length: int) -> bool:
        """Counts a record's first value, and says whether the feature may still be a label."""
        if value != self.last:
            self.changes, self.last = self.changes + (self.last is not None), value
        try:
            self.in_file[value] += 1
        except KeyError:
            self.in_file[value] = 1
            many = max(len(self.in_file), len(self.totals)) > _MOST_CLASSES
            if many or (isinstance(value, bytes) and len(value) > _LONGEST_CLASS):
                return False
        return length == 1

    def add_all(self, values: pa.Array) -> bool:
        """As `add`, for records that have one value each."""
        if values.type == pa.float32():
            values = values.view(pa.uint32())  # as protobuf gives them here
        self.changes += self.last not in (None, values[0].as_py())
        self.changes += pc.sum(pc.not_equal(values[1:], values[:-1]), min_count=0).as_py()
        self.last, (distinct, counts) = values[-1].as_py(), values.value_counts().flatten()
        for value, count in zip(
            to_numpy(distinct).tolist(), to_numpy(counts).tolist(), strict=True
        ):
            self.in_file[value] = self.in_file.get(value, 0) + count
        is_bytes = values.type == pa.large_binary()
        is_long = is_bytes and pc.max(pc.binary_length(distinct)).as_py() > _LONGEST_CLASS
        return not is_long and max(len(self.in_file), len(self.totals)) <= _MOST_CLASSES

    def close_file(self) -> None:
        records = sum(self.in_file.values())
        for value, count in self.in_file.items():
            self.squares[value] = self.squares.get(value, 0) + count * count / records
        self.totals.update(self.in_file)
        self.files, self.in_file = self.files + bool(records), {}


@dataclass
class Sizing:
    """A guess that an array's bytes are `factor` times the product of some features' values."""

    keys: tuple[str, ...]
    ranks: tuple[int, ...]  # how many values each has
    complete: bool  # they seem to name every axis, channels too
    factor: int
    misses: int = 0
    first_miss: Place | None = None

    def check(self, size: int, features: Any, where: Place) -> None:
        lists = [_integers(features, key) for key in self.keys]
        product = math.prod(map(math.prod, lists))
        if tuple(map(len, lists)) != self.ranks or product * self.factor != size:
            self.misses, self.first_miss = self.misses + 1, self.first_miss or where


def sizings(size: int, features: Any) -> Iterator[Sizing]:
    """Yields each set of features whose product divides this record's array."""
    families: dict[str, dict[str, str]] = {}
    for key in sorted(features):
        if (match := _AXIS_NAME.fullmatch(key)) and _integers(features, key):
            family = re.sub(r"(?i)(^|(?<=[\W_]))(n|num)_$", "", match[1])
            families.setdefault(family, {})[str(match.lastgroup)] = key
    for axes in families.values():
        for wanted in (
            ("depth", "height", "width", "channels"),
            ("height", "width", "channels"),
            ("height", "width", "depth"),
            ("height", "width"),
            ("shape",),
        ):
            if all(axis in axes for axis in wanted):
                keys = tuple(axes[axis] for axis in wanted)
                lists = [_integers(features, key) for key in keys]
                ranks, values = tuple(map(len, lists)), [n for one in lists for n in one]
                if len(values) <= 8 and min(values) > 0 and size % math.prod(values) == 0:
                    yield Sizing(keys, ranks, len(values) > 2, size // math.prod(values))


def _integers(features: Any, key: str) -> list[int]:
    return features[key].int64_list.value[:9] if key in features else []


class Tally:
    """One feature; or one feature list of a SequenceExample, whose every step is counted."""

    def __init__(self, key: str, is_list: bool = False) -> None:
        self.key, self.is_list = key, is_list
        self.present = 0  # records
        self.lengths: Occurrences[tuple[str, int]] = Occurrences()  # with the list's type
        self.steps: Occurrences[int] = Occurrences()
        self.contents: Occurrences[Content] = Occurrences()
        self.sizes: Occurrences[int] = Occurrences()  # of bytes values
        self.sizings: list[Sizing] | None = None
        self.samples: list[tuple[int, bytes]] = []  # a value's size, and some of its middle
        self.classes = None if is_list or _AXIS_NAME.fullmatch(key) else Classes()
        self.least: tuple[int, Place] | None = None  # of its integers, and where it first is
        self.greatest: tuple[int, Place] | None = None
        self._sample_bytes = 0

    def add(self, kind: str, values: Any, features: Any, where: Place) -> list[str]:
        """Counts one list of values, and returns what is broken in them."""
        length = len(values)
        self.lengths.add((kind, length), where)
        if self.classes and length and not self.classes.add(values[0], length):
            self.classes = None
        if kind == "int64_list" and length:
            self._widen(min(values), where)
            self._widen(max(values), where)
        broken = []
        for data in values if kind == "bytes_list" else ():
            content, size = content_of(data), len(data)
            if content.sort == "broken image":
                broken.append(content.format)
                content = Content("broken image")
            self.contents.add(content, where)
            self.sizes.add(size, where)
            if self.sizings is None and content.sort == "raw":
                self.sizings = list(sizings(size, features))
                for earlier in self.sizings:  # values that looked like text were not checked
                    earlier.misses += any(other != size for other in self.sizes.counts)
            for sizing in self.sizings or ():
                sizing.check(size, features, where)
            if self._has_room and content.sort in ("raw", "text") and data.count(0) < size:
                self._sample(data)
        return broken

    def can_add_all(self, column: FeatureColumn) -> bool:
        """Whether its values are numbers or text, which need no look at each."""
        return column.kind != "bytes_list" or (not self.sizings and are_text(column.lists.values))

    def add_all(self, column: FeatureColumn, where: Callable[[int], Place]) -> None:
        """As `add` for each of its lists. `where` gives the place of a row."""
        if (kind := column.kind) is None:
            return
        values, lengths = column.lists.values, np.diff(to_numpy(column.lists.offsets))
        self.present += len(lengths)
        self.lengths.add_all(lengths, lambda n: (kind, n), lambda at: where(column.rows[at]))
        if self.classes and len(values) and (lengths.max() > 1 or not self.classes.add_all(values)):
            self.classes = None
        if kind == "int64_list" and len(values):
            numbers, ends = to_numpy(values), np.cumsum(lengths)
            for at in numbers.argmin(), numbers.argmax():
                self._widen(int(numbers[at]), where(column.rows[ends.searchsorted(at, "right")]))
        if kind == "bytes_list":
            sizes, rows = np.diff(buffers(values)[0]), np.repeat(column.rows, lengths)
            self.contents.add_all(sizes > 0, (EMPTY, TEXT).__getitem__, lambda at: where(rows[at]))
            self.sizes.add_all(sizes, int, lambda at: where(rows[at]))
            for at in itertools.takewhile(lambda _: self._has_room, np.flatnonzero(sizes)):
                self._sample(values[at].as_py())

    def _widen(self, number: int, where: Place) -> None:
        if self.least is None or number < self.least[0]:
            self.least = number, where
        if self.greatest is None or number > self.greatest[0]:
            self.greatest = number, where

    @property
    def _has_room(self) -> bool:
        return len(self.samples) < _SAMPLES and self._sample_bytes < _ALL_SAMPLE_BYTES

    def _sample(self, data: bytes) -> None:
        start = max(0, len(data) - _SAMPLE_BYTES) // 96 * 48  # between pixels of any dtype
        self.samples.append((len(data), data[start : start + _SAMPLE_BYTES]))
        self._sample_bytes += min(len(data), _SAMPLE_BYTES)
