"""The fast path for JSON Lines: Arrow's parser, for lines whose keys and types are regular.

It gives exactly the cells that Python's parser would, or it gives up.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ..core.arrow import single, spread, to_numpy, valid, with_items
from ..parsing.forms import marked

_SAMPLE = 256  # lines, which must show every key
_INTEGERS = pa.list_(pa.int64())
_TYPES: dict[frozenset[type], pa.DataType] = {
    frozenset(): pa.string(),
    frozenset([str]): pa.string(),
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
    frozenset([list]): _INTEGERS,
}


def read_cells(
    lines: Sequence[bytes], nulls: Sequence[str]
) -> tuple[dict[str, pa.Array], dict[str, pa.Array]] | None:
    """Returns the cells, and where they are NaN, by name. None leaves the lines to Python."""
    data, texts = b"\n".join(lines), pa.array(lines, pa.large_binary())
    # Arrow lets an object span lines. None can if each line opens and closes one.
    if not pc.all(pc.and_(pc.starts_with(texts, "{"), pc.ends_with(texts, "}"))).as_py():
        return None
    try:
        fields = _fields([json.loads(line) for line in lines[:_SAMPLE]], 0)
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(pa.schema(fields), unexpected_field_behavior="error"),
        )
        table.validate(full=True)  # half of a surrogate pair is no text
        if len(table) != len(lines):
            return None
        leaves = list(_leaves(table.column_names, map(single, table.columns), ()))
        cells = {".".join(path): _cells(values, path, lines, nulls) for path, values in leaves}
    except (ValueError, KeyError, RecursionError):
        return None
    if not cells or "" in cells or len({name.casefold() for name in cells}) < len(leaves):
        return None
    nans = {".".join(path): pc.is_nan(x) for path, x in leaves if x.type == pa.float64()}
    return cells, {k: pc.if_else(x, True, None) for k, x in nans.items() if pc.any(x).as_py()}


def _fields(records: list[dict[str, Any]], depth: int) -> list[pa.Field]:
    """The keys in their order of first appearance. Raises unless each has one plain type."""
    keys = dict.fromkeys(key for record in records for key in record)
    if depth and (depth > 8 or not keys or len(keys) > len(records[0])):
        raise ValueError("the columns would come in another order than the keys")
    if len(keys) * len(records) > 8 * sum(map(len, records)):
        raise ValueError("most cells would be empty")
    fields = []
    for key in keys:
        values: list[Any] = [record.get(key) for record in records]
        sorts = frozenset(map(type, values))
        if sorts == {dict}:
            fields.append(pa.field(key, pa.struct(_fields(values, depth + 1))))
        else:
            fields.append(pa.field(key, _TYPES[sorts - {type(None)}]))
    return fields


def _leaves(
    names: Sequence[str], columns: Any, above: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], pa.Array]]:
    for name, values in zip(names, columns, strict=True):
        if not pa.types.is_struct(values.type):
            yield (*above, name), values
        elif values.null_count:
            raise ValueError("a null in place of an object is a column of its own")
        else:
            yield from _leaves(values.type.names, values.flatten(), (*above, name))


def _cells(
    values: pa.Array, path: tuple[str, ...], lines: Sequence[bytes], nulls: Sequence[str]
) -> pa.Array:
    if values.type == pa.string():
        return marked(pc.if_else(pc.is_in(values, pa.array(nulls, pa.string())), None, values))
    if values.type == _INTEGERS:
        if (items := values.flatten()).null_count:
            raise ValueError("a list has a gap")
        inner = pc.binary_join(with_items(values, items.cast(pa.string())), ", ")
        return pc.binary_join_element_wise("[", inner, "]", "")
    cells = _numbers(values, path, lines)
    if not nulls or values.type == pa.bool_():
        return cells
    return pc.if_else(pc.is_in(cells, pa.array(nulls, pa.string())), None, cells)


def _numbers(values: pa.Array, path: tuple[str, ...], lines: Sequence[bytes]) -> pa.Array:
    cells = values.cast(pa.string())
    if values.type != pa.float64():
        return cells
    # Arrow cannot tell 3 from 3.0, and writes exponents for other numbers than Python does.
    sizes = np.abs(to_numpy(values.fill_null(0.5)))
    doubtful = ~((sizes >= 1e-4) & (sizes < 1e9) & (sizes != np.floor(sizes))) & valid(values)
    if doubtful.sum() > max(_SAMPLE, len(lines) // 8):
        raise ValueError("parsing each of them again would be slower")
    exact = [_as_python_has_it(lines[row], path) for row in np.flatnonzero(doubtful).tolist()]
    return pc.coalesce(spread(pa.array(exact, pa.string()), doubtful), cells) if exact else cells


def _as_python_has_it(line: bytes, path: tuple[str, ...]) -> str:
    value = json.loads(line)
    for key in path:
        value = value[key]
    if value in (np.inf, -np.inf):
        raise ValueError("it may be a number past float64, which is a reject")
    return repr(value)
