"""Deletes old versions, what abandoned builds left, and cache entries that nothing needs.

`plan_prune` reads and checks everything, and deletes nothing. `carry_out` then deletes.
"""

import math
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from schemas import DamagedFile, DatasetError, Manifest, documents
from schemas.storage import Location
from schemas.version import layout as names
from schemas.version import log
from schemas.version.integrity import is_whole
from schemas.version.layout import Layout
from schemas.version.log import LogEntry

from .liveness import is_over
from .prune_cache import Surplus, trim_cache, unused_cache

# A launcher may not have read the result of a build that has only just ended.
_RESULT_SECONDS = 600
# A job that could not be cancelled may still run, and only its result keeps it from publishing.
_STOPPED_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class Removal:
    what: str
    path: str
    num_bytes: int


@dataclass
class PrunePlan:
    num_entries: int  # in the log when it was read
    versions: dict[str, Removal] = field(default_factory=dict)  # by id
    folders: dict[Location, Removal] = field(default_factory=dict)
    cache: dict[str, Surplus] = field(default_factory=dict)  # by file
    spared: dict[str, str] = field(default_factory=dict)  # why a version stays beyond --keep

    def removals(self, layout: Layout) -> list[Removal]:
        removals = [*self.versions.values(), *self.folders.values()]
        if self.cache:
            freed = sum(one.num_bytes for one in self.cache.values())
            removals.append(Removal("cache entries", layout.cache.path, freed))
        return removals


def plan_prune(
    layout: Layout,
    keep: int,
    min_age: float,
    *,
    in_use: Iterable[Location] = (),
    just_built: str | None = None,
) -> PrunePlan:
    """Keeps the `keep` versions that were current last, and any that was within `min_age` seconds.

    It also keeps those that hold a path in `in_use`. It touches only names that Shardsmith gives,
    and never a build that may be running.
    """
    stored, entries, limit = layout.version_ids(), log.entries(layout), time.time() - min_age
    plan, logged = PrunePlan(len(entries)), {entry.version for entry in entries}
    ends = _ends(entries)
    openable = [one for one in ends if layout.has_manifest(one)]
    kept = {*openable[-keep:], *(one for one, end in ends.items() if end > limit)}
    paths = (one.path if one.is_remote else os.path.realpath(one.path) for one in in_use)
    read = {name for path in paths for name in path.split("/")}
    needed = dict.fromkeys(read.intersection(stored), "this command reads it")
    if doomed := logged.intersection(stored) - kept - needed.keys():
        trusted = just_built if just_built and _is_as_sound(layout, just_built, doomed) else None
        needed.update(_fallback_versions(layout, ends, trusted))
        if just_built and "damaged" in needed.get(just_built, ""):
            raise DatasetError(
                "the new version has a damaged shard from an earlier one. Build with --force"
            )

    for version in stored:
        if version in kept or not (version in logged or _is_stale(layout, version, limit)):
            continue
        if version in needed:
            plan.spared[version] = needed[version]
        elif version not in logged and _may_be_published(layout, version):
            plan.spared[version] = "it is not in the log, but it may have been published"
        else:
            what = "old version" if version in logged else "orphaned version"
            plan.versions[version] = _removal(what, layout.version(version), layout.build(version))

    for what, folder in _leftovers(layout, stored, keep, limit):
        if not any(folder == layout.staging(version) for version in plan.versions):
            plan.folders[folder] = _removal(what, folder)
    if entries and (manifest := read_manifest(layout.version(entries[-1].version))):
        plan.cache = dict(unused_cache(layout, manifest, limit))
    return plan


def carry_out(plan: PrunePlan, layout: Layout) -> Iterator[Removal]:
    """Yields each removal once it is seen to be gone, and raises OSError at one that is not."""
    for version, removal in plan.versions.items():
        if _withdraw(layout, version, plan.num_entries):
            _delete(layout.version(version))
            if not _is_fence(layout, version):
                _delete(layout.build(version))
            yield removal
    for folder, removal in plan.folders.items():
        _delete(folder)
        yield removal
    if plan.cache:
        trim_cache(layout, plan.cache)
        _require_gone(layout.cache, (f.path for f in layout.cache.walk() if f.path in plan.cache))
        yield plan.removals(layout)[-1]


def _removal(what: str, *folders: Location) -> Removal:
    return Removal(what, folders[0].path, sum(file.size for one in folders for file in one.walk()))


def _is_stale(layout: Layout, version: str, limit: float) -> bool:
    return names.started_at(version) <= limit and is_over(layout, version)


def _may_be_published(layout: Layout, version: str) -> bool:
    if status := log.build_status(layout, version):
        return status == "published"
    return layout.has_manifest(version)


def _is_fence(layout: Layout, version: str) -> bool:
    """Whether the build's result may still be needed to keep its job from publishing."""
    stopped = log.build_status(layout, version) in ("failed", "invalid")
    return stopped and _result_age(layout, version) < _STOPPED_SECONDS


def _result_age(layout: Layout, version: str) -> float:
    result = layout.result(version).stat()
    return time.time() - (result.modified if result else 0)


def _leftovers(
    layout: Layout, stored: list[str], keep: int, limit: float
) -> Iterator[tuple[str, Location]]:
    """The folders of builds that made no version, and the staging of any build that is over."""
    over = [one for one in layout.build_ids() if _is_stale(layout, one, limit)]
    others = [one for one in over if one not in stored]
    reports = [one for one in others if (layout.build(one) / names.REPORT_JSON).stat()][-keep:]
    for version in over:
        if (
            version in others
            and version not in reports
            and _result_age(layout, version) > _RESULT_SECONDS
            and not _is_fence(layout, version)
        ):
            yield "ended build", layout.build(version)
        elif layout.staging(version).is_folder():
            yield "abandoned staging", layout.staging(version)


def _withdraw(layout: Layout, version: str, entries_seen: int) -> bool:
    """Makes a version unopenable, unless it has become current since the log was read.

    A rollback appends and then looks for the mark, and we mark and then read the log. So one of
    the two always sees the other.
    """
    folder, mark = layout.version(version), layout.pruning_mark(version)
    mark.write(b"")
    try:
        if any(entry.version == version for entry in log.entries(layout)[entries_seen:]):
            return False
        folder.remove_files([names.MANIFEST])
        return True
    finally:
        if layout.has_manifest(version):  # it is still whole, so a rollback may go to it
            mark.parent.remove_files([mark.name])


def _delete(folder: Location) -> None:
    folder.remove_tree()
    _require_gone(folder, (file.path for file in folder.walk()))


def _require_gone(folder: Location, remaining: Iterator[str]) -> None:
    """Checks that nothing remains: a store can give up on deletions without an error."""
    if (path := next(remaining, None)) is not None:
        raise OSError(f"{folder / path} is still there after it was deleted")


def _fallback_versions(
    layout: Layout, ends: dict[str, float], just_built: str | None
) -> Iterator[tuple[str, str]]:
    """Yields, with reasons, the last whole version and the full ones back to a whole one.

    It reads them to check their checksums, except for the version that this process just built.
    """
    found_whole = False
    for version in reversed(ends):
        folder = layout.version(version)
        if not layout.has_manifest(version) and _is_pruned(layout, version):
            continue
        manifest = read_manifest(folder)
        whole = manifest is not None and is_whole(folder, manifest, version != just_built)
        if not whole:
            if manifest is None or not manifest.partial:
                yield version, "it is damaged, and no later full version is whole"
        elif manifest and not manifest.partial:
            yield version, f"it is the last {'full' if found_whole else 'whole'} version"
            return
        elif not found_whole:
            found_whole = True
            yield version, "it is the last whole version"


def _is_as_sound(layout: Layout, new: str, doomed: Iterable[str]) -> bool:
    """Whether each of its shards was just written, or is shared with all that are to go."""

    def sums(manifest: Manifest | None) -> set[str]:
        splits = manifest.splits.values() if manifest else ()
        return {shard.sha256 for split in splits for shard in split.shards}

    manifest = read_manifest(layout.version(new))
    own = sums(manifest)
    is_written = manifest is not None and not manifest.appends
    return is_written or all(sums(read_manifest(layout.version(x))) <= own for x in doomed)


def read_manifest(folder: Location) -> Manifest | None:
    """Returns the version's manifest, or None if it is missing or damaged."""
    try:
        return documents.load(Manifest, folder / names.MANIFEST)
    except DamagedFile:
        return None


def _is_pruned(layout: Layout, version: str) -> bool:
    return not layout.version(version).is_folder() or bool(layout.pruning_mark(version).stat())


def _ends(entries: Sequence[LogEntry]) -> dict[str, float]:
    """When each version stopped being current, the most recent last."""
    ended: dict[str, float] = {}
    for entry, after in zip(entries, [*entries[1:], None], strict=False):
        ended.pop(entry.version, None)
        ended[entry.version] = after.seconds if after else math.inf
    return ended
