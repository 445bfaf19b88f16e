"""Chooses how each input becomes numbers, from the training split's figures. It needs no Keras."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..fields import Field
from ..kinds import Classed, Kind, Timestamp, Vector
from ..readers.view import View
from ..schema import Schema
from ..statistics import FeatureStatistics, Statistics

MOST_NUMBERS = 100_000  # of one array; more is no input for a dense layer
# Of what is looked up without --vocabulary, so that each value is seen twice on average.
_MOST_DIFFERENT = 0.5


@dataclass(frozen=True)
class Input:
    """One value of what `supervised` gives, under the name that it has in the dataset."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]
    present_shape: tuple[int, ...] | None  # of `NAME_present`, if there is one


@dataclass(frozen=True)
class Scaled(Input):
    """It has a mean, a scale and a label for each of its numbers."""

    means: Sequence[float]
    scales: Sequence[float]
    labels: Sequence[str]


@dataclass(frozen=True)
class LookedUp(Input):
    values: Sequence[Any]
    labels: Sequence[str] | None = None  # of the values, if those are class ids

    @property
    def padding(self) -> str | int:
        """What a list of these may be filled up with. An integer's is an end of its dtype."""
        if self.dtype == "string" or self.labels:
            return "" if self.dtype == "string" else -1
        ends = np.iinfo(self.dtype)
        return next((n for n in (ends.min, ends.max) if n and n not in self.values), -(2**63))


@dataclass(frozen=True)
class Choices:
    inputs: list[Scaled | LookedUp] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason


@dataclass(frozen=True)
class Training:
    """What is known of the splits that a model learns from."""

    statistics: Statistics
    splits: Sequence[str]
    vocabularies: Mapping[str, Callable[[], list[Any]]]

    def figures(self, name: str) -> list[FeatureStatistics]:
        by_split = self.statistics.get(name, {})  # a column that no record has was not measured
        return [by_split[split] for split in self.splits if split in by_split]

    def moments(self, name: str) -> tuple[float, float] | None:
        """The mean and the standard deviation."""
        parts = [(x.finite, x.mean, x.std) for x in self.figures(name) if x.finite]
        known = [(n, mean, std) for n, mean, std in parts if mean is not None and std is not None]
        if not known or len(known) < len(parts):  # or its squares are past float64
            return None
        total, first = sum(n for n, _, _ in known), known[0][1]
        mean = first + sum(n / total * (own - first) for n, own, _ in known)
        return mean, math.hypot(
            *(math.sqrt(n / total) * x for n, own, std in known for x in (std, own - mean))
        )

    def counts(self, name: str) -> Counter[Any] | None:
        """None unless they are exact."""
        figures = self.figures(name)
        if not all(one.has_all_counts for one in figures):
            return None
        return sum((Counter(one.counts) for one in figures), Counter())


def choose(schema: Schema, view: View, training: Training) -> Choices:
    choices = Choices()
    kinds = {one.name: kind for kind in schema.features for one in kind.fields()}
    for stored in view.fields:
        if stored.name in schema.targets:
            continue
        for name, choice in _of_field(stored, kinds[stored.name], view, training):
            if isinstance(choice, str):
                choices.left_out[name] = choice
            else:
                choices.inputs.append(choice)
    if view.objects and view.objects.name not in schema.targets:
        choices.left_out[view.objects.name] = "objects"
    return choices


def _of_field(
    stored: Field, kind: Kind, view: View, training: Training
) -> Iterator[tuple[str, Scaled | LookedUp | str]]:
    """What becomes of it, and of each of its columns that is read by name; or why nothing does."""
    name, shape = stored.name, view.shape(stored)
    present: tuple[int, ...] | None = () if stored.optional else None
    if isinstance(kind, Vector) and stored.dtype not in ("string", "bytes"):
        has_gaps = name in view.with_gaps
        if name not in view.unpacked:
            flags = (len(kind.columns),) if has_gaps else present
            yield name, _scaled(Input(name, stored.dtype, shape, flags), kind.columns, training)
        for column in view.columns.get(name, ()):
            own = Input(column, stored.dtype, (), () if has_gaps else None)
            yield column, _scaled(own, [column], training)
        return
    given = Input(name, "float32" if name in view.multi_hot else stored.dtype, shape, present)
    if isinstance(kind, Classed):
        yield name, _classes(given, kind, training)
    elif name in training.vocabularies:
        values = training.vocabularies[name]()
        yield name, LookedUp(**vars(given), values=values) if values else "an empty vocabulary"
    elif reason := _unusable(given, stored, kind):
        yield name, reason
    elif stored.dtype == "string":
        yield name, _categories(given, training)
    else:
        yield name, _scaled(given, [name], training)


def _unusable(given: Input, stored: Field, kind: Kind) -> str:
    if isinstance(kind, Timestamp):
        return "a timestamp; a --transform can make its hour, weekday or age"
    if stored.resample or stored.codec == "wav":
        return f"{'audio' if stored.codec == 'wav' else 'a picture'}, which needs layers of its own"
    if stored.dtype == "bytes" or stored.dtype.startswith("complex"):
        return "raw bytes" if stored.dtype == "bytes" else "complex numbers"
    if stored.dtype != "string" and None in given.shape:
        return "numbers whose count varies; if they are ids, build with --vocabulary"
    if math.prod(size or 1 for size in given.shape) > MOST_NUMBERS:
        return f"an array of over {MOST_NUMBERS:,} numbers"
    return "an empty array" if 0 in given.shape else ""


def _scaled(given: Input, measured: Sequence[str], training: Training) -> Scaled | str:
    """`measured` names the figures of each of its numbers, or one set for all of them."""
    moments = [training.moments(name) for name in measured]
    if not any(moments):
        return "the training split has no value of it that can be scaled"
    count = math.prod(size or 1 for size in given.shape)
    labels = measured if len(measured) == count else [f"{given.name}[{n}]" for n in range(count)]
    means, scales = [], []
    for mean, std in (one or (0.0, math.inf) for one in moments):
        means.append(0.0 if given.dtype == "bool" else mean)
        # A constant is only centred, so that another value later is not blown up.
        scales.append(1.0 if given.dtype == "bool" or std < 1e-300 else 1 / std)
    times = count // len(measured)
    return Scaled(**vars(given), means=means * times, scales=scales * times, labels=labels)


def _classes(given: Input, kind: Classed, training: Training) -> Scaled | LookedUp | str:
    if given.shape == (len(kind.classes),):  # a multi-hot vector already
        labels = [f"{given.name}={name}" for name in kind.classes]
        count = len(labels)
        return Scaled(**vars(given), means=[0.0] * count, scales=[1.0] * count, labels=labels)
    seen = {name for figures in training.figures(given.name) for name in figures.counts}
    ids = {name: n for n, name in enumerate(kind.classes, kind.first_id) if name in seen}
    if not ids:
        return "the training split has no value of it"
    return LookedUp(**vars(given), values=[*ids.values()], labels=[*ids])


def _categories(given: Input, training: Training) -> LookedUp | str:
    counts = training.counts(given.name)
    if counts is None or len(counts) > max(2, _MOST_DIFFERENT * counts.total()):
        return "free text, or too many values; to look them up, build with --vocabulary"
    # Keras would cut a NUL off, and the empty text pads a list.
    values = sorted((x for x in counts if x and x[-1] != "\0"), key=lambda x: (-counts[x], x))
    return LookedUp(**vars(given), values=values) if values else "the training split has no text"
