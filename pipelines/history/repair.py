"""Writes damaged and missing log entries again, from what the versions and builds record."""

import itertools
import shlex
from dataclasses import replace

from schemas import DamagedFile, DatasetError, Manifest, Schema, documents
from schemas.version import layout as names
from schemas.version import log
from schemas.version.layout import Layout
from schemas.version.log import LogEntry
from transforms.job.outcome import Decision

from .rollback import Conflict


def repair(layout: Layout, current: str | None = None) -> list[LogEntry]:
    """Repairs the log, and returns the entries that it wrote. Readable entries are kept.

    `current` is the version that a lost last entry rolled back to.
    """
    readable = list(log.readable_entries(layout).values())
    unlogged, made = _unlogged_versions(layout, readable), []
    for before, after in zip([None, *readable], readable, strict=False):
        made += _fill_gap(layout, before, after, unlogged)
        placed = {entry.version for entry in made if entry.action == "publish"}
        unlogged = [version for version in unlogged if version not in placed]
    made += _fill_end(layout, readable[-1] if readable else None, unlogged, current)
    for entry in made:
        _write(layout, entry)
    log.link_latest(layout)
    return made


def _unlogged_versions(layout: Layout, readable: list[LogEntry]) -> list[str]:
    """The versions that may have been published and that no entry publishes, the oldest first."""
    logged = {entry.version for entry in readable if entry.action == "publish"}
    found = {entry.version for entry in readable} - logged
    for version in {*layout.version_ids(), *layout.build_ids()} - logged:
        status = log.build_status(layout, version)
        if status == "published" or (status is None and layout.has_manifest(version)):
            found.add(version)
    return sorted(found)


def _begun_after(version: str, entry: LogEntry | None) -> bool:
    return entry is None or entry.precedes(version)


def _likeliest(layout: Layout, versions: list[str], count: int) -> list[str]:
    """Picks `count` versions. One whose build left no result may be unpublished, so is last."""
    return sorted(sorted(versions, key=lambda one: not log.was_published(layout, one))[:count])


def _fill_gap(
    layout: Layout, before: LogEntry | None, after: LogEntry, unlogged: list[str]
) -> list[LogEntry]:
    """Makes the entries between two that can be read. `after` has their class ids already."""
    numbers = range(before.number + 1 if before else 1, after.number)

    def fits(version: str) -> bool:
        if proposed := _proposed_entry(layout, version):
            return proposed.number in numbers
        if after.action == "publish" and version > after.version:
            return False
        return _begun_after(version, before) and names.started_at(version) <= after.seconds

    versions = _likeliest(layout, list(filter(fits, unlogged)), len(numbers)) if numbers else []
    made, last = [], before or after
    for number, version in itertools.zip_longest(numbers, versions):
        last = LogEntry(
            number=number,
            version=version or last.version,
            created=after.created,
            action="publish" if version else "lost",
            classes=after.classes,
        )
        made.append(last)
    return made


def _fill_end(
    layout: Layout, last: LogEntry | None, unlogged: list[str], current: str | None
) -> list[LogEntry]:
    """Makes the entries after the last that can be read."""
    highest, made = max(log.numbers(layout), default=0), []
    damaged = highest - (last.number if last else 0)
    later = [version for version in unlogged if _begun_after(version, last)]
    published = [version for version in later if log.was_published(layout, version)]
    versions = _likeliest(layout, later, max(damaged, len(published)))
    for version in versions:
        classes = {**(last.classes if last else {}), **_issued_classes(layout, version)}
        last = LogEntry(last.number + 1 if last else 1, version, log.now(), classes=classes)
        made.append(last)
    if last is None:
        raise DatasetError(f"No published dataset at {layout.root}. Give a build's --output.")
    if not (damaged or made):
        return []
    if len(published) != damaged:  # so the lost entries may have ended with a rollback
        current = current or log.latest_target(layout)
    if current is None and len(published) >= damaged:
        return made
    if current is None or not layout.has_manifest(current):
        raise DatasetError(
            f"The end of {layout.log} is lost, and it is not clear which version was current.\n"
            f"Name one: `shardsmith versions repair {shlex.quote(layout.root.path)} VERSION`. "
            f"The last that are stored: {', '.join(layout.version_ids()[-5:])}."
        )
    if last.number < highest or current != last.version:
        made += [replace(last, number=n, action="lost") for n in range(last.number + 1, highest)]
        number = max(highest, last.number + 1)
        made.append(LogEntry(number, current, log.now(), "rollback", last.classes))
    return made


def _proposed_entry(layout: Layout, version: str) -> LogEntry | None:
    """The entry that the version's build set out to create, if its folder still says."""
    try:
        return documents.load(Decision, layout.decision(version)).entry
    except DamagedFile:
        return None


def _issued_classes(layout: Layout, version: str) -> dict[str, tuple[str, ...]]:
    if proposed := _proposed_entry(layout, version):
        return proposed.classes
    folder = layout.version(version)
    try:
        if documents.load(Manifest, folder / names.MANIFEST).partial:
            return {}
        return documents.load(Schema, folder / names.SCHEMA).classes()
    except DamagedFile as error:
        raise DatasetError(
            f"{error.file}: {error.problem}, so the class ids that this version issued are not "
            "known.\nRestore it or its log entry from a copy, or build into a new --output."
        ) from None


def _write(layout: Layout, entry: LogEntry) -> None:
    file = layout.entry(entry.number)
    if file.create(documents.dump(entry)):
        return
    try:
        log.read_entry(layout, entry.number)
    except log.DamagedLog:
        layout.damaged_entry(entry.number).write(file.read())
        file.write(documents.dump(entry))
    else:
        raise Conflict(f"{file} was written just now. Run the repair again.")
