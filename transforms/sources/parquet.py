"""Parquet files, whose values keep their types."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..batch import Batch, Heading, make_origins
from ..cells.typed import dropped_names, flatten_table
from ..errors import InvalidInput
from ..hashing import shuffle_keys
from ..job import Job
from ..stats.summary import Notes
from ..suffixes import suffix_of
from .source import Chunk, InputFile, Source

# A column of repeats takes next to no room in the file, so rows count as well as bytes.
_MAX_CELLS = 2 << 20
_ERRORS = (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError)


class Parquet(Source):
    noun = "Parquet file"
    is_table = True

    def claims(self, path: str) -> bool:
        return suffix_of(path) in (".parquet", ".parq", ".pq")

    def scan(self, chunk: Chunk, job: Job) -> list[Chunk]:
        """A large file is cut between its row groups. A part is their range."""
        file, budget = chunk.files[0], job.settings.chunk_bytes
        if not self.alone(file, budget):
            return [chunk]
        with _opened(file) as opened:
            groups = [opened.metadata.row_group(n) for n in range(opened.num_row_groups)]
        before = [0, *itertools.accumulate(group.num_rows for group in groups)]
        sizes = [0, *itertools.accumulate(group.total_byte_size for group in groups)]
        cuts = [
            n for n in range(len(groups)) if not n or sizes[n] // budget > sizes[n - 1] // budget
        ]
        return [
            replace(
                chunk,
                sequence=chunk.sequence + before[start],
                cost=sizes[stop] - sizes[start],
                part=(range(start, stop), before[start]),
            )
            for start, stop in itertools.pairwise([*cuts, len(groups)])
        ] or [chunk]

    def read(self, chunk: Chunk, job: Job, notes: Notes) -> Iterator[Batch]:
        sequence = chunk.sequence
        for file in chunk.files:
            groups, position = chunk.part or (None, 0)
            for table in _tables(file, groups, job.settings.chunk_bytes):
                yield _batch(table, file, position, sequence, job)
                position, sequence = position + len(table), sequence + len(table)


def _batch(table: pa.Table, file: InputFile, position: int, sequence: int, job: Job) -> Batch:
    """The rows of a file from `position` on."""
    flat = flatten_table(table, file.source, dropped_names(job.settings))
    rows = np.arange(len(table)) + position
    keys = shuffle_keys(job.settings.seed, file.path, rows)
    origins = make_origins([file.source], rows, sequence, keys, flat.rejects)
    return Batch(Heading(flat.names, file.split, roles=flat.roles), flat.columns, origins)


@contextlib.contextmanager
def _opened(file: InputFile) -> Iterator[pq.ParquetFile]:
    try:
        with file.location.open() as stream:
            yield pq.ParquetFile(stream, buffer_size=1 << 20, page_checksum_verification=True)
    except (FileNotFoundError, PermissionError) as error:
        raise InvalidInput(f"{file.source} cannot be read: {error.strerror}.") from None
    except _ERRORS as error:
        if getattr(error, "errno", None) or type(error) not in _ERRORS:
            raise  # the storage's fault, not the file's
        raise InvalidInput(
            f"{file.source} is cut off, damaged or not Parquet ({error}).\nFetch or write it again."
        ) from None


def _tables(file: InputFile, groups: range | None, budget: int) -> Iterator[pa.Table]:
    with _opened(file) as opened:
        facts = opened.metadata
        names = [
            name for name in opened.schema_arrow.names if not name.startswith("__index_level_")
        ]
        for number in range(opened.num_row_groups) if groups is None else groups:
            group = facts.row_group(number)
            by_size = budget * group.num_rows // max(1, group.total_byte_size)
            step = max(1, min(by_size, _MAX_CELLS // max(1, facts.num_columns)))
            for rows in opened.iter_batches(step, [number], use_threads=False):
                rows.validate(full=True)  # or text might not be UTF-8
                kept = [n for n, name in enumerate(rows.schema.names) if name in names]
                yield pa.Table.from_batches([rows.select(kept)])
