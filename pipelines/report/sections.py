"""Chooses what each section of the page shows, of datasets that have more than a page can hold."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from schemas.kinds import Image, Kind, Objects
from transforms.checks.classes import class_counts, is_quantity
from transforms.checks.images import IMAGE_OUTLIER, outliers
from transforms.core.findings import Finding
from transforms.duplicates.pairs import (
    CONFLICTING_LABELS,
    DUPLICATE_ACROSS_SPLITS,
    DUPLICATES,
    NEAR_DUPLICATE_ACROSS_SPLITS,
    Pairs,
)
from transforms.stages.gate import Verdict
from transforms.stats.examples import RecordRef
from transforms.stats.figures import Figures, class_name
from transforms.stats.measure import PICTURED_CLASSES, has_classes

from .panels import BEFORE, Panel, panels_of
from .thumbnails import Wanted

SPLITS_SHOWN = 6  # each has a colour of its own
_TARGETS_SHOWN = 12  # with a table of classes; the others still have their charts
_DRAWN = 3  # images of each class, if they are larger so as to show their annotations
COPY_TITLES = {
    DUPLICATE_ACROSS_SPLITS: "The same in two splits",
    NEAR_DUPLICATE_ACROSS_SPLITS: "Alike in two splits",
    CONFLICTING_LABELS: "One image, two labels",
    DUPLICATES: "Twice in one split",
}


@dataclass(frozen=True)
class Card:
    kind: Kind
    role: str
    flags: list[Finding]
    panel: Panel


@dataclass(frozen=True)
class ClassTable:
    feature: str
    total: int
    series: list[str]
    # Each class, with its records and its share of the records in each series.
    rows: list[tuple[Any, list[tuple[int, float]]]]
    most: float  # the greatest share


def series_of(verdict: Verdict, kind: Kind) -> dict[str, Figures]:
    """The first few splits, and the baseline's counterpart of the first."""
    baseline = verdict.evidence.baseline
    series = dict(list(verdict.evidence.figures[kind.name].items())[:SPLITS_SHOWN])
    if baseline and series and (before := baseline.figures.get(kind.name)):
        counterpart = before.get(baseline.counterpart(next(iter(series))))
        main = next(iter(series.values()))
        if counterpart and (counterpart.measures.keys() & main.measures or not main.measures):
            series[BEFORE] = counterpart
    return series


def cards(verdict: Verdict) -> Iterator[Card]:
    """Features with errors or warnings come first."""
    schema, flags = verdict.plan.schema, defaultdict(list)
    for finding in verdict.findings:
        if finding.severity != "note":
            flags[finding.feature].append(finding)
    roles = dict.fromkeys(schema.identifiers, "identifier") | dict.fromkeys(
        schema.targets, "target"
    )
    kinds = schema.features if verdict.measures.splits else ()
    for kind in sorted(kinds, key=lambda kind: kind.name not in flags):
        role = roles.get(kind.name, "")
        panels = panels_of(kind, series_of(verdict, kind), role == "identifier")
        for number, panel in enumerate(panels):
            yield Card(kind, role, [] if number else flags[kind.name], panel)


def gaps(verdict: Verdict) -> list[tuple[str, int, float]]:
    """The features that some records lack, with how many do; the emptiest first."""
    figures = verdict.evidence.figures.items()
    missing = [(name, sum(one.missing for one in splits.values())) for name, splits in figures]
    total = verdict.evidence.records
    return [(name, n, n / total) for name, n in sorted(missing, key=lambda x: -x[1]) if n]


def class_tables(verdict: Verdict, room: int) -> Iterator[ClassTable]:
    """If there is no room for all of a target's classes, those in the middle are left out."""
    kinds = _class_targets(verdict)
    for kind in kinds:
        series = series_of(verdict, kind)
        counts = [{one.value: one.count for one in x.top} for x in series.values()]
        totals = class_counts(verdict.evidence.figures[kind.name])
        names = sorted(totals, key=lambda name: (-totals[name], name))
        if len(names) > (own := max(2, room // len(kinds))):
            names = names[: own // 2] + names[-(own // 2) :]
        sizes = [
            max(1, x.counted if isinstance(kind, Objects) else x.count) for x in series.values()
        ]
        rows = [
            (
                name,
                [
                    (n := some.get(name, 0), n / size)
                    for some, size in zip(counts, sizes, strict=True)
                ],
            )
            for name in names
        ]
        most = max((share for _, cells in rows for _, share in cells), default=1)
        yield ClassTable(kind.name, len(totals), list(series), rows, most)


def gallery(verdict: Verdict) -> list[tuple[str, list[Wanted]]]:
    """Each of the first classes, with its first images; without classes, just the first images."""
    image, evidence = verdict.plan.image, verdict.evidence
    if image is None:
        return []
    refs = evidence.notable(image, "first").refs
    first_images = [(image, [(image, ref) for ref in refs])] if refs else []
    if not (kinds := _class_targets(verdict)):
        return first_images
    ids = range(first := getattr(kinds[0], "first_id", 0), first + PICTURED_CLASSES)
    found = {number: evidence.notable(kinds[0].name, ("class", number)) for number in ids}
    most = _DRAWN if verdict.plan.overlays else None
    shown = [
        (str(class_name(kinds[0], number)), [(image, ref) for ref in some.refs[:most]])
        for number, some in found.items()
        if some.count
    ]
    return shown or first_images


def odd_images(verdict: Verdict) -> list[tuple[str, RecordRef]]:
    flagged = {one.feature for one in verdict.findings if one.code == IMAGE_OUTLIER.code}
    return [
        (kind.name, ref)
        for kind in verdict.plan.schema.features
        if kind.name in flagged and isinstance(kind, Image)
        for some in outliers(verdict.evidence, kind.name).values()
        for ref in some.refs
    ]


def copies(verdict: Verdict) -> dict[str, Pairs]:
    """By title, those that have a finding."""
    codes = {finding.code for finding in verdict.findings}
    return {
        title: verdict.measures.copies[c] for c, title in COPY_TITLES.items() if c.code in codes
    }


def _class_targets(verdict: Verdict) -> list[Kind]:
    schema = verdict.plan.schema
    kinds = map(schema.__getitem__, schema.targets if verdict.measures.splits else ())
    return [kind for kind in kinds if has_classes(kind) and not is_quantity(kind)][:_TARGETS_SHOWN]
