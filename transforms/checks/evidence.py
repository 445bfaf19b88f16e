"""All that is known of a build when it is judged."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from schemas.kinds import Kind
from schemas.storage import Location

from ..core.findings import Finding, FindingType
from ..core.summary import Span, Summary
from ..duplicates.pairs import Pairs
from ..partitions.judge import Judgement
from ..plan import Plan
from ..rebuilds.baseline import Baseline
from ..settings import Settings
from ..splitting.moves import Comparison
from ..stats.examples import Examples, RecordRef
from ..stats.features import FeatureStats
from ..stats.figures import Figures
from ..stats.histogram import Histogram
from ..stats.partitions import PartitionSums


@dataclass(frozen=True)
class SplitStats(Summary):
    records: int
    histogram: Histogram
    features: dict[str, FeatureStats]


@dataclass(frozen=True)
class Measures(Summary):
    splits: dict[str, SplitStats] = field(default_factory=dict)
    copies: dict[FindingType, Pairs] = field(default_factory=dict)
    comparison: Comparison = field(default_factory=Comparison)
    partitions: dict[str, PartitionSums] = field(default_factory=dict)
    groups: Span | None = None  # of the records' sequence numbers
    targets: frozenset[str] = frozenset()  # the features that the others are compared with
    # The files that hold the statistics of some features, if `splits` lack them.
    aside: dict[tuple[str, ...], frozenset[Location]] = field(default_factory=dict)

    def lasting(self) -> "Measures":
        """Without what only serves to plan this build's shards."""
        nothing = Histogram(np.zeros(0, np.uint64), np.zeros(0, int), np.zeros(0, int))
        splits = {name: replace(one, histogram=nothing) for name, one in self.splits.items()}
        return replace(self, splits=splits, comparison=Comparison())


def in_order(splits: dict[str, SplitStats]) -> dict[str, SplitStats]:
    """The training split first, and the others by name."""
    return dict(sorted(splits.items(), key=lambda item: (item[0] != "train", item[0])))


@dataclass(frozen=True)
class Evidence:
    plan: Plan
    measures: Measures
    figures: dict[str, dict[str, Figures]]  # by feature and split, the training split first
    leaks: dict[str, list[Finding]]  # of each feature that could be compared with a target
    baseline: Baseline | None
    settings: Settings
    shards: dict[str, tuple[int, int]] = field(default_factory=dict)  # the earlier ones, and bytes
    calendar: frozenset[str] = (
        frozenset()
    )  # the features that are a partition's date, or part of it
    judgement: Judgement = field(default_factory=Judgement)  # of the input's partitions
    unskewed: frozenset[str] = frozenset()  # features whose splits the workers have found alike

    @property
    def records(self) -> int:
        return sum(split.records for split in self.measures.splits.values())

    def judged(self) -> Iterator[tuple[Kind, dict[str, Figures]]]:
        """The features that a model would see or predict."""
        schema = self.plan.schema
        passed_over = {*schema.identifiers, *self.calendar} - set(schema.targets)
        for kind in schema.features if self.measures.splits else ():
            if kind.name not in passed_over:
                yield kind, self.figures[kind.name]

    def stats(self, feature: str) -> list[FeatureStats]:
        """Of a wide table they hold only what `stages/wide.py` keeps for the checks."""
        return [split.features[feature] for split in self.measures.splits.values()]

    def notable(self, feature: str, what: Any) -> Examples:
        return sum((one.notable.get(what, Examples()) for one in self.stats(feature)), Examples())

    def first_of_class(self, feature: str, class_id: int) -> RecordRef:
        firsts = (one.firsts for one in self.stats(feature) if one.firsts)
        return min(one.ref(class_id) for one in firsts if class_id in one.ids)

    def exceeds(self, code: FindingType, records: int) -> bool:
        """Whether so many records are more than the finding's threshold, a share, lets pass."""
        return records > self.settings.threshold_of(code) * self.records


Check = Callable[[Evidence], Iterator[Finding]]
CHECKS: list[Check] = []


def check(function: Check) -> Check:
    CHECKS.append(function)
    return function
