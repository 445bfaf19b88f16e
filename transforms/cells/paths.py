"""Follows cells that name files."""

import posixpath
from collections.abc import Iterator

from schemas.errors import DatasetError, quoted
from schemas.storage import Entry, Location

from ..errors import Reject
from ..job import Job

Fetched = tuple[bytes, Entry] | Reject


def find_file(cell: str, table: str, job: Job) -> Entry | None:
    return next(filter(None, (file.stat() for file in _meanings(cell, table, job))), None)


def fetch_file(cell: str, table: str, job: Job) -> Fetched:
    try:
        found = next(filter(None, (file.fetch() for file in _meanings(cell, table, job))), None)
    except PermissionError:
        return Reject("unreadable_file", f"{quoted(cell, 200)} may not be read. Allow it.")
    return found or Reject(
        "missing_file",
        f"there is no file {quoted(cell, 200)}. Fix the path, which starts from the table's "
        "folder, or restore the file.",
    )


def is_remote(cell: str, table: str) -> bool:
    return "://" in cell or "://" in table


def _meanings(cell: str, table: str, job: Job) -> Iterator[Location]:
    """The files that a cell may name, relative to its table, with either kind of slash."""
    for path in dict.fromkeys((cell, cell.replace("\\", "/"))):
        try:
            yield job.locate(
                path if "://" in path else posixpath.join(posixpath.dirname(table), path)
            )
        except DatasetError:  # a web address, say
            return
