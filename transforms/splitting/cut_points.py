"""Settles a build's cut points: the previous version's, or new ones, and what to say of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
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
from .points import Tally, choose_points, class_points
from .strata import hash_table_of, settle_strata, stored_strata

SPLIT_SIZE_OFF = FindingType("split_size_off", "warning")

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
        hash_table = hash_table_of(columns["digest"], columns["stratum"])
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
    rules, overrides, doubt = inferred.rules, None, ""
    by_class = {"": Tally(hashes.counts)} if hashes.counts else {}
    shares = dict(before.shares if before else job.settings.shares)  # in the order of the points
    points = before.points if before else choose_points(shares, hashes.counts)
    cuts = Cuts(shares, rules.hashed, points, rules.stratum, rule=inferred.hashing.rule)
    if rules.stratum is not None:
        previous = stored_strata(job) if before else None
        if before and not previous:
            doubt = "The previous version does not say which class placed each record"
        strata = settle_strata(hashes.hash_tables, previous, job)
        by_class = {name: Tally(counts) for name, counts in strata.counts.items()}
        classes = class_points(shares, by_class, before.classes if before else {})
        cuts, overrides = (
            replace(cuts, classes=classes, as_stored=rules.as_stored),
            strata.overrides,
        )
        by_class = {} if job.appended_to else by_class  # it counted only the new records
    findings = []
    if ends := [one.ends(cuts.classes.get(name, points)) for name, one in by_class.items()]:
        cause = _why_sizes_differ([*by_class.values()], inferred, bool(before))
        findings = _size_off(shares, np.diff(np.sum(ends, axis=0), prepend=0), cause, bool(before))
    undone = moves.after_rollback(job) if rules.stratum is not None else ()
    return Division(cuts, overrides, (*undone, *findings), doubt)


def _why_sizes_differ(classes: Sequence[Tally], inferred: InferredSchema, kept: bool) -> str:
    are_distinct = all(one.records == len(one.keys) for one in classes)
    if kept and are_distinct:
        return "A rebuild keeps its cuts. To cut anew, build into another output."
    are_small = len(classes) > 1 and np.median([x.records for x in classes]) < _SMALL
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
