"""Which split a record goes to: a hash of the record, and cut points that later builds keep."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.manifest import Cuts

from .arrow import Array, to_numpy, valid
from .batch import Batch
from .cells.forms import Spelling, plain_text
from .encoders import ImageEncoder, Intake
from .errors import Reject
from .findings import Finding
from .hashing import cell_digests
from .infer import Reading
from .job import Job
from .stats.histogram import DigestCounts

DIGEST = ""  # the column of split hashes; no feature has this name
_TOP = 2**64


def record_digests(intake: Intake, values: Mapping[str, pa.Array], reading: Reading) -> Array:
    """Hashes each record's key; or else its image; or else its cells without the target."""
    rows, own = len(intake.batch), {}
    for encoder in reading.encoders:
        if (identity := encoder.identity(values[encoder.name])) is not None:
            own[encoder.columns[0]] = identity

    def cell(key: str) -> pa.Array:
        return own[key] if key in own else _plain(intake, key)

    if reading.key:
        keys = {key: cell(key) for key in reading.key}
        missing = Reject("missing_key", "the key is missing, so the record has no split. Fill it.")
        for key in keys:
            if intake.column(key).type == pa.string():  # as a key, NA is Namibia
                keys[key] = pc.coalesce(keys[key], intake.column(key))
            for row in np.flatnonzero(~valid(keys[key])).tolist():
                intake.reject(row, key, missing)
        return cell_digests(keys, rows)

    inputs = [encoder for encoder in reading.encoders if not encoder.is_target]
    images = sorted(e.columns[0] for e in inputs if isinstance(e, ImageEncoder))
    image = pc.coalesce(*(own[key] for key in images), pa.nulls(rows, pa.string()))
    digests = cell_digests({"": image}, rows) if images else np.zeros(rows, np.uint64)
    if image.null_count:
        roles = intake.batch.heading.roles
        columns = [key for e in inputs for key in e.columns if roles.get(key) != "path"]
        digests = np.where(valid(image), digests, cell_digests({k: cell(k) for k in columns}, rows))
    return digests


def _plain(intake: Intake, key: str) -> pa.Array:
    cells = intake.column(key)
    if pa.types.is_large_binary(cells.type):
        return pa.array([value and value.hex() for value in cells.to_pylist()], pa.string())
    spelling = intake.batch.heading.spelling if cells.type == pa.string() else Spelling()
    return plain_text(cells.cast(pa.string()), spelling)


def choose_cuts(
    shares: Mapping[str, float], key: tuple[str, ...], counts: DigestCounts | None
) -> Cuts:
    """Cuts that give these records their shares, and otherwise lie where the shares put them."""
    total = sum(shares.values())
    ends = [share / total for share in itertools.accumulate(shares.values())][:-1]
    points = [int(end * _TOP) for end in ends]
    if counts is not None:
        keys = counts.histogram.keys
        below = np.append(0, np.cumsum(counts.histogram.counts))  # records before each bucket
        bucket = 0
        for number, end in enumerate(ends):
            nearest = int(np.abs(below - end * below[-1]).argmin())
            # Each split gets a bucket, for as long as there are any.
            bucket = min(len(keys), max(bucket + 1, min(nearest, len(keys) - len(ends) + number)))
            low = int(keys[bucket - 1]) + (1 << counts.shift)
            high = int(keys[bucket]) if bucket < len(keys) else _TOP - 1
            points[number] = min(max(points[number], low), high)
    return Cuts(dict(shares), key, tuple(f"{point:016x}" for point in points))


def assign(digests: Array, cuts: Cuts) -> Array:
    """Each record's split, as its place in `cuts.shares`."""
    points = np.array([int(point, 16) for point in cuts.points], np.uint64)
    return np.searchsorted(points, digests, side="right")


def rows_by_split(batch: Batch, cuts: Cuts | None) -> Iterator[tuple[str, Array]]:
    """The rows of an admitted batch that go to each split."""
    if batch.heading.split is not None:
        yield batch.heading.split, np.arange(len(batch))
        return
    assert cuts is not None
    places = assign(to_numpy(batch.columns[DIGEST]), cuts)
    for place, split in enumerate(cuts.shares):
        if len(rows := np.flatnonzero(places == place)):
            yield split, rows


def settle_cuts(
    counts: DigestCounts | None, reading: Reading, job: Job
) -> tuple[Cuts | None, tuple[Finding, ...]]:
    """The previous version's cuts, unless the options have changed."""
    shares, cuts = job.settings.splits, job.heritage.cuts
    if (cuts.shares if cuts else {}) == shares and not (cuts and cuts.key != reading.key):
        return cuts, ()
    message = (
        "--splits or --key is not what the previous version had, so records may have "
        "moved between splits. Do not test on this version a model trained on that one."
    )
    moved = (Finding("splits_changed", "warning", None, message),) if job.previous else ()
    return choose_cuts(shares, reading.key, counts) if shares else None, moved
