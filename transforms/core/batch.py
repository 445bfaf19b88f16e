"""Records on their way from a source to the encoders."""

import functools
import json
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.storage import Location

from ..parsing.forms import LITERAL, Spelling
from . import file_ranges, staging
from .arrow import Array, Mask, single, valid
from .errors import Reject
from .summary import Seen

# What a source knows about a column. A `file` is a path from a template; `lists` are nested ones;
# a `label` is a class folder, and a `target` is what takes its place.
Role = Literal["image", "file", "lists", "label", "target", "path", "unnamed", "passthrough"]


# Before a column's key, it names the numbers that Survey got from the cells, to spare Admit that.
PARSED = "\0parsed "
# And this marks its cells that came as the number NaN, which is a gap unless it holds decimals.
NAN = "\0nan "


@dataclass(frozen=True)
class Heading:
    """What the records of a batch have in common."""

    names: dict[str, str]  # each column's key, and its name as the input spells it
    split: str | None = None  # None leaves it to --splits
    spelling: Spelling = field(default_factory=Spelling)
    roles: dict[str, Role] = field(default_factory=dict)
    root: str | None = None  # where paths in cells start, if not at their table's folder
    date_order: str | None = None
    sparse: bool = False  # records have their own keys, so an absent column says nothing
    dtypes: dict[str, list[str]] = field(default_factory=dict)  # of values that became cells
    categories: dict[str, list[str]] = field(default_factory=dict)  # in the input's own order

    @property
    def cased(self) -> frozenset[str]:
        """The case-folded names that its columns need the letter case of."""
        return frozenset(
            name.casefold() for key, name in self.names.items() if key == name != name.casefold()
        )


@dataclass(frozen=True)
class Batch:
    """Columns by key, and each record's origin.

    A `string` column holds a table's cells, which are yet to be interpreted; any other type is
    a value as it is. A record that the source rejects keeps its row, so nothing goes uncounted.
    """

    heading: Heading
    columns: dict[str, pa.Array]
    origins: pa.Table

    def __len__(self) -> int:
        return int(self.origins.num_rows)

    @functools.cached_property
    def sequence(self) -> int:
        return int(self.origins["sequence"][0].as_py())

    @functools.cached_property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values())

    @property
    def accepted(self) -> Mask:
        return ~valid(single(self.origins["reason"]))

    def slice(self, start: int, stop: int) -> "Batch":
        columns = {key: column[start:stop] for key, column in self.columns.items()}
        return Batch(self.heading, columns, self.origins[start:stop])

    def filter(self, keep: Mask) -> "Batch":
        if keep.all():
            return self
        mask = pa.array(keep)
        columns = {key: column.filter(mask) for key, column in self.columns.items()}
        return Batch(self.heading, columns, self.origins.filter(mask))

    def rekeyed(self, cased: Container[str]) -> "Batch":
        """With the keys that all batches share. Columns that get one key are joined."""
        heading = self.heading
        keys = {key: key_of(name, cased) for key, name in heading.names.items()}
        if all(old == new for old, new in keys.items()):
            return self
        columns: dict[str, pa.Array] = {}
        for prefix in ("", PARSED, NAN, file_ranges.LENT):
            for old, new in keys.items():
                if (column := self.columns.get(prefix + old)) is not None:
                    columns[prefix + new] = _either(columns.get(prefix + new), column)
        for key, uses in Counter(keys.values()).items():
            if uses > 1:  # only some of its cells may have been parsed
                columns.pop(PARSED + key, None)

        def renamed(values: dict[str, Any]) -> dict[str, Any]:
            return {keys[key]: value for key, value in values.items()}

        heading = replace(
            heading,
            names=renamed(heading.names),
            roles=renamed(heading.roles),
            dtypes=renamed(heading.dtypes),
        )
        unnamed = {key: self.columns[key] for key in self.columns.keys() & {""}}
        return Batch(heading, columns | unnamed, self.origins)

    def rejects(self) -> dict[int, Reject]:
        """The source's, by row."""
        rows = np.flatnonzero(~self.accepted)
        found = self.origins.select(["reason", "message"]).take(rows).to_pylist()
        return {row: Reject(**one) for row, one in zip(rows.tolist(), found, strict=True)}

    def rejecting(self, rejects: Mapping[int, Reject]) -> "Batch":
        if not rejects:
            return self
        reasons, messages = _reject_columns({**self.rejects(), **rejects}, len(self))
        origins = pa.Table.from_arrays(
            [*self.origins.columns[:-2], reasons, messages], schema=_ORIGINS
        )
        return Batch(self.heading, self.columns, origins)

    def source(self, row: int) -> str:
        return str(self.origins["source"][row].as_py())

    def base(self, row: int) -> str:
        """A file, or a folder and "/", that this row's paths are relative to."""
        return f"{self.heading.root}/" if self.heading.root else self.source(row)

    def seen(self, row: int, count: int = 1, text: str = "") -> Seen:
        """A sighting whose first example is this row."""
        if (origin := self._origins_seen.get(row)) is None:
            names = ("sequence", "source", "line")
            origin = self._origins_seen[row] = [self.origins[name][row].as_py() for name in names]
        return Seen(int(count), origin[0], origin[1], origin[2], text.removeprefix(LITERAL)[:200])

    @functools.cached_property
    def _origins_seen(self) -> dict[int, list[Any]]:
        """Each of thousands of columns asks for the same few rows."""
        return {}

    def write(self, file: Location) -> None:
        sources = single(self.origins["source"])
        if len(sources.dictionary) > len(self):  # a slice keeps the names of all the other files
            sources = sources.cast(pa.string()).dictionary_encode()
        table = pa.Table.from_arrays(
            [sources, *self.origins.columns[1:], *self._each_lent(file_ranges.emptied).values()],
            [*self.origins.column_names, *self.columns],
            metadata={"heading": json.dumps(self.heading, default=vars)},
        )
        staging.write_table(file, table)

    @classmethod
    def read(cls, file: Location) -> "Batch":
        return cls.read_hollow(file).refilled()

    @classmethod
    def read_hollow(cls, file: Location) -> "Batch":
        """Without the bytes that are lent."""
        table = staging.read_table(file)
        heading = json.loads(table.schema.metadata[b"heading"])
        heading["spelling"] = Spelling(**heading["spelling"])
        own = len(_ORIGINS)
        columns = dict(zip(table.column_names[own:], map(single, table.columns[own:]), strict=True))
        origins = pa.Table.from_arrays(table.columns[:own], schema=_ORIGINS)
        return cls(Heading(**heading), columns, origins)

    def refilled(self) -> "Batch":
        return Batch(self.heading, self._each_lent(file_ranges.refilled), self.origins)

    def lent(self) -> dict[str, pa.Array]:
        """The loans of each column that has some."""
        return {
            key.removeprefix(file_ranges.LENT): column
            for key, column in self.columns.items()
            if key.startswith(file_ranges.LENT) and column.null_count < len(column)
        }

    def _each_lent(self, change: Callable[[pa.Array, pa.Array], pa.Array]) -> dict[str, pa.Array]:
        changed = {key: change(self.columns[key], own) for key, own in self.lent().items()}
        return self.columns | changed

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        """Joins batches that have the same heading and types."""
        first = batches[0]
        if len(batches) == 1:
            return first
        columns = {
            key: pa.concat_arrays([b.columns[key] for b in batches]) for key in first.columns
        }
        origins = pa.concat_tables(batch.origins for batch in batches).combine_chunks()
        return cls(first.heading, columns, origins)


_ORIGINS = pa.schema(
    {
        "source": pa.dictionary(pa.int32(), pa.string()),
        "line": pa.int64(),  # of a table; an array's row; null for a whole file
        "sequence": pa.uint64(),  # unique, and rising in the input's order
        "shuffle": pa.uint64(),
        "reason": pa.string(),
        "message": pa.string(),
    }
)


def make_origins(
    sources: Sequence[str],
    lines: Array | None,
    sequence: int,
    shuffle: Array,
    rejects: Mapping[int, Reject],
) -> pa.Table:
    """Origins of consecutive records. `sources` names one file for all, or one for each."""
    rows = len(shuffle)
    names = pa.array(sources, pa.string())
    one_for_all = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), names)
    columns = [
        names.dictionary_encode() if len(sources) > 1 else one_for_all,
        pa.nulls(rows, pa.int64()) if lines is None else lines,
        np.arange(rows, dtype=np.uint64) + np.uint64(sequence),
        shuffle,
        *_reject_columns(rejects, rows),
    ]
    return pa.Table.from_arrays(columns, schema=_ORIGINS)


def _reject_columns(rejects: Mapping[int, Reject], rows: int) -> tuple[pa.Array, pa.Array]:
    if not rejects:
        return pa.nulls(rows, pa.string()), pa.nulls(rows, pa.string())
    found = [rejects.get(row) for row in range(rows)]
    reasons = pa.array([reject and reject.reason for reject in found], pa.string())
    return reasons, pa.array([reject and reject.message for reject in found], pa.string())


def _either(first: pa.Array | None, second: pa.Array) -> pa.Array:
    """Two columns that no record has both of, as one."""
    if first is None:
        return second
    if first.type != second.type:  # NumPy's numbers beside Python's
        first, second = first.cast(pa.string()), second.cast(pa.string())
    return pc.coalesce(first, second)


def key_of(name: str, cased: Container[str]) -> str:
    """Names match whatever their letter case, unless some record has two that differ only in it."""
    return name if name.casefold() in cased else name.casefold()


def cased_among(names: Sequence[str]) -> set[str]:
    return {name for name, uses in Counter(map(str.casefold, names)).items() if uses > 1}


def column_keys(names: Sequence[str]) -> dict[str, str]:
    """Each name by its key, for a file on its own."""
    cased = cased_among(names)
    return {key_of(name, cased): name for name in names}
