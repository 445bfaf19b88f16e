"""What a search for copies finds: counts, and the first few pairs of records."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..core.arrow import Array, to_numpy
from ..core.findings import FindingType
from ..stats.examples import RecordRef
from .partitions import Partition

DUPLICATE_ACROSS_SPLITS = FindingType("duplicate_across_splits", "warning", threshold=0)
NEAR_DUPLICATE_ACROSS_SPLITS = FindingType("near_duplicate_across_splits", "warning", threshold=0)
CONFLICTING_LABELS = FindingType("conflicting_labels", "warning", threshold=0)
DUPLICATES = FindingType("duplicates", "note", threshold=0)

PAIRS = 12


@dataclass(frozen=True)
class Pairs:
    groups: int = 0  # of records that match
    records: int = 0  # in those groups
    first: tuple[tuple[RecordRef, RecordRef], ...] = ()

    def __add__(self, other: "Pairs") -> "Pairs":
        first = tuple(sorted(self.first + other.first)[:PAIRS])
        return Pairs(self.groups + other.groups, self.records + other.records, first)

    def beyond(self, earlier: "Pairs") -> "Pairs":
        """What the new records add, if `earlier` is from the same search without them."""
        first = tuple(pair for pair in self.first if any(ref.file for ref in pair))
        return Pairs(self.groups - earlier.groups, self.records - earlier.records, first)

    @classmethod
    def of(
        cls, partition: Partition, table: pa.Table, left: Array, right: Array, records: int
    ) -> "Pairs":
        """`left` and `right` are rows of the table. The gate looks up the records' sources."""
        sequences = to_numpy(table["sequence"])
        swap = sequences[left] > sequences[right]
        left, right = np.where(swap, right, left), np.where(swap, left, right)

        def ref(at: int) -> RecordRef:
            block, row = partition.blocks[table["block"][at].as_py()], table["row"][at].as_py()
            if (
                block.batch is None and "source" in table.column_names
            ):  # it is in an earlier version's shards
                origin = table["source"][at].as_py(), table["line"][at].as_py()
                return RecordRef(0, *origin, block.split)
            return RecordRef(int(sequences[at]), "", split=block.split, file=block.batch, row=row)

        first = np.lexsort((sequences[right], sequences[left]))[:PAIRS]
        return cls(len(left), records, tuple((ref(left[at]), ref(right[at])) for at in first))


def splits_of(partition: Partition, table: pa.Table) -> Array:
    """A number for each row's split, in order of name."""
    _, numbers = np.unique([block.split or "" for block in partition.blocks], return_inverse=True)
    splits: Array = numbers[to_numpy(table["block"])]
    return splits
