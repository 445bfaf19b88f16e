"""Tells what each cell of a column spells. A cell's form never depends on its neighbours."""

import enum
import itertools
import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrow import Array, Mask, buffers, spread, to_numpy, valid
from ..core.batch import LITERAL, Spelling
from ..core.suffixes import FILE_TYPES
from .lists import read_grid, read_texts
from .times import may_be_times, read_times


class Form(enum.IntEnum):
    EMPTY = 0
    WORD = enum.auto()
    NULL_WORD = enum.auto()
    BOOL = enum.auto()
    NAN = enum.auto()
    INTEGER = enum.auto()
    HUGE = enum.auto()  # an integer past int64
    DECIMAL = enum.auto()  # may stand for integers too, if a true decimal is among them
    CODE = enum.auto()  # zero-padded, as in 00501
    UNSETTLED = enum.auto()  # a number only if the decimal mark is another than we know
    QUANTITY = enum.auto()  # a number with a unit or symbol, as in $5
    LIST = enum.auto()
    PATH = enum.auto()  # it ends like a file that some kind of feature reads
    QUOTED = enum.auto()  # a number that came as text, after LITERAL
    TEXT_LIST = enum.auto()
    GRID = enum.auto()  # lists within a list
    ODD_LIST = enum.auto()  # it starts like one of those two, and is neither
    TIME = enum.auto()  # it means the same in every order of day, month and year
    # Dates that only these orders can read. The values count up as bits of `times.ORDERS`.
    DMY = enum.auto()
    MDY = enum.auto()
    DMY_MDY = enum.auto()
    YMD = enum.auto()
    DMY_YMD = enum.auto()
    MDY_YMD = enum.auto()
    DMY_MDY_YMD = enum.auto()


NUMBERS = (Form.INTEGER, Form.HUGE, Form.DECIMAL)
LISTS = (Form.LIST, Form.TEXT_LIST, Form.GRID)
TIMES = tuple(form for form in Form if form >= Form.TIME)
MISSING = (Form.EMPTY, Form.NULL_WORD, Form.NAN)


@dataclass(frozen=True)
class Forms:
    codes: Array  # a Form for each cell
    numbers: pa.Array  # each number or code as Arrow can cast it; null for other cells
    values: pa.Array | None = None  # `numbers` as int64 or a float, if that came free
    grouped: int | None = None  # the first cell whose thousands are marked
    paths: dict[str, Array] = field(default_factory=dict)  # the cells that fit each of FILE_TYPES

    def where(self, *forms: Form) -> Mask:
        wanted = np.zeros(len(Form), bool)
        wanted[list(forms)] = True
        found: Mask = wanted[self.codes]
        return found


def _any_case(*words: str) -> list[str]:
    choices = ([{letter.lower(), letter.upper()} for letter in word] for word in words)
    return sorted("".join(letters) for word in choices for letters in itertools.product(*word))


def _byte_set(members: bytes) -> Mask:
    table = np.zeros(256, bool)
    table[list(members)] = True
    return table


_WORDS = {
    **dict.fromkeys(_any_case("na", "n/a", "#n/a", "<na>", "null", "none", "?"), Form.NULL_WORD),
    "\\N": Form.NULL_WORD,
    **dict.fromkeys(_any_case("true", "false"), Form.BOOL),
    **dict.fromkeys(_any_case("nan"), Form.NAN),
    **{
        sign + word: Form.DECIMAL
        for sign in ("", "+", "-")
        for word in ("inf", "Inf", "INF", "infinity", "Infinity", "INFINITY")
    },
}
_WORD_SET, _WORD_FORMS = pa.array(list(_WORDS)), np.array(list(_WORDS.values()), np.uint8)
_WORD_STARTS = _byte_set(bytes({ord(word[0]) for word in _WORDS}))
_LONGEST_WORD = max(map(len, _WORDS))
# With the first bytes of the minus sign, currency signs and full-width digits.
_NUMBER_STARTS = _byte_set(b"0123456789+-.,$(\xc2\xe2\xef")
_TIME_STARTS = _byte_set(b"0123456789ADFJMNOSTWadfjmnostw")
_DIGITS = _byte_set(b"0123456789")

_SPACES = " \u00a0\u202f"
_EXPONENT = "([eE][+-]?[0-9]+)?"
_FILE = r"(?is)^(?:[^\n]*[^/\\\n])(?:{})$"
_PATHS = {s: _FILE.format("|".join(map(re.escape, s))) for s in FILE_TYPES.values()}
_QUANTITY = rf"^[-+(\p{{Sc}}{_SPACES}]{{0,3}}\pN[\pN.,]*[{_SPACES}]?([-)%\p{{Sc}}]|\pL{{1,3}})?$"
# C536379, PC 17599, 85123A and 12-345; but not 12kg, "about 12", #DIV/0! or Err:502.
_LETTERED = (
    r"^(?:(?:[A-Za-z]+[-_/.]?|[A-Z][A-Z0-9/.]* )[0-9][-\w/.]*|[0-9]{3,}[A-Z]{1,2}"
    r"|[0-9]+[-/A-Z]+[0-9][-\w/]*)$"
)


def _number_pattern(decimal: str) -> str:
    group = "[" + ("," if decimal == "." else ".") + _SPACES + "']"
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)"
    return f"^[-+\u2212]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}$"


NUMBER_PATTERNS = {decimal: _number_pattern(decimal) for decimal in ".,"}
FITS_BOTH_MARKS = "^[-+\u2212]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def classify(cells: pa.Array, spelling: Spelling) -> Forms:
    """The form of every cell. Patterns run only on cells whose bytes leave the matter open."""
    if (plain := _plain_numbers(cells, spelling)) is not None:
        return plain
    offsets, data = buffers(cells)
    lengths = np.diff(offsets)
    present = valid(cells) & (lengths > 0)
    codes = present.astype(np.uint8)
    if not present.any():
        return Forms(codes, pa.nulls(len(cells), pa.string()))
    first = data.take(offsets[:-1], mode="clip")

    rows = np.flatnonzero(present & _WORD_STARTS[first] & (lengths <= _LONGEST_WORD))
    if len(rows):
        found = to_numpy(pc.index_in(cells.take(rows), _WORD_SET).fill_null(-1))
        codes[rows[found >= 0]] = _WORD_FORMS[found[found >= 0]]
        if not spelling.null_words:
            codes[codes == Form.NULL_WORD] = Form.WORD
    named = (codes == Form.NAN) | (codes == Form.DECIMAL)

    numbers = pa.nulls(len(cells), pa.string())
    candidates, grouped = (codes == Form.WORD) & _NUMBER_STARTS[first], None
    forms = None
    if candidates.any() and not candidates.all():
        forms = _plain_numbers(cells.filter(candidates), spelling)
    unread = (codes == Form.WORD) & ~candidates if forms else codes == Form.WORD
    if len(rows := np.flatnonzero(unread & _TIME_STARTS[first] & (lengths >= 6))):
        rows = rows[may_be_times(cells, rows)]
        codes[rows] = _time_forms(cells if len(rows) == len(cells) else cells.take(rows))
        candidates &= codes == Form.WORD
    if candidates.any():
        some = cells.filter(candidates)
        forms = forms or _plain_numbers(some, spelling) or _any_numbers(some, spelling)
        codes[candidates], numbers = forms.codes, spread(forms.numbers, candidates)
        if forms.grouped is not None:
            grouped = int(np.flatnonzero(candidates)[forms.grouped])
    if named.any():
        numbers = pc.if_else(named, pc.utf8_ltrim(cells, "+"), numbers)

    words = (codes == Form.WORD) | (codes == Form.QUANTITY)
    last = data.take(offsets[1:] - 1, mode="clip")
    if len(rows := np.flatnonzero(words & (first == ord("[")) & (last == ord("]")))):
        codes[rows] = _list_forms(cells.take(rows))
    paths = _find_paths(cells, words, codes)
    if spelling.marked and len(rows := np.flatnonzero(present & (first == ord(LITERAL)))):
        codes[rows[_matches(unmarked(cells.take(rows)), NUMBER_PATTERNS["."])]] = Form.QUOTED
    return Forms(codes, numbers, grouped=grouped, paths=paths)


def classify_text(texts: pa.Array) -> Forms:
    """Classifies values that came typed as text, which stay text unless they name files."""
    codes = valid(texts).astype(np.uint8)
    paths = _find_paths(texts, valid(texts), codes)
    return Forms(codes, pa.nulls(len(texts), pa.string()), paths=paths)


def has_lettered(cells: pa.Array, forms: Forms, heading: str) -> bool:
    """Whether some cell is a code of letters and digits. A repeated `heading` is none."""
    offsets, data = buffers(cells)
    rows = np.flatnonzero(forms.where(Form.WORD, Form.QUANTITY))
    for some in (rows[:16], rows[16:]):  # in a column of codes, the first few settle it
        starts, ends = offsets[some], offsets[some + 1] - 1
        has_digit = _DIGITS[data[starts]] | _DIGITS[data[ends]] | _DIGITS[data[ends - 1]]
        words = cells.take(some[has_digit & (ends - starts < 32)])
        if (_matches(words, _LETTERED) & to_numpy(pc.not_equal(words, heading))).any():
            return True
    return False


def marked(texts: pa.Array) -> pa.Array:
    """Texts as cells, with LITERAL before those that would pass for something else."""
    kept = classify(texts, Spelling()).where(Form.WORD, Form.NULL_WORD, *TIMES, Form.PATH)
    kept = (kept & ~to_numpy(pc.starts_with(texts, LITERAL).fill_null(False))) | ~valid(texts)
    if kept.all():
        return texts
    return pc.if_else(kept, texts, pc.binary_join_element_wise(LITERAL, texts, ""))


def is_missing_word(text: str) -> bool:
    return _WORDS.get(text) in (Form.NULL_WORD, Form.NAN)


def unmarked(cells: pa.Array) -> pa.Array:
    marks = pc.starts_with(cells, LITERAL)
    if not pc.any(marks).as_py():
        return cells
    return pc.if_else(marks, pc.utf8_slice_codeunits(cells, 1), cells)


def _find_paths(cells: pa.Array, among: Mask, codes: Array) -> dict[str, Array]:
    """Marks in `codes` the cells that end like files, and returns their rows by type."""
    offsets, data = buffers(cells)
    rows = np.flatnonzero(among & (np.diff(offsets) > 4))
    ends = offsets[1:][rows]
    if not len(rows := rows[(data[ends - 4] == ord(".")) | (data[ends - 5] == ord("."))]):
        return {}
    some = cells.take(rows)
    found = {suffixes: rows[_matches(some, pattern)] for suffixes, pattern in _PATHS.items()}
    codes[np.concatenate([*found.values()])] = Form.PATH
    return {name: found[suffixes] for name, suffixes in FILE_TYPES.items() if len(found[suffixes])}


def _time_forms(cells: pa.Array) -> Array:
    if not len(cells):
        return np.zeros(0, np.uint8)
    times = read_times(cells)
    both_ways = times.agreed & (times.orders & 3 == 3)  # so 05/05/2026 says nothing of the order
    forms = np.where(both_ways, Form.TIME, Form.TIME + times.orders)
    return np.where(times.orders == 0, Form.WORD, forms)


def _list_forms(cells: pa.Array) -> Array:
    """Classifies cells in brackets. Whether a plain list holds numbers is for its items to show."""
    codes = np.full(len(cells), Form.LIST, np.uint8)
    for form, start, read in (Form.TEXT_LIST, "['\"]", read_texts), (Form.GRID, r"\[", read_grid):
        rows = np.flatnonzero(_matches(cells, rf"^\[\s*{start}"))
        codes[rows] = [
            form if read(cell) else Form.ODD_LIST for cell in cells.take(rows).to_pylist()
        ]
    return codes


def _plain_numbers(cells: pa.Array, spelling: Spelling) -> Forms | None:
    """The fast path: None unless every cell is a number that Arrow reads rightly as it is."""
    offsets, data = buffers(cells)
    allowed = b"0123456789-.eE" if spelling.decimal == "." else b"0123456789-"
    if not len(data) or data[:64].tobytes().translate(None, allowed):
        return None
    marks = data.tobytes().translate(None, b"0123456789-")
    if marks.translate(None, allowed):
        return None
    try:
        if data[4:5].tobytes() == b"-":  # a failing cast is slow, and dates have got this far
            cells[:16].cast(pa.float64())
        values = cells.cast(pa.float32() if marks else pa.int64())
        if marks and not pc.max(pc.abs(values)).as_py() < 2**24:  # its size must be exact
            values = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    starts = offsets[:-1] + (data.take(offsets[:-1], mode="clip") == ord("-"))
    zeros = np.flatnonzero(data.take(starts, mode="clip") == ord("0"))
    after = starts[zeros] + 1
    if (_DIGITS[data.take(after, mode="clip")] & (after < offsets[1:][zeros])).any():
        return None
    if values.type == pa.float64() and not pc.all(pc.is_finite(values)).as_py():
        return None
    return Forms(valid(cells) * np.uint8(Form.DECIMAL if marks else Form.INTEGER), cells, values)


def _any_numbers(cells: pa.Array, spelling: Spelling) -> Forms:
    point, comma = (_matches(cells, NUMBER_PATTERNS[decimal]) for decimal in ".,")
    is_number = comma if spelling.decimal == "," else point
    if not spelling.decimal:  # 1.234 is taken as it reads in a program, and 1,234 is left open
        is_number = point & ~(comma & to_numpy(pc.match_substring(cells, ",")))
    codes, others = np.full(len(cells), Form.UNSETTLED, np.uint8), ~(point | comma)
    codes[others] = np.where(_matches(cells.filter(others), _QUANTITY), Form.QUANTITY, Form.WORD)

    grouping = "." if spelling.decimal == "," else ","
    text, marks = cells.filter(is_number), f"[{grouping}{_SPACES}']"
    grouped = next(map(int, np.flatnonzero(is_number)[_matches(text, marks)]), None)
    text = pc.replace_substring_regex(text, f"^\\+|{marks}", "")
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "\u2212", "-")
    found = np.where(_matches(text, "^-?[0-9]+$"), Form.INTEGER, Form.DECIMAL)
    values = to_numpy(text.cast(pa.float64()))
    for row in np.flatnonzero((found == Form.INTEGER) & (np.abs(values) >= 2.0**63)):
        if abs(values[row]) > 2.0**63 or not -(2**63) <= int(text[row].as_py().lstrip("0")) < 2**63:
            found[row] = Form.HUGE
    found[_matches(text, "^-?0[0-9]")] = Form.CODE
    too_large = (found == Form.DECIMAL) & np.isinf(values)
    found[too_large] = Form.WORD
    codes[is_number] = found
    return Forms(codes, spread(pc.if_else(too_large, None, text), is_number), grouped=grouped)


def _matches(cells: pa.Array, pattern: str) -> Mask:
    if not len(cells):  # Arrow compiles the pattern at every call
        return np.zeros(0, bool)
    return to_numpy(pc.match_substring_regex(cells, pattern))
