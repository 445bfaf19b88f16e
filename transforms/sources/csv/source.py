"""Cuts tables at true record boundaries, and reads the chunks.

A range of a file that starts a line is either inside quotes or outside, and cannot tell which.
So each range is scanned both ways, in parallel, and `align` follows the file from its top.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from schemas.errors import quoted
from schemas.storage import Location, overlapped

from ...core.batch import Batch, Heading, Role, column_keys, make_origins
from ...core.errors import Reject, place
from ...core.findings import FindingType
from ...core.hashing import shuffle_keys
from ...core.limits import MAX_ROW_BYTES, row_too_long
from ...core.suffixes import TABLE_SUFFIXES, content_suffix
from ...core.summary import Notes, Seen, note
from ..source import EMPTY_FILE, Chunk, Claim, InputFile, SourceContext
from ..text import Text, TextSource, head, reading, whole_text
from .dialect import SAMPLE_BYTES, Dialect, detect
from .parser import parse, unclosed_quote
from .scanner import RecordBounds, Scanner

SPACES_TRIMMED = FindingType(
    "spaces_trimmed", "note", "Spaces around cells were removed, as in {source}. Quotes keep them."
)
BARE_NA = FindingType(
    "bare_na",
    "note",
    "NA without quotes is read as missing, as R writes it, in {source}. To choose the words for "
    "that, give --null.",
)

_TOTALS = re.compile(r"(?i)((grand |sub)?totals?|sum):?")
# Each column of a chunk costs as much as parsing this many bytes, so a wide table's are larger.
_COLUMN_BYTES, _WIDEST_CHUNK = 16 << 10, 48 << 20
_DIGIT = re.compile("[0-9]")


@dataclass(frozen=True)
class RangeScan:
    """What a range holds, given whether it starts inside quotes."""

    records: int
    boundary: tuple[int, int] | None
    last_line: int | None  # where its last record starts
    num_lines: int
    ends_inside: bool

    @classmethod
    def of(cls, records: RecordBounds) -> "RangeScan":
        last = int(records.lines[-1]) if len(records) else None
        return cls(len(records), records.boundary, last, records.num_lines, records.ends_inside)


@dataclass(frozen=True)
class Scanned:
    text: Location
    dialect: Dialect
    start: int
    stop: int
    outcomes: tuple[RangeScan, RangeScan]  # from outside quotes, and from inside
    is_whole: bool  # else the text is only the start of the file


@dataclass(frozen=True)
class Aligned:
    """Whole records."""

    text: Location
    dialect: Dialect
    start: int
    stop: int
    line: int
    position: int  # how many records come before
    file_records: int | None = None  # None if these are all of them


class Csv(TextSource):
    noun = "table"

    def claim(self, path: str, is_named: bool = False) -> Claim:
        if content_suffix(path) in TABLE_SUFFIXES:
            return Claim.SURE
        return Claim.LAST_RESORT if is_named else Claim.NONE

    def scan_text(self, chunk: Chunk, text: Text, context: SourceContext) -> Iterator[Chunk]:
        file = chunk.files[0]
        dialect = _dialect_of(file, text, context)
        if dialect is None:
            yield replace(chunk, files=(), part=None)
            return
        for ends in text.line_ranges():
            start, stop = (max(dialect.start, end) for end in ends)
            scanner = Scanner(*dialect.notation.in_place(text.file.read(start, stop)))
            outcomes = RangeScan.of(scanner.records(False)), RangeScan.of(scanner.records(True))
            part = Scanned(text.file, dialect, start, stop, outcomes, text.is_whole)
            yield replace(chunk, part=part)

    def count(self, aligned: list[Chunk]) -> int:
        return aligned[-1].part.file_records if aligned and aligned[-1].part else 0

    def align(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        chunk = chunks[0]
        if chunk.part is None:
            return [chunk]
        ranges: list[Scanned] = sorted((c.part for c in chunks), key=lambda r: (r.start, r.stop))
        text, dialect, source = ranges[0].text, ranges[0].dialect, chunk.files[0].source
        width = len(dialect.names)
        least = min(_WIDEST_CHUNK, width * _COLUMN_BYTES) if width > 250 else 0
        cuts = {dialect.start: (dialect.line, 0)}
        inside, line, position, last_line = False, dialect.line, 0, dialect.line
        for part in ranges:
            found = part.outcomes[inside]
            if found.boundary and part.start - next(reversed(cuts)) >= least:
                cuts[part.start + found.boundary[0]] = (line + found.boundary[1], position)
            if found.last_line is not None:
                last_line = line + found.last_line
            inside, line, position = (
                found.ends_inside,
                line + found.num_lines,
                position + found.records,
            )
        if inside and ranges[0].is_whole:
            raise unclosed_quote(source, last_line)
        end = ranges[-1].stop
        if inside:  # the start of a file ends within a record, so its last range is left out
            end, (_, position) = cuts.popitem()
        aligned, file_records = [], position
        longest = MAX_ROW_BYTES + least + max(part.stop - part.start for part in ranges)
        for start, stop in zip(cuts, [*list(cuts)[1:], end], strict=False):
            line, position = cuts[start]
            if stop - start > longest:
                raise row_too_long(place(source, line))
            whole = Aligned(text, dialect, start, stop, line, position, file_records)
            aligned.append(Chunk(self, chunk.files, chunk.sequence + position, stop - start, whole))
        return aligned

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        sequence = chunk.sequence

        def fetch(file: InputFile) -> bytes:
            with reading(file):
                if chunk.part:
                    return bytes(chunk.part.text.read(chunk.part.start, chunk.part.stop))
                return whole_text(file)

        for file, data in zip(
            chunk.files, overlapped(fetch, chunk.files, chunk.is_remote), strict=True
        ):
            with reading(file):
                if not (part := chunk.part):
                    sample = head(data, SAMPLE_BYTES)
                    dialect = detect(sample, len(sample) == len(data), file.source, file.settings)
                    if dialect is None:
                        note(notes, EMPTY_FILE, Seen(1, sequence, file.source))
                        continue
                    part = Aligned(
                        file.location, dialect, dialect.start, len(data), dialect.line, 0
                    )
                    data = data[part.start :]
                batch = table_batch(data, part, file, sequence, context, notes)
            sequence += len(batch)
            yield batch


_LATEST: dict[tuple[str, ...], Dialect | None] = {}


def _dialect_of(file: InputFile, text: Text, context: SourceContext) -> Dialect | None:
    """Detects a file's dialect, and remembers it, since a worker scans many ranges of one file."""
    key = context.staging.path, file.source, file.stamp, text.file.path, str(text.size)
    known = dict(_LATEST)
    if key not in known:
        sample = text.file.read(0, text.line_start(SAMPLE_BYTES))
        known = {key: detect(sample, len(sample) == text.size, file.source, file.settings)}
        _LATEST.clear()
        _LATEST.update(known)
    return known[key]


def table_batch(
    data: bytes, part: Aligned, file: InputFile, sequence: int, context: SourceContext, notes: Notes
) -> Batch:
    dialect = part.dialect
    parsed = parse(data, part.line, dialect, file.source, file.settings)
    if part.start == dialect.start:
        for code, detail in dialect.notes:
            note(notes, code, Seen(1, sequence, file.source, None, detail))
    if parsed.trimmed:  # counted as 0, since a count of chunks would mean nothing to the user
        note(notes, SPACES_TRIMMED, Seen(0, sequence, file.source))
    if parsed.has_bare_na:
        note(notes, BARE_NA, Seen(0, sequence, file.source))
    last, rejects = len(parsed.lines) - 1, parsed.rejects
    if last >= 0 and part.file_records in (None, part.position + last + 1):
        rejects = {**_totals([column[last].as_py() for column in parsed.columns], last), **rejects}
    names = column_keys(dialect.names)
    roles: dict[str, Role] = {key: "unnamed" for key in names if names[key] in dialect.unnamed}
    if dialect.has_row_names:
        roles[next(iter(names))] = "row_names"
    positions = np.arange(len(parsed.lines)) + part.position
    keys = shuffle_keys(context.settings.seed, file.path, positions)
    return Batch(
        Heading(names, file.split, dialect.spelling, roles),
        dict(zip(names, parsed.columns, strict=True)),
        make_origins([file.source], parsed.lines, sequence, keys, rejects),
    )


def _totals(cells: list[str | None], row: int) -> dict[int, Reject]:
    """A reject for a table's last row, if it is a word such as Total before numbers."""
    first, *rest = [cell for cell in cells if cell] or [""]
    if not _TOTALS.fullmatch(first) or not any(_DIGIT.search(cell) for cell in rest):
        return {}
    message = f"The last row starts with {quoted(first)}, so it is taken for totals. Remove it; "
    return {row: Reject("totals_row", f"{message}or, if it is a record, move it up.")}
