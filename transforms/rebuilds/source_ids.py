"""Numbers an annotated dataset's images. A version stores the numbers, and a rebuild keeps them.

An image keeps its id if its name or its content is as before. The id of an image that is gone is
never given to another.
"""

import io
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from schemas.storage import Location, overlapped
from schemas.version import layout
from schemas.version.integrity import file_sha256

from ..core import staging
from ..core.arrow import Array, to_numpy
from ..core.errors import InvalidInput
from ..core.findings import FindingType
from ..features.source_id import ID_LIMIT
from ..job.job import Job
from ..stats.value_hashes import chain

SOURCE_IDS_DIFFER = FindingType(
    "source_ids_differ",
    "note",
    "The input's own id is taken already, or is not below 2^24, for {detail}. They get other "
    "numbers, and their own ids stay in the record.",
)
_STORED = pa.schema({"name": pa.uint64(), "content": pa.uint64(), "id": pa.int64()})


def settle_source_ids(files: Sequence[Location], job: Job) -> tuple[Location, int]:
    """A staged table of each `sequence` and `id`; and how many lost the id that they came with."""
    tables = overlapped(staging.read_table, files, job.staging.is_remote)
    new, old = pa.concat_tables(tables).sort_by("sequence"), _previous(job)
    ours, theirs = ([to_numpy(one[key]) for key in ("name", "content")] for one in (new, old))
    partners = np.full(len(new), -1)
    for own, other in zip([chain(*ours), *ours], [chain(*theirs), *theirs], strict=True):
        rows, free = np.flatnonzero(partners < 0), np.setdiff1d(np.arange(len(old)), partners)
        partners[rows] = np.append(free, -1)[_matches(own[rows], other[free])]
    ids, wanted = np.append(to_numpy(old["id"]), -1)[partners], to_numpy(new["wanted"])

    taken = np.zeros(ID_LIMIT, bool)
    taken[to_numpy(old["id"])] = True
    rows = np.flatnonzero((ids < 0) & (wanted >= 0) & (wanted < ID_LIMIT))
    rows = rows[~taken[wanted[rows]]]
    rows = rows[np.unique(wanted[rows], return_index=True)[1]]
    ids[rows], taken[wanted[rows]] = wanted[rows], True
    rows = np.flatnonzero(ids < 0)
    unused = np.flatnonzero(~taken[1 : 1 + len(old) + len(new)]) + 1
    if len(unused) < len(rows):
        raise InvalidInput(
            f"Detection code needs an id below {ID_LIMIT:,} for each image, and there are more.\n"
            "Build them as several datasets."
        )
    ids[rows] = unused[: len(rows)]

    gone = old.take(np.setdiff1d(np.arange(len(old)), partners))
    stored = pa.concat_tables([pa.table([*ours, ids], schema=_STORED), gone]).sort_by("id")
    with (job.staging / layout.SOURCE_IDS).writer(durable=False) as sink:
        pq.write_table(stored, sink, use_dictionary=False)
    file = job.staged("numbered", 0)
    staging.write_table(file, pa.table({"sequence": new["sequence"], "id": ids}))
    return file, int(np.count_nonzero((wanted >= 0) & (wanted != ids)))


def _previous(job: Job) -> pa.Table:
    folder, sha256 = job.inherited.folder, job.inherited.source_ids_sha256
    if folder is None or not sha256:
        return _STORED.empty_table()
    if (file := folder / layout.SOURCE_IDS).stat() and file_sha256(file) == sha256:
        return pq.ParquetFile(io.BytesIO(file.read())).read()
    if not job.settings.force:
        raise InvalidInput(
            f"{file} is missing or damaged, so the images would get other ids.\nRestore it, or "
            "give --force to number them anew."
        )
    return _STORED.empty_table()


def _matches(ours: Array, theirs: Array) -> Array:
    """The place of each key in `theirs`, or -1. The second copy of a key gets the second."""
    order, others = np.argsort(ours, kind="stable"), np.argsort(theirs, kind="stable")
    ours, theirs = ours[order], theirs[others]
    at = np.searchsorted(theirs, ours) + np.arange(len(ours)) - np.searchsorted(ours, ours)
    found = np.empty(len(ours), np.int64)
    found[order] = np.append(others, -1)[
        np.where(at < np.searchsorted(theirs, ours, "right"), at, -1)
    ]
    return found
