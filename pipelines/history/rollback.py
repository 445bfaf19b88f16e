"""Makes an earlier version current again, by a new entry in the log."""

import itertools
from dataclasses import replace

from schemas import DatasetError
from schemas.version import log
from schemas.version.layout import Layout
from schemas.version.log import LogEntry


class Conflict(DatasetError):
    """Someone else wrote to the log, or pruned, at the same moment."""


def roll_back(layout: Layout, version: str | None) -> LogEntry:
    """Makes `version` current; by default, the one published before the current one."""
    entries = log.entries(layout)
    current = entries[-1]
    published = [entry.version for entry in entries if entry.action == "publish"]
    if version is None:
        earlier = list(itertools.takewhile(lambda one: one != current.version, published))
        if not earlier:
            raise DatasetError(f"{current.version} is the first version: there is none before it.")
        version = earlier[-1]
    if version == current.version:
        log.link_latest(layout)
        return current
    if not _is_there(layout, version):
        raise DatasetError(f"{version} has been pruned. `versions list` shows those that remain.")
    # The entry carries on every class id issued so far, so that the rollback frees none.
    entry = LogEntry(current.number + 1, version, log.now(), "rollback", current.classes)
    if log.append(layout, entry) != entry:
        raise Conflict("Another version was published just now. Look at it, and try again.")
    if not _is_there(layout, version):
        log.append(layout, replace(entry, number=entry.number + 1, version=current.version))
        log.link_latest(layout)
        raise Conflict(f"{version} was pruned just now, so {current.version} stays current.")
    log.link_latest(layout)
    return entry


def _is_there(layout: Layout, version: str) -> bool:
    return not layout.pruning_mark(version).stat() and layout.has_manifest(version)
