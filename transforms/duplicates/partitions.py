"""Deals the rows of many tables into piles, by way of the runner's GroupByKey."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from schemas.storage import Location

from ..core import staging
from ..core.arrow import Array, to_numpy
from ..job.job import Job
from ..stats.sketches import first_of_each

PARTITION_ROWS = 1 << 20  # about 50 MB, which a worker holds a few times over while it sorts

PartitionId = tuple[str, int]  # what the pile is for, and its number


@dataclass(frozen=True)
class Block:
    """One table's rows for one pile. On a cluster it carries them; locally, their place."""

    partition: PartitionId
    batch: Location | None  # the staged batch that the rows are about
    sequence: int  # of that batch
    split: str | None
    cost: int
    rows: pa.Table | tuple[Location, int, int] | None

    def table(self) -> pa.Table:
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
class Dealer:
    """Deals tables about one batch, or one split's share of it."""

    job: Job
    batch: Location | None
    sequence: int
    split: str | None = None

    def by_key(self, purpose: str, table: pa.Table, total: int) -> Iterator[Block]:
        """`total` is how many rows all tables of this purpose may have together."""
        count = max(1, math.ceil(total / PARTITION_ROWS))
        # By the high bits, which are the best mixed.
        partitions = (to_numpy(table["key"]) >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)
        return self.deal(purpose, table, partitions.astype(np.min_scalar_type(count)))

    def deal(self, purpose: str, table: pa.Table, partitions: Array) -> Iterator[Block]:
        if not len(table):
            return
        order = np.argsort(partitions, kind="stable")
        starts = np.flatnonzero(first_of_each(partitions[order])).tolist()
        file = self.job.staged(f"{purpose}/{self.split or 'all'}", self.sequence)
        if not self.job.on_cluster:
            staging.write_table(file, table.take(order) if len(starts) > 1 else table)
        row_bytes = table.nbytes // len(table)
        for start, stop in zip(starts, [*starts[1:], len(table)], strict=True):
            rows = table.take(order[start:stop]) if self.job.on_cluster else (file, start, stop)
            partition, cost = (purpose, int(partitions[order[start]])), (stop - start) * row_bytes
            yield Block(partition, self.batch, self.sequence, self.split, cost, rows)


def repeated(keys: Array) -> Array:
    """The places of the keys that occur more than once."""
    ordered = np.sort(keys)
    again = ordered[~first_of_each(ordered)]
    if not len(again):
        return np.zeros(0, int)
    return np.flatnonzero(again.take(np.searchsorted(again, keys), mode="clip") == keys)
