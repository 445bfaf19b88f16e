"""What a build asks of each kind of feature."""

import abc
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import numpy as np
import pyarrow as pa

from schemas.errors import quoted
from schemas.kinds import Kind

from ..arrow import Mask, valid
from ..batch import Batch
from ..cells.paths import read_file
from ..errors import Reject
from ..hashing import file_fingerprint
from ..job import Job
from ..stats.features import FeatureStats
from ..stats.summary import Notes, note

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
    fingerprint: int = 0

    def column(self, key: str) -> pa.Array:
        """The column, or missing cells if this file has none."""
        found = self.batch.columns.get(key)
        return pa.nulls(len(self.batch), pa.string()) if found is None else found

    def reject(self, row: int, key: str, reject: Reject) -> None:
        """Rejects a record for its value in a column. The first reason stands."""
        heading, message = self.batch.heading, reject.message
        if key in heading.names and heading.roles.get(key, "unnamed") == "unnamed":
            message = f"column {quoted(heading.names[key])}: {message}"
        self.rejects.setdefault(row, Reject(reject.reason, message[:1].upper() + message[1:]))

    def reject_where(self, rows: Mask, key: str, reject: Callable[[str], Reject]) -> None:
        """`reject` gets the cell, quoted."""
        for row in np.flatnonzero(rows).tolist():
            self.reject(row, key, reject(quoted(str(self.column(key)[row].as_py()))))

    def note(self, code: str, feature: str, row: int, count: int = 1, text: str = "") -> None:
        note(self.notes, code, self.batch.seen(row, count, text), feature)

    def each(self, key: str, load: Callable[[int, Any], T]) -> Iterator[T | None]:
        """Calls `load(row, value)` for each value, and gives None for the missing and rejected."""
        column = self.column(key)
        for row, present in enumerate(valid(column).tolist()):
            try:
                yield (
                    load(row, column[row].as_py()) if present and row not in self.rejects else None
                )
            except Reject as reject:
                self.reject(row, key, reject)
                yield None

    def read(self, row: int, path: str) -> bytes:
        """The file that a cell names."""
        data, entry = read_file(path, self.batch.source(row), self.job)
        self.fingerprint += file_fingerprint(path, entry.size, entry.stamp)
        return data


@dataclass(frozen=True)
class Encoder(abc.ABC):
    """One feature's share of Admit, Decide and Encode."""

    reads_files: ClassVar[bool] = False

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

    @abc.abstractmethod
    def measure(self, values: pa.Array) -> FeatureStats:
        """Statistics of encoded values, none of them null."""
