"""The first rows of a file, as one syntax would read them."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .scanner import Syntax

_SAMPLE_CELLS, SAMPLE_ROWS = 20_000, 200

csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))


@dataclass(frozen=True)
class Row:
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


def first_rows(lines: Sequence[str], syntax: Syntax) -> list[Row]:
    """The first rows that are not blank."""
    reader = csv.reader(
        lines,
        delimiter=syntax.delimiter,
        quotechar=syntax.quote,
        quoting=csv.QUOTE_MINIMAL if syntax.quote else csv.QUOTE_NONE,
        skipinitialspace=syntax.delimiter != " ",
    )
    rows: list[Row] = []
    line = cells = 0
    for found in reader:
        row = Row(list(map(str.strip, found)), line, reader.line_num)
        line = reader.line_num
        if any(row.cells):
            rows.append(row)
            cells += len(found)
        if len(rows) == SAMPLE_ROWS or (cells > _SAMPLE_CELLS and len(rows) >= 16):
            break
    return rows


def commonest_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=widths.__getitem__, default=1)


def regularity(rows: Sequence[Row]) -> float:
    """The share of rows that have the commonest width; 0 for one column."""
    width = commonest_width(rows)
    return sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0
