"""Documents: a record for each file, or for each line."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from schemas.impostors import HEAD_BYTES, impostor
from schemas.storage import Location, overlapped

from ..core.batch import Batch, make_origins
from ..core.errors import Reject
from ..core.findings import FindingType
from ..core.hashing import shuffle_keys
from ..core.limits import MAX_ROW_BYTES
from ..core.suffixes import COMPRESSIONS, content_suffix, suffix_of
from ..core.summary import Notes, Seen, note
from .source import (
    EMPTY_FILE,
    Chunk,
    Claim,
    InputFile,
    Source,
    SourceContext,
    file_records,
    same_folders,
)
from .text import Text, TextSource, reading, text_blocks, whole_text

EMPTY_TEXT = FindingType(
    "empty_text",
    "warning",
    "The text is blank in {some_files}, and is stored so. Remove them, if that is not meant.",
)
BLANK_LINES = FindingType("blank_lines", "note", "Blank lines are no records, as at {place}.")

_SUFFIXES = (".txt", ".md")
_LEGAL = re.compile("(?i:licen[cs]e)|COPYING|NOTICE")  # which lie beside the documents
_BOM = "\ufeff"


class Texts(Source):
    noun = "text file"
    has_class_folders = True

    def claim(self, path: str, is_named: bool = False) -> Claim:
        is_legal = _LEGAL.fullmatch(path.rpartition("/")[2].partition(".")[0])
        return Claim.sure_if(content_suffix(path) in _SUFFIXES and not is_legal)

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        sequence = chunk.sequence
        for files in same_folders(chunk.files):
            found = list(overlapped(_document, files, chunk.is_remote))
            rejects = {row: one for row, one in enumerate(found) if isinstance(one, Reject)}
            for row, one in enumerate(found):
                if isinstance(one, str) and (not one or one.isspace()):
                    note(notes, EMPTY_TEXT, Seen(1, sequence + row, files[row].source))
            texts = pa.array([v if isinstance(v, str) else None for v in found], pa.large_string())
            yield file_records(files, sequence, {"text": texts}, context, rejects, {"text": "text"})
            sequence += len(files)


def _document(file: InputFile) -> str | Reject:
    too_long = Reject(
        "record_size",
        f"The text is larger than {MAX_ROW_BYTES >> 20} MiB. Cut it up, or give --layout lines.",
    )
    if file.size > MAX_ROW_BYTES:
        return too_long
    if suffix_of(file.path) in COMPRESSIONS:
        blocks, size = [], 0
        for block in text_blocks(file):
            blocks.append(block)
            if (size := size + len(block)) > MAX_ROW_BYTES:
                return too_long
        return "".join(blocks).removeprefix(_BOM)
    try:
        return decoded(file.location.read(), file.settings.encoding)
    except FileNotFoundError:
        return Reject("missing_file", "There is no such file. Restore it.")
    except PermissionError:
        return Reject("unreadable_file", "The file may not be read. Allow it.")
    except Reject as reject:
        return reject.as_sentence()


def decoded(data: bytes, encoding: str) -> str:
    """A document's text, with its own line ends."""
    if data.startswith(b"version ") and (found := impostor(data[:HEAD_BYTES])):
        raise Reject("bad_text", f"it is {found}.")
    try:
        text = data.decode(encoding)
        if "\0" in text:
            raise UnicodeError("it holds NUL bytes, as UTF-16 does")
    except UnicodeError as error:
        raise Reject(
            "bad_text",
            f"it is not {encoding} text ({getattr(error, 'reason', error)}). Convert it, or name "
            "the encoding of all files with --encoding.",
        ) from None
    return text.removeprefix(_BOM)


@dataclass(frozen=True)
class _Range:
    """Whole lines of a file."""

    text: Location
    start: int
    stop: int
    num_lines: int
    num_records: int
    line: int = 1
    position: int = 0  # how many records come before


class Lines(TextSource):
    noun = "line file"
    is_table, has_class_folders = False, True

    def scan_text(self, chunk: Chunk, text: Text, context: SourceContext) -> Iterator[Chunk]:
        for start, stop in text.line_ranges():
            lines = _lines(text.file.read(start, stop), start)
            records = sum(1 for line in lines if line.strip())
            yield replace(chunk, part=_Range(text.file, start, stop, len(lines), records))

    def align(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        if chunks[0].part is None:
            return list(chunks)
        aligned, line, position = [], 1, 0
        for chunk in sorted(chunks, key=lambda chunk: (chunk.part.start, chunk.part.stop)):
            part: _Range = replace(chunk.part, line=line, position=position)
            cost = part.stop - part.start
            aligned.append(replace(chunk, sequence=chunk.sequence + position, cost=cost, part=part))
            line, position = line + part.num_lines, position + part.num_records
        return [chunk for chunk in aligned if chunk.part.num_records] or aligned[:1]

    def count(self, aligned: list[Chunk]) -> int:
        return sum(chunk.part.num_records for chunk in aligned)

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        sequence, part = chunk.sequence, chunk.part
        line, position = (part.line, part.position) if part else (1, 0)

        def fetch(file: InputFile) -> list[bytes]:
            with reading(file):
                data = part.text.read(part.start, part.stop) if part else whole_text(file)
                if "\0" in data.decode():
                    raise UnicodeError("it holds NUL bytes, as UTF-16 does")
                return _lines(data, part.start if part else 0)

        fetched = overlapped(fetch, chunk.files, chunk.is_remote)
        for file, lines in zip(chunk.files, fetched, strict=True):
            is_text = np.array([bool(text.strip()) for text in lines], bool)
            if not len(rows := np.flatnonzero(is_text)):
                note(notes, EMPTY_FILE, Seen(1, sequence, file.source))
                continue
            if not is_text.all():
                first = int(is_text.argmin())
                before = sequence + first  # the next record's, so the first in any chunking
                note(notes, BLANK_LINES, Seen(0, before, file.source, line + first))
            texts = pa.array(lines, pa.large_binary()).take(rows).cast(pa.large_string())
            one = file_records([file], sequence, {"text": texts[:1]}, context, {}, {"text": "text"})
            columns = {
                key: pa.repeat(own[0], len(rows))
                for key, own in one.columns.items()
                if key != "text"
            }
            rejects = dict.fromkeys(range(len(rows)), one.rejects()[0]) if one.rejects() else {}
            keys = shuffle_keys(context.settings.seed, file.path, np.arange(len(rows)) + position)
            origins = make_origins([file.source], rows + line, sequence, keys, rejects)
            yield Batch(one.heading, {"text": texts} | columns, origins)
            sequence += len(rows)


def _lines(data: bytes, offset: int) -> list[bytes]:
    return (data if offset else data.removeprefix(codecs.BOM_UTF8)).splitlines()
