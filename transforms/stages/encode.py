"""Encode: turns admitted values into sorted runs of records, and measures them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from schemas.storage import Location

from ..core import file_ranges, staging
from ..core.arrow import Array, buffers, to_numpy, valid
from ..core.batch import Batch
from ..core.summary import Summary
from ..duplicates import exact, near
from ..duplicates.pairs import Pairs
from ..duplicates.partitions import Block, Dealer, Partition
from ..job.job import Job
from ..shards.serialize import encode_around, encode_records
from ..splitting import assign
from ..splitting.moves import Comparison, compare_places
from ..stats.examples import RowSelection
from ..stats.features import FeatureStats
from ..stats.histogram import Histogram, bucket_of
from ..stats.measure import Meter, Sampling
from .admit import Admitted
from .decide import Plan


@dataclass(frozen=True)
class SortedRun:
    """A staged table of one split's framed records, sorted by key, with their origins.

    If it has loans, each record lacks those bytes at its gap, and its checksum.
    """

    file: Location
    split: str
    first_key: int
    last_key: int
    cost: int


@dataclass(frozen=True)
class SplitStats(Summary):
    records: int
    histogram: Histogram
    features: dict[str, FeatureStats]


@dataclass(frozen=True)
class Measures(Summary):
    splits: dict[str, SplitStats] = field(default_factory=dict)
    copies: dict[str, Pairs] = field(default_factory=dict)  # by the code of their finding
    comparison: Comparison = field(default_factory=Comparison)


def encode(admitted: Admitted, plan: Plan, job: Job) -> Iterator[SortedRun | Block | Measures]:
    batch = Batch.read(admitted.file)
    for split, rows in assign.rows_by_split(batch, plan.division):
        shuffled = job.settings.shuffles(split)
        keys = to_numpy(batch.origins["shuffle" if shuffled else "sequence"])
        rows = rows[np.argsort(keys[rows])]
        own, keys = RowSelection(batch, rows, split, admitted.file), keys[rows]
        encoded, features, hashes, lent = {}, {}, {}, batch.lent()
        sampling = Sampling.of(plan.expected_records(split), plan.schema.features)
        meter = Meter(own, sampling, job.settings.resize is not None, plan.image is not None)
        for encoder, kind in zip(plan.encoders, plan.schema.features, strict=True):
            given = _take(batch.columns[kind.name], rows)
            encoded[kind.name] = values = encoder.encode(given, kind)
            features[kind.name], hashes[kind.name] = meter.measure(values, kind)
            if values is not given:  # so the files no longer hold what is stored
                lent.pop(kind.name, None)
        yield from _hash_tables(own, encoded, hashes, plan, job)
        records, sizes = _records(encoded, lent, rows, plan)

        origins = batch.origins.select(["sequence", "source", "line"]).take(rows)
        columns = {"key": keys, "sequence": origins["sequence"], "line": origins["line"]}
        columns |= {"source": origins["source"].cast(pa.string()), **records}
        file = job.staged(f"runs/{split}", batch.sequence)
        staging.write_table(file, pa.table(columns))
        yield SortedRun(file, split, int(keys[0]), int(keys[-1]), int(sizes.sum()))

        # Unshuffled runs do not overlap, so each is a bucket.
        buckets = bucket_of(keys, plan.bucket_shift) if shuffled else np.full(len(rows), keys[0])
        histogram = Histogram.of(buckets, np.ones(len(rows), int), sizes)
        yield Measures({split: SplitStats(len(rows), histogram, features)})
        if places := plan.division.places:
            yield Measures(comparison=compare_places(places, origins, split))


def _records(
    encoded: dict[str, pa.Array], lent: dict[str, pa.Array], rows: Array, plan: Plan
) -> tuple[dict[str, pa.Array], Array]:
    """A run's columns that hold the records, and each record's whole size."""
    kinds = plan.schema.features
    columns = [(stored, encoded[kind.name]) for kind in kinds for stored in kind.fields()]
    if not lent:
        records = encode_records(columns, len(rows))
        return {"record": records}, np.diff(buffers(records)[0])
    name = max(
        lent, key=lambda name: file_ranges.sizes_of(lent[name]).sum()
    )  # a record has one gap
    own = lent[name].take(rows)
    stubs, gaps = encode_around(columns, plan.schema[name].fields()[0].key, valid(own))
    sizes = np.diff(buffers(stubs)[0]) + file_ranges.sizes_of(own)
    return {"record": stubs, "gap": pa.array(gaps), "loan": own}, sizes


def compare(partition: Partition, job: Job) -> list[Measures]:
    """Searches one pile of what `encode` dealt for copies."""
    search = near.search if partition.id[0] == "looks" else exact.search
    return [Measures(copies=search(partition))]


def _hash_tables(
    rows: RowSelection, values: dict[str, pa.Array], hashes: dict[str, Array], plan: Plan, job: Job
) -> Iterator[Block]:
    dealer, total = Dealer(job, rows.file, rows.batch.sequence, rows.split), plan.account.written
    features = exact.compared(plan.encoders, rows.batch.heading, plan.rules)
    hash_table = exact.hash_table(rows, hashes, features, plan.image, plan.labels)
    yield from dealer.by_key("contents", hash_table, total)
    wanted = job.settings.severity.get("near_duplicate_across_splits") != "off"
    if wanted and plan.image and plan.expected_records(rows.split or "") != total:
        images = values[plan.image]
        if images.type.get_field_index("coarse_hash") >= 0:
            looks = near.hash_table(rows, images, hashes[plan.image])
            yield from dealer.by_key("looks", looks, total * near.FILINGS)


def _take(values: pa.Array, rows: Array) -> pa.Array:
    in_place = len(rows) == len(values) and bool((rows[1:] > rows[:-1]).all())
    return values if in_place else values.take(rows)
