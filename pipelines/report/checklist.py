"""Says of each check whether it passed, found something, or did not run and why."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from schemas.kinds import Audio
from transforms.stages.gate import Verdict
from transforms.stats.measure import has_classes
from transforms.stats.partitions import compared_columns

_ALSO = {"non_finite": ("missing_in_pack",)}  # which says it in its place


@dataclass(frozen=True)
class Checked:
    code: str
    what: str  # was looked for
    result: Literal["passed", "found", "off"]
    reason: str = ""  # why it was off


def checklist(verdict: Verdict) -> list[Checked]:
    """Those that cannot apply to this sort of data are left out."""
    found, settings = {one.code for one in verdict.findings}, verdict.evidence.settings
    listed = []
    for code, what, reason in _checks(verdict):
        if not found.isdisjoint([code, *_ALSO.get(code, ())]) or (
            code == "records_rejected" and verdict.plan.account.rejects
        ):
            listed.append(Checked(code, what, "found"))
        elif settings.severity.get(code) == "off":
            listed.append(Checked(code, what, "off", "turned off with --severity"))
        elif reason := reason if verdict.measures.splits else "no record was left":
            listed.append(Checked(code, what, "off", reason))
        else:
            limit = settings.threshold.get(code)
            listed.append(Checked(code, what + (f", past {limit:g}" if limit else ""), "passed"))
    return listed


def _checks(verdict: Verdict) -> Iterator[tuple[str, str, str]]:
    """Each one's code, what it looks for, and any reason that it could not."""
    evidence, plan = verdict.evidence, verdict.plan
    schema, baseline, partial = plan.schema, evidence.baseline, evidence.settings.limit
    alone = "" if len(verdict.measures.splits) > 1 else "there is one split"
    untargeted = "" if schema.targets else "there is no target"
    classless = (
        "" if any(has_classes(schema[x]) for x in schema.targets) else "no target has classes"
    )
    first = "" if baseline else "there is no earlier version"
    uncompared = first or ("the build had --limit" if partial else "")
    yield "records_rejected", "Rejected inputs", ""
    yield "duplicate_across_splits", f"The same {plan.noun} in two splits", alone
    if plan.image:
        yield "near_duplicate_across_splits", "Images that look alike in two splits", alone
        yield "image_outlier", "Blank, tiny or thin images", ""
    if any(isinstance(kind, Audio) for kind in schema.features):
        yield "silent_clips", "Silent clips", ""
        yield "clipped_clips", "Clipped clips", ""
    if plan.medium:
        unlabelled = "" if plan.labels else "there is no label"
        yield "conflicting_labels", f"One {plan.noun} with two labels", unlabelled
    if schema.objects():
        yield "objects_dropped", "Objects that had to be dropped", ""
    yield "duplicates", "Copies within a split", ""
    unfit = (
        ""
        if verdict.has_sought_leaks
        else "it needs 30 records, a plain target and a plain feature"
    )
    if not plan.medium or not unfit:
        sought, targets = verdict.sought_targets, len(schema.targets)
        some = f", for {sought} of the {targets} targets" if 0 < sought < targets else ""
        rare = "" if sought else "the sample has under 10 records outside the commonest class"
        what = f"A column that gives the target away{some}"
        yield "target_leak", what, untargeted or unfit or rare
    sizes = sorted(one.records for one in verdict.measures.splits.values())
    small = "the other splits have under 5 records" if len(sizes) > 1 and sizes[-2] < 5 else ""
    yield "skew", "Features that differ between splits", alone or small
    if not schema.objects():
        yield "class_imbalance", "Very rare classes", classless
    yield "class_missing_from_split", "Classes that a split lacks", classless or alone
    if schema.classes():
        yield "similar_labels", "Classes that differ only in spelling", ""
    packs = ", packed columns aside" if schema.packs() else ""
    few = "" if evidence.records >= 10 else "there are under 10 records"
    yield "constant_feature", f"Features with one value{packs}", few
    yield "mostly_missing", f"Features that are mostly missing{packs}", ""
    if any("float" in field.dtype for field in schema.fields()):
        yield "non_finite", "NaN and infinity", ""
    yield "schema_change", "Changes of the schema", first
    yield "volume_change", "Far more or fewer records than before", uncompared
    damaged = "its report is damaged" if baseline and not baseline.figures else ""
    yield "drift", "Features that differ from before", uncompared or damaged
    partitions = evidence.judgement.timeline.partitions
    if any(one.period for one in partitions):
        short = "" if len(partitions) > 3 else "there are under four"
        yield "partition_volume", "New days with too many or too few records", short
        most = plan.account.partitioning and compared_columns(schema, plan.account.partitioning)
        within = f", in the first {most} columns" if most else ""
        yield "partition_drift", f"New days unlike the others{within}", short
        yield "date_gap", "Gaps between dates", ""
    if len(partitions) > 1:
        yield "source_vanished", "Days or tables that have gone", uncompared
