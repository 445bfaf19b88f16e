"""The log. Its highest entry names the current version, and creating the next one publishes."""

import contextlib
import datetime
import functools
import os
import re
import shlex
from dataclasses import dataclass, field

from .. import documents
from ..errors import DamagedFile, DatasetError
from ..storage import DiskLocation, overlapped
from .layout import ENTRY, Layout, PlainName, started_at


@dataclass(frozen=True)
class LogEntry:
    number: int
    version: PlainName
    created: str
    action: str = "publish"  # or "rollback"; or "lost", where a repair could not tell
    # Every class id issued so far, by feature: no later build may reuse one.
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    partial: bool = False  # it publishes a version that was made with --limit

    def __post_init__(self) -> None:
        datetime.datetime.fromisoformat(self.created)

    @property
    def seconds(self) -> float:
        """When it was created, in seconds since 1970."""
        return datetime.datetime.fromisoformat(self.created).timestamp()

    def precedes(self, version: str) -> bool:
        """Whether that version's build began after this entry was created, to the second."""
        if version <= self.version:
            return False
        return self.action == "publish" or started_at(version) >= self.seconds


class DamagedLog(DamagedFile):
    """A log entry is missing, or does not parse. Going on without it could reuse a class id."""

    @property
    def remedy(self) -> str:
        root = shlex.quote(self.file.rsplit("/", 2)[0])
        return f"Restore it from a copy, or run `shardsmith versions repair {root}`."

    def __str__(self) -> str:
        return f"{self.file}: {self.problem}.\n{self.remedy}"


@dataclass(frozen=True)
class _Result:
    """Part of a build's `result.json`."""

    status: str


def current_entry(layout: Layout) -> LogEntry | None:
    """The highest entry, or None if nothing was published. Raises DamagedLog."""
    highest = max(numbers(layout), default=0)
    last = read_entry(layout, highest) if highest else None
    later = [one for one in layout.version_ids() if last is None or last.precedes(one)]
    if published := [version for version in later if was_published(layout, version)]:
        # Read the log again, since a build may have published just now.
        logged = {entry.version for entry in readable_entries(layout).values()}
        if lost := [version for version in published if version not in logged]:
            problem = f"the file is missing, though {lost[0]} was published"
            raise DamagedLog(layout.entry(highest + 1).path, problem)
    return last


def entries(layout: Layout) -> list[LogEntry]:
    """Every entry, the oldest first. Raises DamagedLog if any is damaged or missing."""
    last = current_entry(layout)
    if last is None:
        return []
    read = functools.partial(read_entry, layout)
    return [*overlapped(read, range(1, last.number), layout.root.is_remote), last]


def read_entry(layout: Layout, number: int) -> LogEntry:
    file = layout.entry(number)
    try:
        entry = documents.load(LogEntry, file)
    except DamagedFile as error:
        raise DamagedLog(error.file, error.problem) from None
    if entry.number != number:
        raise DamagedLog(file.path, f"the file is damaged (it holds entry {entry.number})")
    return entry


def readable_entries(layout: Layout) -> dict[int, LogEntry]:
    """The entries that are not damaged, by number."""

    def read(number: int) -> LogEntry | None:
        try:
            return read_entry(layout, number)
        except DamagedLog:
            return None

    found = overlapped(read, numbers(layout), layout.root.is_remote)
    return {entry.number: entry for entry in found if entry}


def numbers(layout: Layout) -> list[int]:
    """The numbers of the entries that have a file, in order."""
    return [int(name[:-5]) for name in layout.log.children() if re.fullmatch(ENTRY, name)]


def append(layout: Layout, entry: LogEntry) -> LogEntry:
    """Creates the entry unless its number is taken, and returns the one that stands.

    That may be our own from an earlier try, so compare versions to learn who won.
    """
    file = layout.entry(entry.number)
    # Look first, so that a second try learns the answer even on a full disk.
    created = not file.stat() and file.create(documents.dump(entry))
    return entry if created else read_entry(layout, entry.number)


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def was_published(layout: Layout, version: str) -> bool:
    """Whether anything but the log says that this version was published."""
    if status := build_status(layout, version):
        return status == "published"
    if layout.root.is_remote or not layout.has_manifest(version):
        return False
    # A build that died on a disk leaves its folder. A copy of a dataset often lacks them all.
    return latest_target(layout) == version or not layout.build(version).is_folder()


def build_status(layout: Layout, version: str) -> str | None:
    """The status in the build's `result.json`, or None if that is missing or damaged."""
    try:
        return documents.load(_Result, layout.result(version)).status
    except DamagedFile:
        return None


def link_latest(layout: Layout) -> None:
    """Points `latest` at the current version. Some disks have no links, so it never raises."""
    with contextlib.suppress(OSError, DatasetError):
        if isinstance(layout.latest, DiskLocation) and (entry := current_entry(layout)):
            layout.latest.link_to(layout.version(entry.version))


def latest_target(layout: Layout) -> str | None:
    """The version that `latest` links to, or None if it is not a link."""
    if layout.root.is_remote or not os.path.islink(layout.latest.path):
        return None
    return os.path.basename(os.readlink(layout.latest.path))
