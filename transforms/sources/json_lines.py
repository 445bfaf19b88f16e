"""JSON Lines, which has an object on each line. A JSON document is first turned into that."""

import codecs
import json
import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from schemas.errors import quoted
from schemas.storage import Location, overlapped

from ..core.arrow import Array
from ..core.batch import Batch, Heading, Spelling, column_keys, make_origins
from ..core.errors import InvalidInput, Reject, place
from ..core.findings import FindingType
from ..core.hashing import shuffle_keys
from ..core.limits import MAX_COLUMNS
from ..core.suffixes import content_suffix
from ..core.summary import Notes, Seen, note
from ..parsing.objects import flatten, too_deep
from ..parsing.rows import RecordBuffer
from .json_arrow import read_cells
from .json_documents import JSON_SHAPE, is_document, records_of
from .source import EMPTY_FILE, Chunk, Claim, InputFile, Source, SourceContext
from .text import Text, TextSource, ranges_of, reading, whole_text

_SAMPLE_STEP = 64  # parsing one line in so many twice costs next to nothing
_USUAL_KEYS = 200
_FEW_LINES = 512  # Python reads fewer in the time that finding their types for Arrow takes
_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"([^"\\]|\\.)*+"\s*:')
_CLAIMS = {".jsonl": Claim.SURE, ".ndjson": Claim.SURE, ".json": Claim.LIKELY}


@dataclass(frozen=True)
class LineRange:
    """Whole lines of a file."""

    text: Location
    start: int
    stop: int
    num_lines: int
    num_records: int
    line: int = 1
    position: int = 0  # how many records come before
    notes: tuple[tuple[FindingType, str], ...] = ()
    keys: frozenset[str] = frozenset()  # those of `_varied_keys`, until the file is aligned


class JsonLines(TextSource):
    noun = "JSON file"

    def claim(self, path: str, is_named: bool = False) -> Claim:
        return _CLAIMS.get(content_suffix(path), Claim.NONE)

    def recognizes(self, head: bytes) -> bool:
        return bool(_START.match(head))

    def alone(self, file: InputFile, budget: int) -> bool:
        return super().alone(file, budget) or _may_be_document(file)

    def is_cut_late(self, file: InputFile) -> bool:
        return super().is_cut_late(file) or _may_be_document(file)

    def text_of(self, chunk: Chunk, context: SourceContext) -> Text:
        file, copy = chunk.files[0], context.staged("utf8", chunk.sequence)
        if not (_may_be_document(file) and is_document(file)):
            return super().text_of(chunk, context)
        where, records = records_of(file)
        with copy.writer(durable=False) as sink:
            size = sum(sink.write(f"{record}\n".encode()) for record in records)
        ranges = ranges_of(size, context.settings.chunk_bytes)
        notes = ((JSON_SHAPE, where),) if where else ()
        return Text(copy, size, file.source, ranges, first_line=0, notes=notes)

    def head(
        self, chunks: list[Chunk], records: int, context: SourceContext, notes: Notes
    ) -> Iterator[Batch]:
        if _may_be_document(file := chunks[0].files[0]) and is_document(file):
            return Source.head(self, chunks, records, context, notes)
        return super().head(chunks, records, context, notes)

    def scan_text(self, chunk: Chunk, text: Text, context: SourceContext) -> Iterator[Chunk]:
        for start, stop in text.line_ranges():
            lines = _lines(text.file.read(start, stop), start)
            records = sum(1 for line in lines if line.strip())
            keys = _varied_keys(lines, text.source)
            part = LineRange(text.file, start, stop, len(lines), records, text.first_line)
            yield replace(chunk, part=replace(part, notes=text.notes, keys=keys))

    def align(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        if chunks[0].part is None:
            return list(chunks)
        if len(frozenset().union(*(chunk.part.keys for chunk in chunks))) > MAX_COLUMNS:
            raise _too_many_keys(chunks[0].files[0].source)
        aligned, line, position = [], chunks[0].part.line, 0
        for chunk in sorted(chunks, key=lambda chunk: (chunk.part.start, chunk.part.stop)):
            part: LineRange = replace(chunk.part, line=line, position=position, keys=frozenset())
            cost = part.stop - part.start
            aligned.append(replace(chunk, sequence=chunk.sequence + position, cost=cost, part=part))
            line, position = line + part.num_lines, position + part.num_records
        return [chunk for chunk in aligned if chunk.part.num_records] or aligned[:1]

    def count(self, aligned: list[Chunk]) -> int:
        return sum(chunk.part.num_records for chunk in aligned)

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        sequence, part = chunk.sequence, chunk.part

        def fetch(file: InputFile) -> list[bytes]:
            with reading(file):
                data = part.text.read(part.start, part.stop) if part else whole_text(file)
                data.decode()  # raises unless it is UTF-8
                return _lines(data, part.start if part else 0)

        contents = list(overlapped(fetch, chunk.files, chunk.is_remote))
        if contents and not part:
            _varied_keys([line for lines in contents for line in lines], chunk.files[0].source)
        for file, lines in zip(chunk.files, contents, strict=True):
            line, position = (part.line, part.position) if part else (1, 0)
            numbers = np.flatnonzero([bool(text.strip()) for text in lines])
            texts = lines if len(numbers) == len(lines) else [lines[n] for n in numbers]
            if not texts:
                note(notes, EMPTY_FILE, Seen(1, sequence, file.source))
            elif not position and line:
                _require_lines(file, line + int(numbers[0]), texts[0])
            for what, detail in part.notes if part and not position else ():
                note(notes, what, Seen(1, sequence, file.source, None, detail))
            for batch in _batches(texts, numbers + line, file, position, sequence, context):
                sequence += len(batch)
                yield batch


def _may_be_document(file: InputFile) -> bool:
    return _CLAIMS.get(content_suffix(file.path)) is not Claim.SURE


def _lines(data: bytes, offset: int) -> list[bytes]:
    return (data if offset else data.removeprefix(codecs.BOM_UTF8)).splitlines()


def _varied_keys(lines: list[bytes], source: str) -> frozenset[str]:
    """All keys, if a sample shows that records keep bringing new ones; and otherwise none.

    Each key becomes a column, at a cost that would delay the refusal of too many by minutes.
    """
    sample = list(map(_keys, lines[:: min(_SAMPLE_STEP, len(lines) // 16 + 1)]))
    if len(set().union(*sample)) <= max(_USUAL_KEYS, 2 * max(map(len, sample), default=0)):
        return frozenset()
    found: set[str] = set()
    for line in lines:
        found.update(_keys(line))
        if len(found) > MAX_COLUMNS:
            raise _too_many_keys(source)
    return frozenset(found)


def _keys(line: bytes) -> Collection[str]:
    try:
        return _record(line).keys()
    except Reject:
        return ()


def _too_many_keys(source: str) -> InvalidInput:
    return InvalidInput(
        f"{place(source, None)} has over {MAX_COLUMNS:,} columns, one for each different key.\nIf "
        'the keys are data, write them as values, as in {"keys": ["a", "b"], "values": [1, 2]}.'
    )


def _require_lines(file: InputFile, line: int, text: bytes) -> None:
    if text.strip() == b"{" or text.lstrip().startswith(b"["):
        raise InvalidInput(
            f"{place(file.source, line)}: this is a JSON document, and JSON Lines has one whole "
            "object on each line.\nEnd its name in .json."
        )


def _batches(
    texts: list[bytes],
    lines: Array,
    file: InputFile,
    position: int,
    sequence: int,
    context: SourceContext,
) -> Iterator[Batch]:
    nulls = file.settings.null_cells
    spelling = Spelling(null_words=file.settings.null is None, marked=True)

    def origins(start: int, stop: int, rejects: dict[int, Reject]) -> pa.Table:
        keys = shuffle_keys(context.settings.seed, file.path, np.arange(start, stop) + position)
        return make_origins([file.source], lines[start:stop], sequence + start, keys, rejects)

    if len(texts) >= _FEW_LINES and (found := read_cells(texts, nulls)):
        cells, nans = ({name.casefold(): x for name, x in part.items()} for part in found)
        heading = Heading(column_keys(list(found[0])), file.split, spelling, sparse=True)
        yield Batch(heading, cells, origins(0, len(texts), {}), nans=nans)
        return
    rows, rejects = RecordBuffer(file.source), {}
    for stop, text in enumerate(texts, 1):
        try:
            record = _record(text)
            if nulls:
                record = {
                    k: None if type(v) in (str, int, float) and str(v) in nulls else v
                    for k, v in record.items()
                }
        except Reject as reject:
            record, rejects[rows.count] = {}, reject
        rows.add(record)
        if rows.is_full or stop == len(texts):
            batch = rows.finish(file.split, origins(stop - rows.count, stop, rejects))
            yield replace(batch, heading=replace(batch.heading, spelling=spelling))
            rows, rejects = RecordBuffer(file.source), {}


def _record(line: bytes) -> dict[str, Any]:
    try:
        found = _DECODER.decode(line.decode())
        if b"\\ud" in line or b"\\uD" in line:  # half of a surrogate pair is no text
            json.dumps(found, ensure_ascii=False).encode()
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        problem = str(error).replace("line 1 ", "").partition(" (char")[0]
        raise Reject("bad_json", f"The line is not valid JSON ({problem}). Fix it.") from None
    if not isinstance(found, dict):
        raise Reject("bad_json", 'The line is not an object. Write it like {"name": 1}.')
    return flatten(found)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        twice = next(name for name, value in pairs if found.pop(name, pairs) is pairs)
        raise Reject("repeated_key", f"Two values are named {quoted(twice)}. Rename one of them.")
    return found


def _decimal(text: str) -> float:
    if math.isinf(value := float(text)):
        raise ValueError(f"{text} is past float64")
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_decimal)
