"""Checks the schema and the size against those of the baseline."""

from collections.abc import Iterator
from typing import Any

from schemas.kinds import Kind

from ..core.findings import Finding, FindingType, Severity, count_of, examples_of, percent, some_of
from ..features.feature_type import type_of
from ..splitting.moves import moved
from ..stats.measure import has_classes
from .classes import class_counts, first_records
from .evidence import Evidence, check

SCHEMA_CHANGE = FindingType("schema_change", "error", is_about_change=True)
NEW_CLASS = FindingType("new_class", "warning", is_about_change=True)
VOLUME_CHANGE = FindingType("volume_change", "error", threshold=0.5, is_about_change=True)
VOCABULARY_CHANGED = FindingType("vocabulary_changed", "warning", is_about_change=True)

_NOTABLE_LOSS, _NOTABLE_GROWTH = 0.2, 2  # less than either is the usual ebb and flow


@check
def schema_changes(evidence: Evidence) -> Iterator[Finding]:
    if (baseline := evidence.baseline) is None or not evidence.records:
        return
    old = {kind.name: kind for kind in baseline.schema.features}
    new = {kind.name: kind for kind in evidence.plan.schema.features}
    for name in {**old, **new}:
        stats = evidence.stats(name) if name in new else []
        refs = [ref for one in stats if one.present for ref in one.notable["present"].refs]
        if name not in old:
            message = f"It is not in {baseline.name}. Readers that do not ask for it are unharmed."
            yield SCHEMA_CHANGE(name, message, examples_of(sorted(refs)[:1]), severity="note")
        elif change := _breaking(old[name], new.get(name)):
            if name in new and new[name].optional and not old[name].optional:
                refs = list(evidence.notable(name, "missing").refs)
            elif name in new and (added := _added_classes(old[name], new[name], evidence)):
                refs = list(first_records(evidence, new[name], added))
            at = f", as at {min(refs).place}" if refs else ""
            message = (
                f"In {baseline.name} it {change[0]}, and now it {change[1]}{at}. Code that reads "
                "the dataset may break. Correct the input, or update that code."
            )
            yield SCHEMA_CHANGE(name, message, examples_of(sorted(refs)))


@check
def new_classes(evidence: Evidence) -> Iterator[Finding]:
    if (baseline := evidence.baseline) is None:
        return
    before = {kind.name: kind for kind in baseline.schema.features if has_classes(kind)}
    for kind, _ in evidence.judged():
        if (old := before.get(kind.name)) is None:
            continue
        if added := _added_classes(old, kind, evidence):
            refs = first_records(evidence, kind, added)
            message = (
                f"Not in {baseline.name}: {some_of(added)}, as at {refs[0].place}. Correct any "
                "that is misspelt. A model needs an output for each new class."
            )
            yield NEW_CLASS(kind.name, message, examples_of(refs))


def _added_classes(old: Kind, new: Kind, evidence: Evidence) -> list[Any]:
    if old.kind != new.kind or not has_classes(old) or not has_classes(new):
        return []
    known = getattr(old, "classes", None) or range(getattr(old, "num_classes", 0))
    return sorted(class_counts(evidence.figures[new.name]).keys() - set(known))


@check
def dropped_vocabularies(evidence: Evidence) -> Iterator[Finding]:
    baseline, plan = evidence.baseline, evidence.plan
    for name in baseline.vocabularies if baseline and evidence.records else ():
        if name in plan.schema and name not in plan.vocabularies:
            message = (
                "It had a vocabulary, and this build makes none. The ids are lost once the "
                "versions that have it are pruned. To keep them, give it to --vocabulary."
            )
            yield VOCABULARY_CHANGED(name, message)


@check
def moved_records(evidence: Evidence) -> Iterator[Finding]:
    """Warns that records may have moved, unless those at the old lines kept their splits."""
    doubt, found = evidence.plan.division.doubt, evidence.measures.comparison
    if doubt and evidence.records and (found.moved or not found.same):
        yield moved(doubt)


@check
def volume(evidence: Evidence) -> Iterator[Finding]:
    baseline, now = evidence.baseline, evidence.records
    if baseline is None or evidence.settings.limit or not now:
        return
    before, limit = sum(baseline.records.values()), evidence.settings.threshold_of(VOLUME_CHANGE)
    said = f"There are {count_of(now, 'record')}, and {baseline.name} had {before:,}"
    lost = (before - now) / before
    if lost > 0 and lost >= min(limit, _NOTABLE_LOSS):
        severity: Severity = "error" if lost >= limit else "warning"
        message = f"{said}: {percent(lost)} fewer. Check that no input is missing or cut short."
        yield VOLUME_CHANGE(None, message, severity=severity)
    elif now - _of_new_periods(evidence) >= before * _NOTABLE_GROWTH:
        message = f"{said}: {now / before:,.1f} times as many. Check that no input is there twice."
        yield VOLUME_CHANGE(None, message, severity="warning")
    elif baseline.records.keys() >= evidence.measures.splits.keys():
        for split, had in baseline.records.items():
            has = getattr(evidence.measures.splits.get(split), "records", 0)
            if has < had and (had - has) / had >= limit:
                message = (
                    f'The split "{split}" has {count_of(has, "record")}, and in {baseline.name} '
                    f"had {had:,}. Check that none of its input is missing."
                )
                yield VOLUME_CHANGE(None, message, severity="warning")


def _of_new_periods(evidence: Evidence) -> int:
    """These records are judged day by day, and so explain any growth."""
    judged = evidence.judgement
    dated = [one for one in judged.timeline.partitions if one.period]
    new = [one.records for one in dated if one.name in judged.new]
    return sum(new) if len(new) < len(dated) else 0


def _breaking(old: Kind, new: Kind | None) -> tuple[str, str] | None:
    """What a feature was and is, if a reader of the one cannot read the other."""
    if new is None:
        return f"was {old.describe()}", "is gone"

    def stored(kind: Kind) -> object:
        fields = [(f.key, f.dtype, f.shape, f.codec) for f in kind.fields()]
        return fields, type_of(kind).meaning(kind)

    if stored(old) != stored(new):
        return f"was {old.describe()}", f"is {new.describe()}"
    if new.optional and not old.optional:
        return "was in every record", "is optional"
    return type_of(new).conflict(old, new) if old.kind == new.kind else None
