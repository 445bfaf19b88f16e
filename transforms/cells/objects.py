"""Turns dicts of Python values, as JSON or a user's function gives them, into a table's columns.

Plain values become cells, so they get their types by the same rules as a CSV's. NumPy values,
bytes and images come typed already, and stay so.
"""

import datetime
import decimal
import io
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from schemas.errors import quoted
from schemas.fields import NUMBER_DTYPES

from ..batch import Heading, Role, column_keys
from ..errors import InvalidInput, Reject
from ..limits import MAX_COLUMNS, MAX_NESTING, check_record_size, too_many_columns
from .arrays import ARRAY, array_value
from .forms import Spelling, marked

_MAX_CELLS, _MAX_BYTES = 4 << 20, 32 << 20  # of one batch; absent values count as cells too
_LOSSLESS_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


class Unstorable(TypeError):
    """A value is of a type that no feature can hold."""


@dataclass(frozen=True)
class _Typed:
    dtype: str  # or "bytes", "image" or "array"
    value: Any

    def content(self) -> bytes:
        if self.dtype == "array":
            return f"{self.value['dtype']}{self.value['shape']}".encode() + bytes(
                self.value["data"]
            )
        return self.dtype.encode() + bytes(memoryview(self.value))


@dataclass(frozen=True)
class _Spelt:
    """A cell that is not text, and so needs no mark."""

    cell: str


class Rows:
    """Collects records, one `add` for each."""

    def __init__(self, source: str) -> None:
        self.source, self.count, self._size = source, 0, 0
        self._names: dict[str, str] = {}
        self._keys: dict[tuple[str, ...], list[list[Any]]] = {}
        self._columns: dict[str, list[Any]] = {}

    @property
    def is_full(self) -> bool:
        return self.count * len(self._columns) > _MAX_CELLS or self._size > _MAX_BYTES

    def add(self, flat: Mapping[str, Any]) -> None:
        """`flat` is what `flatten` gave, or empty for a reject."""
        names, count = tuple(flat), self.count
        if (columns := self._keys.get(names)) is None:
            keys = column_keys(names)
            self._names = {**self._names, **{k: n for k, n in keys.items() if k not in self._names}}
            if len(self._names) > MAX_COLUMNS:
                raise too_many_columns(self.source)
            columns = self._keys[names] = [self._columns.setdefault(key, []) for key in keys]
        for column, value in zip(columns, flat.values(), strict=True):
            if len(column) < count:
                column += [None] * (count - len(column))
            column.append(value)
            if type(value) is str:
                self._size += len(value)
            elif type(value) is _Typed and value.dtype not in NUMBER_DTYPES:
                self._size += len(value.value["data"] if value.dtype == "array" else value.value)
        self.count += 1

    def finish(self, split: str | None) -> tuple[Heading, dict[str, pa.Array]]:
        columns, hints = {}, dict[str, list[str]]()
        roles: dict[str, Role] = {}
        for key, values in self._columns.items():
            values += [None] * (self.count - len(values))
            sorts = set(map(type, values)) - {type(None)}
            dtypes = {v.dtype for v in values if type(v) is _Typed} if _Typed in sorts else set()
            if sorts == {_Typed} and len(dtypes) == 1:
                columns[key] = _typed_column(values, *dtypes)
                roles |= {key: "image"} if dtypes == {"image"} else {}
                continue
            if whole := sorted(dtypes - set(NUMBER_DTYPES)):
                raise InvalidInput(
                    f"{self.source}: {quoted(self._names[key])} is {whole[0]} in some records and "
                    "something else in others.\nGive it one type, or None where it is missing."
                )
            columns[key] = _cells(values, sorts)
            hints |= {key: sorted(dtypes)} if dtypes else {}
        spelling = Spelling(marked=True)
        return Heading(self._names, split, spelling, roles, sparse=True, dtypes=hints), columns


def flatten(record: Mapping[Any, Any]) -> dict[str, Any]:
    """`{"a": {"b": 1}}` gives `a.b`, and a list of dicts gives a list for each of their keys."""
    flat = dict(pairs := list(_leaves(record, "", 0)))
    if len(flat) < len(pairs):
        names = [name for name, _ in pairs]
        twice = next(name for n, name in enumerate(names) if name in names[:n])
        raise Reject("repeated_key", f"Two values are named {quoted(twice)}. Rename one of them.")
    return flat


def _leaves(record: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > MAX_NESTING:
        raise too_deep()
    for key, value in record.items():
        name, sort = f"{prefix}{key}" or "unnamed", type(value)
        if sort is str or sort is float or sort is int or value is None:
            yield name, value
        elif isinstance(value, Mapping):
            yield from _leaves(value, f"{name}.", depth + 1)
        elif isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
            yield from _parallel(name, value, depth + 1)
        else:
            try:
                yield name, _value(value)
            except Unstorable as error:
                raise Unstorable(f"{quoted(name)} is {error}") from None


def _parallel(name: str, items: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if not all(isinstance(item, Mapping) for item in items):
        yield name, _value(items)
        return
    keys = dict.fromkeys(key for item in items for key in item)
    lists = {key: [item.get(key) for item in items] for key in keys}
    yield from _leaves(lists, f"{name}.", depth)


def too_deep() -> Reject:
    return Reject("too_deep", f"The record is nested over {MAX_NESTING} deep. Flatten it.")


def _value(value: Any) -> Any:
    if isinstance(value, bool):
        return _Spelt("true" if value else "false")
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, bytes | bytearray):
        return _Typed("bytes", bytes(value))
    if isinstance(value, Image.Image):
        return _Typed("image", _image_file(value))
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "__array__"):
        return _from_numpy(np.asarray(value))
    if isinstance(value, datetime.date):  # pandas' NaT is one, and differs from itself
        return _Spelt(value.isoformat()) if value == value else None
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, decimal.Decimal):
        return _Spelt(f"{value:f}")
    if isinstance(value, list | tuple | range):
        return _from_list(list(value))
    if type(value).__name__ == "NAType":
        return None
    raise Unstorable(f"a {type(value).__name__}")


def _from_list(items: list[Any]) -> Any:
    if items and all(isinstance(item, np.ndarray | np.number | np.bool_) for item in items):
        try:
            return _from_numpy(np.array(items))
        except ValueError:
            raise Unstorable("a list of arrays that differ in shape") from None
    try:
        return _Spelt(json.dumps(items, ensure_ascii=False, default=_in_list))
    except RecursionError:
        raise too_deep() from None


def _in_list(item: Any) -> Any:
    if isinstance(item, np.ndarray | np.generic):
        return item.tolist()
    raise Unstorable(f"a list with a {type(item).__name__} in it")


def _from_numpy(array: np.ndarray) -> Any:
    kind, dtype = array.dtype.kind, array.dtype.name
    if kind == "M" and not array.ndim:
        return None if np.isnat(array) else _Spelt(str(array.astype("datetime64[us]")))
    if kind in "USO":
        return _value(array.tolist()) if array.ndim or kind != "O" else _not_array(array.item())
    if dtype not in NUMBER_DTYPES:
        raise Unstorable(f"an array of {array.dtype}")
    if not array.ndim and (kind in "biu" or dtype in ("float32", "float64")):
        return _Typed(dtype, array[()])
    check_record_size(array.nbytes)
    return _Typed("array", array_value(array))


def _not_array(value: Any) -> Any:
    raise Unstorable(f"a {type(value).__name__}")


def _image_file(image: Image.Image) -> bytes:
    """The file that it came from if it is as it was, and otherwise a lossless one."""
    if (original := getattr(image, "unchanged_file", lambda: None)()) is not None:
        return bytes(original)
    file = io.BytesIO()
    if image.mode in ("I", "F"):  # the encoder will say if the values are no pixels
        image.save(file, "TIFF")
    else:
        kept = image if image.mode in _LOSSLESS_MODES else image.convert("RGB")
        kept.save(file, "PNG", compress_level=3)
    return file.getvalue()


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
    others = pa.array([None if type(v) is str else _spelt(v) for v in values], pa.string())
    return pc.coalesce(others, marked(texts)) if str in sorts else others


def _spelt(value: Any) -> str | None:
    if type(value) is _Spelt:
        return value.cell
    if type(value) is _Typed:
        return str(value.value.item())
    return None if value is None else repr(value)
