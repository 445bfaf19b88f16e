"""Finds a workbook's table: its sheet, its cells, and where the notes below it begin."""

import itertools
import re
from typing import Any

from schemas.errors import listed, quoted, suggestion

from ...core.errors import InvalidInput
from ...parsing.forms import is_missing_word
from ...settings.inputs import CELL_RANGE
from ..source import InputFile
from .book import Book, Rows, column_number

_LOOKED_AT = 200  # rows of each sheet, to see whether it holds a table
_MOST_NOTES = 50  # rows below a table
_NOTE = re.compile(r"(?i)\s*([*\u2020\u00a9]|(sources?|notes?|n\.?b\.?|data|last updated)\s*:)")


def choose_sheet(book: Book, file: InputFile) -> str | None:
    """None if every sheet is empty."""
    if (wanted := file.settings.sheet) is not None:
        by_name = {str(number): name for number, name in enumerate(book.names, 1)}
        by_name |= {name.strip().casefold(): name for name in book.names}
        if wanted in book.names or wanted.strip().casefold() in by_name:
            return wanted if wanted in book.names else by_name[wanted.strip().casefold()]
        raise InvalidInput(
            f"--sheet: {file.source} has no sheet {quoted(wanted)}."
            f"{suggestion(wanted, book.names)}\nUse one of: {listed(book.names)}."
        )
    if len(book.names) == 1:
        return book.names[0]
    ranks = {name: _rank(book.rows(name, _LOOKED_AT)) for name in book.names}
    shown = {name: rank for name, rank in ranks.items() if rank and name not in book.hidden}
    ranks = shown or {name: rank for name, rank in ranks.items() if rank}
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1:
        raise InvalidInput(
            f"{file.source} has tables on the sheets {listed(best)}.\nName one with --sheet."
        )
    return best[0] if best else None


def _rank(rows: Rows) -> int:
    """2 for a table, 1 for a few lines of text, and 0 for nothing."""
    filled = [[value for value in row if value != ""] for row in rows]
    filled = [row for row in filled if row]
    as_in_tables = sum(len(row) > 1 or not isinstance(row[0], str) for row in filled)
    return 2 if as_in_tables > 1 or len(filled) > _MOST_NOTES // 2 else int(bool(filled))


def within(rows: Rows, cells: str | None) -> Rows:
    """The rows with only this range of cells. They keep their numbers."""
    if cells is None:
        return rows
    found = CELL_RANGE.fullmatch(cells)
    assert found
    left, right = sorted(map(column_number, (found[1], found[3])))
    top, bottom = int(found[2] or 1), int(found[4] or len(rows))
    return [row[left - 1 : right] if n >= top else [] for n, row in enumerate(rows[:bottom], 1)]


def end_of_table(rows: Rows, first: int) -> int:
    """The row after the last record, if the records begin at `first`.

    Notes are rows of a little text, where no record above is like that. They follow an empty row,
    and may then hold numbers too; or they have some text that does not fit its column.
    """
    filled = [n for n in range(first, len(rows)) if any(value != "" for value in rows[n])]
    if not filled:
        return len(rows)
    used = sum(
        any(rows[n][at] != "" for n in filled[:_LOOKED_AT]) for at in range(len(rows[first]))
    )

    def is_sparse(n: int) -> bool:
        return 2 * sum(value != "" for value in rows[n]) <= used

    def is_note(n: int) -> bool:
        return is_sparse(n) and all(isinstance(value, str) for value in rows[n])

    count, has_gap = len(filled), False
    for at in range(len(filled) - 1, max(0, len(filled) - _MOST_NOTES - 1), -1):
        if not is_sparse(filled[at]):
            break
        after_gap = filled[at] > filled[at - 1] + 1
        after_gap &= isinstance(next(value for value in rows[filled[at]] if value != ""), str)
        if after_gap or (count == at + 1 and is_note(filled[at])):
            count, has_gap = at, has_gap or after_gap
    if count == len(filled) or any(map(is_note, filled[:count])):
        return len(rows)
    records = [rows[n] for n in filled[:count][-_LOOKED_AT:]]
    cells = ((at, value) for n in filled[count:] for at, value in enumerate(rows[n]) if value)
    is_odd = (_is_unlike(value, [row[at] for row in records]) for at, value in cells)
    return filled[count] if has_gap or any(is_odd) else len(rows)


def _is_unlike(text: str, column: list[Any]) -> bool:
    """Whether this text would be no value of its column."""
    words = [len(value.split()) for value in column if isinstance(value, str) and value]
    return not words or bool(_NOTE.match(text)) or len(text.split()) > 2 * max(words) + 1


def second_header(rows: Rows, numbers: list[int]) -> int | None:
    """Of these rows of records, one after an empty row that has words above the table's numbers."""
    typed = (
        [at for at, value in enumerate(rows[numbers[0]]) if not isinstance(value, str)]
        if numbers
        else []
    )
    for before, n in itertools.pairwise(numbers if typed else ()):
        if n > before + 1 and all(isinstance(value, str) for value in rows[n]):
            words = [rows[n][at] for at in typed if rows[n][at][:1].isalpha()]
            if (
                any(not is_missing_word(word) for word in words)
                and rows[n] not in rows[: numbers[0]]
            ):
                return n
    return None
