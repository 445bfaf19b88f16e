"""Deduplicate: drops exact copies, and rejects repeats of a value that must be unique.

It runs between Admit and Decide, and only if asked for. Each batch `claim`s its values, each
partition `settle`s who has the first claim, and the batches `drop_repeats` and are profiled again.
"""

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted

from ..core.arrow import Array, to_numpy, valid
from ..core.batch import Batch
from ..core.errors import Reject, place
from ..core.summary import Seen
from ..duplicates import earlier
from ..duplicates.exact import compared, joined
from ..duplicates.partitions import Block, Partition, Partitioned, by_key
from ..features.objects import ObjectsEncoder
from ..inference.infer import InferredSchema
from ..job.job import Job
from ..stats.account import Account
from ..stats.examples import RowSelection
from ..stats.objects import ObjectAccount, stage_dropped
from ..stats.origins import Origins, tally_origins
from ..stats.sketches import first_of_each
from ..stats.value_hashes import chain, hash_values, mix
from .admit import Admission, Admitted, stage
from .expectations import expected_values

# 128 bits, since a record that is dropped by a chance match would be lost for good.
_HASH = np.dtype([("key", np.uint64), ("check", np.uint64)])


def claim(
    admitted: Admitted, before: Admission, inferred: InferredSchema, job: Job
) -> Iterator[Block | Partitioned]:
    """Sends each value's first row in the batch to the partition of its hash."""
    batch = Batch.read(admitted.file)
    tables, yields = [], _may_train(batch)
    for _, rows, hashes in _claims(batch, inferred, job):
        order = np.lexsort((yields[rows], hashes["check"], hashes["key"]))
        starts = np.flatnonzero(first_of_each(hashes[order]))
        first, counts = order[starts], np.diff(np.append(starts, len(order)))
        origins = batch.origins.select(["source", "line"]).take(rows[first])
        columns = {name: hashes[name][first] for name in ("key", "check")}
        columns |= {"count": counts, "row": rows[first], "yields": yields[rows[first]]}
        columns |= {"line": origins["line"]}
        if job.keeps_summaries:  # which of the earlier claims came first
            columns["order"] = to_numpy(batch.origins["sequence"])[rows[first]]
        tables.append(pa.table({**columns, "source": origins["source"].cast(pa.string())}))
    table = pa.concat_tables(tables)
    numbers = by_key(table, before.account.written * len(tables))
    yield Partitioned("claims", table, numbers, admitted.file, batch.sequence)
    # So that the batch is passed on even if nothing is settled against it.
    yield Block(
        ("settled", batch.sequence), admitted.file, batch.sequence, None, admitted.cost, None
    )


def settle(partition: Partition, job: Job) -> Iterator[Block | Partitioned]:
    """Tells each batch, for each value that is claimed twice, where the record that stays is.

    That is the first outside `train`, so that a test set stays whole; or else the first.
    """
    if partition.id[0] == "settled":
        yield from partition.blocks
        return
    earlier.keep(partition, job)
    old = earlier.matching(partition, job).blocks
    partition = Partition(partition.id, old + partition.blocks)
    table = partition.table().combine_chunks()
    keys, checks, blocks = (to_numpy(table[name]) for name in ("key", "check", "block"))
    places = to_numpy(table["order"]) if old else blocks
    order = np.lexsort((places, to_numpy(table["yields"]), checks, keys))
    first = first_of_each(keys[order]) | first_of_each(checks[order])
    groups = np.cumsum(first) - 1
    twice = np.bincount(groups, to_numpy(table["count"])[order])[groups] > 1
    claims, winners = order[twice], order[first][groups][twice]
    is_new = blocks[claims] >= len(old)
    if (blocks[winners[~is_new]] >= len(old)).any():
        job.decline("a new record takes the place of an earlier one that it repeats")
    elif (blocks[winners[is_new]] < len(old)).any() and job.arrivals_mark.stat():
        job.decline("a new record repeats an earlier one, and may come before it in the input")
    claims, winners = claims[is_new], winners[is_new]
    own_row = np.where(claims == winners, to_numpy(table["row"])[claims], -1)
    settled = table.select(["key", "check", "source", "line"]).take(winners)
    batches = np.array([block.sequence for block in partition.blocks], np.uint64)[blocks[claims]]
    settled = settled.append_column("row", pa.array(own_row))
    yield Partitioned("settled", settled, batches, None, partition.id[1])


def drop_repeats(
    partition: Partition, inferred: InferredSchema, job: Job
) -> Iterator[Admitted | Admission]:
    """Stages one batch again, without the records that lost. Its accounts are corrections."""
    (file,) = (block.batch for block in partition.blocks if block.batch)
    batch = Batch.read(file)
    tables = [block.table() for block in partition.blocks if not block.batch]
    copies: dict[int, tuple[str, int | None]] = {}
    rejects: dict[int, Reject] = {}
    if tables:
        settled = pa.concat_tables(tables).sort_by([("key", "ascending"), ("check", "ascending")])
        known = np.rec.fromarrays([to_numpy(settled[name]) for name in ("key", "check")], _HASH)
        for name, rows, hashes in _claims(batch, inferred, job):
            at = np.minimum(np.searchsorted(known, hashes), len(known) - 1)
            lost = (known[at] == hashes) & (to_numpy(settled["row"])[at] != rows)
            winners = settled.select(["source", "line"]).take(at[lost]).to_pydict().values()
            for row, source, line in zip(rows[lost].tolist(), *winners, strict=True):
                if name is None:
                    copies[row] = source, line
                elif row not in copies:
                    message = (
                        f"Feature {quoted(name)}: the value must be unique, and "
                        f"{place(source, line)} has it too. Correct one of them."
                    )
                    rejects.setdefault(row, Reject("not_unique", message))
    keep = np.ones(len(batch), bool)
    keep[[*copies, *rejects]] = False
    if not keep.all():
        yield Admission(_losses(batch, copies, rejects, job))
        for one in inferred.encoders:
            if isinstance(one, ObjectsEncoder):
                lost = one.lost_with(batch, {**dict.fromkeys(copies), **rejects})
                dropped = stage_dropped(lost, job.staged("copied-objects", batch.sequence))
                yield Admission(Account(objects=ObjectAccount(0, dropped)))
    yield from stage([batch.filter(keep)] if keep.any() else [], inferred, job, "deduplicated")


def account_so_far(admission: Admission, job: Job) -> Admission:
    """What still holds of Admit's summary. The profiles are made again."""
    return Admission(admission.account)


def _may_train(batch: Batch) -> Array:
    """Marks the records that the input has not put in a split other than `train`."""
    if batch.heading.split is None and "split" in batch.placing:
        return to_numpy(pc.equal(batch.placing["split"], "train").fill_null(True))
    return np.full(len(batch), batch.heading.split in (None, "train"))


def _claims(
    batch: Batch, inferred: InferredSchema, job: Job
) -> Iterator[tuple[str | None, Array, Array]]:
    """The rows and hashes of whole records, under None; then of each unique feature."""
    rules: list[tuple[str | None, Array, list[pa.Array]]] = []
    if job.settings.deduplicate:
        names = compared(inferred.encoders, batch.heading, inferred.rules)
        columns = [batch.columns[name] for name in names]
        rules.append((None, np.arange(len(batch)), columns))
    for name in job.settings.unique_features:
        values = expected_values(name, batch.columns, inferred)
        rules.append((name, np.flatnonzero(valid(values)), [values]))
    for number, (rule, rows, columns) in enumerate(rules):
        halves = (joined((hash_values(x, seed) for x in columns), len(batch)) for seed in (0, 1))
        salted = [mix(chain(half[rows], np.array([number], np.uint64))) for half in halves]
        yield rule, rows, np.asarray(np.rec.fromarrays(salted, _HASH))


def _losses(
    batch: Batch, copies: dict[int, tuple[str, int | None]], rejects: dict[int, Reject], job: Job
) -> Account:
    """Lists the records that go, and counts them."""
    notes = {
        "duplicates": {
            row: {"copy_of": {"source": s, "line": n}} for row, (s, n) in copies.items()
        },
        "repeats": {row: vars(reject) for row, reject in rejects.items()},
    }
    for step, said in notes.items():
        if rows := sorted(said):
            origins = batch.origins.select(["source", "line"]).take(rows).to_pylist()
            lines = (
                json.dumps({**origin, **said[row]}, ensure_ascii=False) + "\n"
                for row, origin in zip(rows, origins, strict=True)
            )
            job.staged(step, batch.sequence).write("".join(lines).encode(), durable=False)
    lost, tally = len(copies) + len(rejects), tally_origins(batch, rejects)
    origins = Origins(
        {batch.heading.split: -lost},
        tally.rejects,
        {source: replace(one, rows=0, recounted=one.rows) for source, one in tally.files.items()},
        RowSelection(batch).examples(np.array(list(copies), int)),
    )
    reasons: dict[str, Seen] = {
        reason: replace(batch.seen(min(rejects), found.count), text=found.refs[0].text)
        for reason, found in tally.rejects.items()
    }
    return Account(written=-lost, dropped=len(copies), rejects=reasons, origins=origins)
