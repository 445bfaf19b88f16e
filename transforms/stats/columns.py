"""What a column holds, counted over every row, before any type is chosen."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrow import Array, to_numpy
from ..core.batch import LITERAL, Batch, Role
from ..core.summary import Seen, Span, Summary
from ..parsing.annotations import ANNOTATION
from ..parsing.arrays import ARRAY
from ..parsing.forms import (
    FITS_BOTH_MARKS,
    MISSING,
    NUMBERS,
    Form,
    Forms,
    classify,
    classify_text,
    has_lettered,
)
from ..parsing.lists import grid_items, read_grid, split_lists
from ..parsing.times import ORDERS

STRAY_SHARE = 0.01  # of a column's cells, which may be odd without changing its type

_SPACED = re.compile(r"\s*[-+]?[0-9.][-+0-9.eE]*(\s+[-+0-9.eE]+)+\s*$")
_DTYPES = {pa.large_string(): "string", pa.large_binary(): "bytes", ARRAY: "array"}
_DTYPES |= {pa.float32(): "float32", pa.float64(): "float64"}


@dataclass(frozen=True, order=True)
class Appearance:
    """A column's first appearance, which gives its place and the spelling of its name."""

    sequence: int
    index: int
    name: str
    source: str

    def __add__(self, other: "Appearance") -> "Appearance":
        return min(self, other)


@dataclass(frozen=True)
class CellTally(Summary):
    forms: dict[Form, Seen] = field(default_factory=dict)
    span: Span | None = None  # of the finite numbers
    grouped: Seen | None = None  # a number whose thousands are marked
    lettered: int = 0  # positive if some cell is a code of letters and digits, such as C536379
    paths: dict[str, Seen] = field(default_factory=dict)  # by the type that could read the files
    quoted_decimals: int = 0  # positive if some QUOTED cell is not an integer
    literal: Seen | None = None  # text that would pass for something else without its quotes

    def count(self, *forms: Form) -> int:
        return sum(self.forms[form].count for form in forms if form in self.forms)

    def besides(self, *forms: Form) -> Seen | None:
        """The cells that are not empty and have none of these forms."""
        others = [seen for form, seen in self.forms.items() if form not in (Form.EMPTY, *forms)]
        return sum(others[1:], others[0]) if others else None

    def others(self, *forms: Form) -> int:
        """How many cells have a value, and none of these forms."""
        others = self.besides(*forms, *MISSING)
        return others.count if others else 0

    def are_mostly(self, *forms: Form) -> bool:
        return self.count(*forms) > self.others(*forms)

    def are_nearly_all(self, *forms: Form) -> bool:
        """Whether the others are few enough to be rejects."""
        count, strays = self.count(*forms), self.others(*forms)
        return count > strays and strays <= max(1, STRAY_SHARE * (count + strays))

    @property
    def are_spaced_numbers(self) -> bool:
        """Whether the cells are like `12 7 255`, by the first that is not one number."""
        several = [self.forms[form] for form in (Form.WORD, Form.HUGE) if form in self.forms]
        are_strays = self.are_nearly_all(Form.INTEGER, Form.DECIMAL)
        are_strays &= not (self.grouped and " " in self.grouped.text)
        return not are_strays and any(_SPACED.match(seen.text) for seen in several)

    @property
    def magnitude(self) -> float:
        return self.span.magnitude if self.span else 0


@dataclass(frozen=True)
class ColumnTally(Summary):
    first: Appearance
    rows: int
    roles: frozenset[Role]
    cells: CellTally = field(default_factory=CellTally)
    items: CellTally = field(default_factory=CellTally)  # of the cells that are lists
    dtypes: dict[str, Seen] = field(default_factory=dict)  # of values that came typed
    files_found: int = 0  # positive if some cell names a file that exists
    ranks: dict[int, int] = field(default_factory=dict)  # cells, by how deep their lists go
    splits: frozenset[str | None] = frozenset()  # that have the column; None is undecided
    filled_in: frozenset[str | None] = frozenset()  # those in which it has a value
    is_sparse: int = 0  # positive if its records have their own keys
    filled: int = 0  # rows whose cell is not empty
    # Numbers that show the decimal mark ("," or "."), and those that fit both: in a file that
    # shows no mark ("open"), or in one that was taken to have a point ("assumed").
    marks: dict[str, Seen] = field(default_factory=dict)
    categories: frozenset[tuple[str, ...]] = frozenset()  # each order that the input gives them
    claims: frozenset[str] = frozenset()  # of the boxes of objects

    @property
    def name(self) -> str:
        return self.first.name


def tally_column(batch: Batch, key: str, index: int, parsed: dict[str, pa.Array]) -> ColumnTally:
    """Tallies a batch that has no rejects. Numbers that came free are put in `parsed`."""
    column, role = batch.columns[key], batch.heading.roles.get(key)
    first = Appearance(batch.sequence, index, batch.heading.names[key], batch.seen(0).source)
    split, dtypes = frozenset([batch.heading.split]), batch.heading.dtypes.get(key, [])
    tally = ColumnTally(first, len(batch), frozenset([role] if role else []), splits=split)
    if column.type == pa.string():
        cells, forms = _tally_cells(column, batch)
        cells = replace(cells, paths=_paths(forms, column, batch))
        if cells.count(Form.QUOTED):
            decimals = pc.match_substring_regex(column.filter(forms.where(Form.QUOTED)), "[.eE]")
            cells = replace(cells, quoted_decimals=decimals.true_count)
        if batch.heading.spelling.marked and cells.count(Form.QUOTED, Form.WORD):
            cells = replace(cells, literal=_literal(column, batch))
        if cells.count(Form.WORD, Form.QUANTITY):
            cells = replace(cells, lettered=has_lettered(column, forms, first.name))
        marks = _marks(column, forms, batch) if batch.heading.spelling.detected else {}
        tally = _with_items(replace(tally, cells=cells, marks=marks), column, forms.codes, batch)
        if forms.values is not None:
            parsed[key] = forms.values
        filled = tally.cells.besides(Form.NULL_WORD, Form.NAN) is not None
    elif role == "objects" and column.type == ANNOTATION:
        tally, filled = replace(tally, claims=frozenset(column.field("claim").to_pylist())), True
    else:
        dtypes, filled = [dtype_of(column.type)], True
        is_text = column.type == pa.large_string() and role is None
        cells = CellTally(span=_span(column))
        if is_text:
            forms = classify_text(column)
            cells = CellTally(_sightings(forms, column, batch), paths=_paths(forms, column, batch))
        tally = replace(tally, cells=cells)
    return replace(
        tally,
        dtypes={dtype: batch.seen(0, len(batch) - column.null_count) for dtype in dtypes},
        filled_in=split if filled and column.null_count < len(column) else frozenset(),
        is_sparse=batch.heading.sparse,
        filled=len(column) - column.null_count,
        categories=frozenset(
            [tuple(order)] if (order := batch.heading.categories.get(key)) else []
        ),
    )


def _literal(cells: pa.Array, batch: Batch) -> Seen | None:
    rows = np.flatnonzero(to_numpy(pc.starts_with(cells, LITERAL).fill_null(False)))
    return batch.seen(int(rows[0]), len(rows), cells[rows[0]].as_py()) if len(rows) else None


def _paths(forms: Forms, cells: pa.Array, batch: Batch) -> dict[str, Seen]:
    found = ((name, int(rows[0]), len(rows)) for name, rows in forms.paths.items())
    return {name: batch.seen(row, count, cells[row].as_py()) for name, row, count in found}


def _marks(cells: pa.Array, forms: Forms, batch: Batch) -> dict[str, Seen]:
    """What the numbers say of a decimal mark that was only detected."""
    decimal = batch.heading.spelling.decimal
    if forms.values is not None and forms.values.type == pa.int64():
        return {}
    rows = np.flatnonzero(forms.where(*NUMBERS))
    found = {}
    for some in (rows[:16], rows[16:]):  # in most columns, the first few settle it
        numbers = cells.take(some)
        fit_both = to_numpy(pc.match_substring_regex(numbers, FITS_BOTH_MARKS))
        show = to_numpy(pc.match_substring(numbers, decimal or ".")) & ~fit_both
        if decimal == ",":
            show, fit_both = show | fit_both, fit_both[:0]
        for name, which in (decimal or ".", show), ("assumed" if decimal else "open", fit_both):
            if which.any() and name not in found:
                row = int(some[which.argmax()])
                found[name] = batch.seen(row, 0, cells[row].as_py())
        if decimal in found or len(rows) <= 16:
            break
    return found


def _with_items(tally: ColumnTally, column: pa.Array, codes: Array, batch: Batch) -> ColumnTally:
    if Form.LIST not in (cells := tally.cells).forms and Form.GRID not in cells.forms:
        return tally
    items, ranks = CellTally(), Counter[int]()
    if Form.LIST in cells.forms:
        rows = np.flatnonzero(codes == Form.LIST)
        lists = split_lists(column.take(rows))
        owners = rows[to_numpy(pc.list_parent_indices(lists))]
        items, ranks[1] = _tally_cells(lists.flatten(), batch, owners)[0], len(np.unique(owners))
    if Form.GRID in cells.forms:
        rows = np.flatnonzero(codes == Form.GRID)
        grids = list(filter(None, map(read_grid, column.take(rows).to_pylist())))
        found, owners = grid_items(grids)
        items += _tally_cells(found, batch, rows[owners])[0]
        ranks.update(len(grid.shape) for grid in grids)
    return replace(tally, items=items, ranks=dict(+ranks))


def dtype_of(kind: pa.DataType) -> str:
    """Our name for the type of a column that came typed."""
    if pa.types.is_large_list(kind):
        return f"list {dtype_of(kind.value_type)}"
    return _DTYPES.get(kind) or re.sub(r"\[(\w+)\]", r" \1", str(kind))  # with any unit after it


def _sightings(
    forms: Forms, cells: pa.Array, batch: Batch, rows: Array | None = None
) -> dict[Form, Seen]:
    """`rows` gives each cell's row, if the cells are the items of lists."""
    seen = {}
    for code in np.flatnonzero(np.bincount(forms.codes)).tolist():
        matches = forms.codes == code
        first = int(matches.argmax())
        row = first if rows is None else int(rows[first])
        count = int(np.count_nonzero(matches))
        seen[Form(code)] = batch.seen(row, count, cells[first].as_py() or "")
    return seen


def _tally_cells(
    cells: pa.Array, batch: Batch, rows: Array | None = None
) -> tuple[CellTally, Forms]:
    forms = classify(cells, batch.heading.spelling)
    if order := batch.heading.date_order:  # so no date is in doubt
        open_dates = forms.codes > Form.TIME
        fits = (forms.codes[open_dates] - Form.TIME) >> ORDERS.index(order) & 1
        forms.codes[open_dates] = np.where(fits, Form.TIME, Form.WORD)
    seen, grouped = _sightings(forms, cells, batch, rows), None
    if forms.grouped is not None and rows is None:
        grouped = batch.seen(forms.grouped, 0, cells[forms.grouped].as_py())
    if forms.values is not None:
        return CellTally(seen, _span(forms.values)), forms
    spans = [
        _span(
            forms.numbers.filter(forms.where(form)).cast(
                "int64" if form == Form.INTEGER else "double"
            )
        )
        for form in NUMBERS
        if form in seen
    ]
    known = [span for span in spans if span]
    return CellTally(seen, sum(known[1:], known[0]) if known else None, grouped), forms


def _span(values: pa.Array) -> Span | None:
    if not pa.types.is_integer(values.type) and not pa.types.is_floating(values.type):
        return None
    low, high = pc.min_max(values).as_py().values()
    if low is not None and not np.isfinite([float(low), float(high)]).all():
        low, high = pc.min_max(values.filter(pc.is_finite(values))).as_py().values()
    return None if low is None else Span(low, high)
