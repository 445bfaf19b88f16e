"""Checks for a column that gives the target away, in the records that were sampled.

Every feature's sample holds the same records, under the same keys, so no further pass is needed.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from schemas.errors import quoted
from schemas.kinds import Kind, Label, Scalar, Timestamp, Vector
from schemas.schema import Schema

from ..core.arrow import Array, to_numpy
from ..core.errors import type_flag
from ..core.findings import Finding, FindingType, count_of
from ..stats.features import FeatureStats
from ..stats.figures import Figures
from ..stats.measure import has_shares
from ..stats.sketches import Sample
from .classes import is_quantity
from .distance import is_serial
from .evidence import Evidence, SplitStats, check

TARGET_LEAK = FindingType("target_leak", "warning")

_FEWEST, _FEWEST_OTHERS = 30, 10  # records; and those outside the commonest class
_LEFT_WRONG = 0.01  # of the mistakes of always guessing that class
_VALUES_PER_CLASS, _RECORDS_PER_VALUE = (
    4,
    5,
)  # a column with more values names things, as an id does
_FEW_VALUES = 20  # of a number that is a target, which then count as classes
_MANY = 100  # records of each of two classes; fewer may lie apart in an easy dataset
_RANK_CORRELATION = 0.9999
_MOST_TARGETS = 8


@dataclass(frozen=True)
class Target:
    """A target's sample, in order of key, from the split that has the most labels."""

    kind: Kind
    split: str
    sample: Sample
    classes: Array | None  # numbered from 0, unless it is a quantity

    @property
    def is_telling(self) -> bool:
        """Whether the sample has enough records outside the commonest class to show a leak."""
        if self.classes is None:
            return True
        return bool(len(self.classes) - np.bincount(self.classes).max() >= _FEWEST_OTHERS)


@check
def giveaways(evidence: Evidence) -> Iterator[Finding]:
    for kind, _ in evidence.judged():
        yield from evidence.leaks.get(kind.name, ())


def is_checked(evidence: Evidence) -> bool:
    return any(kind.name in evidence.leaks for kind, _ in evidence.judged())


def compared_targets(schema: Schema) -> Sequence[str]:
    return schema.targets[:_MOST_TARGETS]


def targets_of(schema: Schema, splits: Mapping[str, SplitStats]) -> list[Target]:
    targets = []
    for name in compared_targets(schema) if splits else ():
        kind, split = schema[name], max(splits, key=lambda x: splits[x].features[name].present)
        sample = _sample(kind, splits[split].features[name])
        if sample is None or isinstance(kind, Timestamp):
            continue
        keys, first, counts = np.unique(sample.keys, return_index=True, return_counts=True)
        alone = counts == 1  # files of one name share their keys
        if alone.sum() >= _FEWEST:
            sample = Sample(keys[alone], sample.values[first[alone]], sample.limit)
            is_class = has_shares(kind) and not is_quantity(kind)
            is_class = is_class or len(np.unique(sample.values)) <= _FEW_VALUES
            targets.append(Target(kind, split, sample, _codes(sample.values) if is_class else None))
    return targets


def find_leaks(
    targets: Sequence[Target],
    kinds: Iterable[Kind],
    stats: Mapping[str, Mapping[str, FeatureStats]],
    figures: Mapping[str, Mapping[str, Figures]],
) -> dict[str, list[Finding]]:
    """An entry for each of `kinds` that could be compared. `stats` are by split and feature."""
    leaks: dict[str, list[Finding]] = {}
    for kind, target in itertools.product(kinds, targets):
        for column, ours in _columns(kind, stats[target.split][kind.name]):
            found = leaks.setdefault(kind.name, [])
            if how := _how(target, kind, ours, figures[kind.name][target.split]):
                remedy = f"leave it out with {type_flag(column)}drop"
                if column != kind.name:
                    remedy = f"take it out of --pack, and {remedy}"
                message = (
                    f"{how} all but settles the target {quoted(target.kind.name)}, in "
                    f"{count_of(len(target.sample.keys), 'record')} of {quoted(target.split)}. If "
                    f"it is not known when the model predicts, {remedy}."
                )
                message = message if column == kind.name else f"{quoted(column)}: {message}"
                found.append(TARGET_LEAK(kind.name, message))
    return leaks


def _how(target: Target, kind: Kind, ours: Sample, figures: Figures) -> str:
    theirs = target.sample.values
    values, present = _beside(ours, target.sample)
    # Times and ids rise through a table, and so may a target by which it is sorted.
    is_amount = values.dtype.kind in "fiu" and not isinstance(kind, Timestamp | Label)
    is_amount &= not is_serial(figures)
    if present.all() and not has_shares(target.kind) and np.array_equal(values, theirs):
        return "Its value"
    if target.classes is not None:
        return _how_of_classes(values, present, target.classes, is_amount)
    return "Its value" if is_amount and _in_step(values, theirs[present]) else ""


def _columns(kind: Kind, stats: FeatureStats) -> Iterator[tuple[str, Sample]]:
    for column in kind.columns if isinstance(kind, Vector) else ():
        if own := stats.samples.get(f"column {column}"):
            yield column, own
    if own := _sample(kind, stats):
        yield kind.name, own


def _sample(kind: Kind, stats: FeatureStats) -> Sample | None:
    is_plain = isinstance(kind, Scalar | Label | Timestamp)
    return (stats.common or stats.samples.get("value")) if is_plain else None


def _beside(ours: Sample, theirs: Sample) -> tuple[Array, Array]:
    """Our values for those of their records that have one, and which records those are."""
    if not len(ours.keys):
        return ours.values, np.zeros(len(theirs.keys), bool)
    order = np.argsort(ours.keys)
    at = order.take(np.searchsorted(ours.keys[order], theirs.keys), mode="clip")
    present = ours.keys[at] == theirs.keys
    return ours.values[at[present]], present


def _codes(values: Array) -> Array:
    return (
        to_numpy(pa.array(values).dictionary_encode().indices).astype(int)
        if len(values)
        else np.zeros(0, int)
    )


def _how_of_classes(values: Array, present: Array, classes: Array, is_amount: bool) -> str:
    codes = np.zeros(len(present), int)
    codes[present] = _codes(values) + 1
    if _tells(codes, classes):
        return "Its value"
    if _tells(present.astype(int), classes):
        return "Whether it is missing"
    if is_amount and present.all() and _tells((values == 0).astype(int), classes):
        return "Whether it is zero"
    if values.dtype.kind == "f" and present.all() and classes.max() == 1:  # integers may be ids
        one, other = values[classes == 0], values[classes == 1]
        is_apart = one.max() < other.min() or other.max() < one.min()
        return "Its size" if is_apart and min(len(one), len(other)) >= _MANY else ""
    return ""


def _tells(codes: Array, classes: Array) -> bool:
    """Whether each value's commonest class is nearly always right."""
    sizes, distinct = np.bincount(classes), int(np.count_nonzero(np.bincount(codes)))
    others = len(classes) - int(sizes.max())
    most = min(_VALUES_PER_CLASS * len(sizes), len(codes) / _RECORDS_PER_VALUE)
    is_one_to_one = distinct == len(sizes) <= len(codes) / 2
    if others < _FEWEST_OTHERS or (distinct > most and not is_one_to_one):
        return False
    pairs, counts = np.unique(codes * len(sizes) + classes, return_counts=True)
    np.maximum.at(right := np.zeros(codes.max() + 1, int), pairs // len(sizes), counts)
    return bool(len(codes) - right.sum() <= _LEFT_WRONG * others)


def _in_step(ours: Array, theirs: Array) -> bool:
    """Whether the two put the records in one order, or in opposite ones."""
    if len(ours) < _FEWEST or "O" in (ours.dtype.kind, theirs.dtype.kind):
        return False
    ranks = [np.searchsorted(np.sort(one), one) for one in (ours, theirs)]
    if not all(one.any() for one in ranks):
        return False
    return bool(abs(np.corrcoef(ranks[0], ranks[1])[0, 1]) >= _RANK_CORRELATION)
