"""Cells that hold a list: of numbers, of texts, or of equally long lists."""

import ast
import contextlib
import json
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
_TEXTS = re.compile(rf"\[\s*+(?:{_QUOTED}\s*+,\s*+)*+{_QUOTED}\s*+\]")
_TOKEN = re.compile(r"[\[\]]|[^\s,\[\]]+")
_MAX_AXES = 32  # NumPy's oldest limit


def split_lists(cells: pa.Array) -> pa.Array:
    """The items of cells such as `[1, 2]` or `[1 2]`, as lists of cells."""
    inner = pc.ascii_trim_whitespace(pc.utf8_slice_codeunits(cells, 1, -1))
    commas = pc.match_substring(inner, ",")
    if not pc.all(commas).as_py():
        spaced = pc.replace_substring_regex(pc.if_else(commas, None, inner), r"\s+", ",")
        inner = pc.if_else(commas, inner, spaced)
    lists = pc.split_pattern(pc.if_else(pc.equal(inner, ""), None, inner), ",")
    items = pc.ascii_trim_whitespace(lists.values)
    return pa.ListArray.from_arrays(lists.offsets, items, mask=cells.is_null())


def read_texts(cell: str) -> list[str] | None:
    """The texts of `["a", "b"]` or `['a', 'b']`; None if the cell is something else."""
    if not _TEXTS.fullmatch(cell):
        return None
    for read in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError):
            texts: list[str] = read(cell)
            "".join(texts).encode()  # half of a surrogate pair is no text
            return texts
    return None


@dataclass(frozen=True)
class Grid:
    items: list[str]
    shape: tuple[int, ...]


def read_grid(cell: str) -> Grid | None:
    """The items of `[[1, 2], [3, 4]]`; None unless the lists at each depth are equally long."""
    items, counts, sizes = [], [0], dict[int, int]()
    item_depths, deepest = set(), 0
    for token in _TOKEN.findall(cell):
        if token == "[":
            counts[-1] += 1
            counts.append(0)
            deepest = max(deepest, len(counts) - 1)
        elif token != "]":
            counts[-1] += 1
            items.append(token)
            item_depths.add(len(counts) - 1)
        elif len(counts) == 1 or sizes.setdefault(len(counts) - 1, counts[-1]) != counts.pop():
            return None
    if counts != [1] or item_depths - {deepest} or deepest > _MAX_AXES or re.search(r",\s*,", cell):
        return None
    return Grid(items, tuple(sizes[depth] for depth in range(1, deepest + 1)))


def grid_items(grids: list[Grid]) -> tuple[pa.Array, np.ndarray]:
    """All their items as cells, and the grid that each belongs to."""
    items = pa.array([item for grid in grids for item in grid.items], pa.string())
    return items, np.repeat(np.arange(len(grids)), [len(grid.items) for grid in grids])
