"""Particular records, kept as examples of what was counted."""

from dataclasses import dataclass, field

import numpy as np

from schemas.storage import Location

from ..core.arrow import Array, Mask, single, to_numpy
from ..core.batch import Batch
from ..core.errors import place

EXAMPLES = 6  # a row of thumbnails, and enough lines to see a pattern in


@dataclass(frozen=True, order=True)
class RecordRef:
    """Where one record came from. These sort in the input's order."""

    sequence: int
    source: str
    line: int | None = field(default=None, compare=False)
    split: str | None = field(default=None, compare=False)
    text: str = field(default="", compare=False)
    file: Location | None = field(default=None, compare=False)  # the staged batch that holds it
    row: int = field(default=0, compare=False)

    @property
    def place(self) -> str:
        return place(self.source, self.line)


@dataclass(frozen=True)
class Examples:
    """How many records were of some sort, and the first few."""

    count: int = 0
    refs: tuple[RecordRef, ...] = ()
    limit: int = EXAMPLES

    def __add__(self, other: "Examples") -> "Examples":
        limit = min(self.limit, other.limit)
        return Examples(
            self.count + other.count, tuple(sorted(self.refs + other.refs)[:limit]), limit
        )


class RowSelection:
    """Some rows of a batch, in any order. Its methods take places among these rows."""

    def __init__(
        self,
        batch: Batch,
        rows: Array | None = None,
        split: str | None = None,
        file: Location | None = None,
    ) -> None:
        self.batch, self.split, self.file = batch, split, file
        self.rows = np.arange(len(batch)) if rows is None else rows
        self._origins = [single(batch.origins[name]) for name in ("sequence", "source", "line")]
        self._made: dict[int, RecordRef] = {}  # thousands of features may ask for the same one

    def __len__(self) -> int:
        return len(self.rows)

    def origin(self, name: str) -> Array:
        return to_numpy(self.batch.origins[name])[self.rows]

    def ref(self, index: int) -> RecordRef:
        row = int(self.rows[index])
        if row not in self._made:
            sequence, source, line = (column[row].as_py() for column in self._origins)
            self._made[row] = RecordRef(sequence, source, line, self.split, "", self.file, row)
        return self._made[row]

    def examples(self, which: Mask | Array, examples: int = EXAMPLES) -> Examples:
        """`which` is a mask, or places."""
        places = np.flatnonzero(which) if which.dtype == bool else which
        first = places
        if len(places) > examples:
            first = places[np.argpartition(self.rows[places], examples - 1)[:examples]]
        return Examples(len(places), tuple(sorted(map(self.ref, first.tolist()))), examples)
