"""Joins a Hugging Face `metadata.csv` or `metadata.jsonl` to the images that it describes."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.batch import LITERAL
from ..core.errors import Reject, place
from ..core.summary import Notes
from ..job.job import Job
from ..sources import Chunk, InputFile, Source
from ..sources.path_features import FileCells

NAMES = ("metadata.csv", "metadata.jsonl")
_OWN = "file_name"


@dataclass
class Metadata:
    """The rows of an input's metadata tables. Paths are relative to the input."""

    rows: dict[str, list[FileCells]] = field(default_factory=dict)  # by their image's path
    companions: set[str] = field(default_factory=set)  # named by a column such as mask_file_name
    files: set[str] = field(default_factory=set)
    notes: Notes = field(default_factory=dict)

    def add(self, file: InputFile, source: Source, job: Job) -> bool:
        """Reads a table, unless it has no column `file_name`."""
        notes: Notes = {}
        batches = list(source.read(Chunk(source, (file,), 0, file.size), job.sources, notes))
        if not any(_OWN in batch.columns for batch in batches):
            return False
        self.files.add(file.path)
        self.notes |= notes
        for batch in batches:
            names, spelling = batch.heading.names, batch.heading.spelling
            columns = {names[key]: column.to_pylist() for key, column in batch.columns.items()}
            origins = batch.origins.select(["line", "reason", "message"]).to_pylist()
            for row in np.arange(len(batch)).tolist():
                cells = {name: column[row] for name, column in columns.items()}
                image, origin = cells.pop(names.get(_OWN, ""), None), origins[row]
                reject = None
                if origin["reason"] or not image:
                    message = origin["message"] or f"The row has no {_OWN}. Fill it, or remove it."
                    where = place(file.source, origin["line"])
                    reject = Reject(origin["reason"] or "missing_file", f"{where}: {message}")
                file_cells = FileCells(
                    cells, frozenset(), spelling, file.location.parent.path, reject
                )
                self.rows.setdefault(_beside(file, image), []).append(file_cells)
                others = (cell for name, cell in cells.items() if name.endswith(f"_{_OWN}"))
                self.companions.update(_beside(file, cell) for cell in others if cell)
        return True

    def described(self, file: InputFile) -> Iterator[InputFile]:
        """The image once for each of its rows, which are then used up."""
        own = file.file_cells or FileCells({})
        for row in self.rows.pop(file.path):
            yield file._replace(file_cells=replace(row, cells={**own.cells, **row.cells}))


def _beside(table: InputFile, name: str | None) -> str:
    if not name:
        return table.path
    relative = name.removeprefix(LITERAL).replace("\\", "/")
    return posixpath.normpath(posixpath.join(posixpath.dirname(table.path), relative))
