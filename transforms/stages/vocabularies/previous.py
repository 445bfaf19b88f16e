"""Finds the vocabulary whose order a build keeps, and reads it in pieces."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from schemas import documents
from schemas.errors import DamagedFile, quoted
from schemas.storage import Location
from schemas.version import layout, log
from schemas.version.integrity import file_sha256
from schemas.version.manifest import Manifest, VocabularyFiles

from ...core import work_sizes
from ...core.errors import InvalidInput
from ...job.job import Job

NO_PLACE = 1 << 62  # after every place that a value has
_ROW_BYTES = 24  # of a value's offset, count and place


@dataclass(frozen=True)
class Piece:
    """Some row groups of a version's file of counts."""

    file: Location
    groups: range
    first_place: int | None  # None for values that the vocabulary left out
    cost: int

    def table(self, schema: pa.Schema, with_counts: bool) -> pa.Table:
        """Without counts, since those of a full build start from 0."""
        with self.file.open() as stream:
            stored = pq.ParquetFile(stream).read_row_groups(self.groups, use_threads=False)
        rows, first = len(stored), self.first_place
        places = np.full(rows, NO_PLACE) if first is None else np.arange(first, first + rows)
        counts = stored["count"] if with_counts else np.zeros(rows, np.int64)
        return pa.table([stored["value"], counts, places], schema.names).cast(schema)


@dataclass(frozen=True)
class Previous:
    pieces: tuple[Piece, ...] = ()
    size: int = 0
    lost: str = ""  # why its order cannot be kept, as the end of a sentence


def find_previous(feature: str, column: str, is_text: bool, job: Job) -> Previous:
    former = job.inherited.feature_of(column)
    for folder, manifest in _full_versions(job):
        for name in (former.name if former else feature), feature:
            if files := manifest.vocabularies.get(name):
                return _open(feature, folder, files, manifest.files, is_text, job)
    return Previous()


def _full_versions(job: Job) -> Iterator[tuple[Location, Manifest]]:
    """The newest first. One build without the flag should not cost a model its ids."""
    last = job.previous.number if job.previous else 0
    entries = (one for one in reversed(log.entries(job.layout)) if one.number <= last)
    for version in dict.fromkeys(one.version for one in entries):
        folder = job.layout.version(version)
        try:
            manifest = documents.load(Manifest, folder / layout.MANIFEST)
        except DamagedFile:  # or pruned
            continue
        if not manifest.partial:
            yield folder, manifest


def _open(
    feature: str,
    folder: Location,
    files: VocabularyFiles,
    sums: dict[str, str],
    is_text: bool,
    job: Job,
) -> Previous:
    def is_whole(name: str) -> bool:
        return bool((folder / name).stat()) and file_sha256(folder / name) == sums.get(name)

    if not is_whole(files.counts):
        if job.settings.force:
            return Previous(size=files.size, lost="its file is damaged")
        raise InvalidInput(
            f"The earlier vocabulary of {quoted(feature)} is damaged: {folder / files.counts}.\n"
            "Restore the file, or give --force to number the values anew."
        )
    with (folder / files.counts).open() as stream:
        if not is_text and not pa.types.is_integer(pq.read_schema(stream).field("value").type):
            return Previous(size=files.size, lost="it lists text, and the values are now integers")
    pieces = list(_pieces(folder / files.counts, True))
    if job.appended_to and files.rest and is_whole(files.rest):
        pieces += _pieces(folder / files.rest, False)
    elif job.appended_to:
        job.decline("a file of the previous version is damaged")
    return Previous(tuple(pieces), files.size)


def _pieces(file: Location, are_placed: bool) -> Iterator[Piece]:
    with file.open() as stream:
        metadata = pq.read_metadata(stream)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    places = np.cumsum([0, *(one.num_rows for one in groups)])
    sizes = np.cumsum([0, *(one.total_byte_size for one in groups)]) + places * _ROW_BYTES
    starts = np.unique(sizes[:-1] // (work_sizes.COUNTED_BYTES // 4), return_index=True)[1]
    for start, stop in itertools.pairwise([*starts.tolist(), len(groups)]):
        first = int(places[start]) if are_placed else None
        yield Piece(file, range(start, stop), first, int(sizes[stop] - sizes[start]))
