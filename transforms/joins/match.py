"""Sends rows and keys to their partitions, and pairs them there."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted

from ..core.arrow import Array, single, to_numpy, valid
from ..core.batch import Batch
from ..core.errors import InvalidInput, place
from ..core.summary import Seen, Summary
from ..duplicates.partitions import Block, Partition, Partitioned
from ..job.job import Job
from ..stages.surveyed import Surveyed
from ..stats.value_hashes import hash_values
from .keys import keys_of, loosely
from .plan import TABLE_ROWS, JoinPlan

# The columns of a table's rows in transit are "key", "line", and these before each column's key.
CELLS, NANS = "cells ", "nans "


@dataclass(frozen=True)
class TableUse(Summary):
    """What became of a joined table's rows."""

    unused: Seen | None = None
    unreadable: Seen | None = None
    shared: Seen | None = None  # by several files


def share_out(surveyed: Surveyed, plan: JoinPlan | None, job: Job) -> Iterator[Surveyed]:
    """Cuts a batch of records by how large it will grow."""
    if plan is None:
        return
    step = surveyed.stop if surveyed.sequence >= TABLE_ROWS else plan.step
    for start in range(0, surveyed.stop, step):
        yield replace(surveyed, start=start, stop=min(start + step, surveyed.stop))


def send(piece: Surveyed, plan: JoinPlan, job: Job) -> Iterator[Partitioned | Block | TableUse]:
    batch = Batch.read_unfilled(piece.file).slice(piece.start, piece.stop)
    if piece.sequence >= TABLE_ROWS:
        batch = batch.rekeyed(plan.table_cased)
        keys = keys_of(batch, plan.theirs, "path" if plan.part == "path" else None)
        columns = {"key": keys, "line": batch.origins["line"]}
        for prefix, part in (CELLS, batch.columns), (NANS, batch.nans):
            columns |= {prefix + key: part[key] for key in plan.names if key in part}
        table = pa.table(columns).filter(keys.is_valid())
        yield _losses(batch, ~valid(keys) & batch.accepted)
    else:
        keys = keys_of(batch.rekeyed(plan.cased), plan.ours, plan.part)
        table = pa.table(keys.drop_null().value_counts().flatten(), ["key", "count"])
        # So that the records are passed on even if none has a partner.
        partition = f"partners-{plan.number}", batch.sequence
        yield Block(partition, piece.file, batch.sequence, None, piece.cost, None)
    numbers = hash_values(loosely(single(table["key"]))) >> np.uint64(32)
    numbers = numbers * np.uint64(plan.partitions) >> np.uint64(32)
    numbers = numbers.astype(np.min_scalar_type(plan.partitions))
    yield Partitioned(f"keys-{plan.number}", table, numbers, None, batch.sequence)


def _losses(batch: Batch, keyless: Array) -> TableUse:
    rows, rejects = np.flatnonzero(keyless), batch.rejects()
    first = min(rejects, default=None)
    return TableUse(
        batch.seen(int(rows[0]), len(rows)) if len(rows) else None,
        None if first is None else batch.seen(first, len(rejects), rejects[first].message),
    )


def match(
    partition: Partition, plan: JoinPlan, job: Job
) -> Iterator[Partitioned | Block | TableUse]:
    """Sends each batch the rows for its keys. A whole number may match another spelling of it."""
    if partition.id[0].startswith("partners"):
        yield from partition.blocks
        return
    offers = [block.table() for block in partition.blocks if block.sequence >= TABLE_ROWS]
    asks = [block for block in partition.blocks if block.sequence < TABLE_ROWS]
    if not offers:
        return
    rows = pa.concat_tables(offers, promote_options="default").combine_chunks()
    theirs, wanted = single(rows["key"]), [block.table() for block in asks]
    _refuse_repeats(theirs, to_numpy(rows["line"]), plan)
    ours = single(pa.chunked_array([single(one["key"]) for one in wanted], theirs.type))
    partners = to_numpy(pc.index_in(ours, theirs).fill_null(-1)).copy()
    is_loose = partners < 0
    if is_loose.any():
        partners[is_loose] = _loose_partners(ours.filter(is_loose), theirs)
    found = np.flatnonzero(partners >= 0)
    counts = np.concatenate([np.zeros(0), *(to_numpy(one["count"]) for one in wanted)])
    uses = np.bincount(partners[found], counts[found], len(rows))

    def seen(where: Array) -> Seen | None:
        if not where.any():
            return None
        line, key = (rows[name][int(where.argmax())].as_py() for name in ("line", "key"))
        return Seen(int(where.sum()), TABLE_ROWS + line, plan.table.source, line, key[:200])

    yield TableUse(unused=seen(uses == 0), shared=seen(uses > 1) if plan.part else None)
    batches = np.repeat([block.sequence for block in asks], list(map(len, wanted)))[found]
    answers = rows.take(partners[found]).append_column("ours", ours.take(found))
    answers = answers.drop_columns("line")
    yield Partitioned(f"partners-{plan.number}", answers, batches, None, partition.id[1])


def _loose_partners(ours: pa.Array, theirs: pa.Array) -> Array:
    """The one row with the same number, or -1 if there is none or several."""
    numbers = loosely(theirs).dictionary_encode()
    codes = to_numpy(numbers.indices)
    only = np.full(len(numbers.dictionary) + 1, -1)
    only[codes] = np.where(np.bincount(codes)[codes] == 1, np.arange(len(codes)), -1)
    return only[to_numpy(pc.index_in(loosely(ours), numbers.dictionary).fill_null(-1))]


def _refuse_repeats(keys: pa.Array, lines: Array, plan: JoinPlan) -> None:
    firsts = to_numpy(pc.index_in(keys, keys))
    if len(again := np.flatnonzero(firsts != np.arange(len(keys)))):
        row = int(again[0])
        raise InvalidInput(
            f"{place(plan.table.source, int(lines[firsts[row]]))} and line {lines[row]} have the "
            f"same key, {quoted(keys[row].as_py())}, so a record would have two partners.\nKeep "
            "one row for each key; or give this table as --input, and join the other to it."
        )
