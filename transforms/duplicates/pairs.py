"""What a search for copies finds: counts, and the first few pairs of records."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from schemas.storage import Location, overlapped

from ..core.arrow import Array, to_numpy
from ..core.batch import Batch
from ..stages.decide import Plan
from ..stats.examples import RecordRef, RowSelection
from .partitions import Partition

PAIRS = 12


@dataclass(frozen=True)
class Pairs:
    groups: int = 0  # of records that match
    records: int = 0  # in those groups
    first: tuple[tuple[RecordRef, RecordRef], ...] = ()

    def __add__(self, other: "Pairs") -> "Pairs":
        first = tuple(sorted(self.first + other.first)[:PAIRS])
        return Pairs(self.groups + other.groups, self.records + other.records, first)

    @classmethod
    def of(
        cls, partition: Partition, table: pa.Table, left: Array, right: Array, records: int
    ) -> "Pairs":
        """`left` and `right` are rows of the table. The spots lack their sources until `named`."""
        sequences = to_numpy(table["sequence"])
        swap = sequences[left] > sequences[right]
        left, right = np.where(swap, right, left), np.where(swap, left, right)

        def ref(at: int) -> RecordRef:
            block, row = partition.blocks[table["block"][at].as_py()], table["row"][at].as_py()
            return RecordRef(int(sequences[at]), "", split=block.split, file=block.batch, row=row)

        first = np.lexsort((sequences[right], sequences[left]))[:PAIRS]
        return cls(len(left), records, tuple((ref(left[at]), ref(right[at])) for at in first))


def splits_of(partition: Partition, table: pa.Table) -> Array:
    """A number for each row's split, in order of name."""
    _, numbers = np.unique([block.split or "" for block in partition.blocks], return_inverse=True)
    splits: Array = numbers[to_numpy(table["block"])]
    return splits


def named(found: dict[str, Pairs], plan: Plan) -> dict[str, Pairs]:
    """Looks up each spot's source and line, and its labels as its text."""
    refs = {ref for pairs in found.values() for pair in pairs.first for ref in pair}

    def look_up(file: Location) -> dict[RecordRef, RecordRef]:
        rows, full = RowSelection(Batch.read_unfilled(file), file=file), {}
        for ref in (ref for ref in refs if ref.file == file):
            labels = (plan.value(rows.batch, name, ref.row) for name in plan.labels)
            text = ", ".join(str(label) for label in labels if label is not None)
            full[ref] = replace(rows.ref(ref.row), split=ref.split, text=text[:200])
        return full

    files = {ref.file for ref in refs if ref.file}
    remote = any(file.is_remote for file in files)
    full = {k: v for some in overlapped(look_up, files, remote) for k, v in some.items()}
    return {
        code: replace(pairs, first=tuple((full[left], full[right]) for left, right in pairs.first))
        for code, pairs in found.items()
    }
