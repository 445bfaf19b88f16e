"""Survey: parses a chunk once, stages it, and tallies what its columns hold. It needs no schema."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from schemas.storage import overlapped

from ..core.arrow import spread, valid
from ..core.batch import Batch
from ..core.limits import MAX_COLUMNS, too_many_columns
from ..core.summary import Notes, merge_into
from ..inference.census import Census
from ..job.job import Job
from ..listing.image_paths import ImagePaths
from ..parsing.box_columns import may_hold_objects
from ..parsing.forms import Form, classify_text, unmarked
from ..parsing.paths import find_file, is_remote
from ..sources import Chunk
from ..stats.account import Account
from ..stats.columns import ColumnTally, tally_column
from .surveyed import Surveyed, text_columns

_PROBES = 8  # files whose sizes stand for a column's, in sharing out the work


def divide(chunk: Chunk, job: Job) -> list[Chunk]:
    try:
        chunk.prepare()
        return chunk.source.divide(chunk, job.sources)
    except Exception:  # a change would be the true cause. With no error, `scan` looks for one
        chunk.require_unchanged()
        raise


def scan(chunk: Chunk, job: Job) -> list[tuple[int, Chunk]]:
    """Scans a chunk, and keys its parts by file, so that they meet again in `align`."""
    try:
        return [(scanned.group, scanned) for scanned in chunk.source.scan(chunk, job.sources)]
    finally:  # also after an error, of which a change would be the true cause
        chunk.require_unchanged()


def align(group: tuple[int, Iterable[Chunk]], job: Job) -> list[Chunk]:
    chunks = list(group[1])
    return chunks[0].source.align(chunks)


def survey(chunk: Chunk, job: Job) -> list[Surveyed | Census]:
    if isinstance(paths := chunk.part, ImagePaths):
        entries = paths.entries()
        chunks = paths.chunks(entries, chunk.sequence, job.settings.chunk_bytes)
        found = [result for one in chunks for result in _survey(one, job)]
        return [*found, Census(Account(fingerprint=paths.fingerprint(entries)))]
    try:
        return list(_survey(chunk, job))
    finally:
        chunk.require_unchanged()


def _survey(chunk: Chunk, job: Job) -> Iterator[Surveyed | Census]:
    notes: Notes = {}
    source, inputs = chunk.source, 0
    read = source.read(chunk, job.sources, notes)
    batches = (whole for batch in read for whole in source.complete(batch, chunk, job.sources))
    for result in stage_batches(batches, "surveyed", job):
        if isinstance(result, Surveyed):
            inputs += result.stop
            yield result
        else:
            names = frozenset(map(str.casefold, result.columns))
            sorts = {source.noun_of(chunk): names} if names else {}
            yield result + Census(
                Account(inputs=inputs, skipped=source.skipped(notes), notes=notes), sorts=sorts
            )


def stage_batches(batches: Iterable[Batch], step: str, job: Job) -> Iterator[Surveyed | Census]:
    """Each staged batch, and last a census of them all."""
    columns: dict[str, ColumnTally] = {}
    rows, splits, cased, with_objects = 0, set(), set[str](), []
    named = {name.casefold() for name, kind in job.settings.type.items() if kind == "file"}
    for batch in _joined(batches, job.settings.chunk_bytes):
        whole, file_bytes, parsed = batch.filter(batch.accepted), {}, dict[str, pa.Array]()
        for index, (key, name) in enumerate(whole.heading.names.items() if len(whole) else ()):
            tally = tally_column(whole, key, index, parsed)
            is_file = name.casefold() in named and key in text_columns(whole)
            if (tally.cells.paths or is_file) and (sizes := _file_sizes(whole, key, is_file, job)):
                file_bytes[key] = sum(sizes) // len(sizes)
                tally = replace(tally, files_found=1)
            merge_into(columns, {name: tally})
        if len(columns) > MAX_COLUMNS:
            raise too_many_columns(batch.source(0))
        cased |= batch.heading.cased
        rows += len(whole)
        splits |= {batch.heading.split} if len(whole) else set()
        accepted, file = batch.accepted, job.staged(step, batch.sequence)
        parsed = {key: spread(numbers, accepted) for key, numbers in parsed.items()}
        replace(_without_marks(batch), parsed=parsed).write(file)
        if may_hold_objects(batch, job.settings.parents_of_objects):
            with_objects.append((batch.sequence, file))
        text = text_columns(batch)
        row_bytes = (batch.nbytes or len(batch)) / len(batch)
        yield Surveyed(file, batch.sequence, 0, len(batch), row_bytes, text, file_bytes)
    yield Census(
        Account(),
        columns,
        rows,
        frozenset(splits),
        frozenset(cased),
        with_objects=tuple(with_objects),
    )


def _joined(batches: Iterable[Batch], budget: int) -> Iterator[Batch]:
    """Joins like batches of small files, since each costs a call for every column."""

    def likeness(batch: Batch) -> object:
        types = [(key, column.type) for key, column in batch.columns.items()]
        return batch.heading, types, [*batch.nans], [*batch.ranges]

    for _, run in itertools.groupby(filter(len, batches), likeness):
        pending, size = [], 0
        for batch in run:
            pending.append(batch)
            if (size := size + batch.nbytes) >= budget:
                yield Batch.join(pending)
                pending, size = [], 0
        if pending:
            yield Batch.join(pending)


def _without_marks(batch: Batch) -> Batch:
    if not batch.heading.spelling.marked:
        return batch
    columns = {k: unmarked(c) if c.type == pa.string() else c for k, c in batch.columns.items()}
    return replace(batch, columns=columns)


def _file_sizes(batch: Batch, key: str, any_name: bool, job: Job) -> list[int]:
    """The sizes of a few files that the column names. It is empty only if none exists."""
    cells = _without_marks(batch).columns[key]
    are_paths = valid(cells) if any_name else classify_text(cells).where(Form.PATH)
    if not (rows := np.flatnonzero(are_paths).tolist()):
        return []
    named = ((cells[row].as_py(), batch.base(row, key)) for row in rows)
    remote = is_remote(cells[rows[0]].as_py(), batch.base(rows[0], key))
    found = overlapped(lambda cell: find_file(*cell, job.folder), named, remote)
    return [entry.size for entry in itertools.islice(filter(None, found), _PROBES)]
