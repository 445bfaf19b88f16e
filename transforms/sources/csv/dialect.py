"""Works out from the top of a file how it was written: separator, header and decimal mark."""

import codecs
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from schemas.errors import quoted

from ...core.batch import Spelling
from ...core.errors import InvalidInput, place
from ...core.findings import FindingType, count_of
from ...core.limits import MAX_COLUMNS, too_many_columns
from ...core.suffixes import content_suffix
from ...parsing.forms import NUMBER_PATTERNS
from ...settings.inputs import FileSettings
from .header import count_comments, find_top, has_row_names, is_from_r, marked_lines, without_mark
from .rewrite import SPACES, Notation
from .sample import Row, commonest_width
from .separators import ask_if_uncut, find_notation, has_single_quotes, rows_in

DELIMITER = FindingType(
    "delimiter",
    "note",
    "Cells are separated by {detail} in {some_files}. If not, give --delimiter.",
)
QUOTES_ARE_TEXT = FindingType(
    "quotes_are_text", "note", "Quotes are read as text in {some_files}. If not, give --quote."
)
SINGLE_QUOTES = FindingType(
    "single_quotes",
    "note",
    "Single quotes enclose cells in {some_files}. If they are text, give --quote '\"'.",
)
SINGLE_QUOTES_KEPT = FindingType(
    "single_quotes_kept",
    "warning",
    "Some cells are in single quotes in {some_files}, and these are kept as text. If they only "
    "enclose the cells, give --quote \"'\". If not, give --quote '\"'.",
)
BACKSLASH_ESCAPES = FindingType(
    "backslash_escapes",
    "note",
    "A backslash escapes the quotes within cells in {some_files}. If not, give --escape quote.",
)
COMMENTS_SKIPPED = FindingType(
    "comments_skipped",
    "note",
    "Lines that start with # were skipped above the table in {some_files}: {detail}. If they are "
    "part of it, give --skip_lines 0.",
)
HEADER_IN_COMMENT = FindingType(
    "header_in_comment",
    "note",
    "The columns' names are taken from a comment in {some_files}: {detail}. If it does not name "
    "them, pass over it with --skip_lines.",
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
_BY_SUFFIX = {".tsv": "\t", ".tab": "\t", ".psv": "|"}


@dataclass(frozen=True)
class Dialect:
    notation: Notation
    spelling: Spelling
    names: tuple[str, ...]
    unnamed: tuple[str, ...]  # the names that we made up for blank ones
    start: int  # offset of the first record
    line: int  # and its line, counted from 1
    notes: tuple[tuple[FindingType, str], ...]  # what was detected, with its detail
    has_row_names: bool = False  # in its first column, as R writes them
    bare_na: bool = False  # NA is missing where it has no quotes, since all text has them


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
    notation, comments = _below_comments(texts, source, settings)
    delimiter, rows = notation.separator, rows_in(texts, notation)
    if not rows:
        if not whole:
            raise InvalidInput(f"{source} starts with {len(sample):,} blank bytes. Remove them.")
        return None

    if max(len(row.cells) for row in rows) > MAX_COLUMNS:
        raise too_many_columns(source)

    if commonest_width(rows) == 1 and not settings.delimiter and len(settings.column_names) != 1:
        ask_if_uncut(rows, source)
    from_r = is_from_r(texts[rows[0].line : rows[-1].next_line], notation)
    named_rows = settings.header != "no" and has_row_names(rows, texts, notation, from_r)
    if named_rows and len(rows[0].cells) < len(rows[1].cells):
        rows[0] = replace(rows[0], cells=["", *rows[0].cells])
    top, has_header = (0, True) if named_rows else find_top(rows, source, settings)
    body = rows[top + has_header :]
    names = list(rows[top].cells) if has_header else [""] * commonest_width(body)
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
    between = " " if delimiter == SPACES else delimiter
    distinct, header = _distinct(names), between.join(rows[top].cells)
    decimal = settings.decimal or _decimal(body, delimiter)
    renamed = [new for old, new in zip(names, distinct, strict=True) if old and old != new]
    usual = _BY_SUFFIX.get(content_suffix(source), ",") if len(names) > 1 else ","
    shown = SPACES if delimiter == SPACES else quoted(delimiter)
    is_comment = re.match(rb"\s*#\s", lines[rows[top].line]) and not settings.header
    first_comment = quoted(comments[0]) if comments else ""
    detected = [  # each note, whether it applies, and its detail
        (DELIMITER, delimiter != usual and not settings.delimiter, shown),
        (QUOTES_ARE_TEXT, notation.quote is None and not settings.quote, ""),
        (SINGLE_QUOTES, notation.quote == "'" and not settings.quote, ""),
        (SINGLE_QUOTES_KEPT, not settings.quote and has_single_quotes(sample, notation), ""),
        (BACKSLASH_ESCAPES, notation.backslash and not settings.escape, ""),
        (COMMENTS_SKIPPED, comments, f"{count_of(len(comments), 'line')}, from {first_comment}"),
        (DECIMAL_COMMA, decimal == "," and not settings.decimal, ""),
        (TITLE_SKIPPED, top > 0, quoted(between.join(rows[0].cells))),
        (HEADER_SKIPPED, has_header and settings.column_names, quoted(header, 200)),
        (NO_HEADER, not (has_header or settings.column_names), ""),
        (HEADER_IN_COMMENT, has_header and is_comment, quoted(header, 200)),
        (REPEATED_NAME, renamed, ", ".join(map(quoted, renamed))),
    ]
    line = rows[top].next_line if has_header else rows[top].line
    return Dialect(
        replace(notation, is_one_column=len(names) == 1),
        Spelling(decimal, null_words=settings.null is None, detected=not settings.decimal),
        distinct,
        tuple(new for old, new in zip(names, distinct, strict=True) if has_header and not old),
        skipped + sum(map(len, lines[:line])),
        line + 1,
        tuple((what, detail) for what, applies, detail in detected if applies),
        has_row_names=named_rows and not settings.column_names,
        bare_na=from_r and has_header and settings.null is None,
    )


def _below_comments(
    texts: list[str], source: str, settings: FileSettings
) -> tuple[Notation, list[str]]:
    """The file's notation and its comments. It blanks the lines that are no part of the table."""
    stated = re.fullmatch(r'"?sep=([ -~\t])"?[,;]*\s*', texts[0]) if texts else None
    above = min(len(texts), max(settings.skip_lines or 0, bool(stated)))
    texts[:above] = ["\n"] * above
    below = texts[marked_lines(texts) :] or ["\n"]
    notation = find_notation(below, settings.delimiter or (stated and stated[1]), settings)
    count = count_comments(texts, notation, source, settings) if settings.skip_lines is None else 0
    comments = [text.strip() for text in texts[:count] if text.strip()]
    texts[:count] = ["\n"] * count
    if (first := next((n for n, text in enumerate(texts) if text.strip()), None)) is not None:
        texts[first] = without_mark(texts[first], notation)
    return notation, comments


def _decimal(rows: Sequence[Row], delimiter: str) -> str:
    """The decimal mark, from cells that can be read only one way."""
    cells = {cell for row in rows for cell in row.cells if "," in cell}
    if not cells:
        return "." if delimiter == "," or _only(".", rows) else ""
    points, commas = _only(".", rows), _only(",", rows)
    # Elsewhere 4,27 may well be two tags, unless thousands are marked too.
    if commas and not points and (delimiter == ";" or any("." in cell for cell in commas)):
        return ","
    return "." if points or delimiter == "," else ""


def _only(decimal: str, rows: Sequence[Row]) -> list[str]:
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
