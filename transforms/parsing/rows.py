"""Collects flattened records as a table's columns.

Plain values become cells, so they get their types by the same rules as a CSV's. NumPy values,
bytes and images come typed already, and stay so.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted
from schemas.fields import NUMBER_DTYPES

from ..core.batch import Batch, Heading, Role, Spelling, cased_among, key_of
from ..core.errors import InvalidInput
from ..core.limits import MAX_COLUMNS, too_many_columns
from .arrays import ARRAY
from .forms import marked
from .objects import AsCell, Typed

_MEDIA: tuple[Role, ...] = ("image", "audio")
_MAX_CELLS, _MAX_BYTES = 4 << 20, 32 << 20  # of one batch; absent values count as cells too


class RecordBuffer:
    """Collects records, one `add` for each."""

    def __init__(self, source: str) -> None:
        self.source, self.count, self._size = source, 0, 0
        self._cased: set[str] = set()
        self._layouts: dict[tuple[str, ...], list[list[Any]]] = {}
        self._columns: dict[str, list[Any]] = {}  # by exact name

    @property
    def is_full(self) -> bool:
        return self.count * len(self._columns) > _MAX_CELLS or self._size > _MAX_BYTES

    def add(self, flat: Mapping[str, Any]) -> None:
        """`flat` is what `flatten` gave, or empty for a reject."""
        names, count = tuple(flat), self.count
        if (columns := self._layouts.get(names)) is None:
            self._cased |= cased_among(names)
            columns = self._layouts[names] = [self._columns.setdefault(name, []) for name in names]
            if len(self._columns) > MAX_COLUMNS:
                raise too_many_columns(self.source)
        for column, value in zip(columns, flat.values(), strict=True):
            if len(column) < count:
                column += [None] * (count - len(column))
            column.append(value)
            if type(value) is str:
                self._size += len(value)
            elif type(value) is Typed and value.dtype not in NUMBER_DTYPES:
                self._size += len(value.value["data"] if value.dtype == "array" else value.value)
        self.count += 1

    def finish(self, split: str | None, origins: pa.Table) -> Batch:
        columns, nans, hints = {}, {}, dict[str, list[str]]()
        roles: dict[str, Role] = {}
        names: dict[str, str] = {}
        for name, values in self._columns.items():
            # Only all records can show whether a second spelling is the same column.
            key = f"{name}\0" if (key := key_of(name, self._cased)) in names else key
            names[key] = name
            values += [None] * (self.count - len(values))
            sorts = set(map(type, values)) - {type(None)}
            dtypes = {v.dtype for v in values if type(v) is Typed} if Typed in sorts else set()
            if sorts == {Typed} and len(dtypes) == 1:
                columns[key] = _typed_column(values, *dtypes)
                roles.update((key, role) for role in _MEDIA if role in dtypes)
                continue
            if whole := sorted(dtypes - set(NUMBER_DTYPES)):
                raise InvalidInput(
                    f"{self.source}: {quoted(name)} is {whole[0]} in some records and "
                    "something else in others.\nGive it one type, or None where it is missing."
                )
            try:
                columns[key] = _cells(values, sorts)
            except ValueError as error:  # half of a surrogate pair, or thousands of digits
                raise InvalidInput(
                    f"{self.source}: {quoted(name)} has a value that cannot be stored ({error}).\n"
                    "Correct it, or give it as bytes."
                ) from None
            if float in sorts and any(found := [type(v) is float and v != v for v in values]):
                nans[key] = pa.array(found, mask=~np.array(found))
            hints |= {key: sorted(dtypes)} if dtypes else {}
        spelling = Spelling(marked=True)
        heading = Heading(names, split, spelling, roles, sparse=True, dtypes=hints)
        return Batch(heading, columns, origins, nans=nans)


def _typed_column(values: list[Any], dtype: str) -> pa.Array:
    plain = [value and value.value for value in values]
    if dtype not in NUMBER_DTYPES:
        return pa.array(plain, ARRAY if dtype == "array" else pa.large_binary())
    absent = np.array([value is None for value in plain])
    return pa.array(np.array([0 if v is None else v for v in plain], dtype), mask=absent)


def _cells(values: list[Any], sorts: set[type]) -> pa.Array:
    texts = pa.array([v if type(v) is str else None for v in values], pa.string())
    if sorts <= {str}:
        return marked(texts)
    others = pa.array([None if type(v) is str else _as_cell(v) for v in values], pa.string())
    return pc.coalesce(others, marked(texts)) if str in sorts else others


def _as_cell(value: Any) -> str | None:
    if type(value) is AsCell:
        return value.cell
    if type(value) is Typed:
        return str(value.value.item())
    return None if value is None else repr(value)
