"""Follows cells that name files."""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from schemas.errors import DatasetError, quoted
from schemas.storage import Entry, Location

from ..errors import Reject
from ..job import Job


@dataclass(frozen=True)
class Fetched:
    content: Any  # or a Reject
    tried: list[tuple[str, Entry | None]]  # each place that was looked at, and what was there


Read = Callable[[Location], tuple[Any, Entry] | None]


def find_file(cell: str, table: str, job: Job) -> Entry | None:
    return next(filter(None, (file.stat() for file in meanings(cell, table, job))), None)


def fetch_file(cell: str, table: str, job: Job, read: Read | None) -> Fetched:
    """The file's bytes, or what `read` makes of it."""
    tried: list[tuple[str, Entry | None]] = []
    for file in meanings(cell, table, job):
        try:
            found = read(file) if read else file.fetch()
        except PermissionError as error:
            if error.filename != file.path:
                raise
            denied = Reject("unreadable_file", f"{quoted(cell, 200)} may not be read. Allow it.")
            return Fetched(denied, [*tried, (file.path, file.stat())])
        if found:
            return Fetched(found[0], [*tried, (file.path, found[1])])
        tried.append((file.path, None))
    remedy = "Restore it, or fix the path, which starts from the table's folder or --path_root."
    return Fetched(Reject("missing_file", f"there is no file {quoted(cell, 200)}. {remedy}"), tried)


def is_remote(cell: str, table: str) -> bool:
    return "://" in cell or "://" in table


def meanings(cell: str, table: str, job: Job) -> Iterator[Location]:
    """The files that a cell may name, relative to its `Batch.base`, with either kind of slash."""
    for path in dict.fromkeys((cell, cell.replace("\\", "/"))):
        try:
            yield job.locate(
                path if "://" in path else posixpath.join(posixpath.dirname(table), path)
            )
        except DatasetError:  # a web address, say
            return
