"""What the formats that are lines of text share: decoding, and cutting between lines."""

import abc
import codecs
import contextlib
import functools
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from schemas.impostors import HEAD_BYTES
from schemas.storage import Location

from ..core.archives import Archived
from ..core.batch import Batch
from ..core.errors import InvalidInput
from ..core.findings import FindingType
from ..core.limits import MAX_ROW_BYTES, most_unpacked, row_too_long, unpacks_too_far
from ..core.suffixes import COMPRESSIONS, suffix_of
from ..core.summary import Notes
from .source import Chunk, InputFile, Source, SourceContext, refuse_impostor

_LINE_END = re.compile(rb"\r\n?|\n")
_BLOCK = 1 << 20
# What a file is, by its first bytes, when its name says that it is a table.
_SIGNATURES = {
    b"PK\x03\x04": "a workbook or a zip archive. End its name in .xlsx, .ods or .zip",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. End its name in .xls",
    b"%PDF-": "a PDF. Give the table that it was made from",
    b"SQLite format 3": "an SQLite database. Export the table as CSV",
    b"\x1f\x8b\x08": "compressed. End its name in .gz",
    b"\x28\xb5\x2f\xfd": "compressed. End its name in .zst",
    b"BZh91AY&SY": "compressed. End its name in .bz2",
}


@dataclass(frozen=True)
class Range:
    """Bytes of a file, cut without looking."""

    start: int
    stop: int


@dataclass(frozen=True)
class Text:
    """A file as UTF-8, or a copy of it that is, and the ranges of it that are to be scanned."""

    file: Location
    size: int
    source: str
    ranges: list[Range]
    is_whole: bool = True
    first_line: int = 1  # 0 if its lines stand for the rows of another format
    notes: tuple[tuple[FindingType, str], ...] = ()  # on how it was made, each with its detail

    def line_start(self, offset: int) -> int:
        """The first start of a line at or after `offset`, or the end of the file."""
        if offset <= 0:
            return 0
        at, step = offset - 1, 1 << 14
        while at < self.size:
            if at - offset > MAX_ROW_BYTES:
                raise row_too_long(f"{self.source}, byte {offset:,}")
            block = self.file.read(at, at + step + 1)  # one more, to see the LF after a CR
            if (match := _LINE_END.search(block)) and match.start() < step:
                return at + match.end()
            at, step = at + step, min(step * 4, 1 << 22)
        return self.size

    def line_ranges(self) -> Iterator[tuple[int, int]]:
        return ((self.line_start(one.start), self.line_start(one.stop)) for one in self.ranges)


class TextSource(Source):
    """A small file is read whole. A large one is scanned in ranges, and then aligned."""

    is_table = is_text = True

    def alone(self, file: InputFile, budget: int) -> bool:
        return file.size > budget or suffix_of(file.path) in COMPRESSIONS

    def cut(self, files: Iterable[InputFile], context: SourceContext) -> Iterator[Chunk]:
        step = context.settings.chunk_bytes
        for chunk in super().cut(files, context):
            file = chunk.files[0]
            if not self.alone(file, step):
                yield chunk
            elif self.is_cut_late(file):
                yield replace(chunk, part=Range(0, file.size))
            else:
                for start in range(0, file.size, step):
                    stop = min(start + step, file.size)
                    yield replace(chunk, cost=stop - start, part=Range(start, stop))

    def is_cut_late(self, file: InputFile) -> bool:
        """Whether `divide` cuts it, since it must first be read from its start."""
        place = file.location
        return _needs_copy(file) or (isinstance(place, Archived) and place.needs_preparing)

    def text_of(self, chunk: Chunk, context: SourceContext) -> Text:
        """The whole of a file that is cut late, as UTF-8."""
        file, step = chunk.files[0], context.settings.chunk_bytes
        if _needs_copy(file) or _is_encoded(file.location, file.stamp):
            return _copied(chunk, context)
        return Text(file.location, file.size, file.source, ranges_of(file.size, step))

    def divide(self, chunk: Chunk, context: SourceContext) -> list[Chunk]:
        if chunk.part is None:
            return [chunk]
        if self.is_cut_late(file := chunk.files[0]):
            text = self.text_of(chunk, context)
        elif not (file.location.is_remote and _is_encoded(file.location, file.stamp)):
            return [chunk]
        elif chunk.part.start:  # it was cut by its stored size, so the first range stands for all
            return []
        else:
            text = _copied(chunk, context)
        parts = (replace(text, ranges=[one]) for one in text.ranges)
        return [replace(chunk, cost=text.size // len(text.ranges), part=part) for part in parts]

    def scan(self, chunk: Chunk, context: SourceContext) -> list[Chunk]:
        if chunk.part is None:
            return [chunk]
        file, text = chunk.files[0], chunk.part
        with reading(file):
            if isinstance(text, Range):
                if not text.start:
                    _require_text(file.location.read(0, HEAD_BYTES), file)
                text = Text(file.location, file.size, file.source, [text])
            return list(self.scan_text(chunk, text, context))

    @abc.abstractmethod
    def scan_text(self, chunk: Chunk, text: Text, context: SourceContext) -> Iterator[Chunk]:
        """A chunk for each of the text's ranges."""

    def head(
        self, chunks: list[Chunk], records: int, context: SourceContext, notes: Notes
    ) -> Iterator[Batch]:
        """Unpacks and scans ever longer starts of the file, until one has the records."""
        chunk, size = chunks[0], 2 * _BLOCK
        while chunk.part is not None:
            scanned = self.scan(replace(chunk, part=_copied(chunk, context, size)), context)
            aligned = sorted(self.align(scanned), key=lambda one: one.sequence)
            copied = context.staged("utf8", chunk.sequence).stat()
            is_whole = copied is None or copied.size < size
            if is_whole or self.count(aligned) > records:
                return (batch for one in aligned for batch in self.read(one, context, notes))
            size *= 4
        return self.read(chunk, context, notes)

    @abc.abstractmethod
    def count(self, aligned: list[Chunk]) -> int:
        """The records in one file's chunks."""


@contextlib.contextmanager
def reading(file: InputFile) -> Iterator[None]:
    """Words the errors that opening and decoding a table can give."""
    try:
        yield
    except UnicodeError as error:
        raise InvalidInput(
            f"{file.source} is not {file.settings.encoding} text "
            f"({getattr(error, 'reason', error)}).\n"
            "Name its encoding with --encoding, such as cp1252, utf-16 or shift_jis."
        ) from None
    except (FileNotFoundError, PermissionError) as error:
        raise InvalidInput(f"{file.source} cannot be read: {error.strerror}.") from None


def whole_text(file: InputFile) -> bytes:
    data = file.location.read()
    _require_text(data, file)
    return data.decode(file.settings.encoding).encode()


def head(data: bytes, offset: int) -> bytes:
    """The data up to the first start of a line at or after `offset`."""
    match = _LINE_END.search(data, offset - 1)
    return data[: match.end()] if match else data


def _require_text(start: bytes, file: InputFile) -> None:
    refuse_impostor(start, file.source)
    others = (one.signatures.items() for one in Source.__subclasses__())
    for signature, sort in itertools.chain(_SIGNATURES.items(), *others):
        if start.startswith(signature):
            raise InvalidInput(f"Shardsmith cannot read {file.source} as text: it is {sort}.")


@functools.lru_cache(maxsize=16)
def _is_encoded(file: Location, stamp: str) -> bool:
    return file.is_encoded


def _needs_copy(file: InputFile) -> bool:
    is_utf8 = codecs.lookup(file.settings.encoding).name in ("utf-8", "utf-8-sig")
    return suffix_of(file.path) in COMPRESSIONS or not is_utf8


def _copied(chunk: Chunk, context: SourceContext, enough: int | None = None) -> Text:
    file, step = chunk.files[0], context.settings.chunk_bytes
    copy, step = context.staged("utf8", chunk.sequence), min(step, _BLOCK) if enough else step
    size, is_whole = 0, True
    with copy.writer(durable=False) as sink:
        for block in text_blocks(file, whole_lines=bool(enough)):
            size += sink.write(block.encode())
            if enough and size >= enough:
                is_whole = False
                break
    return Text(copy, size, file.source, ranges_of(size, step), is_whole)


def ranges_of(size: int, step: int) -> list[Range]:
    return [Range(start, start + step) for start in range(0, max(1, size), step)]


def text_blocks(file: InputFile, whole_lines: bool = False) -> Iterator[str]:
    """Unpacks and decodes a file, a block at a time."""
    compression, size = COMPRESSIONS.get(suffix_of(file.path)), 0
    most = most_unpacked(file.size)
    with reading(file), file.location.open() as raw:
        start = raw.read(HEAD_BYTES)
        refuse_impostor(start, file.source) if compression else _require_text(start, file)
        raw.seek(0)
        stream = pa.CompressedInputStream(raw, compression) if compression else raw
        text = io.TextIOWrapper(stream, file.settings.encoding, newline="")
        try:
            while block := text.read(_BLOCK):
                if (size := size + len(block)) > most:
                    raise unpacks_too_far(file.source)
                yield block + text.readline(MAX_ROW_BYTES) if whole_lines else block
        except OSError as error:
            if error.errno or not compression:  # the disk's fault, not the file's
                raise
            raise InvalidInput(
                f"{file.source} is cut off or is not {compression} data ({error}).\n"
                "Fetch or compress it again."
            ) from None
