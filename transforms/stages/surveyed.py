"""Surveyed batches as the later stages take them: in shares of like cost, and with settled keys."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from schemas.storage import Location, overlapped

from ..core.batch import Batch
from ..inference.infer import InferredSchema
from ..job.job import Job

_FILE_OVERHEAD = 2 << 10  # what a file costs, in bytes, apart from its size
_SHARES = 32  # of all the input, if their size allows


@dataclass(frozen=True)
class Surveyed:
    """Some rows of a staged batch."""

    file: Location
    sequence: int  # of the batch
    start: int
    stop: int
    row_bytes: float
    text_columns: frozenset[str]
    file_bytes: dict[str, int]  # by column, the size of a typical file that it names

    @property
    def cost(self) -> int:
        return int((self.stop - self.start) * self.row_bytes)


def share_out(surveyed: Surveyed, inferred: InferredSchema, job: Job) -> Iterator[Surveyed]:
    """Cuts a batch that names files by what loading them will cost."""
    keys = file_columns(inferred) & surveyed.text_columns
    extra = sum(surveyed.file_bytes.get(key, 0) + _FILE_OVERHEAD for key in keys)
    row_bytes = surveyed.row_bytes + extra
    # Small shares keep all cores busy on a small set, but each has a cost in every later step.
    chunk_bytes = job.settings.chunk_bytes
    wanted = row_bytes * max(inferred.account.inputs - _earlier(job), surveyed.stop) / _SHARES
    share_bytes = min(max(wanted, chunk_bytes / 2), chunk_bytes * 4)
    count = math.ceil(surveyed.stop * row_bytes / share_bytes) if extra else 1
    step = math.ceil(surveyed.stop / count)
    starts = range(0, surveyed.stop, step)
    # On an object store, each share would have to fetch the whole batch.
    whole = Batch.read(surveyed.file) if job.staging.is_remote and len(starts) > 1 else None

    def share(start: int) -> Surveyed:
        stop = min(start + step, surveyed.stop)
        if whole is None:
            return replace(surveyed, start=start, stop=stop, row_bytes=row_bytes)
        part = whole.slice(start, stop)
        part.write(file := job.staged("shared", part.sequence))
        return replace(surveyed, file=file, stop=len(part), row_bytes=row_bytes)

    return overlapped(share, starts, whole is not None)


def _earlier(job: Job) -> int:
    return job.appended_to.records if job.appended_to else 0


def text_columns(batch: Batch) -> frozenset[str]:
    texts = pa.string(), pa.large_string()
    return frozenset(key for key, cells in batch.columns.items() if cells.type in texts)


def file_columns(inferred: InferredSchema) -> set[str]:
    return {encoder.columns[0] for encoder in inferred.encoders if encoder.reads_files}


def as_read(batch: Batch, inferred: InferredSchema) -> Batch:
    """A surveyed batch, with what only all records together could settle."""
    batch = batch.rekeyed(inferred.cased)
    columns = dict(batch.columns)
    floats = (e for e in inferred.encoders if getattr(e, "dtype", "").startswith("float"))
    for key in batch.nans.keys() - {key for encoder in floats for key in encoder.columns}:
        columns[key] = pc.if_else(batch.nans[key].is_valid(), None, columns[key])
    return _with_empty_lists(replace(batch, columns=columns), inferred.parents)


def _with_empty_lists(batch: Batch, parents: dict[str, str]) -> Batch:
    """Gives `a.b` an empty list in each record where `a` is an empty list of objects."""
    columns, names = dict(batch.columns), dict(batch.heading.names)
    for key, parent in parents.items():
        if parent in columns and (key not in columns or columns[key].type == pa.string()):
            columns[key] = pc.coalesce(*(columns[k] for k in (key, parent) if k in columns))
            names.setdefault(key, key)
    return replace(batch, heading=replace(batch.heading, names=names), columns=columns)
