"""Reads a workbook's table through the CSV source, so that both give the same records."""

import csv
import datetime
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from schemas.errors import listed, quoted

from ...core.arrow import to_numpy
from ...core.batch import Batch
from ...core.errors import InvalidInput, place
from ...core.findings import FindingType, count_of
from ...core.suffixes import suffix_of
from ...core.summary import Notes, Seen, note
from ..csv.dialect import SAMPLE_BYTES, Dialect, detect
from ..csv.sample import SAMPLE_ROWS
from ..csv.source import Aligned, table_batch
from ..source import EMPTY_FILE, Chunk, Claim, InputFile, Source, SourceContext
from .book import NOT_CALCULATED, Book, Rows, column_letters
from .sheets import choose_sheet, end_of_table, second_header, within

SHEET_CHOSEN = FindingType(
    "sheet_chosen", "note", "In {some_files}, {detail}. For another sheet, give --sheet."
)
NOTES_SKIPPED = FindingType(
    "notes_skipped",
    "warning",
    "Rows below the table were skipped as notes, at {place}: {detail}.",
)
ROWS_BEYOND_CELLS = FindingType(
    "rows_beyond_cells",
    "warning",
    "The sheet goes on just below --cells, at {place}. To read to its end, leave out the last "
    "row's number.",
)
ERROR_CELLS = FindingType(
    "error_cells",
    "warning",
    "The sheet has errors in {cells}, such as {text} at {place}. Among text they are stored as "
    "text. Correct them; or, to read them as missing, name them with --null.",
)

_ERRORS = frozenset({"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"})
_BATCH_CELLS = 1 << 20
_EXACT = 2**53


class Workbooks(Source):
    noun = "workbook"
    is_table = is_text = True

    def claim(self, path: str, is_named: bool = False) -> Claim:
        return Claim.sure_if(suffix_of(path) in (".xlsx", ".xlsm", ".xls", ".ods"))

    def groups(self, files: Any, budget: int) -> Iterator[tuple[InputFile, ...]]:
        return super().groups(files, budget // 16)  # they are packed, and slow to read

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        sequence = chunk.sequence
        for file in chunk.files:
            for batch in _batches(file, sequence, context, notes):
                sequence += len(batch)
                yield batch


def _batches(
    file: InputFile, sequence: int, context: SourceContext, notes: Notes
) -> Iterator[Batch]:
    book = Book(file)
    sheet = choose_sheet(book, file)
    whole = book.rows(sheet) if sheet is not None else []
    rows = within(whole, cells := file.settings.cells)
    beyond = within(whole[len(rows) : len(rows) + 1], cells and re.sub("[0-9]", "", cells))
    if beyond and all(map(_is_filled, beyond[0])):
        note(notes, ROWS_BEYOND_CELLS, Seen(1, sequence, file.source, len(rows) + 1))
    if len(book.names) > 1 and sheet is not None and file.settings.sheet is None:
        others = listed([name for name in book.names if name != sheet])
        detail = f"the table is on the sheet {quoted(sheet)}, and none was taken from {others}"
        note(notes, SHEET_CHOSEN, Seen(1, sequence, file.source, None, detail))
    del book
    stated = {"delimiter": ",", "quote": '"', "escape": "quote"}
    stated["decimal"] = decimal = file.settings.decimal or "."
    file = file._replace(settings=file.settings.model_copy(update=stated))
    if (dialect := _dialect(rows, file, decimal)) is None:
        note(notes, EMPTY_FILE, Seen(1, sequence, file.source))
        return
    first, width = dialect.line - 1, len(dialect.names)
    header = max((n for n in range(first) if any(map(_is_filled, rows[n]))), default=0)
    span = f"A{header + 1}:{column_letters(width)}"
    end = len(rows) if file.settings.cells else end_of_table(rows, first)
    if below := [row for row in rows[end:] if any(value != "" for value in row)]:
        start = quoted(" ".join(_cell(value, decimal) for value in below[0] if value != ""))
        remedy = f"If they are records, give --cells {span}"
        detail = f"{count_of(len(below), 'row')}, from {start}. {remedy}"
        note(notes, NOTES_SKIPPED, Seen(1, sequence, file.source, end + 1, detail))
    numbers = [n for n in range(first, end) if any(map(_is_filled, rows[n]))]
    if not cells and (other := second_header(rows, numbers)) is not None:
        raise InvalidInput(
            f"{place(file.source, other + 1)} starts a second table, by its look.\nFor the first, "
            f"give --cells {span}{other}; for all rows as one, --cells {span}"
        )
    step = max(1, _BATCH_CELLS // width)
    for position in range(0, max(1, len(numbers)), step):
        own = np.array(numbers[position : position + step], np.int64)
        texts = [[_cell(value, decimal) for value in rows[n]] for n in own]
        errors = _ERRORS.difference(file.settings.null or ())
        for n, row in zip(own.tolist(), texts, strict=True):
            if found := [cell for cell in row if cell in errors]:
                note(
                    notes, ERROR_CELLS, Seen(len(found), sequence + n, file.source, n + 1, found[0])
                )
        data = _as_csv([row if any(row[width:]) else row[:width] for row in texts])
        if NOT_CALCULATED.encode() in data:
            row = next(n for n in own if NOT_CALCULATED in rows[n])
            raise InvalidInput(
                f"{place(file.source, row + 1)} has a formula that was never calculated.\nOpen "
                "the workbook in Excel or LibreOffice, and save it."
            )
        part = Aligned(
            file.location, dialect, dialect.start + position, 0, 0, position, len(numbers)
        )
        batch = table_batch(data, part, file, sequence + position, context, notes)
        # A cell may span lines, and a record's line is to be its row.
        starts = np.cumsum([0, *(sum(cell.count("\n") for cell in row) + 1 for row in texts)])
        lines = own[np.searchsorted(starts, to_numpy(batch.origins["line"]))] + 1
        yield replace(batch, origins=batch.origins.set_column(1, "line", [lines]))


def _dialect(rows: Rows, file: InputFile, decimal: str) -> Dialect | None:
    """In the sample, each row is one line. So a name that spans lines gets spaces."""
    lines, size, filled = [], 0, 0
    for row in rows:
        lines.append(_as_csv([[_cell(value, decimal).replace("\n", " ") for value in row]]))
        size, filled = size + len(lines[-1]), filled + any(map(_is_filled, row))
        if filled > 2 * SAMPLE_ROWS or (size > SAMPLE_BYTES and filled > 16):
            break
    # The CSV source takes an early NUL for UTF-16. In a record, it is still a reject.
    return detect(b"".join(lines).replace(b"\0", b" "), True, file.source, file.settings)


def _as_csv(rows: list[list[str]]) -> bytes:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _is_filled(value: Any) -> bool:
    return not isinstance(value, str) or bool(value.strip())


def _cell(value: Any, decimal: str) -> str:
    """The value as a CSV spells it."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n").replace("\r", "\n") if "\r" in value else value
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):
        is_whole = value.is_integer() and abs(value) <= _EXACT
        return str(int(value)) if is_whole else repr(value).replace(".", decimal)
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value).total_seconds(), 60)
        clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return f"-{clock}" if value < datetime.timedelta(0) else clock
    return str(value)
