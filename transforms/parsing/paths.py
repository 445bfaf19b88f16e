"""Follows cells that name files."""

import os
import posixpath
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from schemas.errors import DatasetError, quoted
from schemas.storage import DiskLocation, Entry, Location, locate

from ..core.archives import locate_input
from ..core.errors import Reject


class Fetched(NamedTuple):
    content: Any  # or a Reject
    tried: list[tuple[str, Entry | None]]  # each place that was looked at, and what was there


Read = Callable[[Location], tuple[Any, Entry] | None]


def find_file(cell: str, table: str, folder: str) -> Entry | None:
    """The file that the cell names. One in a forbidden folder counts as there, and as empty."""
    for file in meanings(cell, table, folder):
        try:
            if entry := file.stat():
                return entry
        except PermissionError:
            return Entry(file.name, 0, "")
    return None


def visible_entry(file: Location) -> Entry | None:
    """The file's size and stamp, or None if it is absent or in a forbidden folder."""
    try:
        return file.stat()
    except PermissionError:
        return None


def fetch_file(cell: str, table: str, folder: str, read: Read | None) -> Fetched:
    """The file's bytes, or what `read` makes of it."""
    tried: list[tuple[str, Entry | None]] = []
    for file in meanings(cell, table, folder):
        try:
            found = read(file) if read else file.fetch()
        except PermissionError as error:
            if error.filename != file.path:
                raise
            denied = Reject("unreadable_file", f"{quoted(cell, 200)} may not be read. Allow it.")
            return Fetched(denied, [*tried, (file.path, visible_entry(file))])
        if found:
            return Fetched(found[0], [*tried, (file.path, found[1])])
        tried.append((file.path, None))
    remedy = "Restore it, or fix the path. In a table, that starts from its folder or --path_root."
    return Fetched(Reject("missing_file", f"there is no file {quoted(cell, 200)}. {remedy}"), tried)


def locate_from(folder: str, path: str) -> Location:
    """A path as it was meant in the launcher's folder."""
    is_rooted = "://" in path or path.startswith("~/")
    return locate(path if is_rooted else os.path.join(folder, path))


def is_remote(cell: str, table: str) -> bool:
    return "://" in cell or "://" in table


def meanings(cell: str, table: str, folder: str) -> Iterator[Location]:
    """The files that a cell may name, relative to its `Batch.base`, with either kind of slash."""
    if cell.startswith("/") and not is_remote(cell, table) and "\\" not in cell:
        # As below, but quicker, for a folder's million images.
        yield locate_input(DiskLocation(os.path.normpath(cell)))
        return
    for path in dict.fromkeys((cell, cell.replace("\\", "/"))):
        try:
            whole = path if "://" in path else posixpath.join(posixpath.dirname(table), path)
            yield locate_input(locate_from(folder, whole))
        except DatasetError:  # a web address, say
            return
