"""Survey: parses a chunk once, stages it, and tallies what its columns hold. It needs no schema."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from schemas.storage import Location, overlapped

from . import resume
from .batch import Batch
from .cells.forms import Form, classify
from .cells.paths import find_file, is_remote
from .changes import require_unmoved
from .job import Job
from .sources import Chunk
from .stats.account import Account
from .stats.columns import ColumnTally, tally_column
from .stats.summary import Notes, Summary, merge_into

_PROBES = 8  # files whose sizes stand for a column's, in sharing out the work
_PATHS = (Form.IMAGE_PATH, Form.ARRAY_PATH)


@dataclass(frozen=True)
class Surveyed:
    """Some rows of a staged batch."""

    staged: tuple[str, int]  # the file's step and sequence, which mean the same in any build
    start: int
    stop: int
    row_bytes: float
    text_columns: frozenset[str]
    file_bytes: dict[str, int]  # by column, the size of a typical file that it names

    def file(self, job: Job) -> Location:
        return job.staged(*self.staged)

    @property
    def cost(self) -> int:
        return int((self.stop - self.start) * self.row_bytes)


@dataclass(frozen=True)
class Census(Summary):
    account: Account
    columns: dict[str, ColumnTally] = field(default_factory=dict)
    rows: int = 0  # that the source did not reject


def scan(chunk: Chunk, job: Job) -> list[tuple[int, Chunk]]:
    """Keyed by file, so that the parts of one meet again in `align`."""
    try:
        return [(scanned.group, scanned) for scanned in chunk.source.scan(chunk, job)]
    finally:  # also after an error, of which a change would be the true cause
        require_unmoved(chunk)


def align(group: tuple[int, Iterable[Chunk]], job: Job) -> list[Chunk]:
    chunks = list(group[1])
    return chunks[0].source.align(chunks)


def survey(chunk: Chunk, job: Job) -> list[Surveyed | Census]:
    results: list[Surveyed | Census] | None = resume.take_over(chunk, job)
    if results is None:
        try:
            results = list(_survey(chunk, job))
        finally:
            require_unmoved(chunk)
    *batches, census = results
    assert isinstance(census, Census)
    # What a probe for named files found may not hold later, and such chunks are quick.
    if not any(column.cells.count(*_PATHS) for column in census.columns.values()):
        resume.save(
            chunk, [one.file(job) for one in batches if isinstance(one, Surveyed)], results, job
        )
    return results


def _survey(chunk: Chunk, job: Job) -> Iterator[Surveyed | Census]:
    notes: Notes = {}
    columns: dict[str, ColumnTally] = {}
    inputs = rows = 0
    for batch in _joined(chunk.source.read(chunk, job, notes)):
        file, whole = job.staged("surveyed", batch.sequence), batch.filter(batch.accepted)
        batch.write(file)
        file_bytes = {}
        for index, key in enumerate(whole.columns if len(whole) else ()):
            tally = tally_column(whole, key, index)
            if tally.cells.count(*_PATHS) and (sizes := _file_sizes(whole, key, job)):
                file_bytes[key] = sum(sizes) // len(sizes)
                tally = replace(tally, files_found=1)
            merge_into(columns, {key: tally})
        inputs, rows = inputs + len(batch), rows + len(whole)
        text = frozenset(key for key, cells in batch.columns.items() if cells.type == pa.string())
        yield Surveyed(
            ("surveyed", batch.sequence), 0, len(batch), batch.nbytes / len(batch), text, file_bytes
        )
    yield Census(Account(inputs=inputs, notes=notes), columns, rows)


def _joined(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Joins like batches of small files, since each costs a call for every column."""

    def likeness(batch: Batch) -> object:
        return batch.heading, [(key, column.type) for key, column in batch.columns.items()]

    for _, run in itertools.groupby(filter(len, batches), likeness):
        yield Batch.join(list(run))


def _file_sizes(batch: Batch, key: str, job: Job) -> list[int]:
    """The sizes of a few files that the column names. It is empty only if none exists."""
    cells = batch.columns[key]
    rows = np.flatnonzero(classify(cells, batch.heading.spelling).where(*_PATHS)).tolist()
    named = ((cells[row].as_py(), batch.source(row)) for row in rows)
    remote = is_remote(cells[rows[0]].as_py(), batch.source(rows[0]))
    found = overlapped(lambda cell: find_file(*cell, job), named, remote)
    return [entry.size for entry in itertools.islice(filter(None, found), _PROBES)]
