"""Folders of images. They become a table of paths, which the image encoder follows."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from ..core.batch import Batch
from ..core.suffixes import IMAGE_SUFFIXES, suffix_of
from ..core.summary import Notes
from .source import (
    Chunk,
    Claim,
    InputFile,
    Source,
    SourceContext,
    file_records,
    printable,
    same_folders,
)


class Images(Source):
    noun = "image"
    reads_files = False
    has_class_folders = True

    def claim(self, path: str, is_named: bool = False) -> Claim:
        return Claim.sure_if(suffix_of(path) in IMAGE_SUFFIXES)

    def groups(self, files: Iterable[InputFile], budget: int) -> Iterator[tuple[InputFile, ...]]:
        return super().groups(files, budget * 64)  # Admit shares out the real work

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        sequence = chunk.sequence
        for files in same_folders(chunk.files):
            paths = pa.array([printable(file.location.path) for file in files], pa.string())
            yield file_records(files, sequence, {"image": paths}, context, {}, {"image": "image"})
            sequence += len(files)
