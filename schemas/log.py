"""The log. Its highest entry names the current version, and creating the next one publishes."""

import re
from dataclasses import dataclass, field

from . import documents
from .layout import Layout, PlainName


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
    names = (entry.path for entry in layout.log.walk())
    numbers = [int(name[:-5]) for name in names if re.fullmatch(r"[0-9]{8}\.json", name)]
    return documents.load(LogEntry, layout.entry(max(numbers))) if numbers else None


def append(layout: Layout, entry: LogEntry) -> LogEntry:
    """Creates the entry unless its number is taken, and returns the one that stands.

    That may be our own from an earlier try, so compare versions to learn who won.
    """
    file = layout.entry(entry.number)
    return entry if file.create(documents.dump(entry)) else documents.load(LogEntry, file)
