"""Parses whole records into columns of cells. Arrow gets only what it is known to read rightly."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...core.arrow import Array, binary, buffers, single, spread
from ...core.errors import InvalidInput, Reject, place
from ...settings.inputs import FileSettings
from .dialect import Dialect
from .scanner import RecordBounds, Scanner


@dataclass(frozen=True)
class Parsed:
    columns: list[pa.Array]
    lines: Array
    rejects: dict[int, Reject]
    trimmed: bool
    has_bare_na: bool


def unclosed_quote(source: str, line: int) -> InvalidInput:
    return InvalidInput(
        f"{place(source, line)}: a quote opens in this record and does not close at the end of a "
        "cell, so it would swallow the rows after it.\n"
        'Close it, and write "" for a quote within a cell. If quotes are only text in this file, '
        "give --quote none; if a backslash escapes them, --escape backslash."
    )


def parse(data: bytes, line: int, dialect: Dialect, source: str, settings: FileSettings) -> Parsed:
    """Parses UTF-8 bytes that start with a record on line `line`, and end with one."""
    if not data.isascii():
        data.decode()  # raises unless it is UTF-8
    data = dialect.notation.as_plain(data)
    scanner = Scanner(data, dialect.notation.syntax)
    tight = scanner.without_padding()
    if tight is not data:
        scanner = Scanner(tight, dialect.notation.syntax)
    records = scanner.records()
    lines, width = records.lines + line, len(dialect.names)
    rejects = _misquoted(scanner, records, lines, source)
    for row in np.unique(records.holding(scanner.find(b"\0"))).tolist():
        rejects[row] = Reject("nul_byte", "The row holds a NUL byte. Remove it.")
    if not settings.quote:
        _refuse_merged_rows(scanner, records, lines, width, source)

    has_na = dialect.bare_na and b"NA" in tight and _has_bare_na(scanner)
    columns = None
    if not rejects and not records.blank:
        columns = _try_arrow(tight, dialect, settings.null_cells, has_na)
    if columns is None:
        stops = _check_widths(scanner, records, width, rejects)
        keep = np.ones(len(records), bool)
        keep[list(rejects)] = False
        clean = _only(tight, records.starts[keep], stops[keep])
        columns = _try_arrow(clean, dialect, settings.null_cells, has_na)
        if columns is None or len(columns[0]) != keep.sum():
            raise AssertionError(f"{place(source, line)}: Arrow and the scanner disagree")
        columns = [spread(column, keep) for column in columns]
    if len(columns[0]) != len(records):
        raise AssertionError(f"{place(source, line)}: Arrow and the scanner count other rows")
    return Parsed(columns, lines, rejects, tight is not data, has_na)


def _has_bare_na(scanner: Scanner) -> bool:
    border = b"[^%b]" % re.escape(scanner.syntax.borders)
    found = re.finditer(b"NA(?<!%bNA)(?!%b)" % (border, border), scanner.data)
    return bool(scanner.unquoted(np.fromiter((one.start() for one in found), np.int64)).any())


def _misquoted(
    scanner: Scanner, records: RecordBounds, lines: Array, source: str
) -> dict[int, Reject]:
    closings, proper = scanner.closing_quotes()
    rows = np.unique(records.holding(closings[~proper]))
    swallowing = rows[records.lines[rows] != records.last_lines[rows]]
    if len(swallowing) or records.ends_inside:
        raise unclosed_quote(source, int(lines[swallowing[0] if len(swallowing) else -1]))
    reject = Reject(
        "stray_quote",
        'A cell goes on after its closing quote. Write "" for a quote within a cell; or, if '
        "quotes are only text in this file, give --quote none; if a backslash escapes them, "
        "--escape backslash.",
    )
    return dict.fromkeys(rows.tolist(), reject)


def _refuse_merged_rows(
    scanner: Scanner, records: RecordBounds, lines: Array, width: int, source: str
) -> None:
    """Two stray quotes, such as ditto marks, make one valid cell of all the rows between them."""
    delimiter = scanner.syntax.delimiter.encode()
    for row in np.flatnonzero(records.lines != records.last_lines).tolist() if width > 1 else ():
        text = scanner.data[records.starts[row] : records.stops[row]]
        if all(part.count(delimiter) == width - 1 for part in text.splitlines() if part):
            raise InvalidInput(
                f"{place(source, int(lines[row]))}: a quoted cell spans lines that each look like "
                "a whole row.\nIf quotes are only text in this file, give --quote none; "
                "if it really is one cell, give --quote '\"'."
            )


def _check_widths(
    scanner: Scanner, records: RecordBounds, width: int, rejects: dict[int, Reject]
) -> Array:
    """Rejects ragged rows, and gives each record's end without its trailing separators."""
    delimiters = scanner.find(scanner.syntax.delimiter.encode())
    delimiters = delimiters[scanner.unquoted(delimiters)]
    first = np.searchsorted(delimiters, records.starts)
    extra = np.searchsorted(delimiters, records.stops) - first + 1 - width
    stops = records.stops.copy()
    long = np.flatnonzero(extra > 0)
    trailing = long[delimiters[first[long] + width - 1] == stops[long] - extra[long]]
    stops[trailing] -= extra[trailing]
    extra[trailing] = 0
    for row in np.flatnonzero(extra).tolist():
        remedy = "Quote any cell that holds the separator" if extra[row] > 0 else "Add the rest"
        message = f"The row has {width + extra[row]} of the table's {width} cells. {remedy}."
        rejects.setdefault(row, Reject("ragged_row", message))
    return stops


def _only(data: bytes, starts: Array, stops: Array) -> bytes:
    """These ranges of the data, each as a line."""
    bounds = np.append(np.column_stack([starts, stops]), len(data))
    rows = binary(bounds, data).take(np.arange(len(starts)) * 2)
    nothing, newline = pa.array([b"", b"\n"], rows.type)
    return buffers(pc.binary_join_element_wise(rows, nothing, newline))[1].tobytes()


def _try_arrow(
    data: bytes, dialect: Dialect, nulls: Sequence[str], bare_na: bool
) -> list[pa.Array] | None:
    """The columns, or None if some row has another width."""
    if not data or data.startswith(codecs.BOM_UTF8):  # Arrow refuses one, and drops the other
        data = b"\n" + data
    names = [str(number) for number in range(len(dialect.names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            # As one block, since a quoted CRLF on a block's edge would lose its LF.
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.notation.syntax.delimiter,
                quote_char=dialect.notation.syntax.quote or False,
                newlines_in_values=True,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["", "NA"] if bare_na else ["", *nulls],
                quoted_strings_can_be_null=not bare_na,
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [single(column) for column in table.columns]
    return [pc.if_else(pc.equal(one, ""), None, one) for one in columns] if bare_na else columns
