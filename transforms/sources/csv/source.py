"""Cuts tables at true record boundaries, and reads the chunks.

A range of a file that starts a line is either inside quotes or outside, and cannot tell which.
So each range is scanned both ways, in parallel, and `align` follows the file from its top.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from schemas.storage import Location, overlapped

from ...batch import Batch, Heading, Role, column_keys, make_origins
from ...errors import InvalidInput, place
from ...hashing import shuffle_keys
from ...job import Job
from ...stats.summary import Notes, Seen, note
from ...suffixes import COMPRESSIONS, TABLE_SUFFIXES, content_suffix, suffix_of
from ..source import Chunk, InputFile, Source
from ..text import copy_as_utf8, head, is_utf8, line_start, reading
from .dialect import SAMPLE_BYTES, Dialect, detect
from .parser import parse, unclosed_quote
from .scanner import Records, Scanner

_TOTALS = re.compile(r"(?i)((grand |sub)?totals?|sum):?")
_MAX_CHUNK_BYTES = 1 << 30  # Arrow counts a block's bytes in 31 bits


@dataclass(frozen=True)
class Range:
    """Bytes of a file, cut without looking."""

    start: int
    stop: int


@dataclass(frozen=True)
class Outcome:
    """What a range holds, given whether it starts inside quotes."""

    records: int
    boundary: tuple[int, int] | None
    last_line: int | None  # where its last record starts
    num_lines: int
    ends_inside: bool

    @classmethod
    def of(cls, records: Records) -> "Outcome":
        last = int(records.lines[-1]) if len(records) else None
        return cls(len(records), records.boundary, last, records.num_lines, records.ends_inside)


@dataclass(frozen=True)
class Scanned:
    text: Location
    dialect: Dialect
    start: int
    stop: int
    outcomes: tuple[Outcome, Outcome]  # from outside quotes, and from inside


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


class Csv(Source):
    noun = "table"

    def claims(self, path: str) -> bool:
        return content_suffix(path) in TABLE_SUFFIXES

    def alone(self, file: InputFile, budget: int) -> bool:
        return file.size > budget or suffix_of(file.path) in COMPRESSIONS

    def cut(self, files: Iterable[InputFile], job: Job) -> Iterator[Chunk]:
        step = job.settings.chunk_bytes
        for chunk in super().cut(files, job):
            file = chunk.files[0]
            if not self.alone(file, step):
                yield chunk
            elif _needs_copy(file, job):
                yield replace(chunk, part=Range(0, file.size))
            else:
                for start in range(0, file.size, step):
                    stop = min(start + step, file.size)
                    yield replace(chunk, cost=stop - start, part=Range(start, stop))

    def scan(self, chunk: Chunk, job: Job) -> list[Chunk]:
        if chunk.part is None:
            return [chunk]
        file, step = chunk.files[0], job.settings.chunk_bytes
        text, size, ranges = file.location, file.size, [chunk.part]
        if _needs_copy(file, job):
            text = job.staged("utf8", chunk.sequence)
            copy_as_utf8(file, job.settings.encoding, text)
            size = entry.size if (entry := text.stat()) else 0
            ranges = [Range(start, start + step) for start in range(0, max(1, size), step)]
        with reading(file, job.settings.encoding):
            line_at = functools.partial(line_start, text, size=size)
            sample = text.read(0, line_at(SAMPLE_BYTES))
            dialect = detect(sample, len(sample) == size, file.source, job.settings)
            if dialect is None:
                return [replace(chunk, files=(), part=None)]
            scanned = []
            for part in ranges:
                start, stop = (max(dialect.start, line_at(at)) for at in (part.start, part.stop))
                scanner = Scanner(text.read(start, stop), dialect.syntax)
                outcomes = Outcome.of(scanner.records(False)), Outcome.of(scanner.records(True))
                scanned.append(replace(chunk, part=Scanned(text, dialect, start, stop, outcomes)))
        return scanned

    def align(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        chunk = chunks[0]
        if chunk.part is None:
            return [chunk]
        ranges: list[Scanned] = sorted((c.part for c in chunks), key=lambda r: (r.start, r.stop))
        text, dialect, source = ranges[0].text, ranges[0].dialect, chunk.files[0].source
        cuts = {dialect.start: (dialect.line, 0)}
        inside, line, position, last_line = False, dialect.line, 0, dialect.line
        for part in ranges:
            found = part.outcomes[inside]
            if found.boundary:
                cuts[part.start + found.boundary[0]] = (line + found.boundary[1], position)
            if found.last_line is not None:
                last_line = line + found.last_line
            inside, line, position = (
                found.ends_inside,
                line + found.num_lines,
                position + found.records,
            )
        if inside:
            raise unclosed_quote(source, last_line)
        aligned, file_records = [], position
        for start, stop in zip(cuts, [*list(cuts)[1:], ranges[-1].stop], strict=True):
            line, position = cuts[start]
            if stop - start > _MAX_CHUNK_BYTES:
                raise InvalidInput(
                    f"{place(source, line)}: a record near here is larger than 1 GiB.\n"
                    "Look for an unclosed quote, or put large values in files of their own."
                )
            whole = Aligned(text, dialect, start, stop, line, position, file_records)
            aligned.append(Chunk(self, chunk.files, chunk.sequence + position, stop - start, whole))
        return aligned

    def read(self, chunk: Chunk, job: Job, notes: Notes) -> Iterator[Batch]:
        sequence, settings = chunk.sequence, job.settings

        def fetch(file: InputFile) -> bytes:
            with reading(file, settings.encoding):
                if chunk.part:
                    return bytes(chunk.part.text.read(chunk.part.start, chunk.part.stop))
                return file.location.read().decode(settings.encoding).encode()

        for file, data in zip(
            chunk.files, overlapped(fetch, chunk.files, chunk.is_remote), strict=True
        ):
            with reading(file, settings.encoding):
                if not (part := chunk.part):
                    sample = head(data, SAMPLE_BYTES)
                    dialect = detect(sample, len(sample) == len(data), file.source, settings)
                    if dialect is None:
                        note(notes, "empty_file", Seen(1, sequence, file.source))
                        continue
                    part = Aligned(
                        file.location, dialect, dialect.start, len(data), dialect.line, 0
                    )
                    data = data[part.start :]
                batch = _batch(data, part, file, sequence, job, notes)
            sequence += len(batch)
            yield batch


def _needs_copy(file: InputFile, job: Job) -> bool:
    return suffix_of(file.path) in COMPRESSIONS or not is_utf8(job.settings.encoding)


def _batch(
    data: bytes, part: Aligned, file: InputFile, sequence: int, job: Job, notes: Notes
) -> Batch:
    dialect = part.dialect
    parsed = parse(data, part.line, dialect, file.source, job.settings)
    if part.start == dialect.start:
        for code, detail in dialect.notes:
            note(notes, code, Seen(1, sequence, file.source, None, detail))
    if parsed.trimmed:  # counted as 0, since a count of chunks would mean nothing to the user
        note(notes, "spaces_trimmed", Seen(0, sequence, file.source))
    rows = len(parsed.lines)
    if rows and part.file_records in (None, part.position + rows):
        first = next(filter(None, (column[rows - 1].as_py() for column in parsed.columns)), "")
        if _TOTALS.fullmatch(first):
            note(notes, "totals_row", Seen(1, sequence, file.source, int(parsed.lines[-1]), first))
    names = column_keys(dialect.names)
    roles: dict[str, Role] = {key: "unnamed" for key in names if names[key] in dialect.unnamed}
    positions = np.arange(len(parsed.lines)) + part.position
    keys = shuffle_keys(job.settings.seed, file.path, positions)
    return Batch(
        Heading(names, file.split, dialect.spelling, roles),
        dict(zip(names, parsed.columns, strict=True)),
        make_origins([file.source], parsed.lines, sequence, keys, parsed.rejects),
    )
