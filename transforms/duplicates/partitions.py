"""Partitions the rows of many tables by a hash, so that equal keys meet on one worker."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from schemas.storage import Location

from ..core import staging, work_sizes
from ..core.arrow import Array, to_numpy
from ..core.packing import Packed
from ..stats.sketches import first_of_each

_CORES = 16  # up to so many partitions are made smaller, to share the work

PartitionId = tuple[str, int]  # what it is for, and its number


@dataclass(frozen=True)
class Block:
    """One table's rows for one partition, or their place in a staged file."""

    partition: PartitionId
    batch: Location | None  # the staged batch that the rows are about
    sequence: int  # of that batch
    split: str | None
    cost: int
    rows: pa.Table | Packed[pa.Table] | tuple[Location, int, int] | None

    def table(self) -> pa.Table:
        if isinstance(self.rows, Packed):
            return self.rows.unpack()
        if not isinstance(self.rows, tuple):
            return self.rows
        file, start, stop = self.rows
        return staging.read_table(file)[start:stop]


@dataclass(frozen=True)
class Partition:
    id: PartitionId
    blocks: tuple[Block, ...]  # in the input's order

    @classmethod
    def of(cls, group: tuple[PartitionId, Iterable[Block]]) -> "Partition":
        return cls(group[0], tuple(sorted(group[1], key=lambda block: block.sequence)))

    @property
    def cost(self) -> int:
        return sum(block.cost for block in self.blocks)

    def table(self) -> pa.Table:
        """All rows, each with the place of its `block`."""
        tables = [block.table() for block in self.blocks]
        blocks = np.repeat(np.arange(len(tables), dtype=np.int32), list(map(len, tables)))
        return pa.concat_tables(tables).append_column("block", pa.array(blocks))


@dataclass(frozen=True)
class Partitioned:
    """A table about one batch, or one split's share of it, and the partition of each row."""

    purpose: str
    table: pa.Table
    numbers: Array
    batch: Location | None
    sequence: int
    split: str | None = None

    @property
    def folder(self) -> str:
        return f"{self.purpose}/{self.split or 'all'}"

    def blocks(self, file: Location | None) -> Iterator[Block]:
        """With a `file`, the rows are staged there. Without, each block carries its own."""
        if not len(table := self.table):
            return
        order = np.argsort(self.numbers, kind="stable")
        starts = np.flatnonzero(first_of_each(self.numbers[order])).tolist()
        if file:
            staging.write_table(file, table.take(order) if len(starts) > 1 else table)
        row_bytes = table.nbytes // len(table)
        for start, stop in zip(starts, [*starts[1:], len(table)], strict=True):
            rows = (file, start, stop) if file else Packed(table.take(order[start:stop]))
            partition = self.purpose, int(self.numbers[order[start]])
            cost = (stop - start) * row_bytes
            yield Block(partition, self.batch, self.sequence, self.split, cost, rows)


def by_key(table: pa.Table, total: int) -> Array:
    """Each row's partition, where all tables of one purpose may have `total` rows together."""
    full = total / work_sizes.PARTITION_ROWS
    count = max(1, math.ceil(full), min(_CORES, int(full * 4)))
    # By the high bits, which are the best mixed.
    numbers = (to_numpy(table["key"]) >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)
    return numbers.astype(np.min_scalar_type(count))


def repeated(keys: Array) -> Array:
    """The places of the keys that occur more than once."""
    ordered = np.sort(keys)
    again = ordered[~first_of_each(ordered)]
    if not len(again):
        return np.zeros(0, int)
    return np.flatnonzero(again.take(np.searchsorted(again, keys), mode="clip") == keys)
