"""For --stratify: the class whose cut points place each digest.

A new digest takes its commonest class. A version stores that choice and a rebuild keeps it, so
neither a corrected label nor a growing group moves a record.
"""

import contextlib
import math
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from schemas.storage import Location, overlapped
from schemas.version import layout
from schemas.version.integrity import file_sha256

from ..core import staging, work_sizes
from ..core.arrow import Array, Mask, rows_by_value, runs_by_value, single, to_numpy
from ..core.errors import InvalidInput
from ..core.summary import merge_into
from ..job.job import Job
from ..stats.histogram import DigestCounts, Histogram
from ..stats.sketches import first_of_each

_MAX_STRATA = 100_000
_STORED = pa.schema({"digest": pa.uint64(), "stratum": pa.string()})


@dataclass(frozen=True)
class Strata:
    counts: dict[str, DigestCounts]  # of each class's records, with every group whole in one
    overrides: Location | None  # the class of each digest that has records of another


def stored_strata(job: Job) -> Location | None:
    """The previous version's choices, if it has them whole."""
    file = job.inherited.folder and job.inherited.folder / layout.STRATA
    return (
        file if file and file.stat() and file_sha256(file) == job.inherited.strata_sha256 else None
    )


def settle_strata(
    hash_tables: Sequence[tuple[Location, int]], previous: Location | None, job: Job
) -> Strata:
    """`hash_tables` count the records by digest and class. The choices are staged for Commit."""
    counts: dict[str, DigestCounts] = {}
    overrides = [_STORED.empty_table()]
    own = job.staging / ("new-strata" if previous else layout.STRATA)
    with (
        own.writer(durable=False) as sink,
        pq.ParquetWriter(sink, _STORED, use_dictionary=["stratum"]) as writer,
        previous.open() if previous else contextlib.nullcontext() as stream,
    ):
        stored = _Stored(stream)
        for hash_table in _passes(hash_tables, job):
            digests, sizes, commonest, is_mixed = _by_digest(hash_table)
            chosen = overridden(commonest, digests, stored.up_to(digests[-1], digests))
            table = pa.table({"digest": digests, "stratum": chosen}, _STORED)
            writer.write_table(table)
            overrides.append(table.filter(is_mixed | to_numpy(pc.not_equal(chosen, commonest))))
            merge_into(counts, _by_class(digests, sizes, chosen))
            if len(counts) > _MAX_STRATA:
                raise InvalidInput(
                    f"--stratify found over {_MAX_STRATA:,} classes. Name another column."
                )
    if previous:  # also for records that are absent, since they may come back with another class
        _unite(previous, own, job.staging / layout.STRATA)
    if not sum(map(len, overrides)):
        return Strata(counts, None)
    staging.write_table(file := job.staged("mixed", 0), pa.concat_tables(overrides))
    return Strata(counts, file)


def hash_table_of(digests: pa.Array, strata: pa.Array) -> pa.Table:
    """Counts one batch's records by digest and class. It is sorted, so the driver only merges."""
    pairs = pa.table({"digest": digests, "stratum": strata})
    table = pairs.group_by(["digest", "stratum"], use_threads=False).aggregate([([], "count_all")])
    return table.take(np.argsort(to_numpy(table["digest"])))


def _by_class(digests: Array, sizes: Array, strata: pa.Array) -> dict[str, DigestCounts]:
    order, runs = runs_by_value(strata)
    digests, sizes = digests[order], sizes[order]
    return {
        name: DigestCounts.bounded(Histogram(digests[run], own := sizes[run], own))
        for name, run in runs.items()
    }


def _by_digest(hash_table: pa.Table) -> tuple[Array, Array, pa.Array, Mask]:
    """The digests in order, and of each: its records, its commonest class, and if it has others."""
    digests = to_numpy(hash_table["digest"])
    digests = digests[order := np.argsort(digests, kind="stable")]  # which merges sorted runs
    if (is_first := first_of_each(digests)).all():
        counts, strata = to_numpy(hash_table["count_all"]), single(hash_table["stratum"])
        return digests, counts[order], strata.take(order), ~is_first
    starts = np.flatnonzero(is_first)
    sizes = np.add.reduceat(to_numpy(hash_table["count_all"])[order], starts)
    strata = single(hash_table["stratum"]).take(order[starts])
    # Grouping is slow, and only a digest with several rows needs it.
    rows = np.diff(starts, append=len(digests))
    shared = hash_table.take(order[np.repeat(is_shared := rows > 1, rows)])
    totals = shared.group_by(["digest", "stratum"]).aggregate([("count_all", "sum")])
    by_size = ("count_all_sum", "descending")
    totals = totals.sort_by([("digest", "ascending"), by_size, ("stratum", "ascending")])
    _, firsts, classes = np.unique(to_numpy(totals["digest"]), True, return_counts=True)
    is_mixed = np.zeros(len(starts), bool)
    is_mixed[is_shared] = classes > 1
    commonest = pc.replace_with_mask(strata, is_shared, single(totals["stratum"].take(firsts)))
    return digests[starts], sizes, commonest, is_mixed


def _unite(earlier: Location, new: Location, target: Location) -> None:
    """Merges two files of choices, which agree on any digest that both have."""
    with (
        target.writer(durable=False) as sink,
        pq.ParquetWriter(sink, _STORED, use_dictionary=["stratum"]) as writer,
        earlier.open() as old,
        new.open() as added,
    ):
        more = _Stored(added)
        for batch in pq.ParquetFile(old).iter_batches():
            both = pa.concat_tables([pa.table(batch), more.up_to(batch["digest"][-1].as_py())])
            writer.write_table(both.take(np.unique(to_numpy(both["digest"]), return_index=True)[1]))
        writer.write_table(more.up_to(np.uint64(2**64 - 1)))


def overridden(strata: pa.Array, digests: Array, overrides: pa.Table) -> pa.Array:
    """Each digest's class in `overrides`, which is sorted by digest; or else its own."""
    if not len(overrides):
        return strata
    known = to_numpy(overrides["digest"])
    at = np.minimum(np.searchsorted(known, digests), len(known) - 1)
    return pc.if_else(known[at] == digests, single(overrides["stratum"].take(at)), strata)


class _Stored:
    """Reads a version's choices once, in their order of digest."""

    def __init__(self, stream: BinaryIO | None) -> None:
        self._batches = pq.ParquetFile(stream).iter_batches() if stream else iter(())
        self._ahead = _STORED.empty_table()

    def up_to(self, digest: np.uint64, wanted: Array | None = None) -> pa.Table:
        """The choices after those of the last call, up to this digest; at least those `wanted`."""
        parts = [self._ahead]
        while not len(parts[-1]) or parts[-1]["digest"][-1].as_py() <= int(digest):
            if (batch := next(self._batches, None)) is None:
                break
            if wanted is not None:
                known = to_numpy(parts[-1]["digest"])
                parts[-1] = parts[-1].filter(
                    wanted.take(wanted.searchsorted(known), mode="clip") == known
                )
            parts.append(pa.table(batch))
        table = pa.concat_tables(parts)
        end = np.searchsorted(to_numpy(table["digest"]), np.uint64(digest), side="right")
        self._ahead = table[end:]
        return table[:end]


def _passes(hash_tables: Sequence[tuple[Location, int]], job: Job) -> Iterator[pa.Table]:
    """The hash tables' rows, a range of digests at a time. Each table is read once."""
    passes = math.ceil(sum(rows for _, rows in hash_tables) / work_sizes.STRATA_ROWS)
    remote, width = job.staging.is_remote, np.uint64(2**64 // max(1, passes) - 1)
    tables = overlapped(staging.read_table, (file for file, _ in hash_tables), remote)
    if passes == 1:
        yield pa.concat_tables(tables)
        return
    staged, folder = defaultdict(list), job.staging / f"strata-{secrets.token_hex(8)}"
    for turn, table in enumerate(_joined(tables)):
        numbers = np.minimum(to_numpy(table["digest"]) // width, passes - 1)
        for number, rows in rows_by_value(pa.array(numbers)):
            staging.write_table(file := folder / f"{number}-{turn}", table.take(rows))
            staged[number].append(file)
    for number in sorted(staged):
        yield pa.concat_tables(overlapped(staging.read_table, staged[number], remote))


def _joined(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    pending, rows = [], 0
    for table in tables:
        pending.append(table)
        if (rows := rows + len(table)) >= work_sizes.STRATA_ROWS:
            yield pa.concat_tables(pending)
            pending, rows = [], 0
    if pending:
        yield pa.concat_tables(pending)
