"""Folders of images or of audio. They become a table of paths, which an encoder follows."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

import pyarrow as pa

from ..core.batch import Batch, Role
from ..core.suffixes import AUDIO_SUFFIXES, IMAGE_SUFFIXES, suffix_of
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


class _MediaFiles(Source):
    feature: ClassVar[Role]
    suffixes: ClassVar[frozenset[str]]
    reads_files = False
    has_class_folders = True

    def claim(self, path: str, is_named: bool = False) -> Claim:
        return Claim.sure_if(suffix_of(path) in self.suffixes)

    def groups(self, files: Iterable[InputFile], budget: int) -> Iterator[tuple[InputFile, ...]]:
        return super().groups(files, budget * 64)  # Admit shares out the real work

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        sequence = chunk.sequence
        for files in same_folders(chunk.files):
            paths = pa.array([printable(file.location.path) for file in files], pa.string())
            name = self.feature
            yield file_records(files, sequence, {name: paths}, context, {}, {name: name})
            sequence += len(files)


class Images(_MediaFiles):
    noun, feature, suffixes = "image", "image", IMAGE_SUFFIXES


class AudioFiles(_MediaFiles):
    noun, feature, suffixes = "audio file", "audio", AUDIO_SUFFIXES
