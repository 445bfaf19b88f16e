"""What a column holds, counted over every row, before any type is chosen."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrow import Array, to_numpy
from ..batch import Batch, Role
from ..cells.arrays import ARRAY
from ..cells.forms import NUMBERS, Form, classify
from ..cells.values import split_lists
from .summary import Seen, Span, Summary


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

    def count(self, *forms: Form) -> int:
        return sum(self.forms[form].count for form in forms if form in self.forms)

    def besides(self, *forms: Form) -> Seen | None:
        """The cells that are not empty and have none of these forms."""
        others = [seen for form, seen in self.forms.items() if form not in (Form.EMPTY, *forms)]
        return sum(others[1:], others[0]) if others else None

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

    @property
    def name(self) -> str:
        return self.first.name


def tally_column(batch: Batch, key: str, index: int) -> ColumnTally:
    """Tallies a batch that has no rejects."""
    column, role = batch.columns[key], batch.heading.roles.get(key)
    first = Appearance(batch.sequence, index, batch.heading.names[key], batch.source(0))
    known = first, len(batch), frozenset([role] if role else [])
    if column.type != pa.string():
        dtypes = {dtype_of(column.type): batch.seen(0, len(batch))}
        return ColumnTally(*known, CellTally(span=_span(column)), dtypes=dtypes)
    cells, codes = _tally_cells(column, batch)
    if Form.LIST not in cells.forms:
        return ColumnTally(*known, cells)
    rows = np.flatnonzero(codes == Form.LIST)
    lists = split_lists(column.take(rows))
    items, _ = _tally_cells(lists.flatten(), batch, rows[to_numpy(pc.list_parent_indices(lists))])
    return ColumnTally(*known, cells, items)


def dtype_of(kind: pa.DataType) -> str:
    """Our name for the type of a column that came typed."""
    names = {pa.large_string(): "string", pa.large_binary(): "bytes", ARRAY: "array"}
    names |= {pa.float32(): "float32", pa.float64(): "float64"}
    return names.get(kind) or str(kind)


def _tally_cells(
    cells: pa.Array, batch: Batch, rows: Array | None = None
) -> tuple[CellTally, Array]:
    forms = classify(cells, batch.heading.spelling)
    seen = {}
    for code in np.flatnonzero(np.bincount(forms.codes)).tolist():
        matches = forms.codes == code
        first = int(matches.argmax())
        row = first if rows is None else int(rows[first])
        seen[Form(code)] = batch.seen(
            row, int(np.count_nonzero(matches)), cells[first].as_py() or ""
        )
    if forms.values is not None:
        return CellTally(seen, _span(forms.values)), forms.codes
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
    return CellTally(seen, sum(known[1:], known[0]) if known else None), forms.codes


def _span(values: pa.Array) -> Span | None:
    if not pa.types.is_integer(values.type) and not pa.types.is_floating(values.type):
        return None
    low, high = pc.min_max(values).as_py().values()
    if low is not None and not np.isfinite([float(low), float(high)]).all():
        low, high = pc.min_max(values.filter(pc.is_finite(values))).as_py().values()
    return None if low is None else Span(low, high)
