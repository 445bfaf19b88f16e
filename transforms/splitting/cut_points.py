"""Picks the hashes at which one split ends and the next begins. Later builds keep them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import listed, quoted
from schemas.storage import Location
from schemas.version.manifest import Cuts

from ..core import staging
from ..core.arrow import Array, to_numpy, valid
from ..core.batch import Batch
from ..core.errors import InvalidInput
from ..core.findings import Finding, FindingType
from ..core.summary import Summary
from ..inference.infer import InferredSchema
from ..inference.split_rules import SplitRules
from ..job.job import Job
from ..settings.splits import MAX_SPLITS
from ..stats.histogram import DigestCounts
from . import moves
from .strata import settle_strata, stored_strata

SPLIT_SIZE_OFF = FindingType("split_size_off", "warning")

_TOP = 2**64
_TOLERANCE = 0.25  # of a share, or of the rest if that is less
_SMALL = 10  # records of a class, of which one is more than a usual test share


@dataclass(frozen=True)
class Hashes(Summary):
    """Counts of the digests that pick the records' splits."""

    counts: DigestCounts | None = None
    hash_tables: tuple[tuple[Location, int], ...] = ()  # counts by digest and class, and their rows
    named: frozenset[str] = frozenset()  # the splits that other records name

    @classmethod
    def of(cls, batch: Batch, step: str, job: Job) -> "Hashes":
        columns, named = batch.placing, frozenset[str]()
        if "split" in columns:
            named = frozenset(pc.unique(columns["split"].drop_null())[: MAX_SPLITS + 1].to_pylist())
            columns = batch.filter(~valid(columns["split"])).placing
        if not len(columns.get("digest", ())):
            return cls(named=named)
        if "stratum" not in columns:
            return cls(DigestCounts.of(to_numpy(columns["digest"])), (), named)
        pairs = pa.table({"digest": columns["digest"], "stratum": columns["stratum"]})
        hash_table = pairs.group_by(["digest", "stratum"], use_threads=False).aggregate(
            [([], "count_all")]
        )
        staging.write_table(file := job.staged(f"{step}-strata", batch.sequence), hash_table)
        return cls(None, ((file, len(hash_table)),), named)


@dataclass(frozen=True)
class Division:
    """How this build divides its records, and how that differs from the previous version."""

    cuts: Cuts | None = None
    overrides: Location | None = None  # those of Strata
    findings: tuple[Finding, ...] = ()
    doubt: str = ""  # why records may have moved
    places: Location | None = None  # the previous version's, to settle that doubt


def settle_cuts(hashes: Hashes | None, inferred: InferredSchema, job: Job) -> Division:
    """The previous version's cuts, unless something that they rest on has changed."""
    hashes, rules = hashes or Hashes(), inferred.rules
    _check_names(hashes.named, inferred, job)
    if not inferred.encoders:  # every record is a reject
        return Division()
    before = job.inherited.cuts if _same_options(rules, job) else None
    change = moves.changed_options(job)
    if job.inherited.folder and not before and (job.inherited.cuts or job.settings.shares):
        change = "The options for splits are not the previous version's"
    elif before and inferred.hashing.change:
        before, change = None, inferred.hashing.change
    doubt = inferred.hashing.doubt or moves.doubtful_reading(inferred, job)
    division = _cut(hashes, before, inferred, job) if job.settings.shares else Division()
    if change:
        return replace(division, findings=(moves.moved(change), *division.findings), doubt="")
    doubt = "" if job.appended_to else doubt or division.doubt  # its earlier records stay put
    return replace(division, doubt=doubt, places=moves.stage_places(job) if doubt else None)


def _check_names(named: frozenset[str], inferred: InferredSchema, job: Job) -> None:
    if len(named) > MAX_SPLITS:
        raise InvalidInput(
            f"--split_column names over {MAX_SPLITS} splits, such as "
            f"{listed(sorted(named)[:3])}.\nTo keep equal values together, give --group_by."
        )
    known = inferred.account.splits | named
    if inferred.encoders and (unknown := sorted(job.settings.per_split.keys() - known)):
        raise InvalidInput(
            f"per_split: there is no split {quoted(unknown[0])}.\n"
            f"Use one of: {listed(sorted(known))}."
        )


def _same_options(rules: SplitRules, job: Job) -> bool:
    """The order of the shares, and of the key's columns, plays no part."""
    cuts, asked = job.inherited.cuts, (job.settings.shares, {*rules.hashed}, rules.stratum)
    return cuts is not None and (cuts.shares, {*cuts.key}, cuts.stratum) == asked


def _cut(hashes: Hashes, before: Cuts | None, inferred: InferredSchema, job: Job) -> Division:
    rules, by_class, overrides, doubt = inferred.rules, {"": hashes.counts}, None, ""
    shares = dict(before.shares if before else job.settings.shares)  # in the order of the points
    points = before.points if before else choose_points(shares, hashes.counts)
    cuts = Cuts(shares, rules.hashed, points, rules.stratum, rule=inferred.hashing.rule)
    if rules.stratum is not None:
        previous = stored_strata(job) if before else None
        if before and not previous:
            doubt = "The previous version does not say which class placed each record"
        strata = settle_strata(hashes.hash_tables, previous, job)
        classes = _class_points(shares, strata.counts, before.classes if before else {})
        cuts, overrides = replace(cuts, classes=classes), strata.overrides
        by_class = {} if job.appended_to else {**strata.counts}  # it counted only the new records
    sizes = [_sizes(one, cuts.classes.get(name, points)) for name, one in by_class.items() if one]
    cause = _why_sizes_differ([one for one in by_class.values() if one], inferred, bool(before))
    findings = _size_off(shares, np.sum(sizes, axis=0), cause, bool(before)) if sizes else ()
    undone = moves.after_rollback(job) if rules.stratum is not None else ()
    return Division(cuts, overrides, (*undone, *findings), doubt)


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


def _why_sizes_differ(classes: Sequence[DigestCounts], inferred: InferredSchema, kept: bool) -> str:
    are_distinct = all(one.histogram.counts.max() == 1 for one in classes)
    if kept and are_distinct:
        return "A rebuild keeps its cuts. To cut anew, build into another output."
    are_small = len(classes) > 1 and np.median([x.histogram.counts.sum() for x in classes]) < _SMALL
    if len(classes) > 1 and (are_distinct or (are_small and not kept)):
        return "Each class is cut on its own, and some are small. Add records, or drop --stratify."
    what = "of one group" if inferred.rules.hashed else "that are identical"
    return (
        f"Records {what} stay together, and a rebuild keeps its cuts. To divide them more "
        "finely, name a column that tells them apart with --key."
    )


def _size_off(shares: Mapping[str, float], sizes: Array, cause: str, kept: bool) -> list[Finding]:
    """Warns of a split far from its share. Cuts that are `kept` get more room, for chance."""
    total, whole = float(sizes.sum()), sum(shares.values())
    for (split, share), size in zip(shares.items(), sizes.tolist(), strict=True):
        share /= whole
        chance = 3 * math.sqrt(total * share * (1 - share)) if kept else 1
        allowed = max(chance, _TOLERANCE * min(share, 1 - share) * total)
        if size and abs(size - share * total) > allowed:
            found = f"The split {quoted(split)} has {size / total:.1%} of the records"
            return [SPLIT_SIZE_OFF(None, f"{found}, not {share:.1%}. {cause}")]
    return []
