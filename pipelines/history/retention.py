"""Chooses the published versions that a prune keeps."""

import math
import os
from collections.abc import Collection, Iterable, Iterator, Sequence

from schemas import DamagedFile, Manifest, documents
from schemas.storage import Location
from schemas.version import layout as names
from schemas.version.integrity import is_whole
from schemas.version.layout import Layout
from schemas.version.log import LogEntry


def recent_versions(
    layout: Layout, entries: Sequence[LogEntry], keep: int, since: float
) -> set[str]:
    """The `keep` stored versions that were current last, and any that was current after `since`."""
    ended = _ends(entries)
    stored = [one for one in ended if (layout.version(one) / names.MANIFEST).stat()]
    return {*stored[-keep:], *(one for one, end in ended.items() if end > since)}


def fallback_versions(
    layout: Layout, entries: Sequence[LogEntry], just_built: str | None
) -> Iterator[tuple[str, str]]:
    """The last whole version, and the full ones back to the last that is whole; with reasons.

    It reads them to check their checksums, except for the version that this process just built.
    """
    found_whole = False
    for version in reversed(_ends(entries)):
        folder = layout.version(version)
        if not (folder / names.MANIFEST).stat() and not _lost_manifest(layout, version):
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


def versions_holding(paths: Iterable[Location], versions: Collection[str]) -> set[str]:
    """Those of the versions whose folder is one of the paths, or holds one."""
    resolved = (one.path if one.is_remote else os.path.realpath(one.path) for one in paths)
    return {name for path in resolved for name in path.split("/") if name in versions}


def read_manifest(folder: Location) -> Manifest | None:
    """Returns None if it is missing or damaged."""
    try:
        return documents.load(Manifest, folder / names.MANIFEST)
    except DamagedFile:
        return None


def _lost_manifest(layout: Layout, version: str) -> bool:
    """Whether a version without a manifest has lost it, and is not being pruned."""
    return layout.version(version).is_folder() and not layout.pruning_mark(version).stat()


def _ends(entries: Sequence[LogEntry]) -> dict[str, float]:
    """When each version stopped being current, the most recent last."""
    ended: dict[str, float] = {}
    for entry, after in zip(entries, [*entries[1:], None], strict=False):
        ended.pop(entry.version, None)
        ended[entry.version] = after.seconds if after else math.inf
    return ended
