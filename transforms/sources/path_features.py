"""Adds to a source's records what their file's path, or a table beside it, says of them."""

import itertools
import re
import urllib.parse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import listed, quoted, suggestion

from ..core.batch import Batch, Spelling, column_keys
from ..core.errors import InvalidInput, Reject
from ..core.suffixes import READ_FROM_FILES
from ..parsing.forms import unmarked
from ..settings.inputs import BLANK, FileSettings

HIVE_FOLDER = re.compile(r"(?s)([^\W\d]\w*)=(.*)")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}

Cells = dict[str, str | None]


@dataclass(frozen=True)
class FileCells:
    """Cells that every record of one file gets, by name."""

    cells: Cells
    spare: frozenset[str] = frozenset()  # these give way to a column that the file has itself
    spelling: Spelling | None = None  # of the table that they came from
    root: str | None = None  # where that table's paths start
    reject: Reject | None = None  # of their row in it


def from_path(source: str, root: str, path: str, pattern: str | None) -> FileCells | None:
    """Reads cells from the pattern, and from Hive's folders below `root` or at its end."""
    above = itertools.takewhile(bool, map(HIVE_FOLDER.fullmatch, reversed(root.split("/"))))
    folders = [*above][::-1] + [HIVE_FOLDER.fullmatch(one) for one in path.split("/")[:-1]]
    hive = {found[1]: urllib.parse.unquote(found[2]) for found in folders if found}
    cells: Cells = {name: None if text in ("", _HIVE_NULL) else text for name, text in hive.items()}
    named = _matched(f"{root}/{path}", source, pattern) if pattern else {}
    return (
        FileCells({**cells, **named}, frozenset(cells.keys() - named)) if cells or named else None
    )


def _matched(path: str, source: str, pattern: str) -> Cells:
    parts = re.split(r"(\{[^{}]*\}|\*\*/|\*|\?)", pattern)
    expression = "".join(
        re.escape(part) if n % 2 == 0 else _WILDCARDS.get(part, "([^/]+)")
        for n, part in enumerate(parts)
    )
    if not (found := re.fullmatch(f"(?s)(?:.*/)?{expression}", path)):
        raise InvalidInput(
            f"{source} does not end like --path_pattern {quoted(pattern)}.\nChange the pattern, "
            "or give as --input only the files that fit it."
        )
    return dict(zip(BLANK.findall(pattern), found.groups(), strict=True))


def with_file_cells(
    batch: Batch, files: Sequence[tuple[FileCells | None, FileSettings]]
) -> Iterator[Batch]:
    """`files` has one entry for the whole batch, or one for each record."""

    def likeness(row: int) -> object:
        added, settings = files[row]
        return id(settings), added and (
            added.spelling,
            added.root,
            added.spare,
            *added.cells,
        )

    for _, run in itertools.groupby(range(len(files)), likeness):
        rows = list(run)
        part = batch if len(files) == 1 else batch.slice(rows[0], rows[-1] + 1)
        if added := [one for row in rows if (one := files[row][0])]:
            part = _with_cells(part, added)
        settings = files[rows[0]][1]
        root = part.heading.root or settings.path_root
        heading = replace(part.heading, root=root, date_order=settings.date_order)
        yield replace(part, heading=heading)


def _with_cells(batch: Batch, added: Sequence[FileCells]) -> Batch:
    heading, columns, first = batch.heading, dict(batch.columns), added[0]
    names, roles = dict(heading.names), dict(heading.roles)
    for key, name in column_keys(list(first.cells)).items():
        if key == "label" and "path" in roles.values():  # in place of a class folder's name
            roles[key] = "target"
        elif key in columns and name in first.spare:
            continue
        elif key in columns:
            raise InvalidInput(
                f"{batch.source(0)} gives a feature {quoted(names[key])} by itself, and its path "
                "or its metadata gives another.\nRename the second."
            )
        cells = pa.array([one.cells[name] for one in added], pa.string())
        columns[key], names[key] = (
            cells if len(added) > 1 else pa.repeat(cells[0], len(batch)),
            name,
        )
    rejects = {row: one.reject for row, one in enumerate(added) if one.reject}
    spelling = first.spelling or heading.spelling
    heading = replace(heading, names=names, roles=roles, spelling=spelling, root=first.root)
    heading = replace(heading, sparse=heading.sparse or first.spelling is not None)
    return replace(batch, heading=heading, columns=columns).rejecting(rejects)


def with_paths(batch: Batch, templates: dict[str, str], typed: dict[str, str]) -> Batch:
    """Fills each template. One with no column serves those that `typed` says are files."""
    templates = dict(templates)
    if (common := templates.pop("", None)) is not None:
        files = [name for name, kind in typed.items() if kind in READ_FROM_FILES]
        files = [name for name in files if name.casefold() in batch.columns]
        if not files and "{}" in common and batch.columns:
            raise InvalidInput(
                f"--path_template does not say which column of {batch.source(0)} holds the ids.\n"
                f"Give it as COLUMN={common}"
            )
        templates = {**dict.fromkeys(files or ["image"], common), **templates}
    names, roles, columns = dict(batch.heading.names), dict(batch.heading.roles), {}
    for name, template in templates.items():
        parts = BLANK.split(template)
        pieces = [_ids(batch, part or name) if n % 2 else part for n, part in enumerate(parts)]
        key = name if name in batch.columns else name.casefold()
        columns[key], roles[key] = pc.binary_join_element_wise(*pieces, ""), "file"
        names.setdefault(key, name)
    heading = replace(batch.heading, names=names, roles=roles)
    return replace(batch, heading=heading, columns=batch.columns | columns)


def _ids(batch: Batch, name: str) -> pa.Array:
    batch = batch.rekeyed(batch.heading.cased)
    cells = batch.columns.get(name, batch.columns.get(name.casefold()))
    if cells is None and batch.heading.sparse:
        return pa.nulls(len(batch), pa.string())
    if cells is None or pa.types.is_nested(cells.type) or pa.types.is_large_binary(cells.type):
        names = list(batch.heading.names.values())
        raise InvalidInput(
            f"--path_template: {batch.source(0)} has no column of ids named {quoted(name)}."
            f"{suggestion(name, names)}\nUse one of: {listed(names)}."
        )
    return unmarked(cells) if batch.heading.spelling.marked else cells.cast(pa.string())
