"""`.npy` and `.npz` files, as a record for each row or a record for each file."""

import contextlib
import errno
import itertools
import math
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa

from schemas.dtypes import numpy_dtype
from schemas.errors import listed, quoted
from schemas.impostors import HEAD_BYTES, impostor
from schemas.storage import overlapped

from ..core import file_ranges
from ..core.arrow import Array, allocate
from ..core.batch import Batch, Heading, column_keys, make_origins
from ..core.errors import InvalidInput, Reject
from ..core.hashing import shuffle_keys
from ..core.limits import check_record_size
from ..core.suffixes import ARRAY_SUFFIXES, suffix_of
from ..core.summary import Notes
from ..parsing.arrays import ARRAY, Header, load_array, read_header, rows_column
from .source import (
    GROUP_BITS,
    Chunk,
    Claim,
    InputFile,
    Source,
    SourceContext,
    file_records,
    printable,
)

_FEW = 16  # more files than this are a collection of samples, not the columns of one table
_MAX_ROWS = 1 << 17  # in a chunk: narrow rows cost far more as records than they do in the file
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


@dataclass(frozen=True)
class ArrayColumn:
    """One array, whose rows are one feature's values."""

    name: str
    file: InputFile  # a .npy file
    header: Header


@dataclass(frozen=True)
class RowRange:
    columns: tuple[ArrayColumn, ...]
    start: int
    stop: int


@dataclass(frozen=True)
class Joined:
    """Files whose rows make records together, and that are yet to be cut."""

    names: tuple[str, ...]  # a feature's name for each .npy file


class Arrays(Source):
    noun = "array"
    has_class_folders = True

    def claim(self, path: str, is_named: bool = False) -> Claim:
        return Claim.sure_if(suffix_of(path) in ARRAY_SUFFIXES)

    def cut(self, files: Iterable[InputFile], context: SourceContext) -> Iterator[Chunk]:
        rest = iter(files)
        first = list(itertools.islice(rest, _FEW + 1))
        files = itertools.chain(first, rest)
        if (context.settings.array_records or _guess_records(first)) == "files":
            yield from super().cut(files, context)
            return
        for number, (group, names) in enumerate(_tables(files)):
            cost = sum(file.size for file in group)
            yield Chunk(self, group, number << GROUP_BITS, cost, Joined(names))

    def scan(self, chunk: Chunk, context: SourceContext) -> list[Chunk]:
        if chunk.part is None:
            return [chunk]
        columns = tuple(_columns(chunk, context))
        rows = _common_length(columns)
        row_bytes = max(1, sum(column.header.num_bytes for column in columns) // max(1, rows))
        with _whole_input(chunk.files[0]):
            check_record_size(row_bytes)
        step = min(_MAX_ROWS, max(1, context.settings.chunk_bytes // row_bytes))
        parts = [RowRange(columns, at, min(rows, at + step)) for at in range(0, max(1, rows), step)]
        return [
            Chunk(self, chunk.files, chunk.sequence + p.start, (p.stop - p.start) * row_bytes, p)
            for p in parts
        ]

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        if chunk.part is not None:
            yield _read_rows(chunk, context)
            return

        def record(place: int) -> Batch:
            file = chunk.files[place]
            try:
                columns = {name: rows_column(a[None]) for name, a in _load(file).items()}
                rejects = {}
            except Reject as reject:
                columns, rejects = {}, {0: reject.as_sentence()}
            return file_records([file], chunk.sequence + place, columns, context, rejects, {})

        yield from overlapped(record, range(len(chunk.files)), chunk.is_remote)


@contextlib.contextmanager
def _members(file: InputFile) -> Iterator[Iterator[tuple[str, IO[bytes], int]]]:
    """Each array in a file: its key, its `.npy` bytes as a stream, and their number."""
    try:
        with file.location.open() as stream:
            if found := impostor(stream.read(HEAD_BYTES)):
                raise Reject("bad_array", f"it is {found}.")
            stream.seek(0)
            if suffix_of(file.path) == ".npy":
                yield iter([("array", stream, file.size)])
                return
            with zipfile.ZipFile(stream) as archive:
                if not archive.infolist():
                    raise zipfile.BadZipFile("it holds no array")
                yield (
                    (member.filename.removesuffix(".npy"), archive.open(member), member.file_size)
                    for member in archive.infolist()
                )
    except _ZIP_ERRORS as error:
        cause = error.__context__
        # zipfile calls a file damaged if the storage fails, or if an offset in it is negative.
        if isinstance(cause, OSError) and cause.errno != errno.EINVAL:
            raise cause from None
        raise Reject("bad_array", f"the .npz file is damaged ({error}). Save it again.") from None
    except FileNotFoundError:
        raise Reject("missing_file", "there is no such file. Restore it.") from None
    except PermissionError:
        raise Reject("unreadable_file", "it may not be read. Allow it.") from None


def _load(file: InputFile) -> dict[str, Array]:
    arrays, total = {}, 0
    with _members(file) as members:
        for name, stream, size in members:
            check_record_size(total := total + size)
            arrays[name] = load_array(stream.read())
    return arrays


def _headers(file: InputFile) -> dict[str, Header]:
    with _members(file) as members:
        return {name: read_header(stream, size) for name, stream, size in members}


@contextlib.contextmanager
def _whole_input(file: InputFile) -> Iterator[None]:
    """A fault in a file that holds many records stops the build."""
    try:
        yield
    except Reject as reject:
        raise InvalidInput(f"{file.source}: {reject.message}") from None


def _guess_records(files: Sequence[InputFile]) -> str:
    """Says whether a record is a row or a file, and asks if both are likely."""
    if len(files) == 1 and files[0].named:
        return "rows"
    named = all(file.named for file in files)
    if any(file.label for file in files) or (len(files) > _FEW and not named):
        return "files"
    try:
        headers = [_headers(file) for file in files]
    except Reject:
        return "rows" if named and len(files) <= 2 else "files"
    shapes = {h.shape for arrays in headers for h in arrays.values()}
    forms = {frozenset((k, h.dtype.name, len(h.shape)) for k, h in a.items()) for a in headers}
    if () in shapes:
        return "files"
    one_length = len({shape[0] for shape in shapes}) == 1
    repeated = len(set(map(_stem, files))) < len(files)
    if len(forms) > 1:  # as samples they would not fit one schema
        numbered = len({_unnumbered(file) for file in files}) == 1
        return "rows" if named or ((one_length or repeated) and not numbered) else "files"
    like_columns = one_length and len(shapes) > 1 and len(set(map(_unnumbered, files))) > 1
    if named or like_columns or len(files) == len({file.split for file in files}):
        raise InvalidInput(
            f"{listed(file.source for file in files[:3])}: each file could be one record, or "
            "hold a record in each row.\nSay which, with --array_records files or "
            "--array_records rows."
        )
    return "files"


def _stem(file: InputFile) -> str:
    """The file's name without its suffix or its split: x_train.npy in train gives x."""
    stem = printable(file.location.name)[:-4]
    return re.sub(f"(?i)^{file.split}[_-]|[_-]{file.split}$", "", stem) if file.split else stem


def _unnumbered(file: InputFile) -> str:
    return re.sub(r"[_. -]*[0-9]+(-of-[0-9]+)?", "", _stem(file)) or "array"


def _tables(files: Iterable[InputFile]) -> Iterator[tuple[tuple[InputFile, ...], tuple[str, ...]]]:
    """The `.npy` files of one folder are joined by row, unless they are numbered parts."""
    folders: dict[tuple[str | None, str], list[InputFile]] = {}
    for file in files:
        if suffix_of(file.path) == ".npz":
            yield (file,), ("",)
        else:
            folders.setdefault((file.split, file.location.parent.path), []).append(file)
    everything = [file for group in folders.values() for file in group]
    parts = len(set(map(_unnumbered, everything))) == 1 and len(set(map(_stem, everything))) > 1
    by_split: dict[str | None, list[InputFile]] = {}
    for file in everything:
        by_split.setdefault(file.split, []).append(file)
    if len(by_split) > 1 and all(_stem(file).lower() == file.split for file in everything):
        yield from (((file,), ("array",)) for file in everything)  # as train.npy and test.npy
        return
    if parts:
        yield from (((file,), (_unnumbered(file),)) for file in everything)
        return
    distinct = all(len(set(map(_stem, group))) == len(group) for group in by_split.values())
    for group in by_split.values() if distinct else folders.values():
        yield tuple(group), tuple(map(_stem, group))


def _columns(chunk: Chunk, context: SourceContext) -> Iterator[ArrayColumn]:
    """Unpacks a `.npz` file into staging, since a zip member cannot be read in slices."""
    for file, name in zip(chunk.files, chunk.part.names, strict=True):
        with _whole_input(file):
            headers = _headers(file)
            if suffix_of(file.path) == ".npy":
                yield ArrayColumn(name, file, headers["array"])
                continue
            with _members(file) as members:
                for place, (key, stream, size) in enumerate(members):
                    copy = context.staged("unpacked", chunk.sequence + place)
                    with copy.writer(durable=False) as sink:
                        while block := stream.read(1 << 22):
                            sink.write(block)
                    yield ArrayColumn(
                        key, InputFile(copy, file.path, file.source, size), headers[key]
                    )


def _common_length(columns: Sequence[ArrayColumn]) -> int:
    lengths = {column.header.shape[:1] for column in columns}
    if len(lengths) > 1 or () in lengths:
        shapes = ", ".join(f"{quoted(c.name)} is {c.header.shape}" for c in columns[:_FEW])
        raise InvalidInput(
            f"{columns[0].file.source}: arrays that are joined by row must be equally long, but "
            f"{shapes}.\nSave one file for each split, or make each file one record with "
            "--array_records files."
        )
    return columns[0].header.shape[0]


def _read_rows(chunk: Chunk, context: SourceContext) -> Batch:
    part: RowRange = chunk.part
    names, values = column_keys([column.name for column in part.columns]), []
    for column in part.columns:
        with _whole_input(column.file):
            values.append(rows_column(_slice(column, part.start, part.stop)))
    file, rows = chunk.files[0], np.arange(part.start, part.stop)
    columns = dict(zip(names, values, strict=True))
    ranges = {
        key: own
        for key, column in zip(names, part.columns, strict=True)
        if columns[key].type == ARRAY and (own := _file_ranges(column, rows)) is not None
    }
    keys = shuffle_keys(context.settings.seed, file.path, rows)
    origins = make_origins([file.source], rows, chunk.sequence, keys, {})
    return Batch(Heading(names, file.split), columns, origins, ranges=ranges)


def _file_ranges(column: ArrayColumn, rows: Array) -> pa.Array | None:
    """Returns references to these rows, if the file holds them just as they are stored."""
    header, file = column.header, column.file
    size = math.prod(header.shape[1:]) * header.dtype.itemsize
    first = file_ranges.file_range(file.location, file.stamp, header.start, size)
    if first is None or header.fortran or header.dtype != numpy_dtype(header.dtype.name):
        return None
    return pa.array(
        [first | {"start": at} for at in header.start + rows * size], file_ranges.FILE_RANGE
    )


def _slice(column: ArrayColumn, start: int, stop: int) -> Array:
    header, location = column.header, column.file.location
    shape = (stop - start, *header.shape[1:])
    size, cells = header.dtype.itemsize, math.prod(header.shape[1:])
    if not header.fortran:
        data = allocate((stop - start) * cells * size)
        location.read_into([(header.start + start * cells * size, data.data)])
        return np.frombuffer(data, header.dtype).reshape(shape)
    pieces = []
    with location.open() as stream:  # in Fortran order, each cell's rows lie together
        for cell in range(cells):
            stream.seek(header.start + (cell * header.shape[0] + start) * size)
            pieces.append(stream.read((stop - start) * size))
    return np.frombuffer(b"".join(pieces), header.dtype).reshape(shape, order="F")
