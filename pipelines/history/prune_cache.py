"""Finds and frees what the image cache holds beyond the current version's images."""

import datetime
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from schemas import Manifest
from schemas.version import layout as names
from schemas.version.layout import Layout
from transforms.core.arrow import rows_by_value, single, to_numpy
from transforms.media import cache

# A pack; or an unfinished file; or one image's entry, as format version 1 first had them.
_OURS = re.compile(
    rf"[0-9a-f]{{16}}/({cache.PACK_NAME.pattern}"
    r"|([0-9a-f]{2}/)?\.[0-9a-f]{16}\.tmp|[0-9a-f]{2}/[0-9a-f]{32})"
)


@dataclass(frozen=True)
class Surplus:
    """What deleting a file frees."""

    num_bytes: int
    kept: pa.Table | None  # the index of its entries that are still used


def unused_cache(layout: Layout, current: Manifest, limit: float) -> Iterator[tuple[str, Surplus]]:
    """The files older than `limit` of which the version uses less than half, if it says."""
    if current.partial:
        return
    try:
        with (layout.version(current.version) / names.FOLLOWED).open() as lines:
            used = np.fromiter((cache.key_of(json.loads(line)[0]) for line in lines), np.uint64)
    except (FileNotFoundError, ValueError):
        return
    if max(layout.build_ids(), default="") > current.version:
        # A later build is running, or will be run again: what it has cached is in no version yet.
        limit = min(limit, datetime.datetime.fromisoformat(current.created).timestamp())
    files = [one for one in layout.cache.walk() if _OURS.fullmatch(one.path)]
    index = cache.index_of(layout.cache / str(current.cache))
    index = index.filter(np.isin(to_numpy(index["key"]), used))
    by_pack = rows_by_value(single(index["pack"]).cast(pa.string())) if len(index) else ()
    in_use = {f"{current.cache}/{name}": index.take(rows) for name, rows in by_pack}
    for file in files:
        kept = in_use.get(file.path)
        needed = 0 if kept is None else int(to_numpy(kept["size"]).sum())
        if file.modified <= limit and (kept is None or needed * 2 < file.size):
            yield file.path, Surplus(file.size - needed, kept)


def trim_cache(layout: Layout, files: Mapping[str, Surplus]) -> None:
    for path, surplus in files.items():
        if surplus.kept is not None:
            file = layout.cache / path
            cache.repack(file.parent, file.name, surplus.kept)
    layout.cache.remove_files(files)
