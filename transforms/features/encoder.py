"""What a build asks of each kind of feature."""

import abc
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import numpy as np
import pyarrow as pa

from schemas.errors import quoted
from schemas.kinds import Kind
from schemas.storage import Entry, overlapped

from ..core.arrow import Mask, valid
from ..core.batch import Batch, Heading, make_origins
from ..core.errors import InvalidInput, Reject
from ..core.findings import FindingType
from ..core.summary import Notes, note
from ..job.job import Job
from ..parsing.paths import Read, fetch_file, is_remote

T = TypeVar("T")

# What an encoder must know of all records to settle its kind. The values add up.
Profile = dict[Any, Any]


@dataclass
class Intake:
    """A batch that is being admitted, and what the encoders have to say about it."""

    batch: Batch
    job: Job
    rejects: dict[int, Reject] = field(default_factory=dict)
    notes: Notes = field(default_factory=dict)
    followed: list[tuple[str, Entry | None]] = field(default_factory=list)
    values: dict[str, pa.Array] = field(default_factory=dict)  # of the features admitted so far
    ranges: dict[str, pa.Array] = field(default_factory=dict)  # of those values, by feature

    def column(self, key: str) -> pa.Array:
        """The column, or missing cells if this file has none."""
        found = self.batch.columns.get(key)
        return pa.nulls(len(self.batch), pa.string()) if found is None else found

    def reject(self, row: int, key: str, reject: Reject) -> None:
        """Rejects a record for its value in a column. The first reason stands."""
        heading, message = self.batch.heading, reject.message
        if key in heading.names and not self._is_own_file(key):
            message = f"column {quoted(heading.names[key])}: {message}"
        self.rejects.setdefault(row, Reject(reject.reason, message).as_sentence())

    def _is_own_file(self, key: str) -> bool:
        """Whether the record is a file, and the column is that file, its class or its path."""
        roles = self.batch.heading.roles
        return roles.get(key) in ("image", "label", "path") and "path" in roles.values()

    def reject_where(self, rows: Mask, key: str, reject: Callable[[str], Reject]) -> None:
        """`reject` gets the cell, quoted."""
        for row in np.flatnonzero(rows).tolist():
            self.reject(row, key, reject(quoted(str(self.column(key)[row].as_py()))))

    def note(
        self, code: FindingType, feature: str, row: int, count: int = 1, text: str = ""
    ) -> None:
        note(self.notes, code, self.batch.seen(row, count, text), feature)

    def load(
        self, key: str, make: Callable[[int, Any], T], read: Read | None = None
    ) -> list[T | None]:
        """`make(row, value)` for each value, and None for the missing and the rejected.

        A path's value is the file's bytes, or what `read` gives for it. `make` may raise Reject.
        """
        column, made = self.column(key), {}
        rows = [row for row in np.flatnonzero(valid(column)).tolist() if row not in self.rejects]
        values: Iterable[Any] = (column[row].as_py() for row in rows)
        named = column.type == pa.string() or column.type == pa.large_string()
        if named:
            cells = [(path, self.batch.base(row)) for path, row in zip(values, rows, strict=True)]
            remote = any(is_remote(*cell) for cell in cells)
            values = overlapped(
                lambda cell: fetch_file(*cell, self.job.folder, read), cells, remote
            )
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


@dataclass(frozen=True)
class Encoder(abc.ABC):
    """One feature's share of Admit, Decide and Encode."""

    reads_files: ClassVar[bool] = False
    reads_features: ClassVar[bool] = False  # so it comes after the others

    name: str
    columns: tuple[str, ...]  # the keys of the columns that it is made from
    is_target: bool = field(default=False, kw_only=True)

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
    def decide(self, profile: Profile, optional: bool, job: Job) -> Kind:
        """The feature as the schema will state it."""

    def changes(self, profile: Profile, kind: Any) -> Notes:
        """What `encode` will do to some values to make them fit the kind."""
        return {}

    def encode(self, values: pa.Array, kind: Any) -> pa.Array:
        """The values as `example.py` takes them for the kind's field. It rejects nothing."""
        return values


def by_need(encoders: Iterable[Encoder]) -> list[Encoder]:
    """Files come late, so that none is loaded for a record that a cell has already ruled out."""
    return sorted(encoders, key=lambda encoder: (encoder.reads_features, encoder.reads_files))


def value_of(encoder: Encoder, text: str, flag: str, job: Job) -> pa.Scalar:
    """What a cell with this text would give, for a value that the user has typed after a flag."""
    origins = make_origins([flag], None, 0, np.zeros(1, np.uint64), {})
    heading = Heading(dict.fromkeys(encoder.columns, encoder.name))
    intake = Intake(Batch(heading, dict.fromkeys(encoder.columns, pa.array([text])), origins), job)
    if encoder.reads_files:
        raise InvalidInput(f"{flag}: the column names files, so it takes no such value.")
    value = encoder.admit(intake)[0]
    if intake.rejects or not value.is_valid:
        problem = intake.rejects[0].message if intake.rejects else f"{quoted(text)} is no value."
        raise InvalidInput(f"{flag}: {problem}")
    return value
