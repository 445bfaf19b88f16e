"""Checks that each feature is distributed alike in every split, and as it was before."""

from collections.abc import Iterator, Mapping

from schemas.kinds import Kind

from ..core.findings import Example, Finding, FindingType, examples_of
from ..settings import Settings
from ..stats.figures import Figures
from .distance import Difference, ShiftTest
from .evidence import Evidence, check

SKEW = FindingType("skew", "warning", threshold=0.1)
DRIFT_UNCHECKED = FindingType("drift_unchecked", "warning", is_about_change=True)
DRIFT = FindingType("drift", "warning", threshold=0.1, is_about_change=True)


@check
def skew(evidence: Evidence) -> Iterator[Finding]:
    test = _shift_test(evidence, SKEW)
    for kind, splits in steady(evidence):
        if kind.name in evidence.unskewed:
            continue
        main, *others = splits
        is_target = kind.name in evidence.plan.schema.targets
        pairs = {split: splits[main] for split in others if splits[split].count or not is_target}
        if found := _greatest(test, kind, splits, pairs):
            split, gap = found
            message = (
                f'{gap.what} is {gap.ours} in "{split}", and {gap.theirs} in "{main}". Check that '
                "both were gathered and prepared alike, in the same units."
            )
            yield SKEW(kind.name, message, _examples(evidence, kind, *found))


@check
def drift(evidence: Evidence) -> Iterator[Finding]:
    baseline, test = evidence.baseline, _shift_test(evidence, DRIFT)
    if baseline is None or evidence.settings.limit:  # the first records are no fair sample
        return
    if not baseline.figures:
        message = (
            f"The report.json of {baseline.name} is missing or damaged, so drift was not checked. "
            "Restore it, or give another version as --baseline."
        )
        yield DRIFT_UNCHECKED(None, message)
    kinds = {kind.name: kind.kind for kind in baseline.schema.features}
    for kind, splits in steady(evidence):
        before = baseline.figures.get(kind.name, {}) if kinds.get(kind.name) == kind.kind else {}
        is_target = kind.name in evidence.plan.schema.targets
        pairs = {
            split: before[baseline.counterpart(split)]
            for split, figures in splits.items()
            if baseline.counterpart(split) in before
            and (figures.count or split in before or not is_target)
        }
        if found := _greatest(test, kind, splits, pairs):
            split, gap = found
            message = (
                f'{gap.what} is {gap.ours} in "{split}", and was {gap.theirs} in {baseline.name}. '
                "Check the source for a change of unit or meaning. If the change is real, retrain."
            )
            yield DRIFT(kind.name, message, _examples(evidence, kind, *found))


def may_be_skewed(kind: Kind, splits: Mapping[str, Figures], settings: Settings) -> bool:
    """False only if `skew` would pass the feature, however many others the build tests."""
    test = ShiftTest(settings.threshold_of(SKEW), tests=1)  # the most suspicious
    main, *others = splits.values()
    return any(any(test.differences(kind, other, main)) for other in others)


def steady(evidence: Evidence) -> Iterator[tuple[Kind, dict[str, Figures]]]:
    """The features that are judged, less any that the splits are named or cut by."""
    rules = evidence.plan.rules
    columns = (rules.naming,), rules.ordering and rules.ordering.columns
    dividing = {encoder.name for encoder in evidence.plan.encoders if encoder.columns in columns}
    return (one for one in evidence.judged() if one[0].name not in dividing)


def _shift_test(evidence: Evidence, code: FindingType) -> ShiftTest:
    every = (figures for splits in evidence.figures.values() for figures in splits.values())
    tests = sum(1 + len(figures.measures) for figures in every)
    return ShiftTest(evidence.settings.threshold_of(code), max(1, tests))


def _greatest(
    test: ShiftTest, kind: Kind, ours: Mapping[str, Figures], theirs: Mapping[str, Figures]
) -> tuple[str, Difference] | None:
    found = [
        (split, difference)
        for split, other in theirs.items()
        for difference in test.differences(kind, ours[split], other)
    ]
    # The main split has the better figures, so it speaks unless another differs far more.
    enough = max((difference.size for _, difference in found), default=0) / 2
    return next((one for one in found if one[1].size >= enough), None)


def _examples(evidence: Evidence, kind: Kind, split: str, gap: Difference) -> tuple[Example, ...]:
    stats = evidence.measures.splits[split].features[kind.name]
    if gap.end in stats.extremes:
        return examples_of([stats.extremes[gap.end].ref])
    missing = "missing" in stats.notable and gap.what.endswith("missing")
    return examples_of(stats.notable["missing" if missing else "present"].refs)
