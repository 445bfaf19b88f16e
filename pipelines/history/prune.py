"""Deletes old versions, what abandoned builds left, and cache entries that nothing needs."""

import datetime
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from schemas import documents, log
from schemas import layout as names
from schemas.layout import Layout
from schemas.manifest import Manifest
from schemas.storage import Location
from transforms.images.cache import entry_name

from .liveness import is_over

# A launcher may not have read the result of a build that has only just ended.
_RESULT_SECONDS = 600


@dataclass(frozen=True)
class Removal:
    what: str
    path: str
    num_bytes: int


def prune(layout: Layout, keep: int, min_age: float, dry_run: bool = False) -> list[Removal]:
    """Keeps the `keep` versions that were current last, and any that was within `min_age` seconds.

    It touches only names that Shardsmith gives, and never a build that may be running.
    """
    entries, limit = log.entries(layout), time.time() - min_age
    stored, removals = layout.version_ids(), []
    # When each stopped being current, the most recent last. The current one has not.
    ended: dict[str, float] = {}
    for entry, after in zip(entries, [*entries[1:], None], strict=False):
        ended.pop(entry.version, None)
        ended[entry.version] = _seconds(after.created) if after else float("inf")
    whole = [one for one in ended if (layout.version(one) / names.MANIFEST).stat()]
    kept = {*whole[-keep:], *(one for one, end in ended.items() if end > limit)}

    def remove(what: str, *folders: Location) -> Removal:
        size = sum(file.size for folder in folders for file in folder.walk())
        for folder in () if dry_run else folders:
            folder.remove_tree()
        return Removal(what, folders[0].path, size)

    for version in stored:
        published = version in ended
        if version in kept or not (published or _is_stale(layout, version, limit)):
            continue
        if dry_run or _withdraw(layout, version, len(entries) if not published else None):
            what = "old version" if published else "orphaned version"
            removals.append(remove(what, layout.version(version), layout.build(version)))

    others = [
        one for one in layout.build_ids() if one not in stored and _is_stale(layout, one, limit)
    ]
    reports = [one for one in others if (layout.build(one) / names.REPORT_JSON).stat()][-keep:]
    for version in layout.build_ids():
        result = layout.result(version).stat()
        fresh = result is not None and result.modified > time.time() - _RESULT_SECONDS
        if version in others and version not in reports and not fresh:
            removals.append(remove("ended build", layout.build(version)))
        elif layout.staging(version).is_folder() and _is_stale(layout, version, limit):
            removals.append(remove("abandoned staging", layout.staging(version)))

    if entries:
        unused = list(_unused_cache(layout, layout.version(entries[-1].version), limit))
        if unused:
            removals.append(
                Removal("cache entries", layout.cache.path, sum(size for _, size in unused))
            )
            if not dry_run:
                layout.cache.remove_files([path for path, _ in unused])
    return removals


def _is_stale(layout: Layout, version: str, limit: float) -> bool:
    return names.started_at(version) <= limit and is_over(layout, version)


def _withdraw(layout: Layout, version: str, entries_seen: int | None) -> bool:
    """Makes a version unopenable, unless it has become current since the log was read.

    A rollback appends and then looks for the mark, and we mark and then read the log. So one of
    the two always sees the other.
    """
    layout.pruning_mark(version).write(b"")
    entries = log.entries(layout)
    named = entries[-1:] if entries_seen is None else entries[entries_seen:]
    if any(entry.version == version for entry in named):
        layout.build(version).remove_files([layout.pruning_mark(version).name])
        return False
    layout.version(version).remove_files([names.MANIFEST])
    return True


def _unused_cache(layout: Layout, current: Location, limit: float) -> Iterator[tuple[str, int]]:
    manifest = documents.load(Manifest, current / names.MANIFEST)
    with (current / names.FOLLOWED).open() as lines:
        used = {f"{manifest.cache}/{entry_name(json.loads(line)[0])}" for line in lines}
    if max(layout.build_ids(), default="") > manifest.version:
        # A later build is running, or is to be resumed: what it has cached is in no version yet.
        limit = min(limit, _seconds(manifest.created))
    for file in layout.cache.walk():
        ours = re.fullmatch(
            r"[0-9a-f]{16}/[0-9a-f]{2}/([0-9a-f]{32}|\.[0-9a-f]{16}\.tmp)", file.path
        )
        if ours and file.path not in used and file.modified <= limit:
            yield file.path, file.size


def _seconds(moment: str) -> float:
    return datetime.datetime.fromisoformat(moment).timestamp()
