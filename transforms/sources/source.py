"""What a build asks of an input format."""

import abc
import enum
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from schemas.impostors import impostor
from schemas.storage import InputChanged, Location

from ..core.archives import Archived
from ..core.batch import Batch, Heading, Role, column_keys, make_origins
from ..core.errors import InvalidInput, Reject
from ..core.findings import FindingType
from ..core.hashing import path_state, split_mix
from ..core.limits import check_record_size
from ..core.packing import Packed
from ..core.staging import staged_file
from ..core.summary import Notes
from ..settings import Settings
from ..settings.inputs import FileSettings
from .path_features import FileCells, with_file_cells, with_paths

EMPTY_FILE = FindingType("empty_file", "warning", "No rows in {some_files}. Check what wrote them.")

# A record's sequence number is its group's number, then this many bits for its place there.
GROUP_BITS = 40
SORT_BITS = 59  # above these is the number of its source, where a build has several
MAX_GROUP_FILES = 2048  # keeps a chunk's description to a few hundred kB


@dataclass(frozen=True)
class SourceContext:
    """What a source is told of its build."""

    settings: Settings
    staging: Location

    def staged(self, step: str, sequence: int) -> Location:
        return staged_file(self.staging, step, sequence)


class InputFile(NamedTuple):
    location: Location
    path: str  # relative to its input argument
    source: str  # as the user would type it
    size: int
    stamp: str = ""
    named: bool = False  # given by its own name, not found in a folder
    split: str | None = None
    label: str | None = None
    among_classes: bool = False  # other files of its split are in class folders
    settings: FileSettings = FileSettings()
    file_cells: FileCells | None = None
    parts: tuple[str, ...] = ()  # the suffixes of its files, if it is a WebDataset's sample


class _Packed(Sequence[InputFile]):
    """A chunk passes several stages that never look at its files."""

    def __init__(self, packed: Packed[tuple[InputFile, ...]]) -> None:
        self._packed = packed

    @functools.cached_property
    def _files(self) -> tuple[InputFile, ...]:
        return self._packed.unpack()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Packed, (self._packed,)

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, place: Any) -> Any:
        return self._files[place]


@dataclass(frozen=True)
class Chunk:
    """A unit of work: some whole files, or a part of one."""

    source: "Source"
    files: Sequence[InputFile]
    sequence: int  # of its first record
    cost: int  # in bytes of input
    part: Any = None  # the source's own description of the part

    @property
    def is_remote(self) -> bool:
        return any(file.location.is_remote for file in self.files)

    @property
    def group(self) -> int:
        """The number that all parts of one file share."""
        return self.sequence >> GROUP_BITS

    def prepare(self) -> None:
        """Checks and unpacks the large members of zips, before workers read parts of them."""
        for file in self.files if self.source.reads_files else ():
            if isinstance(file.location, Archived):
                file.location.prepare()

    def require_unchanged(self) -> None:
        """Raises if a file is no longer as it was listed, since its chunks may not fit together."""
        if self.source.reads_files and not (self.is_remote and self.part is None):
            for file in self.files:  # an object that is read in one request is always whole
                now = file.location.stat()
                if file.stamp and (now and now.stamp) != file.stamp:
                    raise InputChanged(file.source)


class Claim(enum.IntEnum):
    """How sure a source is that a file is in its format. The surest claim in an input wins."""

    NONE = 0
    LAST_RESORT = 1  # the user named the file, and it could be anything
    LIKELY = 2
    SURE = 3

    @classmethod
    def sure_if(cls, fits: bool) -> "Claim":
        return cls.SURE if fits else cls.NONE


class Source(abc.ABC):
    """Recognises a format's files, cuts them into chunks, and reads a chunk as batches."""

    noun: ClassVar[str]  # what messages call its files
    reads_files: ClassVar[bool] = True  # False if its records only name them
    is_table: ClassVar[bool] = False  # its rows may name files; its folders are no classes
    has_class_folders: ClassVar[bool] = False  # a file's folder can be its record's class
    is_text: ClassVar[bool] = False
    # The format's first bytes, and what to tell a user who has such a file under a table's name.
    signatures: ClassVar[Mapping[bytes, str]] = {}

    def claim(self, path: str, is_named: bool = False) -> Claim:
        """`is_named` says that the user gave this very file, and not a folder above it."""
        return Claim.NONE

    def noun_of(self, chunk: Chunk) -> str:
        return self.noun

    def recognizes(self, head: bytes) -> bool:
        """Whether a file that starts with these bytes, once unpacked, is in this format."""
        return False

    def records(self, files: Iterable[InputFile]) -> Iterable[InputFile]:
        """One input's files, of which a format may take several as one."""
        return files

    def cut(self, files: Iterable[InputFile], context: SourceContext) -> Iterator[Chunk]:
        """Chunks of similar cost, in the files' order."""
        for number, group in enumerate(self.groups(files, context.settings.chunk_bytes)):
            cost = sum(file.size for file in group)
            yield Chunk(self, _Packed(Packed(group)), number << GROUP_BITS, cost)

    def divide(self, chunk: Chunk, context: SourceContext) -> list[Chunk]:
        """Cuts a file that must first be opened or unpacked, so that many may scan it."""
        return [chunk]

    def scan(self, chunk: Chunk, context: SourceContext) -> list[Chunk]:
        """Learns what `align` needs, for a format that cannot be cut without reading it."""
        return [chunk]

    def align(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        """Moves the cuts between one file's scanned chunks to record boundaries."""
        return list(chunks)

    @abc.abstractmethod
    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        """The chunk's records in order. What the user should hear of goes in `notes`."""

    def skipped(self, notes: Notes) -> int:
        """How many files `read` has left out, by the notes that it made."""
        return 0

    def complete(self, batch: Batch, chunk: Chunk, context: SourceContext) -> Iterator[Batch]:
        """A batch that `read` gave, with what its files' paths and settings add."""
        if not len(batch):
            return
        files = chunk.files
        if len(files) > 1 and not self.is_table and batch.origins["line"].null_count:
            files = files[batch.sequence - chunk.sequence :][: len(batch)]  # a record for each
        else:
            source = batch.source(0)
            files = (next((file for file in files if file.source == source), files[0]),)
        for part in with_file_cells(batch, [(file.file_cells, file.settings) for file in files]):
            templates = files[(part.sequence - batch.sequence) % len(files)].settings.path_template
            yield with_paths(part, templates, dict(context.settings.type)) if templates else part

    def head(
        self, chunks: list[Chunk], records: int, context: SourceContext, notes: Notes
    ) -> Iterator[Batch]:
        """Reads one group's chunks in turn. The caller may stop after this many records."""
        parts = (part for chunk in chunks for part in self.divide(chunk, context))
        aligned = self.align([scanned for part in parts for scanned in self.scan(part, context)])
        for chunk in sorted(aligned, key=lambda chunk: chunk.sequence):
            yield from self.read(chunk, context, notes)

    def alone(self, file: InputFile, budget: int) -> bool:
        return file.size > budget

    def groups(self, files: Iterable[InputFile], budget: int) -> Iterator[tuple[InputFile, ...]]:
        """Gathers small files up to `budget` bytes, and leaves each large one alone."""
        group: list[InputFile] = []
        size = 0
        for file in files:
            cost = budget + 1 if self.alone(file, budget) else file.size
            if group and (size + cost > budget or len(group) == MAX_GROUP_FILES):
                yield tuple(group)
                group, size = [], 0
            group.append(file)
            size += cost
        if group:
            yield tuple(group)


def file_records(
    files: Sequence[InputFile],
    sequence: int,
    columns: Mapping[str, pa.Array],
    context: SourceContext,
    rejects: Mapping[int, Reject],
    roles: Mapping[str, Role],
) -> Batch:
    """One record for each file, with its class folder and path beside `columns`.

    The files must be alike by `same_folders`.
    """
    rejects, own = dict(rejects), {}
    for row, file in enumerate(files):
        if printable(file.path) != file.path:
            rejects[row] = Reject("bad_name", "The file's name is not UTF-8. Rename it.")
        elif file.among_classes and file.label is None:
            message = "The file is beside the class folders, so it has no class. Move it into one."
            rejects[row] = Reject("no_class", message)
        try:
            check_record_size(file.size)
        except Reject as reject:
            rejects[row] = reject.as_sentence()
    if files[0].among_classes:
        own["label"] = pa.array([printable(file.label or "") for file in files], pa.large_string())
    own["path"] = pa.array([printable(file.path) for file in files], pa.large_string())
    for name in columns:
        if name.casefold() in own:
            raise InvalidInput(
                f'{files[0].source} has a key "{name}", and Shardsmith gives that name to each '
                "file's own class or path. Rename the key."
            )
    names = column_keys([*columns, *own])
    all_roles: dict[str, Role] = {**roles, "path": "path"}
    if "label" in own:
        all_roles["label"] = "label"
    states = np.array([path_state(context.settings.seed, file.path) for file in files], np.uint64)
    keys = split_mix(states, np.zeros(1))
    return Batch(
        Heading(names, files[0].split, roles=all_roles),
        dict(zip(names, [*columns.values(), *own.values()], strict=True)),
        make_origins([file.source for file in files], None, sequence, keys, rejects),
    )


def refuse_impostor(head: bytes, source: str) -> None:
    if found := impostor(head):
        raise InvalidInput(f"{source} is {found}.")


def same_folders(files: Iterable[InputFile]) -> Iterator[list[InputFile]]:
    """Runs of files that go to the same split and are labelled alike."""
    for _, run in itertools.groupby(files, lambda file: (file.split, file.among_classes)):
        yield list(run)


def printable(path: str) -> str:
    """The path, with any bytes that are not UTF-8 written as escapes."""
    if path.isascii():
        return path
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")
