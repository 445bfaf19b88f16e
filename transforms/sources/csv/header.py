"""Finds where a table starts, below any comments or title, and whether it has a header."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import listed, quoted

from ...core.batch import Spelling
from ...core.errors import InvalidInput, place
from ...parsing.forms import LISTS, NUMBERS, TIMES, Form, classify
from ...settings.inputs import FileSettings
from .rewrite import SPACES, Notation
from .sample import Row, commonest_width
from .separators import rows_in

_NUMERIC = (*NUMBERS, Form.CODE, Form.UNSETTLED)
_QUOTED = re.compile(r'"(?:[^"\\]|\\.|"")*+"')
_BARE_IN_R = re.compile(r"NA|NaN|TRUE|FALSE|-?Inf|[-+0-9.,: e]*")


def marked_lines(lines: Sequence[str]) -> int:
    """How many lines at the top start with # or are blank. It is 0 if all do."""
    return next((n for n, line in enumerate(lines) if line.strip()[:1] not in ("#", "")), 0)


def count_comments(
    lines: Sequence[str], notation: Notation, source: str, settings: FileSettings
) -> int:
    """How many lines at the top are comments. The last of those with a # may be the header."""
    marked, rows = marked_lines(lines), []
    if any(line.strip() for line in lines[:marked]):
        rows = rows_in(lines[marked:], notation)
    if not rows:
        return 0
    width, (has_numbers, has_header) = commonest_width(rows), _numbers_and_header(rows)

    def fits(line: str) -> bool:
        found = rows_in([without_mark(line, notation)], notation)
        return bool(found) and len(found[0].cells) == width

    if has_header:
        return marked
    for number, line in enumerate(lines[:marked]):
        if re.match(r"\s*#[^\s#]", line) and fits(line):  # such as #id, or a colour
            return number
    last = lines[marked - 1]
    if not fits(last) or settings.header == "no" or settings.column_names or width == 1:
        return marked
    if has_numbers and (settings.header or notation.separator != SPACES or _is_terse(last)):
        return marked - 1
    raise InvalidInput(
        f"{place(source, marked)} could be a comment or the header: {quoted(last.strip())}.\nGive "
        f"--skip_lines {marked} if it is a comment, or --skip_lines {marked - 1} if it is the "
        "header."
    )


def without_mark(line: str, notation: Notation) -> str:
    """Takes the # off a header as NumPy writes it, where it would be a cell of its own."""
    return re.sub(r"^\s*#\s", "", line) if notation.separator == SPACES else line


def _is_terse(line: str) -> bool:
    """Whether it is more like names than like a sentence."""
    return not re.search(r"[:,=]|\.\s*$|\s(\d\S*|by|from|of|on|the|with)(\s|$)", line)


def _numbers_and_header(rows: Sequence[Row]) -> tuple[bool, bool]:
    """Whether some column is of numbers, and whether the first row has a word above one."""
    width = commonest_width(rows)
    cells = [cell or None for row in rows for cell in (row.cells + [""] * width)[:width]]
    forms = classify(pa.array(cells, pa.string()), Spelling())
    numeric = forms.where(*_NUMERIC, *TIMES).reshape(-1, width)[len(rows) // 2 :].mean(axis=0) > 0.5
    return bool(numeric.any()), bool((forms.where(Form.WORD)[:width] & numeric).any())


def is_from_r(lines: Sequence[str], notation: Notation) -> bool:
    """Whether names and all texts are in quotes, as R writes them. A bare NA is then no text."""
    if notation.quote != '"' or not lines or not lines[0].lstrip().startswith('"'):
        return False
    marked = _QUOTED.sub("Q", "".join(lines)).splitlines(keepends=True)
    header, *body = rows_in(marked, replace(notation, quote=None))
    # The sample may end within a quoted cell.
    cells = {cell for row in itertools.takewhile(_is_closed, body) for cell in row.cells}
    return set(header.cells) == {"Q"} and all(map(_BARE_IN_R.fullmatch, cells - {"Q"}))


def _is_closed(row: Row) -> bool:
    return not any('"' in cell for cell in row.cells)


def has_row_names(
    rows: Sequence[Row], lines: Sequence[str], notation: Notation, from_r: bool
) -> bool:
    """Whether each row starts with a name of its own, which the header leaves out or blank."""
    header, body = rows[0].cells, rows[1:]
    names, width = [row.cells[0] for row in body], commonest_width(body)
    if not body or len(set(names)) < len(names) or not all(names):
        return False
    are_quoted = from_r and all(lines[row.line].lstrip().startswith('"') for row in body)
    if len(header) == width:
        return are_quoted and not header[0]
    is_short = len(header) == width - 1 and all(len(row.cells) == width for row in body)
    if not is_short or not any(row.cells[-1] for row in body):
        return False
    are_texts = not any(re.match(r"[-+.\d]+$", name) for name in names)
    are_names = (are_texts or names == [str(n + 1) for n in range(len(names))]) and len(header) > 1
    is_words = not any(re.match(r"[-+.\d]", name) for name in header)
    has_numbers, has_header = _numbers_and_header(body)  # above a header, it is a title
    return are_quoted or (
        are_names and is_words and notation.separator != "," and has_numbers and not has_header
    )


def find_top(rows: Sequence[Row], source: str, settings: FileSettings) -> tuple[int, bool]:
    """The table's first row, below any title, and whether it is a header."""
    width = commonest_width(rows)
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


def _header_or_record(row: Row, source: str) -> InvalidInput:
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
