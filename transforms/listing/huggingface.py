"""Joins a Hugging Face `metadata.csv` or `metadata.jsonl` to the images or clips that it describes.

A small table is held while the files are listed. Of a large one, List keeps only a hash of each
path, to find the images that it leaves out. The workers then make a record of each row.
"""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import xxhash

from schemas.storage import Entry

from ..core import limits
from ..core.arrow import Array
from ..core.batch import LITERAL, Batch
from ..core.errors import Reject, place
from ..core.summary import Notes
from ..job.job import Job
from ..sources import Chunk, InputFile, Source
from ..sources.path_features import FileCells
from ..sources.source import GROUP_BITS, MAX_GROUP_FILES, SourceContext
from .folders import Tree
from .input_files import InputFiles
from .inputs import Input

NAMES = ("metadata.csv", "metadata.jsonl")
_OWN = "file_name"
_HASH = "S16"  # 128 bits, since a chance match would leave an image out


@dataclass
class Metadata:
    """What an input's metadata tables say. Paths are relative to the input."""

    rows: dict[str, list[FileCells]] = field(default_factory=dict)  # of small ones, by image
    companions: set[str] = field(default_factory=set)  # named by a column such as mask_file_name
    has_companions: bool = False
    files: set[str] = field(default_factory=set)
    notes: Notes = field(default_factory=dict)
    large: list[tuple[InputFile, Source]] = field(default_factory=list)
    large_rows: int = 0
    _named: list[Array] = field(default_factory=list)  # for each large one, its paths' hashes

    def add(self, file: InputFile, source: Source, job: Job) -> bool:
        """Reads a table, unless it has no column `file_name`."""
        if file.size > limits.HELD_METADATA_BYTES and not job.settings.limit:
            return self._add_large(file, source, job)
        notes: Notes = {}
        batches = list(source.read(Chunk(source, (file,), 0, file.size), job.sources, notes))
        if not any(_OWN in batch.columns for batch in batches):
            return False
        self.files.add(file.path)
        self.notes |= notes
        for batch in batches:
            for path, cells in _rows(batch, file):
                self.rows.setdefault(path, []).append(cells)
            self.companions.update(_named_by(batch, file, f"_{_OWN}"))
        self.has_companions |= bool(self.companions)
        return True

    def _add_large(self, file: InputFile, source: Source, job: Job) -> bool:
        hashes, rows, has_own = [], 0, False
        chunks = list(source.cut([file], job.sources))
        for batch in Source.head(source, chunks, 0, job.sources, {}):
            companions = list(_named_by(batch, file, f"_{_OWN}"))
            paths = [*_named_by(batch, file), *companions]
            hashes.append(np.array(list(map(_hash, paths)), _HASH))
            rows, has_own = rows + len(batch), has_own or _OWN in batch.columns
            self.has_companions |= has_own and bool(companions)
        if has_own:
            self.files.add(file.path)
            self.large.append((file, source))
            self.large_rows += rows
            self._named.append(named := np.concatenate([np.zeros(1, _HASH), *hashes]))
            named.sort()
        return has_own

    def is_left_to_a_table(self, path: str) -> bool:
        """Whether the file gets no record from List: a row makes it, or it is part of another's."""
        if path in self.companions or not self._named:
            return path in self.companions
        own = np.array([_hash(path)], _HASH)
        return any(named.take(named.searchsorted(own), mode="clip") == own for named in self._named)

    def described(self, file: InputFile) -> Iterator[InputFile]:
        """The image once for each of its rows, which are then used up."""
        return (_with_row(file, row) for row in self.rows.pop(file.path))


class LargeMetadata(Source):
    """Reads a table with its own source, and gives for each row the record of its image."""

    noun = "table"

    def __init__(
        self, table: Source, media: Source, given: Input, tree: Tree, by_name: bool
    ) -> None:
        self._table, self._media, self._input = table, media, given
        self._tree, self._by_name = tree, by_name

    def noun_of(self, chunk: Chunk) -> str:
        return self._media.noun

    def chunks(self, file: InputFile, number: int, context: SourceContext) -> list[Chunk]:
        """`number` tells the table from the build's other large ones."""
        first = number << GROUP_BITS
        return self._own(replace(one, sequence=first) for one in self._table.cut([file], context))

    def divide(self, chunk: Chunk, context: SourceContext) -> list[Chunk]:
        return self._own(self._table.divide(chunk, context))

    def scan(self, chunk: Chunk, context: SourceContext) -> list[Chunk]:
        return self._own(self._table.scan(chunk, context))

    def align(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        return self._own(self._table.align(chunks))

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        file_of = InputFiles(self._input, self._tree, context.settings, self._by_name).of
        for batch in self._table.read(chunk, context, notes):
            for start in range(0, len(batch), MAX_GROUP_FILES):
                rows = _rows(batch.slice(start, start + MAX_GROUP_FILES), chunk.files[0])
                files = [_with_row(file_of(Entry(path, 0, "")), row) for path, row in rows]
                images = Chunk(self._media, files, batch.sequence + start, 0)
                for made in self._media.read(images, context, notes):
                    yield from self._media.complete(made, images, context)

    def complete(self, batch: Batch, chunk: Chunk, context: SourceContext) -> Iterator[Batch]:
        yield batch

    def _own(self, chunks: Iterable[Chunk]) -> list[Chunk]:
        return [replace(chunk, source=self) for chunk in chunks]


def _rows(batch: Batch, table: InputFile) -> Iterator[tuple[str, FileCells]]:
    """Each row's image, and its other cells."""
    names, spelling = batch.heading.names, batch.heading.spelling
    columns = {names[key]: column.to_pylist() for key, column in batch.columns.items()}
    for row, origin in enumerate(batch.origins.select(["line", "reason", "message"]).to_pylist()):
        cells = {name: column[row] for name, column in columns.items()}
        image, reject = cells.pop(names.get(_OWN, ""), None), None
        if origin["reason"] or not image:
            message = origin["message"] or f"The row has no {_OWN}. Fill it, or remove it."
            where = place(table.source, origin["line"])
            reject = Reject(origin["reason"] or "missing_file", f"{where}: {message}")
        root = table.location.parent.path
        yield _beside(table, image), FileCells(cells, frozenset(), spelling, root, reject)


def _named_by(batch: Batch, table: InputFile, ending: str | None = None) -> Iterator[str]:
    """The files in the columns whose names end so; or else in `file_name`."""
    for key, column in batch.columns.items():
        if batch.heading.names[key].endswith(ending) if ending else key == _OWN:
            yield from (_beside(table, cell) for cell in column.to_pylist() if cell)


def _with_row(file: InputFile, row: FileCells) -> InputFile:
    own = file.file_cells.cells if file.file_cells else {}
    return file._replace(file_cells=replace(row, cells={**own, **row.cells}))


def _hash(path: str) -> bytes:
    return xxhash.xxh3_128_digest(path.encode(errors="surrogateescape"))


def _beside(table: InputFile, name: str | None) -> str:
    if not name:
        return table.path
    relative = name.removeprefix(LITERAL).replace("\\", "/")
    return posixpath.normpath(posixpath.join(posixpath.dirname(table.path), relative))
