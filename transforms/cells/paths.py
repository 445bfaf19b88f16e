"""Follows cells that name files."""

import ntpath
import posixpath

from schemas.errors import DatasetError, quoted
from schemas.storage import Entry, Location

from ..errors import Reject
from ..job import Job


def find_file(cell: str, table: str, job: Job) -> tuple[Location, Entry] | None:
    """The file that a cell names, relative to its table, with either kind of slash."""
    for path in dict.fromkeys((cell, cell.replace(ntpath.sep, "/"))):
        try:
            file = job.locate(path if "://" in path else posixpath.join(folder_of(table), path))
        except DatasetError:  # a web address, say
            return None
        if entry := file.stat():
            return file, entry
    return None


def read_file(cell: str, table: str, job: Job) -> tuple[bytes, Entry]:
    found = find_file(cell, table, job)
    if found is None:
        raise Reject(
            "missing_file",
            f"there is no file {quoted(cell, 200)}. Fix the path, which starts from the "
            "table's folder, or restore the file.",
        )
    try:
        return found[0].read(), found[1]
    except PermissionError:
        raise Reject("unreadable_file", f"{quoted(cell, 200)} may not be read. Allow it.") from None


def folder_of(table: str) -> str:
    return posixpath.dirname(table)
