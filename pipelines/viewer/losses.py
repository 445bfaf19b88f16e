"""Reads a version's lists of rejects and copies, a page at a time."""

import contextlib
import json
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas import Dataset, DatasetError
from schemas.version import layout

from .filters import SLICE_SECONDS
from .stored import StoredRecords

LISTS = {
    "rejects": layout.REJECTS,
    "dropped copies": layout.DUPLICATES,
    "dropped objects": layout.DROPPED_OBJECTS,
}
_LOOKUP_SECONDS = 3  # after which a copy gets a link to search by, and no picture

Place = tuple[str, str, int | None]  # a record's split, source and line


@dataclass(frozen=True)
class Lines:
    rows: list[dict[str, Any]]
    next: int | None  # the offset to go on from
    share: float


def lines_of(dataset: Dataset, name: str, offset: int, text: str, most: int) -> Lines:
    """The lines from an offset on that have this text, for as long as a slice of time lasts."""
    file, rows = dataset.folder / LISTS[name], list[dict[str, Any]]()
    size = entry.size if (entry := file.stat()) else 0
    if offset >= size:
        return Lines([], None, 1)
    deadline, folded = time.monotonic() + 3 * SLICE_SECONDS, text.casefold()
    with file.open() as stream:
        stream.seek(offset)
        for line in stream:
            offset += len(line)
            try:
                row = dict(json.loads(line))
            except (ValueError, TypeError):
                raise DatasetError(f"{LISTS[name]} has no whole line there.") from None
            if any(folded in str(value).casefold() for value in row.values()):
                rows.append(row)
            if len(rows) == most or time.monotonic() > deadline:
                break
    return Lines(rows, offset if offset < size else None, offset / size)


def pairs_of(dataset: Dataset) -> list[dict[str, Any]]:
    with contextlib.suppress(FileNotFoundError, ValueError, KeyError):
        return list(json.loads((dataset.folder / layout.REPORT_JSON).read())["copies"])
    raise DatasetError("This version's report.json is missing or damaged.")


def numbers_of(places: set[Place], split: str, records: StoredRecords) -> dict[Place, int]:
    """Looks up those of one split in its index."""
    wanted, found = {one for one in places if one[0] == split}, dict[Place, int]()
    sources = pa.array(sorted({source for _, source, _ in wanted}), pa.string())
    lines = pa.array([line for _, _, line in wanted], pa.int64())
    deadline = time.monotonic() + _LOOKUP_SECONDS
    for first, origins in records.origins() if wanted else ():
        near = pc.and_(pc.is_in(origins["source"], sources), pc.is_in(origins["line"], lines))
        rows = np.flatnonzero(near)
        for row, one in zip(rows.tolist(), origins.take(rows).to_pylist(), strict=True):
            if (place := (split, one["source"], one["line"])) in wanted:
                found.setdefault(place, first + row)
        if len(found) == len(wanted) or time.monotonic() > deadline:
            break
    return found
