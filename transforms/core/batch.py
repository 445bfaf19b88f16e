"""The batch: some records as Arrow columns, with each one's file and line. Stages pass these."""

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

from . import file_ranges, staging
from .arrow import Array, Mask, single, to_numpy, valid
from .errors import Reject
from .summary import Seen

# What a source knows about a column. A `file` is a path from a template; `lists` are nested ones;
# a `label` is a class folder, and a `target` is what takes its place; `row_names` are R's;
# `class_ids` stand for the heading's categories; a `key` is a joined table's; `objects` and
# `mask` are an image's annotations; `text` is a document's.
Role = Literal[
    "image", "file", "lists", "label", "target", "path", "unnamed", "row_names", "class_ids", "key",
    "passthrough", "objects", "mask", "audio", "text",
]  # fmt: skip


# Before a cell, it says that "12" came as text, so that it is tallied as a word. No CSV cell holds
# it, and Survey takes it off.
LITERAL = "\0"
# The parts of a Batch that have a value for each record.
_PARTS = ("columns", "parsed", "nans", "ranges", "placing")
_BY_KEY = ("names", "roles", "dtypes", "categories", "joined")  # those of a Heading


@dataclass(frozen=True)
class Spelling:
    """How one file writes its values."""

    decimal: str = "."  # or ","; "" if the file does not show which
    null_words: bool = True  # whether NA and its kin are missing among numbers
    marked: bool = False  # whether some cells start with LITERAL
    detected: bool = False  # whether the decimal mark was worked out from the top of the file


@dataclass(frozen=True)
class Provenance:
    """The table that a column's cells came from, and how that writes them."""

    source: str = ""  # empty for the record's own file
    spelling: Spelling = field(default_factory=Spelling)
    root: str | None = None
    date_order: str | None = None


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
    joined: dict[str, Provenance] = field(default_factory=dict)  # the columns from other tables

    def of(self, key: str) -> Provenance:
        return self.joined.get(key) or Provenance("", self.spelling, self.root, self.date_order)

    @property
    def cased(self) -> frozenset[str]:
        """The names, case-folded, of columns that differ from another only in letter case."""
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
    # By key: the numbers that Survey got from a column's cells, so that Admit need not parse them.
    parsed: dict[str, pa.Array] = field(default_factory=dict)
    # By key: true where a cell came as the number NaN, which is missing except among decimals.
    nans: dict[str, pa.Array] = field(default_factory=dict)
    # By key: where large values lie in the input's files. A staged batch has only these.
    ranges: dict[str, pa.Array] = field(default_factory=dict)
    # What picks each record's split: its "digest", its "stratum", and any "split" that it names.
    placing: dict[str, pa.Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return int(self.origins.num_rows)

    @functools.cached_property
    def sequence(self) -> int:
        return int(self.origins["sequence"][0].as_py())

    @functools.cached_property
    def nbytes(self) -> int:
        """With the bytes of its file ranges, whether or not they have been read."""
        unread = (file_ranges.unread_bytes(self.columns[k], x) for k, x in self.ranges.items())
        return sum(column.nbytes for column in self.columns.values()) + sum(unread)

    @property
    def accepted(self) -> Mask:
        return ~valid(single(self.origins["reason"]))

    def slice(self, start: int, stop: int) -> "Batch":
        return self._with_rows(lambda values: values[start:stop])

    def filter(self, keep: Mask) -> "Batch":
        if keep.all():
            return self
        mask = pa.array(keep)
        return self._with_rows(lambda values: values.filter(mask))

    def _parts(self) -> dict[str, dict[str, pa.Array]]:
        return {part: getattr(self, part) for part in _PARTS}

    def _with_rows(self, pick: Callable[[Any], Any]) -> "Batch":
        parts = {part: {k: pick(v) for k, v in own.items()} for part, own in self._parts().items()}
        return Batch(self.heading, origins=pick(self.origins), **parts)

    def rekeyed(self, cased: Container[str]) -> "Batch":
        """Returns it with the keys that all batches share, joining columns that get one key."""
        keys = {key: key_of(name, cased) for key, name in self.heading.names.items()}
        if all(old == new for old, new in keys.items()):
            return self

        def renamed(values: dict[str, Any]) -> dict[str, Any]:
            return {keys[key]: value for key, value in values.items()}

        def joined(arrays: dict[str, pa.Array]) -> dict[str, pa.Array]:
            found: dict[str, pa.Array] = {}
            for key, array in arrays.items():
                found[keys[key]] = _either(found.get(keys[key]), array)
            return found

        own = self.heading
        by_key: dict[str, Any] = {part: renamed(getattr(own, part)) for part in _BY_KEY}
        heading = replace(own, **by_key)
        columns, nans, ranges = map(joined, (self.columns, self.nans, self.ranges))
        return replace(self, heading=heading, columns=columns, parsed={}, nans=nans, ranges=ranges)

    def rejects(self) -> dict[int, Reject]:
        """Returns the rejects that the source made, by row."""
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
        return replace(self, origins=origins)

    def source(self, row: int) -> str:
        return str(self.origins["source"][row].as_py())

    def base(self, row: int, key: str) -> str:
        """A file, or a folder and "/", that this cell's path is relative to."""
        own = self.heading.of(key)
        return f"{own.root}/" if own.root else own.source or self.source(row)

    def bases(self, key: str) -> Sequence[str]:
        """`base` of every row."""
        if self.heading.root or key in self.heading.joined:
            return [self.base(0, key)] * len(self)
        return list(to_numpy(self.origins["source"].cast(pa.string())))

    def seen(self, row: int, count: int = 1, text: str = "") -> Seen:
        """Returns a count of something whose first example is this row."""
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
        parts = self._with_ranges(file_ranges.without_bytes)._parts()
        arrays = {f"{part} {key}": array for part in parts for key, array in parts[part].items()}
        table = pa.Table.from_arrays(
            [sources, *self.origins.columns[1:], *arrays.values()],
            [*self.origins.column_names, *arrays],
            metadata={"heading": json.dumps(self.heading, default=vars)},
        )
        staging.write_table(file, table)

    @classmethod
    def read(cls, file: Location) -> "Batch":
        return cls.read_unfilled(file).filled()

    def filled(self, but: str | None = None) -> "Batch":
        """Reads the bytes of its file ranges, but for those of one column."""
        return self._with_ranges(file_ranges.with_bytes, but)

    @classmethod
    def read_unfilled(cls, file: Location) -> "Batch":
        """Reads a staged batch, but not the bytes that its file ranges refer to."""
        table, own = staging.read_table(file), len(_ORIGINS)
        heading = json.loads(table.schema.metadata[b"heading"])
        heading["spelling"] = Spelling(**heading["spelling"])
        heading["joined"] = {
            key: Provenance(**one | {"spelling": Spelling(**one["spelling"])})
            for key, one in heading["joined"].items()
        }
        parts: dict[str, dict[str, pa.Array]] = {part: {} for part in _PARTS}
        for name, column in zip(table.column_names[own:], table.columns[own:], strict=True):
            part, _, key = name.partition(" ")
            parts[part][key] = single(column)
        origins = pa.Table.from_arrays(table.columns[:own], schema=_ORIGINS)
        return cls(Heading(**heading), origins=origins, **parts)

    def ranges_in_use(self) -> dict[str, pa.Array]:
        return {key: own for key, own in self.ranges.items() if own.null_count < len(own)}

    def _with_ranges(
        self, change: Callable[[pa.Array, pa.Array], pa.Array], but: str | None = None
    ) -> "Batch":
        ranges = self.ranges_in_use().items()
        changed = {key: change(self.columns[key], own) for key, own in ranges if key != but}
        return replace(self, columns=self.columns | changed)

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        """Joins batches that have the same heading, keys and types."""
        if len(batches) == 1:
            return batches[0]
        parts = {
            part: {key: pa.concat_arrays([getattr(b, part)[key] for b in batches]) for key in own}
            for part, own in batches[0]._parts().items()
        }
        origins = pa.concat_tables(batch.origins for batch in batches).combine_chunks()
        return cls(batches[0].heading, origins=origins, **parts)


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
    """Returns each of one file's column names by its key."""
    cased = cased_among(names)
    return {key_of(name, cased): name for name in names}
