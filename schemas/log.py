"""The log. Its highest entry names the current version, and creating the next one publishes."""

import contextlib
import datetime
import functools
import re
from dataclasses import dataclass, field

from . import documents
from .layout import ENTRY, Layout, PlainName
from .storage import DiskLocation, Location, overlapped


@dataclass(frozen=True)
class LogEntry:
    number: int
    version: PlainName
    created: str
    action: str = "publish"
    # Every class id issued so far, by feature: no later build may reuse one.
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)


def current_entry(layout: Layout) -> LogEntry | None:
    """The highest entry, or None if nothing was published."""
    return next((documents.load(LogEntry, file) for file in _files(layout)[-1:]), None)


def entries(layout: Layout) -> list[LogEntry]:
    """Every entry, the oldest first."""
    load = functools.partial(documents.load, LogEntry)
    return list(overlapped(load, _files(layout), layout.root.is_remote))


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def link_latest(layout: Layout) -> None:
    if isinstance(layout.latest, DiskLocation) and (entry := current_entry(layout)):
        with contextlib.suppress(OSError):  # only a convenience, and some disks have no links
            layout.latest.link_to(layout.version(entry.version))


def append(layout: Layout, entry: LogEntry) -> LogEntry:
    """Creates the entry unless its number is taken, and returns the one that stands.

    That may be our own from an earlier try, so compare versions to learn who won.
    """
    file = layout.entry(entry.number)
    return entry if file.create(documents.dump(entry)) else documents.load(LogEntry, file)


def _files(layout: Layout) -> list[Location]:
    return [layout.log / name for name in layout.log.children() if re.fullmatch(ENTRY, name)]
