"""Parquet files, whose values keep their types."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from schemas.impostors import HEAD_BYTES
from schemas.storage import Location

from ..core import staging
from ..core.arrow import Array
from ..core.batch import Batch, make_origins
from ..core.errors import InvalidInput
from ..core.hashing import shuffle_keys
from ..core.suffixes import suffix_of
from ..core.summary import Notes
from ..parsing.typed import (
    Flattened,
    byte_lengths,
    decoded_size,
    dropped_leaves,
    dropped_names,
    flatten_table,
)
from .source import Chunk, Claim, InputFile, Source, SourceContext, refuse_impostor

# A column of repeats takes next to no room in the file, so rows count as well as bytes.
_MAX_CELLS = 2 << 20
# One read may decode to this many budgets if every value is its column's longest. Few are, and
# with less room a column that has one long value would be read a few rows at a time.
_WORST_CASE = 4
_BLIND_ROWS = 1024  # in one read, if values can repeat and their lengths cannot be known before
_ERRORS = (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError)
_ENOUGH_PARTS = 64  # of a file, to keep a large machine busy with no unpacking


@dataclass(frozen=True)
class RowGroups:
    numbers: range
    position: int  # how many rows come before
    are_few: bool  # the file has few such parts


@dataclass(frozen=True)
class Unpacked:
    """One of the tables that `_tables` gave, in a staged file."""

    copy: Location
    schema: pa.Schema | None
    position: int

    def tables(self) -> Iterator[tuple[pa.Table, pa.Schema | None]]:
        yield pa.ipc.open_stream(staging.content_of(self.copy)).read_all(), self.schema


class Parquet(Source):
    noun = "Parquet file"
    is_table = True
    signatures: ClassVar = {b"PAR1\x15": "Parquet. End its name in .parquet"}

    def claim(self, path: str, is_named: bool = False) -> Claim:
        return Claim.sure_if(suffix_of(path) in (".parquet", ".parq", ".pq"))

    def recognizes(self, head: bytes) -> bool:
        return head.startswith((b"PAR1\x15", b"PAR1\x19"))

    def divide(self, chunk: Chunk, context: SourceContext) -> list[Chunk]:
        """A large file is cut between its row groups."""
        file, budget = chunk.files[0], context.settings.chunk_bytes
        if not self.alone(file, budget):
            return [chunk]
        with _opened(file) as reader:
            facts = reader().metadata
        groups = [facts.row_group(n) for n in range(facts.num_row_groups)]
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
                part=RowGroups(range(start, stop), before[start], len(cuts) < _ENOUGH_PARTS),
            )
            for start, stop in itertools.pairwise([*cuts, len(groups)])
        ] or [chunk]

    def scan(self, chunk: Chunk, context: SourceContext) -> list[Chunk]:
        """Arrow reads a row group only from its start, so a large one is unpacked in pieces."""
        part, budget = chunk.part, context.settings.chunk_bytes
        if part is None or not part.are_few or chunk.cost <= 2 * budget:
            return [chunk]
        pieces, rows, dropped = [], 0, dropped_names(context.settings)
        for table, schema in _tables(chunk.files[0], part.numbers, dropped, budget):
            copy = context.staged("unpacked", sequence := chunk.sequence + rows)
            with copy.writer(durable=False) as sink, pa.ipc.new_stream(sink, table.schema) as out:
                out.write_table(table)
            piece = Unpacked(copy, schema, part.position + rows)
            pieces.append(replace(chunk, sequence=sequence, cost=table.nbytes, part=piece))
            rows += len(table)
        return pieces or [chunk]

    def head(
        self, chunks: list[Chunk], records: int, context: SourceContext, notes: Notes
    ) -> Iterator[Batch]:
        return (batch for chunk in chunks for batch in self.read(chunk, context, notes))

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        sequence, part, dropped = chunk.sequence, chunk.part, dropped_names(context.settings)
        for file in chunk.files:
            position = part.position if part else 0
            if isinstance(part, Unpacked):
                tables = part.tables()
            else:
                tables = _tables(file, part and part.numbers, dropped, context.settings.chunk_bytes)
            for table, schema in tables:
                flat = flatten_table(table, file.source, dropped, schema)
                yield _batch(flat, np.arange(len(table)) + position, file, sequence, context)
                position, sequence = position + len(table), sequence + len(table)


def _batch(
    flat: Flattened, rows: Array, file: InputFile, sequence: int, context: SourceContext
) -> Batch:
    keys = shuffle_keys(context.settings.seed, file.path, rows)
    origins = make_origins([file.source], rows, sequence, keys, flat.rejects)
    return Batch(flat.heading(file.split), flat.columns, origins)


@contextlib.contextmanager
def _opened(file: InputFile) -> Iterator[Callable[..., pq.ParquetFile]]:
    """Gives a function that makes readers of the file, with the options of `ParquetFile`."""
    try:
        with file.location.open() as stream:
            source = pa.PythonFile(stream, "r")
            yield functools.partial(
                pq.ParquetFile, source, buffer_size=1 << 20, page_checksum_verification=True
            )
    except (FileNotFoundError, PermissionError) as error:
        raise InvalidInput(f"{file.source} cannot be read: {error.strerror}.") from None
    except _ERRORS as error:
        if getattr(error, "errno", None) or type(error) not in _ERRORS:
            raise  # the storage's fault, not the file's
        refuse_impostor(file.location.read(0, HEAD_BYTES), file.source)
        raise InvalidInput(
            f"{file.source} is cut off, damaged or not Parquet ({error}).\nFetch or write it again."
        ) from None


def _tables(
    file: InputFile, groups: range | None, dropped: frozenset[str], budget: int
) -> Iterator[tuple[pa.Table, pa.Schema | None]]:
    """Tables of about `budget` decoded bytes. If they lack dropped fields, the whole schema too."""
    with _opened(file) as reader:
        opened = reader()
        facts, fields = opened.metadata, list(opened.schema_arrow)
        # pandas saves an index that has no name under such a name.
        index = {one.name for one in fields if one.name.startswith("__index_level_")}
        unread = [
            leaf
            for one in fields
            for leaf in dropped_leaves(one.name or "unnamed", one.type, dropped | index)
        ]
        leaves = {n: facts.schema.column(n) for n, skip in enumerate(unread) if not skip}
        paths = [leaf.path for leaf in leaves.values()] if any(unread) else None
        schema = pa.schema(one for one in fields if one.name not in index) if any(unread) else None
        texts = [n for n, leaf in leaves.items() if leaf.physical_type == "BYTE_ARRAY"]
        encoded = reader(metadata=facts, read_dictionary=texts, pre_buffer=False)
        for number in range(facts.num_row_groups) if groups is None else groups:
            if not facts.row_group(number).num_rows:
                continue
            step, safe_step = _steps(encoded, number, leaves, budget)
            batches = opened.iter_batches(safe_step, [number], paths, use_threads=False)
            for table in _joined(batches, step, budget):
                table.validate(full=True)  # or text might not be UTF-8
                yield table, schema


def _steps(
    encoded: pq.ParquetFile, number: int, leaves: dict[int, pq.ColumnSchema], budget: int
) -> tuple[int, int]:
    """A row group's rows per batch by their stored size, and per read by their decoded size."""
    group = encoded.metadata.row_group(number)
    rows, chunks = group.num_rows, {n: group.column(n) for n in leaves}
    stored = sum(chunk.total_uncompressed_size for chunk in chunks.values())
    cells = sum(chunk.num_values for chunk in chunks.values())
    step = max(1, min(rows, budget * rows // max(1, stored), _MAX_CELLS * rows // max(1, cells)))
    room = _WORST_CASE * budget * rows
    safe_step, worst = step, 0
    for n, chunk in chunks.items():
        longest = leaves[n].length if chunk.physical_type == "FIXED_LEN_BYTE_ARRAY" else 0
        if chunk.physical_type == "BYTE_ARRAY":
            if chunk.total_uncompressed_size * chunk.num_values * step * len(chunks) <= room:
                continue  # too small to matter, whatever it repeats
            if step <= _BLIND_ROWS and _is_varied(chunk):
                continue  # documents or images, whose dictionary would be slow to read twice
            if {"PLAIN_DICTIONARY", "RLE_DICTIONARY"} & set(chunk.encodings):
                longest = _longest_entry(encoded, number, leaves[n].path, step)
            if longest is None or "DELTA_BYTE_ARRAY" in chunk.encodings:
                safe_step = min(step, _BLIND_ROWS)
        worst += (longest or 0) * chunk.num_values
    return step, max(1, min(safe_step, room // max(1, worst)))


def _is_varied(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether its data pages take a byte or more for each value, which a few repeats would not."""
    dictionary = chunk.data_page_offset - (chunk.dictionary_page_offset or 0)
    return bool(chunk.total_compressed_size - dictionary >= chunk.num_values)


def _longest_entry(encoded: pq.ParquetFile, number: int, path: str, step: int) -> int | None:
    """The length of the longest value in a column's dictionary page, or None if Arrow hides it."""
    for rows in encoded.iter_batches(min(step, _BLIND_ROWS), [number], [path], use_threads=False):
        values = rows.column(0)
        while values.type.num_fields:
            values = values.field(0) if pa.types.is_struct(values.type) else values.values
        if not pa.types.is_dictionary(values.type):
            return None
        # The page is loaded with the first value, which may come after many empty lists.
        if (lengths := byte_lengths(values.dictionary)) is not None and len(lengths):
            return int(lengths.max())
    return 0


def _joined(batches: Iterable[pa.RecordBatch], rows: int, budget: int) -> Iterator[pa.Table]:
    """Joins small reads until they have this many rows, or decode to `budget` bytes."""
    pending, count, size = [], 0, 0
    for batch in batches:
        pending.append(batch)
        count += len(batch)
        if count >= rows or (size := size + sum(map(decoded_size, batch.columns))) >= budget:
            yield pa.Table.from_batches(pending)
            pending, count, size = [], 0, 0
    if pending:
        yield pa.Table.from_batches(pending)
