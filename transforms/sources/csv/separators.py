"""Works out from a file's first lines what separates and what quotes its cells."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from schemas.errors import quoted

from ...core.batch import Spelling
from ...core.errors import InvalidInput, place
from ...parsing.forms import Form, classify
from ...settings.inputs import FileSettings
from .rewrite import SPACES, Notation
from .sample import SAMPLE_ROWS, Row, commonest_width, first_rows, regularity
from .scanner import Scanner, Syntax

_DELIMITERS = "\t;,|"  # on a tie the first wins, since commas also occur within cells
_LONG = ("+++$+++", "<SEP>", "|~|", "~|~", "::", "@@", "~~", "^^")
_MOSTLY = 0.9  # of the rows; the rest may be a title, or damaged
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?|NA|(?i:nan)|\?")
_MARKS = re.compile(r"[^\w\s]+")
_IN_WORDS = re.compile(r"[-+./\\@'\"%&?=()\[\]{}<>]|[^\0-\x7f]")  # as in a path or an address


def rows_in(lines: Sequence[str], notation: Notation) -> list[Row]:
    if notation.syntax.delimiter != notation.separator or notation.backslash:
        plain = notation.as_plain("".join(lines).encode())
        lines = [line.decode() for line in plain.splitlines(keepends=True)]
    return first_rows(lines, notation.syntax)


def find_notation(lines: Sequence[str], stated: str | None, settings: FileSettings) -> Notation:
    """`stated` is the separator, if the user or the file says it."""
    quote = {None: '"', "none": None}.get(settings.quote, settings.quote)
    escaped = settings.escape == "backslash"
    notation = Notation(stated or _separator(lines, quote, settings), quote, escaped)
    sample = "".join(lines).encode()
    if not settings.escape and quote and b"\\" + quote.encode() in sample:
        other = replace(notation, backslash=True)
        if _misquoted(sample, other) < _misquoted(sample, notation):
            notation = other
    if settings.quote:
        return notation
    bare = replace(notation, quote=None, backslash=False)
    for backslash in (escaped, True) if b"'" in sample and not settings.escape else (escaped,):
        single = replace(notation, quote="'", backslash=backslash)
        if b"'" in sample and _is_single_quoted(lines, notation, single):
            return single
    may_be_text = notation.separator == "\t" or len(notation.separator) > 1
    if may_be_text and b'"' in sample and not lines[0].startswith('"'):
        breaks_grammar = _misquoted(sample, notation, is_whole=False)
        return bare if breaks_grammar and regularity(rows_in(lines, bare)) == 1 else notation
    return notation


def _is_single_quoted(lines: Sequence[str], double: Notation, single: Notation) -> bool:
    """Whether single quotes enclose all of some column, or cells that hold separators."""
    head = lines[: SAMPLE_ROWS * 2]
    sample = "".join(head).encode()
    if _count_quoted(sample, double) or _misquoted(sample, single):
        return False
    bare, rows = rows_in(head, replace(double, quote=None)), rows_in(head, single)
    if not _count_quoted(sample, single) or regularity(rows) < regularity(bare):
        return False
    if regularity(rows) > regularity(bare) or commonest_width(rows) < commonest_width(bare):
        return True
    columns = zip(*(row.cells for row in bare[1:] or bare), strict=False)
    found = ({cell[0] == cell[-1] == "'" for cell in column if cell} for column in columns)
    return {True} in found


def has_single_quotes(sample: bytes, notation: Notation) -> bool:
    """Whether some cell is in single quotes, in a file that has none in double ones."""
    if notation.quote != '"' or b"'" not in sample or _count_quoted(sample, notation):
        return False
    data, syntax = notation.in_place(sample)
    inner = b"[^%b]" % re.escape(syntax.borders)
    return bool(re.search(b"'(?<!%b')%b+'(?!%b)" % (inner, inner, inner), data))


def _count_quoted(sample: bytes, notation: Notation) -> int:
    return len(Scanner(*notation.in_place(sample)).closing_quotes()[0])


def _misquoted(sample: bytes, notation: Notation, is_whole: bool = True) -> int:
    """How many quoted cells do not end where they should."""
    scanner = Scanner(*notation.in_place(sample))
    return int((~scanner.closing_quotes()[1]).sum()) + (is_whole and scanner.records().ends_inside)


def _separator(lines: Sequence[str], quote: str | None, settings: FileSettings) -> str:
    head = lines[: SAMPLE_ROWS * 2]
    text, usual = "".join(head), _delimiter(lines, quote)
    rows = first_rows(lines, Syntax(usual, quote))
    width = commonest_width(rows) if regularity(rows) >= _MOSTLY else 1
    if width > 1 and width == len(settings.column_names):
        return usual
    for long in (long for long in _LONG if long in text):
        cut = rows_in(head, Notation(long, None))
        is_wider = commonest_width(cut) > width or usual in long
        if regularity(cut) >= _MOSTLY and is_wider and not _has_header_of_its_own(rows, cut):
            return long
    if re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', head[0]):  # as R writes a header
        return SPACES
    is_aligned = usual == "\t" and re.search(r"\d  +\S", text)
    if " " in text and (commonest_width(rows) == 1 or is_aligned):
        cut = rows_in(head, Notation(SPACES, quote))
        cells = [cell for row in cut[1:] or cut for cell in row.cells]
        has_numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) * 2 > len(cells)
        is_table = len(cut) > 1 and regularity(cut[1:]) >= _MOSTLY and has_numbers
        if is_table and not _has_header_of_its_own(rows, cut):
            return SPACES
    return usual


def _has_header_of_its_own(usual: Sequence[Row], cut: Sequence[Row]) -> bool:
    """Whether the first row fits the usual separator, and does not fit the other."""
    fits_cut = (
        len(cut[0].cells) > 1 and 0 <= commonest_width(cut[1:] or cut) - len(cut[0].cells) <= 1
    )
    return len(usual[0].cells) == commonest_width(usual) and not fits_cut


def _delimiter(lines: Sequence[str], quote: str | None) -> str:
    head = "".join(lines[: SAMPLE_ROWS * 2])
    candidates = [delimiter for delimiter in _DELIMITERS if delimiter in head]
    if len(candidates) > 1:
        scores = {d: regularity(first_rows(lines, Syntax(d, quote))) for d in candidates}
        best = max(scores, key=scores.__getitem__)
        return best if scores[best] else ","
    if candidates == [","]:
        return ","
    # One column of text may hold a separator here and there; a table has it on most lines.
    mostly = candidates and commonest_width(first_rows(lines, Syntax(candidates[0], None))) > 1
    return candidates[0] if mostly else ","


def ask_if_uncut(rows: Sequence[Row], source: str) -> None:
    """Raises if the cells of a table's only column are text that splits evenly."""
    cells = [row.cells[0] for row in rows]
    forms = classify(pa.array(cells[1:], pa.string()), Spelling())
    if forms.where(Form.WORD, Form.PATH).sum() * 2 <= len(cells) - 1:
        return
    marks = Counter(mark for cell in cells for mark in _MARKS.findall(cell))
    candidates = [mark for mark, _ in marks.most_common(8) if not _IN_WORDS.search(mark)]
    for mark in (*candidates, SPACES):
        parts = [cell.split(None if mark == SPACES else mark) for cell in cells]
        width, count = Counter(map(len, parts[1:])).most_common(1)[0]
        has_number = any(map(_NUMBER.fullmatch, parts[-1]))
        # Under a header of one word, "Ada Lovelace" is one value.
        is_whole = len(parts[0]) == width or (has_number and width > 2 and count > 2)
        if width > 1 and count >= _MOSTLY * (len(cells) - 1) and is_whole:
            flag = f"--delimiter {shlex.quote(mark) if mark.isprintable() else repr(mark)}"
            remedy = f"give {flag}"
            if mark in _DELIMITERS:
                remedy = f"remove the quotes around whole rows, or {remedy}"
            raise InvalidInput(
                f"{place(source, rows[1].line + 1)} reads as one column, though each row splits "
                f"into {width} cells: {quoted(cells[1])}.\nIf it has {width} columns, {remedy}. "
                "If it has one, give --delimiter ,"
            )
