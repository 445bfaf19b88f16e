"""The encoder: what Admit, Decide and Encode ask of each feature."""

import abc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from schemas.errors import escaped, quoted
from schemas.kinds import Kind
from schemas.storage import Entry, Location, overlapped
from schemas.version.manifest import HashedAs

from ..core.arrow import Mask, to_numpy, valid
from ..core.batch import Batch, Heading, Spelling, make_origins
from ..core.errors import InvalidInput, Reject
from ..core.findings import FindingType
from ..core.summary import Notes, note
from ..parsing.arrays import to_array
from ..parsing.paths import Read, fetch_file, is_remote, meanings
from ..stats.columns import dtype_of

T = TypeVar("T")
_OF_A_FILE = ("image", "audio", "label", "path", "objects")
_TEXT = (pa.string(), pa.large_string())

# What an encoder must know of all records to settle its kind. The values add up.
Profile = dict[Any, Any]


class ReadObjects(Protocol):
    """All of a batch's annotated objects, to account for them once its rejects are known."""

    def __len__(self) -> int: ...

    def dropped(self, rejects: Mapping[int, Reject]) -> Iterator[tuple[int, dict[str, Any]]]: ...


@dataclass
class Intake:
    """A batch that is being admitted, and what the encoders have to say about it."""

    batch: Batch
    folder: str  # what relative paths start from
    rejects: dict[int, Reject] = field(default_factory=dict)
    notes: Notes = field(default_factory=dict)
    followed: list[tuple[str, Entry | None]] = field(default_factory=list)
    values: dict[str, pa.Array] = field(default_factory=dict)  # of the features admitted so far
    ranges: dict[str, pa.Array] = field(default_factory=dict)  # of those values, by feature
    objects: "ReadObjects | None" = None

    def column(self, key: str) -> pa.Array:
        """The column, or missing cells if this file has none."""
        found = self.batch.columns.get(key)
        return pa.nulls(len(self.batch), pa.string()) if found is None else found

    def spelling(self, key: str) -> Spelling:
        """How the column's cells are written. Values that came typed have the default."""
        is_cells = self.column(key).type == pa.string()
        return self.batch.heading.of(key).spelling if is_cells else Spelling()

    def reject(self, row: int, key: str, reject: Reject) -> None:
        """Rejects a record for its value in a column. The first reason stands."""
        heading, message = self.batch.heading, reject.message
        if key in heading.names and not self._is_own_file(key):
            table = f" of {escaped(heading.joined[key].source)}" if key in heading.joined else ""
            message = f"column {quoted(heading.names[key])}{table}: {message}"
        self.rejects.setdefault(row, Reject(reject.reason, message).as_sentence())

    def _is_own_file(self, key: str) -> bool:
        """Whether the record is a file, and the column is that file, its class or its path."""
        roles = self.batch.heading.roles
        return roles.get(key) in _OF_A_FILE and "path" in roles.values()

    def reject_where(self, rows: Mask, key: str, reject: Callable[[str], Reject]) -> None:
        """`reject` gets the cell, quoted."""
        for row in np.flatnonzero(rows).tolist():
            self.reject(row, key, reject(quoted(str(self.column(key)[row].as_py()))))

    def note(
        self,
        code: FindingType,
        feature: str,
        row: int,
        count: int = 1,
        text: str = "",
        key: str = "",
    ) -> None:
        """`key` is the column of the cell that it is about, which may be from a joined table."""
        seen = self.batch.seen(row, count, text)
        if table := self.batch.heading.joined.get(key):
            seen = replace(seen, source=f"{table.source}, in the row joined to {seen.source}")
        note(self.notes, code, seen, feature)

    def load(
        self, key: str, make: Callable[[int, Any], T], read: Read | None = None
    ) -> list[T | None]:
        """`make(row, value)` for each value, and None for the missing and the rejected.

        A path's value is the file's bytes, or what `read` gives for it. `make` may raise Reject.
        """
        column, made, rows = self.column(key), {}, self._rows_to_load(key)
        values: Iterable[Any] = (column[row].as_py() for row in rows)
        if named := column.type in _TEXT:
            cells = self._cells(key, rows)
            remote = any(is_remote(*cell) for cell in cells)
            values = overlapped(lambda cell: fetch_file(*cell, self.folder, read), cells, remote)
        for row, value in zip(rows, values, strict=True):
            if named:
                self.followed += value.tried
                value = value.content
            if isinstance(value, Reject):
                self.reject(row, key, value)
                continue
            try:
                made[row] = make(row, value)
            except Reject as reject:
                said = named and not self._is_own_file(key)
                prefix = f"{quoted(column[row].as_py(), 200)}: " if said else ""
                self.reject(row, key, Reject(reject.reason, prefix + reject.message))
        return [made.get(row) for row in range(len(column))]

    def files(self, key: str) -> list[Location]:
        """Every file that `load` may look at."""
        rows = self._rows_to_load(key) if self.column(key).type in _TEXT else []
        return [file for cell in self._cells(key, rows) for file in meanings(*cell, self.folder)]

    def _rows_to_load(self, key: str) -> list[int]:
        rows = np.flatnonzero(valid(self.column(key))).tolist()
        return [row for row in rows if row not in self.rejects]

    def _cells(self, key: str, rows: list[int]) -> list[tuple[str, str]]:
        """Each row's path, and what that starts from."""
        cells, bases = self.column(key).take(pa.array(rows, "int64")), self.batch.bases(key)
        return list(zip(to_numpy(cells), map(bases.__getitem__, rows), strict=True))


@dataclass(frozen=True)
class Previous:
    """What earlier versions settled about one feature."""

    kind: Kind | None = None
    classes: tuple[str, ...] = ()  # all that have been given ids
    first_id: int | None = None

    def of_kind(self, wanted: type[T]) -> T | None:
        return self.kind if isinstance(self.kind, wanted) else None


@dataclass(frozen=True)
class Encoder(abc.ABC):
    reads_files: ClassVar[bool] = False
    hashed_as: ClassVar[HashedAs] = "cell"

    name: str
    columns: tuple[str, ...]  # the keys of the columns that it is made from
    is_target: bool = field(default=False, kw_only=True)
    needs: tuple[str, ...] = field(default=(), kw_only=True)  # the features admitted before it
    key: str | None = field(default=None, kw_only=True)  # in the Example, if not its name
    is_compared: bool = field(default=True, kw_only=True)  # in telling whether records are copies

    @property
    def is_ordered(self) -> bool:
        """Whether --split_at can cut its values."""
        return False

    def among(self, encoders: Sequence["Encoder"]) -> "Encoder":
        """Returns this encoder with its `needs` chosen from all the dataset's features."""
        return self

    @abc.abstractmethod
    def admit(self, intake: Intake) -> pa.Array:
        """A typed value for each record, null where it is missing. Bad ones become rejects."""

    def identity(self, values: pa.Array) -> pa.Array | None:
        """Text that stands for each value in a split's hash, if its cell does not."""
        return None

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        """Looks at the values of accepted records."""
        return {}

    @abc.abstractmethod
    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Kind:
        """The feature as the schema will state it."""

    def changes(self, profile: Profile, kind: Any) -> Notes:
        """What `encode` will do to some values to make them fit the kind."""
        return {}

    def needs_bytes(self, values: pa.Array, kind: Any) -> bool:
        """False if values can be encoded and measured while their bytes are in file ranges."""
        return True

    def encode(self, values: pa.Array, kind: Any) -> Sequence[pa.Array]:
        """An array for each of the kind's fields, as `serialize` takes it. It rejects nothing."""
        return [values]

    def added_items(self, kind: Any) -> int:
        """How many values `expanded` gives each record; 0 if `encode` gives what is stored."""
        return 0

    def expanded(self, values: pa.Array, kind: Any) -> pa.Array:
        """What is stored for some encoded values, if it is too large to make for a whole batch."""
        return values

    def arguments(self, intake: Intake, came_typed: bool) -> list[Any]:
        """Each record's value as the user's function gets it."""
        intake.values[self.name] = values = self.admit(intake)
        plain: list[Any] = values.to_pylist()
        if pa.types.is_struct(values.type):
            return [value and to_array(value).copy() for value in plain]
        item = getattr(values.type, "value_type", values.type)
        if not came_typed or not (pa.types.is_integer(item) or pa.types.is_floating(item)):
            return plain
        return [v if v is None else np.array(v, dtype_of(item))[()] for v in plain]

    def to_stored(self, text: str) -> str:
        """A bound or a value from `expect`, as its stored number. Raises ValueError with a hint."""
        return text

    def from_stored(self, value: Any) -> Any:
        """Undoes `to_stored`, for a message."""
        return value


def by_need(encoders: Sequence[Encoder]) -> list[Encoder]:
    """Sorts each encoder after those it needs, and files late: none is loaded for a reject."""
    by_name = {encoder.name: encoder for encoder in encoders}

    def depth(encoder: Encoder) -> int:
        return max((depth(by_name[name]) + 1 for name in encoder.needs), default=0)

    return sorted(encoders, key=lambda encoder: (depth(encoder), encoder.reads_files))


def as_one(fields: Sequence[pa.Array]) -> pa.Array:
    """A feature's encoded fields as one array. Several are missing where the first is."""
    if len(fields) == 1:
        return fields[0]
    names = [str(place) for place in range(len(fields))]
    return pa.StructArray.from_arrays(fields, names, mask=fields[0].is_null())


def value_of(encoder: Encoder, text: str, flag: str) -> pa.Scalar:
    """What a cell with this text would give, for a value that the user has typed after a flag."""
    origins = make_origins([flag], None, 0, np.zeros(1, np.uint64), {})
    heading = Heading(dict.fromkeys(encoder.columns, encoder.name))
    intake = Intake(Batch(heading, dict.fromkeys(encoder.columns, pa.array([text])), origins), "")
    if encoder.reads_files:
        raise InvalidInput(f"{flag}: the column names files, so it takes no such value.")
    value = encoder.admit(intake)[0]
    if intake.rejects or not value.is_valid:
        problem = intake.rejects[0].message if intake.rejects else f"{quoted(text)} is no value."
        raise InvalidInput(f"{flag}: {problem}")
    return value
