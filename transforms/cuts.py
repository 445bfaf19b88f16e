"""Picks the hashes at which one split ends and the next begins. Later builds keep them."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import listed, quoted
from schemas.manifest import Cuts
from schemas.storage import Location, overlapped

from . import staging
from .arrow import Array, rows_by_value, single, to_numpy, valid
from .batch import Batch
from .errors import InvalidInput
from .findings import Finding
from .infer import Reading
from .job import Job
from .settings.splits import MAX_SPLITS
from .stats.histogram import DigestCounts, Histogram
from .stats.summary import Summary, merge_into

# Columns of an admitted batch. No feature has such a name.
DIGEST, STRATUM, SPLIT = "", "\0stratum", "\0split"

_TOP = 2**64
_MAX_STRATA = 100_000
_PASS_ROWS = 4 << 20  # of the ledgers, sorted at once
_TOLERANCE = 0.25  # of a share, or of the rest if that is less


@dataclass(frozen=True)
class Hashes(Summary):
    """Of the records that a hash places."""

    counts: DigestCounts | None = None
    ledgers: tuple[tuple[Location, int], ...] = ()  # counts by digest and class, and their rows
    named: frozenset[str] = frozenset()  # the splits that other records name

    @classmethod
    def of(cls, batch: Batch, step: str, job: Job) -> "Hashes":
        columns, named = batch.columns, frozenset[str]()
        if SPLIT in columns:
            named = frozenset(pc.unique(columns[SPLIT].drop_null())[: MAX_SPLITS + 1].to_pylist())
            columns = batch.filter(~valid(columns[SPLIT])).columns
        if not len(columns.get(DIGEST, ())):
            return cls(named=named)
        if STRATUM not in columns:
            return cls(DigestCounts.of(to_numpy(columns[DIGEST])), (), named)
        pairs = pa.table({"digest": columns[DIGEST], "stratum": columns[STRATUM]})
        ledger = pairs.group_by(["digest", "stratum"], use_threads=False).aggregate(
            [([], "count_all")]
        )
        staging.write_table(file := job.staged(f"{step}-strata", batch.sequence), ledger)
        return cls(None, ((file, len(ledger)),), named)


@dataclass(frozen=True)
class StratifiedCuts(Cuts):
    """With what only this build needs to know."""

    # The commonest class of each group that has several.
    mixed: Location | None = field(default=None, compare=False)


def settle_cuts(
    hashes: Hashes | None, reading: Reading, job: Job
) -> tuple[Cuts | None, tuple[Finding, ...]]:
    """The previous version's cuts, unless the options have changed."""
    hashes, shares, rules = hashes or Hashes(), job.settings.shares, reading.rules
    if len(hashes.named) > MAX_SPLITS:
        raise InvalidInput(
            f"--split_column names over {MAX_SPLITS} splits, such as "
            f"{listed(sorted(hashes.named)[:3])}.\nTo keep equal values together, give --group_by."
        )
    known = reading.account.splits | hashes.named
    if reading.encoders and (unknown := sorted(job.settings.per_split.keys() - known)):
        raise InvalidInput(
            f"per_split: there is no split {quoted(unknown[0])}.\n"
            f"Use one of: {listed(sorted(known))}."
        )
    before = job.heritage.cuts
    asked = (shares, rules.hashed, rules.stratum) if shares else None
    kept = (before and (before.shares, before.key, before.stratum)) == asked
    before, findings = before if kept else None, []
    if job.heritage.splitting is not None and not (kept and job.heritage.splitting):
        message = (
            "The options for splits are not the previous version's, so records may have moved "
            "between splits. Do not test on this version a model trained on that one."
        )
        findings.append(Finding("splits_changed", "warning", None, message))
    if not shares:
        return None, tuple(findings)

    points = before.points if before else choose_points(shares, hashes.counts)
    cuts, by_class = Cuts(dict(shares), rules.hashed, points), {"": hashes.counts}
    if rules.stratum is not None:
        counts, mixed = _by_class(hashes.ledgers, job)
        classes = _class_points(shares, counts, before.classes if before else {})
        cuts = StratifiedCuts(cuts.shares, cuts.key, points, rules.stratum, classes, mixed)
        by_class = {**counts}
    sizes = [_sizes(one, cuts.classes.get(name, points)) for name, one in by_class.items() if one]
    findings += (
        _size_off(shares, np.sum(sizes, axis=0), reading, before is not None) if sizes else ()
    )
    return cuts, tuple(findings)


def assign(digests: Array, points: Sequence[str]) -> Array:
    """Each record's split, as its place among the shares."""
    return np.searchsorted(np.array([int(p, 16) for p in points], np.uint64), digests, side="right")


def _ends(shares: Mapping[str, float]) -> Array:
    total = sum(shares.values())
    return np.array([end / total for end in itertools.accumulate(shares.values())][:-1])


def choose_points(
    shares: Mapping[str, float], counts: DigestCounts | None, owed: Array | None = None
) -> tuple[str, ...]:
    """Cuts that give these records their shares, and otherwise lie where the shares put them.

    `owed` are the records that earlier classes left too few before each cut.
    """
    ends = _ends(shares).tolist()
    points = [int(end * _TOP) for end in ends]
    if counts is not None:
        keys = counts.histogram.keys
        below = np.append(0, np.cumsum(counts.histogram.counts))  # records before each bucket
        each = int(owed is None or len(keys) > len(ends))  # a bucket for each split, if possible
        bucket = 0
        for number, end in enumerate(ends):
            wanted = end * below[-1] + (0 if owed is None else owed[number])
            nearest = min(
                int(np.abs(below - wanted).argmin()), len(keys) - each * (len(ends) - number)
            )
            least = bucket + (each or (not number and ends[0] >= 0.5))  # a lone record trains
            bucket = min(len(keys), max(least, nearest))
            low = int(keys[bucket - 1]) + (1 << counts.shift) if bucket else 0
            high = int(keys[bucket]) if bucket < len(keys) else _TOP - 1
            points[number] = min(max(points[number], low), high)
    return tuple(f"{point:016x}" for point in points)


def _sizes(counts: DigestCounts, points: Sequence[str]) -> Array:
    places = assign(counts.histogram.keys, points)
    return np.bincount(places, counts.histogram.counts, len(points) + 1)


def _class_points(
    shares: Mapping[str, float],
    counts: Mapping[str, DigestCounts],
    kept: Mapping[str, tuple[str, ...]],
) -> dict[str, tuple[str, ...]]:
    """Each class makes up for the rounding of those before it, so that the totals come right."""
    classes, ends = dict(kept), _ends(shares)
    owed = np.zeros(len(ends))
    for name in sorted(counts.keys() - kept.keys()):
        classes[name] = choose_points(shares, counts[name], owed.clip(-0.99, 0.99) / 2)
        below = np.cumsum(_sizes(counts[name], classes[name]))
        owed += ends * below[-1] - below[:-1]
    return classes


def _by_class(
    ledgers: Sequence[tuple[Location, int]], job: Job
) -> tuple[dict[str, DigestCounts], Location | None]:
    """Counts each group whole under its commonest class, and stages those that have several."""
    counts: dict[str, DigestCounts] = {}
    mixed = []
    for ledger in _passes(ledgers, job):
        totals = ledger.group_by(["digest", "stratum"]).aggregate([("count_all", "sum")])
        order = [("digest", "ascending"), ("count_all_sum", "descending"), ("stratum", "ascending")]
        totals = totals.sort_by(order)
        digests, starts, classes = np.unique(
            to_numpy(totals["digest"]), return_index=True, return_counts=True
        )
        sizes = np.add.reduceat(to_numpy(totals["count_all_sum"]), starts)
        commonest = single(totals["stratum"]).take(starts)
        mixed.append(pa.table({"digest": digests, "stratum": commonest}).filter(classes > 1))
        for name, rows in rows_by_value(commonest):
            found = DigestCounts(Histogram(digests[rows], sizes[rows], sizes[rows]))
            merge_into(counts, {name: found + DigestCounts(_NOTHING)})
        if len(counts) > _MAX_STRATA:
            raise InvalidInput(
                f"--stratify found over {_MAX_STRATA:,} classes. Name another column."
            )
    if not sum(map(len, mixed)):
        return counts, None
    staging.write_table(file := job.staged("mixed", 0), pa.concat_tables(mixed))
    return counts, file


_NOTHING = Histogram(np.zeros(0, np.uint64), np.zeros(0, np.int64), np.zeros(0, np.int64))


def _passes(ledgers: Sequence[tuple[Location, int]], job: Job) -> Iterator[pa.Table]:
    """The ledgers' rows, a range of digests at a time."""
    passes = math.ceil(sum(rows for _, rows in ledgers) / _PASS_ROWS)
    for number in range(passes):
        tables = overlapped(
            staging.read_table, (file for file, _ in ledgers), job.staging.is_remote
        )
        width = np.uint64(_TOP // passes - 1)
        parts = [
            table.filter(np.minimum(to_numpy(table["digest"]) // width, passes - 1) == number)
            for table in tables
        ]
        if len(whole := pa.concat_tables(parts)):
            yield whole


def _size_off(
    shares: Mapping[str, float], sizes: Array, reading: Reading, kept: bool
) -> list[Finding]:
    """Under cuts that are `kept`, new records fall by chance, which is no fault."""
    total, whole = float(sizes.sum()), sum(shares.values())
    for (split, share), size in zip(shares.items(), sizes.tolist(), strict=True):
        share /= whole
        chance = 3 * math.sqrt(total * share * (1 - share)) if kept else 1
        allowed = max(chance, _TOLERANCE * min(share, 1 - share) * total)
        if size and abs(size - share * total) > allowed:
            what = "of one group" if reading.rules.hashed else "that are identical"
            message = (
                f"The split {quoted(split)} has {size / total:.1%} of the records, not "
                f"{share:.1%}. Records {what} stay together, and a rebuild keeps its cuts. To "
                "divide them more finely, name a column that tells them apart with --key."
            )
            return [Finding("split_size_off", "warning", None, message)]
    return []
