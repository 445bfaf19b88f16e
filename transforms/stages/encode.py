"""Encode: turns admitted values into sorted runs of records, and measures them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from schemas.fields import Field

from ..checks.evidence import Measures, SplitStats
from ..checks.giveaways import compared_targets
from ..core import file_ranges, staging
from ..core.arrow import Array, to_numpy
from ..core.batch import Batch
from ..core.summary import Span
from ..duplicates import earlier, exact, near
from ..duplicates.pairs import NEAR_DUPLICATE_ACROSS_SPLITS
from ..duplicates.partitions import Partition, Partitioned, by_key
from ..features.encoder import as_one
from ..features.feature_type import type_of
from ..job.job import Job
from ..plan import Plan
from ..shards.runs import SortedRun, record_columns
from ..sources.source import GROUP_BITS, SORT_BITS
from ..splitting import assign
from ..splitting.moves import compare_places
from ..stats.examples import RowSelection
from ..stats.histogram import Histogram, bucket_of
from ..stats.measure import Meter, Sampling
from ..stats.partitions import PartitionMeter
from .admit import Admitted

_EXPANDED_ITEMS = 8 << 20  # made at once: 64 MiB as int64, and a run of a chunk's usual size


def encode(
    admitted: Admitted, plan: Plan, job: Job
) -> Iterator[SortedRun | Partitioned | Measures]:
    batch, unread = _read(admitted, plan)
    if job.keeps_summaries:
        group = (batch.origins["sequence"][-1].as_py() & (1 << SORT_BITS) - 1) >> GROUP_BITS
        yield Measures(groups=Span(group, group))
    for split, rows in assign.rows_by_split(batch, plan.division):
        shuffled = job.settings.shuffles(split)
        keys = to_numpy(batch.origins["shuffle" if shuffled else "sequence"])
        rows = rows[np.argsort(keys[rows])]
        own, keys = RowSelection(batch, rows, split, admitted.file), keys[rows]
        encoded, features, hashes, ranges = {}, {}, {}, batch.ranges_in_use()
        stored: list[tuple[Field, pa.Array]] = []
        sampling = Sampling.of(plan.expected_records(split), plan.schema.features)
        partitioning = plan.account.partitioning
        by_partition = PartitionMeter(own, partitioning, plan.schema) if partitioning else None
        is_resized = job.settings.resize is not None
        meter = Meter(own, sampling, is_resized, plan.image is not None, by_partition)
        for encoder, kind in zip(plan.encoders, plan.schema.features, strict=True):
            given = _take(batch.columns[kind.name], rows)
            fields = encoder.encode(given, kind)
            stored += zip(kind.fields(), fields, strict=True)
            encoded[kind.name] = values = as_one(fields)
            features[kind.name], hashes[kind.name] = meter.measure(
                values, kind, type_of(kind).measure
            )
            if values is not given:  # so the files no longer hold what is stored
                ranges.pop(kind.name, None)
        yield from _hash_tables(own, encoded, hashes, plan, job)
        ranges = {unread: ranges[unread]} if unread else ranges
        in_files = {f.key: ranges[f.name].take(rows) for f, _ in stored if f.name in ranges}

        origins = batch.origins.select(["sequence", "source", "line"]).take(rows)
        columns = {"key": keys, "sequence": origins["sequence"], "line": origins["line"]}
        sorted_rows = pa.table(columns | {"source": origins["source"].cast(pa.string())})
        buckets, sizes = [], []
        for number, (some, records, own_sizes) in enumerate(_in_slices(stored, in_files, plan)):
            own_keys, table = keys[some], sorted_rows[some]
            for name, column in records.items():
                table = table.append_column(name, column)
            file = job.staged(f"runs/{split}" + (f"-{number}" if number else ""), batch.sequence)
            staging.write_table(file, table)
            yield SortedRun(file, split, int(own_keys[0]), int(own_keys[-1]), int(own_sizes.sum()))
            # Unshuffled runs do not overlap, so each is a bucket.
            first = np.full(len(own_keys), own_keys[0])
            buckets.append(bucket_of(own_keys, plan.bucket_shift) if shuffled else first)
            sizes.append(own_sizes)

        histogram = Histogram.of(
            np.concatenate(buckets), np.ones(len(rows), int), np.concatenate(sizes)
        )
        targets = frozenset(compared_targets(plan.schema))
        yield Measures({split: SplitStats(len(rows), histogram, features)}, targets=targets)
        if by_partition:
            yield Measures(partitions=by_partition.result())
        if places := plan.division.places:
            yield Measures(comparison=compare_places(places, origins, split))


def _in_slices(
    stored: list[tuple[Field, pa.Array]], in_files: dict[str, pa.Array], plan: Plan
) -> Iterator[tuple[slice, dict[str, pa.Array], Array]]:
    """The records and their sizes: all at once, unless some feature is far larger when stored."""
    pairs = zip(plan.encoders, plan.schema.features, strict=True)
    growing = {kind.name: (one, kind) for one, kind in pairs if one.added_items(kind)}
    items, rows = sum(one.added_items(kind) for one, kind in growing.values()), len(stored[0][1])
    step = max(1, _EXPANDED_ITEMS // items) if items else rows
    for start in range(0, rows, step):
        some, columns = slice(start, start + step), []
        for field, values in stored:
            own = values if step >= rows else _copied(values, some)
            if field.name in growing:
                encoder, kind = growing[field.name]
                own = encoder.expanded(own, kind)
            columns.append((field, own))
        ranges = {key: x if step >= rows else _copied(x, some) for key, x in in_files.items()}
        yield some, *record_columns(columns, ranges)


def _copied(values: pa.Array, some: slice) -> pa.Array:
    return values.take(np.arange(*some.indices(len(values))))


def _read(admitted: Admitted, plan: Plan) -> tuple[Batch, str | None]:
    """The batch, and the feature whose bytes can stay unread until their shard is written."""
    batch = Batch.read_unfilled(admitted.file)
    sizes = {name: file_ranges.sizes_of(own).sum() for name, own in batch.ranges_in_use().items()}
    largest = max(sizes, key=sizes.__getitem__, default=None)  # a record has one gap
    for encoder, kind in zip(plan.encoders, plan.schema.features, strict=True):
        if kind.name == largest and not encoder.needs_bytes(batch.columns[kind.name], kind):
            return batch.filled(but=largest), largest
    return batch.filled(), None


def compare(partition: Partition, job: Job) -> list[Measures]:
    """Searches one partition of the hashes that `encode` made for copies."""
    search = near.search if partition.id[0] == "looks" else exact.search
    earlier.keep(partition, job)
    if not (old := earlier.matching(partition, job)).blocks:
        return [Measures(copies=search(partition))]
    before, now = search(old), search(Partition(old.id, old.blocks + partition.blocks))
    return [Measures(copies={code: now[code].beyond(before[code]) for code in now})]


def _hash_tables(
    rows: RowSelection, values: dict[str, pa.Array], hashes: dict[str, Array], plan: Plan, job: Job
) -> Iterator[Partitioned]:
    origin, total = (rows.file, rows.batch.sequence, rows.split), plan.account.written
    total -= job.appended_to.records if job.appended_to else 0
    features = exact.compared(plan.encoders, rows.batch.heading, plan.rules)
    hash_table = exact.hash_table(rows, hashes, features, plan.medium, plan.labels)
    hash_table = _with_origins(hash_table, rows.batch) if job.keeps_summaries else hash_table
    yield Partitioned("contents", hash_table, by_key(hash_table, total), *origin)
    wanted = job.settings.severity.get(NEAR_DUPLICATE_ACROSS_SPLITS.code) != "off"
    is_alone = plan.expected_records(rows.split or "") == total and not job.keeps_summaries
    if wanted and plan.image and not is_alone:
        images = values[plan.image]
        if images.type.get_field_index("coarse_hash") >= 0:
            looks = near.hash_table(rows, images, hashes[plan.image])
            looks = _with_origins(looks, rows.batch) if job.keeps_summaries else looks
            yield Partitioned("looks", looks, by_key(looks, total * near.BANDS), *origin)


def _with_origins(table: pa.Table, batch: Batch) -> pa.Table:
    """A later build cannot look them up in the staged batch."""
    origins = batch.origins.select(["source", "line"]).take(table["row"])
    table = table.append_column("source", origins["source"].cast(pa.string()))
    return table.append_column("line", origins["line"])


def _take(values: pa.Array, rows: Array) -> pa.Array:
    in_place = len(rows) == len(values) and bool((rows[1:] > rows[:-1]).all())
    return values if in_place else values.take(rows)
