"""Counts each batch's values, and adds up the counts of each partition."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted
from schemas.vocabulary import training_splits

from ...core import limits, work_sizes
from ...core.arrow import Array, single, to_numpy
from ...core.batch import Batch
from ...core.errors import InvalidInput
from ...core.findings import FindingType
from ...duplicates.partitions import Partition, Partitioned
from ...job.job import Job
from ...plan import Plan
from ...splitting import assign
from ...stats.account import Account
from ...stats.value_hashes import hash_values
from ..admit import Admitted
from .previous import NO_PLACE, Piece
from .runs import Run, stage_run
from .wanted import Vocabularies, Wanted

VOCABULARY_UNLISTED = FindingType(
    "vocabulary_unlisted",
    "warning",
    "Its vocabulary leaves out text that is empty, has a line break or a NUL, or is over "
    f"{limits.MAX_TERM_BYTES:,} bytes: {{cells}} of the training split, the first at {{place}}. "
    "A lookup takes those for unknown. To list them, clean them in the input or a --transform.",
)

FOLDER = "vocabulary"  # of the staging
# When Keras loads a model, it ends a line at each of these, which would shift all later ids.
_UNFIT = r"^$|[\x00\n\v\f\r\x1c-\x1e\x{85}\x{2028}\x{2029}]"


@dataclass(frozen=True)
class Carried:
    """A piece of the previous vocabulary."""

    stem: str
    number: int
    piece: Piece

    @property
    def cost(self) -> int:
        return self.piece.cost


def to_count(
    vocabularies: Vocabularies, batches: Iterable[Admitted], job: Job
) -> Iterator[Admitted | Carried]:
    yield from batches
    for stem, wanted in vocabularies.items():
        yield from (Carried(stem, n, piece) for n, piece in enumerate(wanted.previous.pieces))


def count(
    item: Admitted | Carried, vocabularies: Vocabularies, plan: Plan, job: Job
) -> Iterator[Partitioned | Account]:
    if isinstance(item, Carried):
        wanted = vocabularies[item.stem]
        table = item.piece.table(wanted.schema, job.appended_to is not None)
        yield _partitioned(table, wanted, item.number, "previous")
        return
    batch = Batch.read_unfilled(item.file)
    by_split = dict(assign.rows_by_split(batch, plan.division))
    if not (splits := training_splits(by_split, bool(job.settings.folds))):
        return
    rows = np.sort(np.concatenate([by_split[split] for split in splits]))
    for wanted in vocabularies.values():
        values, owners = _values(batch, rows, wanted, plan)
        found = pc.value_counts(values)
        table = pa.table([*found.flatten(), np.full(len(found), NO_PLACE)], wanted.schema.names)
        if wanted.is_text and (unfit := _unfit(table["value"])).any():
            table, where = table.filter(~unfit), np.unique(owners[_unfit(values)])
            seen = batch.seen(int(where[0]), len(where))
            yield Account(notes={(VOCABULARY_UNLISTED, wanted.feature): seen})
        yield _partitioned(table, wanted, batch.sequence, "batches")


def _values(batch: Batch, rows: Array, wanted: Wanted, plan: Plan) -> tuple[pa.Array, Array]:
    """The stored values or list items of these rows, and the row of each."""
    kind = plan.schema[wanted.feature]
    encoder = plan.encoders[plan.schema.features.index(kind)]
    column = batch.filled().columns if kind.name in batch.ranges_in_use() else batch.columns
    (values,) = encoder.encode(column[kind.name].take(rows), kind)
    values, rows = values.drop_null(), rows[to_numpy(values.is_valid())]
    if pa.types.is_nested(values.type):
        values, rows = values.flatten(), np.repeat(rows, to_numpy(pc.list_value_length(values)))
    return values.cast(wanted.schema.field("value").type), rows


def _unfit(texts: pa.Array) -> Array:
    too_long = pc.greater(pc.binary_length(texts), limits.MAX_TERM_BYTES)
    return to_numpy(pc.or_(too_long, pc.match_substring_regex(texts, _UNFIT)))


def _partitioned(table: pa.Table, wanted: Wanted, sequence: int, origin: str) -> Partitioned:
    high = hash_values(single(table["value"])) >> np.uint64(32)
    numbers = (high * np.uint64(wanted.partitions) >> np.uint64(32)).astype(np.uint8)
    return Partitioned(f"{FOLDER}/{wanted.stem}", table, numbers, None, sequence, origin)


def add_up(partition: Partition, vocabularies: Vocabularies, job: Job) -> list[Run]:
    """Sums as it reads, so that it holds the different values and not every batch's."""
    purpose, number = partition.id
    wanted = vocabularies[purpose.rpartition("/")[2]]
    total, pending, size = wanted.schema.empty_table(), [], 0
    for block in partition.blocks:
        pending.append(block.table())
        size += block.cost
        if size > max(total.nbytes, work_sizes.COUNTED_BYTES // 2) or block is partition.blocks[-1]:
            total, pending, size = _summed([total, *pending], wanted), [], 0
    if not job.keeps_summaries:  # no later build adds to these counts
        total = total.filter(is_listed(total, wanted))
    file = job.staged(f"{purpose}/runs", number)
    return [stage_run(total, wanted.stem, file, wanted.partitions)]


def is_listed(table: pa.Table, wanted: Wanted) -> Array:
    """Whether each value belongs in the vocabulary, if there is room."""
    is_old = to_numpy(table["place"]) != NO_PLACE
    listed: Array = is_old | (to_numpy(table["count"]) >= wanted.min_count)
    return listed


def _summed(tables: list[pa.Table], wanted: Wanted) -> pa.Table:
    groups = pa.concat_tables(tables).group_by("value", use_threads=False)
    found = groups.aggregate([("count", "sum"), ("place", "min")])
    if found.nbytes > limits.MAX_VOCABULARY_BYTES / wanted.partitions:
        raise InvalidInput(
            f"The different values of {quoted(wanted.feature)} take over "
            f"{limits.MAX_VOCABULARY_BYTES >> 30} GiB.\nLeave it out of --vocabulary, and hash it "
            "in the model."
        )
    return pa.table([found[x] for x in ("value", "count_sum", "place_min")], schema=wanted.schema)
