"""Turns parsed Examples into a column of lists for each key."""

import array
from typing import Any

import numpy as np
import pyarrow as pa

from ...core.arrow import spread
from ...parsing.examples import FeatureColumn

# Floats come as their bits.
_NUMBERS = {"int64_list": ("q", np.int64), "float_list": ("I", np.float32)}


class _Column:
    def __init__(self) -> None:
        self.kind: str | None = None
        self.rows: list[int] = []
        self.ends = [0]
        self.items: Any = []

    def finish(self, rows: int) -> pa.Array:
        if self.kind is None:
            return pa.nulls(rows)
        if self.kind in _NUMBERS:
            items = pa.array(np.frombuffer(self.items, _NUMBERS[self.kind][1]))
        else:
            items = pa.array(self.items, pa.large_binary())
        lists = pa.LargeListArray.from_arrays(np.array(self.ends), items)
        return with_nulls(FeatureColumn(self.kind, np.array(self.rows), lists), rows)


def with_nulls(column: FeatureColumn, rows: int) -> pa.Array:
    """A record that lacks a key has null there, which is not an empty list."""
    present = np.zeros(rows, bool)
    present[column.rows] = True
    return spread(column.lists, present)


class Columns:
    """Keys are in the order of the records that first have them, and then of their names."""

    def __init__(self) -> None:
        self.rows = 0
        self._columns: dict[str, _Column] = {}

    def add(self, features: Any) -> bool:
        """Adds a record's features; or nothing, if one has another type than its column."""
        columns, found, new = self._columns, [], []
        for key in features:
            feature = features[key]
            kind, column = feature.WhichOneof("kind"), columns.get(key)
            if column is None:
                new.append((key, column := _Column()))
            if kind:  # TensorFlow takes a feature with no type for absent
                if column.kind not in (kind, None):
                    return False
                found.append((column, kind, getattr(feature, kind).value[:]))
        if new:
            columns.update(sorted(new, key=lambda pair: pair[0]))
        for column, kind, values in found:
            if column.kind is None:
                column.kind = kind
                column.items = array.array(_NUMBERS[kind][0]) if kind in _NUMBERS else []
            column.items.extend(values)
            column.rows.append(self.rows)
            column.ends.append(len(column.items))
        self.rows += 1
        return True

    def finish(self) -> dict[str, pa.Array]:
        return {key: column.finish(self.rows) for key, column in self._columns.items()}
