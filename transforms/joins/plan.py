"""Finds a joined table's chunks, and then settles the keys, the new names and the partitions."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from schemas.errors import escaped, listed, quoted, suggestion

from ..core import work_sizes
from ..core.batch import Batch, Provenance, Role, key_of
from ..core.errors import InvalidInput
from ..inference.census import Census
from ..inference.hashed_columns import numbers_the_rows
from ..job.job import Job
from ..listing.detect_layout import choose_source, contents_of
from ..listing.folders import Tree
from ..listing.input_files import InputFiles
from ..listing.inputs import resolve_joined
from ..settings.inputs import FileSettings
from ..sources import SOURCES, WORKBOOKS, Chunk
from ..stages.surveyed import Surveyed
from ..stats.columns import ColumnTally
from .keys import PATH_PARTS, PathPart

TABLE_ROWS = 1 << 62  # the sequence numbers of joined tables start here, above those of records
_JOIN_BITS = 56
_KEY_BYTES = 64  # what a key costs in a partition, with its hash and its place
_CORES = 16  # up to so many partitions are made smaller, to share the work
# Of the settings for all inputs, these also hold for a joined table. The others describe one
# table, and so hold only if no input is a table of text.
_SHARED = ("encoding", "null", "decimal", "date_order", "path_root")
_OF_WORKBOOKS = ("sheet", "cells")  # these hold only if no input is one
_NEVER = ("layout", "path_pattern", "path_template")


@dataclass(frozen=True)
class JoinPlan:
    number: int
    table: Provenance
    ours: str  # the key of the column that we join by
    part: PathPart | None  # of that column, if it is a file's path
    theirs: str
    cased: frozenset[str]  # of the joined records
    table_cased: frozenset[str]
    names: dict[str, str]  # of the columns to add, by their keys in the table
    renamed: tuple[str, ...]  # the names that the records had already
    roles: dict[str, Role]  # by the key in the table
    file_bytes: dict[str, int]  # by the key in a joined record
    partitions: int
    step: int  # records that are joined at once

    def key_of(self, theirs: str) -> str:
        """The key that one of the table's columns gets in a record."""
        return key_of(self.names[theirs], self.cased)


def list_table(census: Census, job: Job) -> Iterator[Chunk]:
    """The chunks of the next table. There are none if there is no record to join it to."""
    if not census.rows:
        return
    given, settings = job.settings.join[census.joins], job.settings
    has_text = any(one.is_text and one.noun in census.sorts for one in (*SOURCES, WORKBOOKS))
    shared = (name for name in FileSettings.model_fields if name in _SHARED or not has_text)
    inherited = set(shared) - set(_NEVER) - set(_OF_WORKBOOKS)
    inherited |= set(() if WORKBOOKS.noun in census.sorts else _OF_WORKBOOKS)
    inherited -= given.model_fields_set
    own = given.model_copy(update={name: getattr(settings, name) for name in inherited})
    one = replace(resolve_joined(job)[census.joins], settings=own)
    source = choose_source(contents_of(one, job))
    if not source.is_table:
        raise InvalidInput(
            f"--join: {one.text} is no table.\nGive a CSV, JSON, Parquet or workbook."
        )
    assert one.file is not None
    file = InputFiles(one, Tree(), settings).of(one.file)._replace(file_cells=None, split=None)
    first = TABLE_ROWS + (census.joins << _JOIN_BITS)
    yield from (replace(c, sequence=c.sequence + first) for c in source.cut([file], job.sources))


def plan_join(
    census: Census,
    table: Census | None,
    batches: Iterable[Surveyed],
    table_batches: Iterable[Surveyed],
    job: Job,
) -> JoinPlan | None:
    if not census.rows:
        return None
    given, own = job.settings.join[census.joins], list(table_batches)
    if table is None or not table.rows:
        raise InvalidInput(f"--join: {given.path} has no rows that can be read.\nCheck the file.")
    columns, others, cased = census.in_order(), table.in_order(), census.cased
    is_file = "path" in columns and "path" in columns["path"].roles
    part = next((one for one in PATH_PARTS if is_file and one == given.ours.casefold()), None)
    part = None if part != "path" and part in columns else part
    ours = (
        "path" if part else _find(given.ours, columns, "the input", PATH_PARTS if is_file else ())
    )
    theirs = _find(given.theirs, others, given.path, ())
    taken = {column.name.casefold() for column in columns.values()}
    has_folders = "label" in columns and "label" in columns["label"].roles
    names, renamed, roles = {}, [], dict[str, Role]()
    for key, column in others.items():
        is_ours = key == theirs and column.name.casefold() == columns[ours].name.casefold()
        if is_ours or (key != theirs and _is_idle(column)):
            continue
        names[key] = column.name
        roles |= {key: min(column.roles)} if column.roles else {}
        if key == "label" and is_file and (has_folders or key not in columns):
            roles[key] = "target"  # in place of a class folder's name
        elif column.name.casefold() in taken:
            names[key] = _other_name(column.name, given.path, taken)
            renamed.append(column.name)
        roles |= {key: "key"} if key == theirs else {}
    cased |= {name.casefold() for name in names.values() if name.casefold() in table.cased}

    heading = Batch.read_unfilled(own[0].file).heading
    row_bytes = sum(piece.cost for piece in own) / table.account.inputs + _KEY_BYTES
    full = (table.rows + census.rows) * row_bytes / work_sizes.JOINED_BYTES
    file_bytes = {}
    for piece in (*batches, *own):
        for key, size in piece.file_bytes.items():
            if piece.sequence < TABLE_ROWS or key in names:
                file_bytes[key if piece.sequence < TABLE_ROWS else key_of(names[key], cased)] = size
    spelling = replace(heading.spelling, marked=False)
    return JoinPlan(
        number=census.joins,
        table=Provenance(given.path, spelling, heading.root, heading.date_order),
        ours=ours,
        part=part,
        theirs=theirs,
        cased=cased,
        table_cased=table.cased,
        names=names,
        renamed=tuple(renamed),
        roles=roles,
        file_bytes=file_bytes,
        partitions=max(1, math.ceil(full), min(_CORES, int(full * 4))),
        step=max(1, int(work_sizes.JOINED_BYTES / row_bytes)),
    )


def _find(name: str, columns: dict[str, ColumnTally], where: str, also: Iterable[str]) -> str:
    for key, column in columns.items():
        if name in (column.name, key) or name.strip().casefold() == key:
            return key
    names = list(dict.fromkeys([*(column.name for column in columns.values()), *also]))
    raise InvalidInput(
        f"--join: {escaped(where)} has no column {quoted(name)}.{suggestion(name, names)}\nUse "
        f"one of: {listed(names)}. If the two sides name it differently, give OURS=THEIRS."
    )


def _is_idle(column: ColumnTally) -> bool:
    return numbers_the_rows(column) or ("unnamed" in column.roles and not column.filled)


def _other_name(name: str, path: str, taken: set[str]) -> str:
    """Puts the table's name before a column's, as often as it takes."""
    while name.casefold() in taken:
        name = f"{path.rpartition('/')[2].partition('.')[0]}.{name}"
    return name
