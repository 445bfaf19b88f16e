"""Where records and rejects came from, counted as they are admitted."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.arrow import single, to_numpy, valid
from ..core.batch import Batch
from ..core.errors import Reject
from ..core.summary import Summary
from .examples import Examples, RowSelection


@dataclass(frozen=True)
class FileTally(Summary):
    rows: int
    rejected: Examples
    recounted: int = 0  # its rows as Deduplicate counted them, if Admit kept no tally of it

    @property
    def total(self) -> int:
        return self.rows or self.recounted


@dataclass(frozen=True)
class Origins(Summary):
    accepted: dict[str | None, int] = field(default_factory=dict)  # by split; None if undecided
    rejects: dict[str, Examples] = field(default_factory=dict)  # by reason
    files: dict[str, FileTally] = field(default_factory=dict)  # of those that hold rows
    copies: Examples = field(default_factory=Examples)  # that --deduplicate dropped


def tally_origins(batch: Batch, rejects: Mapping[int, Reject]) -> Origins:
    """A file that lies wholly in the batch and has no reject is not kept, to bound the memory."""
    if not len(batch):
        return Origins()
    rows = RowSelection(batch)

    def examples(places: list[int]) -> Examples:
        found = rows.examples(np.array(places, int))
        refs = (replace(ref, text=rejects[ref.row].message) for ref in found.refs)
        return Examples(found.count, tuple(refs))

    sources = single(batch.origins["source"])
    files, in_table = to_numpy(sources.indices), valid(single(batch.origins["line"]))
    by_reason: dict[str, list[int]] = defaultdict(list)
    by_file: dict[int, list[int]] = defaultdict(list, {int(files[0]): [], int(files[-1]): []})
    for row, reject in rejects.items():
        by_reason[reject.reason].append(row)
        by_file[int(files[row])].append(row)
    totals = np.bincount(files[in_table], minlength=len(sources.dictionary))
    return Origins(
        {batch.heading.split: len(batch) - len(rejects)},
        {reason: examples(places) for reason, places in by_reason.items()},
        {
            sources.dictionary[file].as_py(): FileTally(int(totals[file]), examples(places))
            for file, places in by_file.items()
            if totals[file]
        },
    )
