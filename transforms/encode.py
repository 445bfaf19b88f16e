"""Encode: turns admitted values into sorted runs of records, and measures them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from schemas.storage import Location

from . import splits, staging
from .admit import Admitted
from .arrow import Array, buffers, to_numpy
from .batch import Batch
from .decide import Plan
from .example import encode_records
from .job import Job
from .stats.features import FeatureStats
from .stats.histogram import Histogram, bucket_of
from .stats.measure import measure
from .stats.summary import Summary


@dataclass(frozen=True)
class Run:
    """A staged table of one split's framed records, sorted by key, with their origins."""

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


def encode(admitted: Admitted, plan: Plan, job: Job) -> Iterator[Run | Measures]:
    batch = Batch.read(admitted.file)
    for split, rows in splits.rows_by_split(batch, plan.cuts):
        shuffled = job.settings.shuffles(split)
        keys = to_numpy(batch.origins["shuffle" if shuffled else "sequence"])
        rows = rows[np.argsort(keys[rows])]
        columns, features = [], {}
        for encoder, kind in zip(plan.encoders, plan.schema.features, strict=True):
            values = encoder.encode(_take(batch.columns[kind.name], rows), kind)
            columns += [(stored, values) for stored in kind.fields()]
            present = values.drop_null() if values.null_count else values
            features[kind.name] = measure(present, kind.fields()[0], hasattr(kind, "classes"))
        records = encode_records(columns, len(rows))

        sorted_keys, origins = (
            keys[rows],
            batch.origins.select(["sequence", "source", "line"]).take(rows),
        )
        table = pa.table(
            {
                "key": sorted_keys,
                "sequence": origins["sequence"],
                "source": origins["source"].cast(pa.string()),
                "line": origins["line"],
                "record": records,
            }
        )
        file = job.staged(f"runs/{split}", batch.sequence)
        staging.write_table(file, table)
        yield Run(file, split, int(sorted_keys[0]), int(sorted_keys[-1]), records.nbytes)

        if not shuffled:  # runs do not overlap, so each is a bucket
            buckets = np.full(len(rows), sorted_keys[0])
        else:
            buckets = bucket_of(sorted_keys, plan.bucket_shift)
        histogram = Histogram.of(buckets, np.ones(len(rows), int), np.diff(buffers(records)[0]))
        yield Measures({split: SplitStats(len(rows), histogram, features)})


def _take(values: pa.Array, rows: Array) -> pa.Array:
    in_place = len(rows) == len(values) and bool((rows[1:] > rows[:-1]).all())
    return values if in_place else values.take(rows)
