"""Works out from the top of a file how it was written: separator, header and decimal mark."""

import codecs
import csv
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import listed, quoted

from ...core.batch import Spelling
from ...core.errors import InvalidInput, place
from ...core.findings import FindingType
from ...core.limits import MAX_COLUMNS, too_many_columns
from ...core.suffixes import content_suffix
from ...parsing.forms import LISTS, NUMBER_PATTERNS, NUMBERS, TIMES, Form, classify
from ...settings.inputs import FileSettings
from .scanner import Scanner, Syntax

DELIMITER = FindingType(
    "delimiter",
    "note",
    "Cells are separated by {detail} in {some_files}. If not, give --delimiter.",
)
QUOTES_ARE_TEXT = FindingType(
    "quotes_are_text", "note", "Quotes are read as text in {some_files}. If not, give --quote."
)
DECIMAL_COMMA = FindingType(
    "decimal_comma",
    "note",
    "The comma is the decimal mark in {some_files}. If not, give --decimal.",
)
TITLE_SKIPPED = FindingType(
    "title_skipped",
    "warning",
    "Lines above the table were skipped in {some_files}, from {detail}. If they are part of it, "
    "give them as many cells as the other rows.",
)
HEADER_SKIPPED = FindingType(
    "header_skipped",
    "note",
    "The first row is a header in {some_files}: {detail}. --column_names replaces it. If it is a "
    "record, give --header no.",
)
NO_HEADER = FindingType(
    "no_header",
    "warning",
    "The first row is a record in {some_files}, so the columns are column_1, column_2 and so on. "
    "Name them with --column_names, or give --header yes.",
)
REPEATED_NAME = FindingType(
    "repeated_name", "warning", "{source} repeats a column's name, so it has {detail}."
)

SAMPLE_BYTES = 1 << 20  # holds the header and some rows of even a very wide table
_SAMPLE_CELLS, _SAMPLE_ROWS = 20_000, 200
_DELIMITERS = "\t;,|"  # on a tie the first wins, since commas also occur within cells
_BY_SUFFIX = {".tsv": "\t", ".tab": "\t", ".psv": "|"}
_NUMERIC = (*NUMBERS, Form.CODE, Form.UNSETTLED)

csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))


@dataclass(frozen=True)
class Dialect:
    syntax: Syntax
    spelling: Spelling
    names: tuple[str, ...]
    unnamed: tuple[str, ...]  # the names that we made up for blank ones
    start: int  # offset of the first record
    line: int  # and its line, counted from 1
    notes: tuple[tuple[FindingType, str], ...]  # what was detected, with its detail


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    line: int  # counted from 0
    next_line: int

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def named(self) -> int:
        """How complete it is as a header, where an index column may have no name."""
        return self.filled + (not self.cells[0] and all(self.cells[1:]))


def detect(sample: bytes, whole: bool, source: str, settings: FileSettings) -> Dialect | None:
    """The dialect of a file that starts with these whole lines; None if it has no rows."""
    skipped = len(codecs.BOM_UTF8) if sample.startswith(codecs.BOM_UTF8) else 0
    lines = sample[skipped:].splitlines(keepends=True)
    if b"\0" in sample[:4]:
        raise UnicodeError("it holds NUL bytes, as UTF-16 does")
    texts = [line.decode() for line in lines]
    if texts and re.fullmatch(r'\{\s*"[^"]*"\s*:.*\}\s*', texts[0]) and not settings.delimiter:
        raise InvalidInput(
            f"{source} starts like JSON Lines, and not like a table. Name it .jsonl."
        )
    stated = re.fullmatch(r'"?sep=([ -~\t])"?[,;]*\s*', texts[0]) if texts else None
    if stated:
        texts[0] = "\n"
    delimiter = settings.delimiter or (stated[1] if stated else _delimiter(texts, settings))
    syntax = Syntax(delimiter, _quote(sample[skipped:], texts, delimiter, settings))
    rows = _rows(texts, syntax)
    if not rows:
        if not whole:
            raise InvalidInput(f"{source} starts with {len(sample):,} blank bytes. Remove them.")
        return None

    if max(len(row.cells) for row in rows) > MAX_COLUMNS:
        raise too_many_columns(source)

    top, has_header = _find_top(rows, source, settings)
    body = rows[top + has_header :]
    names = list(rows[top].cells) if has_header else [""] * _commonest_width(body)
    while (
        len(names) > 1 and not names[-1] and not any(any(r.cells[len(names) - 1 :]) for r in body)
    ):
        names.pop()  # a separator at the end of each line
    if settings.column_names:
        if len(settings.column_names) != len(names):
            raise InvalidInput(
                f"{place(source, rows[top].line + 1)} has {len(names)} cells, and --column_names "
                f"gives {len(settings.column_names)} names. Give one name for each cell."
            )
        names = list(settings.column_names)
    distinct, header = _distinct(names), delimiter.join(rows[top].cells)
    decimal = settings.decimal or _decimal(body, delimiter)
    renamed = [new for old, new in zip(names, distinct, strict=True) if old and old != new]
    usual = _BY_SUFFIX.get(content_suffix(source), ",") if len(names) > 1 else ","
    detected = [  # each note, whether it applies, and its detail
        (DELIMITER, delimiter != usual and not settings.delimiter, quoted(delimiter)),
        (QUOTES_ARE_TEXT, syntax.quote is None and not settings.quote, ""),
        (DECIMAL_COMMA, decimal == "," and not settings.decimal, ""),
        (TITLE_SKIPPED, top > 0, quoted(delimiter.join(rows[0].cells))),
        (HEADER_SKIPPED, has_header and settings.column_names, quoted(header, 200)),
        (NO_HEADER, not (has_header or settings.column_names), ""),
        (REPEATED_NAME, renamed, ", ".join(map(quoted, renamed))),
    ]
    line = rows[top].next_line if has_header else rows[top].line
    return Dialect(
        syntax,
        Spelling(decimal, null_words=settings.null is None, detected=not settings.decimal),
        distinct,
        tuple(new for old, new in zip(names, distinct, strict=True) if has_header and not old),
        skipped + sum(map(len, lines[:line])),
        line + 1,
        tuple((what, detail) for what, applies, detail in detected if applies),
    )


def _rows(lines: Sequence[str], syntax: Syntax) -> list[_Row]:
    """The first rows that are not blank."""
    reader = csv.reader(
        lines,
        delimiter=syntax.delimiter,
        quotechar=syntax.quote,
        quoting=csv.QUOTE_MINIMAL if syntax.quote else csv.QUOTE_NONE,
        skipinitialspace=syntax.delimiter != " ",
    )
    rows: list[_Row] = []
    line = cells = 0
    for found in reader:
        row = _Row(list(map(str.strip, found)), line, reader.line_num)
        line = reader.line_num
        if any(row.cells):
            rows.append(row)
            cells += len(found)
        if len(rows) == _SAMPLE_ROWS or (cells > _SAMPLE_CELLS and len(rows) >= 16):
            break
    return rows


def _commonest_width(rows: Sequence[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=widths.__getitem__, default=1)


def _regularity(rows: Sequence[_Row]) -> float:
    """The share of rows that have the commonest width; 0 for one column."""
    width = _commonest_width(rows)
    return sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0


def _delimiter(lines: Sequence[str], settings: FileSettings) -> str:
    head = "".join(lines[: _SAMPLE_ROWS * 2])
    candidates = [delimiter for delimiter in _DELIMITERS if delimiter in head]
    if len(candidates) > 1:
        quote = {None: '"', "none": None}.get(settings.quote, settings.quote)
        scores = {d: _regularity(_rows(lines, Syntax(d, quote))) for d in candidates}
        best = max(scores, key=scores.__getitem__)
        return best if scores[best] else ","
    if candidates == [","]:
        return ","
    # One column of text may hold a separator here and there; a table has it on most lines.
    mostly = candidates and _commonest_width(_rows(lines, Syntax(candidates[0], None))) > 1
    return candidates[0] if mostly else ","


def _quote(
    sample: bytes, lines: Sequence[str], delimiter: str, settings: FileSettings
) -> str | None:
    """Quotes are text only if they break the grammar, and the rows are regular without them."""
    if settings.quote:
        return None if settings.quote == "none" else settings.quote
    if b'"' not in sample or delimiter != "\t" or lines[0].startswith('"'):
        return '"'
    _, proper = Scanner(sample, Syntax(delimiter, '"')).closing_quotes()
    if proper.all():
        return '"'
    return None if _regularity(_rows(lines, Syntax(delimiter, None))) == 1 else '"'


def _find_top(rows: Sequence[_Row], source: str, settings: FileSettings) -> tuple[int, bool]:
    """The table's first row, below any title, and whether it is a header."""
    width = _commonest_width(rows)
    grid = [(row.cells + [""] * width)[:width] for row in rows]
    cells = pa.array(list(itertools.chain.from_iterable(grid)), pa.string())
    forms = classify(pc.if_else(pc.equal(cells, ""), None, cells), Spelling())
    numbers = forms.where(*_NUMERIC, Form.BOOL).reshape(-1, width)
    words = ~numbers & ~forms.where(Form.EMPTY, Form.NULL_WORD, Form.NAN).reshape(-1, width)
    lower = slice(len(rows) // 2, None)
    times = forms.where(*TIMES).reshape(-1, width)
    times &= times[lower].any(axis=0)  # a date above dates is a value, and above others a name
    numbers, words = numbers | times, words & ~times
    bools = forms.where(Form.BOOL).reshape(-1, width)
    misplaced = numbers & ~bools & bools[lower].all(axis=0)  # above true and false, 7 is a name
    numbers, words = numbers & ~misplaced, words | misplaced
    numeric = numbers[lower].sum(axis=0) > words[lower].sum(axis=0)
    words_above, numbers_above = words[:, numeric].sum(axis=1), numbers[:, numeric].sum(axis=1)

    used = max(row.filled for row in rows[lower])
    full = [i for i, row in enumerate(rows) if row.named > used / 2]
    data = [i for i in full if numbers_above[i] > words_above[i] and len(rows[i].cells) >= width]
    worded = [i for i in full if words_above[i] and (not data or i <= data[0])]
    worded = [i for i in worded if words_above[i] > numbers_above[i]] or worded
    top = max(worded[:8], key=lambda i: rows[i].named) if worded and data else full[0]
    if settings.header == "yes":
        return top, True
    first_data = next(i for i, row in enumerate(rows) if len(row.cells) == width)
    if settings.header == "no":
        return min(top, first_data), False
    given = [name.casefold() for name in settings.column_names]
    names = rows[top].cells
    counted = [name for name, is_number in zip(grid[top], numbers[top], strict=True) if is_number]
    # A word above numbers is a name, unless it looks like a code or its column has more words.
    above = np.flatnonzero(words[top] & numeric).tolist()
    records = [i for i in range(top + 1, len(rows)) if rows[i].cells != names]
    if len(above) == 1 and words[records, above[0]].any():
        above = []
    named = [i for i in above if not re.search("[0-9]", grid[top][i])]
    if given == [name.casefold() for name in names]:
        return top, True
    if given:
        if not counted and (named or len(above) > 1):
            return top, True
        if (counted or not above) and not (named and _are_labels(counted)):
            return min(top, first_data), False
        raise _header_or_record(rows[top], source)
    if words_above[top] and (words_above[top] > numbers_above[top] or named[:1] == [0]):
        return top, True
    below = [rows[i].cells for i in records]
    paths = forms.where(Form.PATH, *LISTS).reshape(-1, width)
    if not numbers_above[top] and not paths[top].any():
        if not any(n and row[i : i + 1] == [n] for row in below for i, n in enumerate(names)):
            return top, True
    elif (numbers[top] & ~numeric & words[lower].any(axis=0)).any():
        return top, True  # numbers above words
    elif _are_labels(counted):
        if not any(set(counted) & set(row) for row in below) or all("." in r[-1] for r in below):
            return top, True
    elif not min(top, first_data):
        return 0, False
    raise _header_or_record(rows[top], source)


def _header_or_record(row: _Row, source: str) -> InvalidInput:
    return InvalidInput(
        f"{place(source, row.line + 1)} could be a header or a record: {listed(row.cells[:6])}.\n"
        "Give --header yes or --header no. If the cells are cut wrongly, give --delimiter."
    )


def _are_labels(numbers: Sequence[str]) -> bool:
    """Whether numbers look like names: 0, 1, 2 as pandas writes them, or evenly spaced years."""
    if len(numbers) < 2 or not all(re.fullmatch("[0-9]{1,5}", number) for number in numbers):
        return False
    values = list(map(int, numbers))
    steps = {after - before for before, after in itertools.pairwise(values)}
    years = all(1800 <= value <= 2200 for value in values) and steps <= {-1, 1, 5, 10}
    return years or (steps == {1} and (values[0] == 0 or len(values) > 4))


def _decimal(rows: Sequence[_Row], delimiter: str) -> str:
    """The decimal mark, from cells that can be read only one way."""
    cells = {cell for row in rows for cell in row.cells if "," in cell}
    if not cells:
        return "." if delimiter == "," or _only(".", rows) else ""
    points, commas = _only(".", rows), _only(",", rows)
    # Elsewhere 4,27 may well be two tags, unless thousands are marked too.
    if commas and not points and (delimiter == ";" or any("." in cell for cell in commas)):
        return ","
    return "." if points or delimiter == "," else ""


def _only(decimal: str, rows: Sequence[_Row]) -> list[str]:
    """The cells that are numbers with this decimal mark, in columns that the other cannot read."""
    this, other = (re.compile(NUMBER_PATTERNS[d]) for d in (decimal, ".,".replace(decimal, "")))
    found: list[str] = []
    for column in itertools.zip_longest(*(row.cells for row in rows), fillvalue=""):
        marked = [cell for cell in column if decimal in cell]
        numbers = [cell for cell in marked if this.match(cell)]
        if len(numbers) == len(marked):
            found += [cell for cell in numbers if not other.match(cell)]
    return found


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    """Gives blank names their place, as in column_3, and repeats a count, as in id_2."""
    taken = set(names)
    result: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        if not name or name in result:
            base = name or f"column_{number}"
            tries = itertools.chain([base], (f"{base}_{n}" for n in itertools.count(2)))
            name = next(one for one in tries if one not in taken)
            taken.add(name)
        result[name] = None
    return tuple(result)
