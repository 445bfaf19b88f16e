"""Checks for a column that gives the target away, in the records that were sampled.

Every feature's sample holds the same records, under the same keys, so no further pass is needed.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from schemas.errors import quoted
from schemas.kinds import Kind, Label, Scalar, Timestamp, Vector

from ..core.arrow import Array, to_numpy
from ..core.errors import type_flag
from ..core.findings import Finding, FindingType, count_of
from ..stats.measure import has_shares
from ..stats.sketches import Sample
from .classes import is_quantity
from .distance import is_serial
from .evidence import Evidence, check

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


@check
def giveaways(evidence: Evidence) -> Iterator[Finding]:
    for target, theirs, split in _targets(evidence):
        is_class = has_shares(target) and not is_quantity(target)
        is_class = is_class or len(np.unique(theirs.values)) <= _FEW_VALUES
        classes = _codes(theirs.values) if is_class else theirs.values
        for kind, column, ours in _columns(evidence, split):
            values, present = _beside(ours, theirs)
            # Times and ids rise through a table, and so may a target by which it is sorted.
            is_amount = values.dtype.kind in "fiu" and not isinstance(kind, Timestamp | Label)
            is_amount &= not is_serial(evidence.figures[kind.name][split])
            if present.all() and not has_shares(target) and np.array_equal(values, theirs.values):
                how = "Its value"
            elif is_class:
                how = _how_of_classes(values, present, classes, is_amount)
            else:
                how = "Its value" if is_amount and _in_step(values, classes[present]) else ""
            if how:
                message = (
                    f"{how} all but settles the target {quoted(target.name)}, in "
                    f"{count_of(len(present), 'record')} of {quoted(split)}. If it is not known "
                    f"when the model predicts, leave it out with {type_flag(column)}drop."
                )
                message = message if column == kind.name else f"{quoted(column)}: {message}"
                yield TARGET_LEAK(kind.name, message)


def is_checked(evidence: Evidence) -> bool:
    return any(next(_columns(evidence, split), None) for _, _, split in _targets(evidence))


def _targets(evidence: Evidence) -> Iterator[tuple[Kind, Sample, str]]:
    """Each with its sample in order of key, from the split that has the most labels."""
    schema = evidence.plan.schema
    for name in schema.targets[:_MOST_TARGETS] if evidence.measures.splits else ():
        split = max(evidence.figures[name], key=lambda one: evidence.figures[name][one].count)
        sample = _sample(evidence, schema[name], split)
        if sample is not None and not isinstance(schema[name], Timestamp):
            keys, first, counts = np.unique(sample.keys, return_index=True, return_counts=True)
            alone = counts == 1  # files of one name share their keys
            if alone.sum() >= _FEWEST:
                yield (
                    schema[name],
                    Sample(keys[alone], sample.values[first[alone]], sample.limit),
                    split,
                )


def _columns(evidence: Evidence, split: str) -> Iterator[tuple[Kind, str, Sample]]:
    for kind, _ in evidence.judged():
        if kind.name in evidence.plan.schema.targets:
            continue
        samples = evidence.measures.splits[split].features[kind.name].samples
        for column in kind.columns if isinstance(kind, Vector) else ():
            if own := samples.get(f"column {column}"):
                yield kind, column, own
        if own := _sample(evidence, kind, split):
            yield kind, kind.name, own


def _sample(evidence: Evidence, kind: Kind, split: str) -> Sample | None:
    stats = evidence.measures.splits[split].features[kind.name]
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
