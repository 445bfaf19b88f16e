"""What is counted of each feature. No tally grows in step with the number of records."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from transforms.core.errors import place

from .contents import Content, content_of
from .sizes import Sizing, names_an_axis, sizings

K = TypeVar("K", bound=Hashable)

_MOST_CLASSES = 25_000  # ImageNet-21k has fewer
_LONGEST_CLASS = 100  # bytes
_SPECIMEN_BYTES = 1 << 18  # of one value: some rows of even a large image
_SPECIMENS = 256  # at most, and fewer once they have this many bytes:
_ALL_SPECIMEN_BYTES = 1 << 20


class Place(NamedTuple):
    file: str
    record: int  # counted from 0
    offset: int  # in a compressed file, after decompression

    def __str__(self) -> str:
        return f"{place(self.file, None)}, record {self.record}"


class Sightings(Generic[K]):
    """How often each thing was met, and where first."""

    def __init__(self) -> None:
        self.counts: dict[K, int] = {}
        self.first: dict[K, Place] = {}

    def add(self, thing: K, where: Place) -> None:
        try:
            self.counts[thing] += 1
        except KeyError:
            self.counts[thing], self.first[thing] = 1, where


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

    def close_file(self) -> None:
        records = sum(self.in_file.values())
        for value, count in self.in_file.items():
            self.squares[value] = self.squares.get(value, 0) + count * count / records
        self.totals.update(self.in_file)
        self.files, self.in_file = self.files + bool(records), {}


class Tally:
    """One feature; or one feature list of a SequenceExample, whose every step is counted."""

    def __init__(self, key: str, is_list: bool = False) -> None:
        self.key, self.is_list = key, is_list
        self.present = 0  # records
        self.lengths: Sightings[tuple[str, int]] = Sightings()  # with the list's type
        self.steps: Sightings[int] = Sightings()
        self.contents: Sightings[Content] = Sightings()
        self.sizes: Sightings[int] = Sightings()  # of bytes values
        self.sizings: list[Sizing] | None = None
        self.specimens: list[tuple[int, bytes]] = []  # a value's size, and some of its middle
        self.classes = None if is_list or names_an_axis(key) else Classes()
        self._specimen_bytes = 0

    def add(self, kind: str, values: Any, features: Any, where: Place) -> list[str]:
        """Counts one list of values, and returns what is broken in them."""
        length = len(values)
        self.lengths.add((kind, length), where)
        if self.classes and length and not self.classes.add(values[0], length):
            self.classes = None
        return self.add_bytes(values, features, where) if kind == "bytes_list" else []

    def add_bytes(self, values: Iterable[bytes], features: Any, where: Place) -> list[str]:
        broken = []
        for data in values:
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
            room = len(self.specimens) < _SPECIMENS and self._specimen_bytes < _ALL_SPECIMEN_BYTES
            if room and content.sort in ("raw", "text") and data.count(0) < size:
                start = max(0, size - _SPECIMEN_BYTES) // 96 * 48  # between pixels of any dtype
                self.specimens.append((size, data[start : start + _SPECIMEN_BYTES]))
                self._specimen_bytes += min(size, _SPECIMEN_BYTES)
        return broken
