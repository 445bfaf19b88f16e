"""Gate: turns the summaries into findings, and plans shards unless one of them is an error."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from schemas.readers.array_records import library
from schemas.storage import Location, overlapped

from ..appending.summaries import carry
from ..appending.transfer import earlier_shards
from ..checks import severity
from ..checks.evidence import CHECKS, Evidence, Measures, SplitStats, in_order
from ..checks.giveaways import Target, find_leaks, is_checked, targets_of
from ..checks.partition_evidence import with_partitions
from ..core.batch import Batch
from ..core.findings import Finding, FindingType
from ..duplicates.pairs import Pairs
from ..job.job import Job
from ..plan import Plan
from ..rebuilds.baseline import find_baseline, read_baseline
from ..shards.sharding import ShardPlan, check_names, plan_shards
from ..stats.examples import RecordRef, RowSelection
from ..stats.features import FeatureStats
from ..stats.figures import Figures, figures_of
from ..stats.printed import Printed
from . import wide


@dataclass(frozen=True)
class Verdict:
    evidence: Evidence
    findings: tuple[Finding, ...]
    accepted: tuple[str, ...] = ()  # the codes that would be errors but for --accept
    has_sought_leaks: bool = False  # whether some feature could be compared with a target
    sought_targets: int = 0  # how many had a sample that could show a leak
    printed_files: tuple[Location, ...] = ()  # if the workers have printed the features

    @property
    def plan(self) -> Plan:
        return self.evidence.plan

    @property
    def measures(self) -> Measures:
        return self.evidence.measures

    @property
    def refused(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    @property
    def status(self) -> str:
        if self.refused:
            return "refused"
        return "checked" if self.evidence.settings.check else "published"

    def splits(self) -> list[tuple[str, SplitStats]]:
        """The training split first, and the others by name."""
        return list(self.measures.splits.items())

    def printed(self) -> list[Printed]:
        schema = self.plan.schema
        if self.printed_files:
            return wide.read_printed(self.printed_files)
        return [Printed.of(schema.features, self.evidence.figures, schema.targets)]


def check_settings(job: Job) -> None:
    """Raises now what the gate would otherwise raise after all the work."""
    severity.require_known_codes(job.settings)
    if job.settings.baseline:
        find_baseline(job)
    if job.settings.container == "array_record":
        library()
    named = {one.split for one in job.settings.each_input() if one.split}
    check_names(named | job.settings.expected_splits, job.settings, job.keeps_summaries)


def gate(plan: Plan, measures: Measures | None, described: Iterable[Location], job: Job) -> Verdict:
    """Runs every check. `measures` is None if every record was rejected."""
    measures = measures or Measures()
    measures = replace(measures, copies=_named(measures.copies, plan))
    if job.keeps_summaries:
        measures = carry(plan, measures, "measures", job)
    splits, baseline = in_order(measures.splits), read_baseline(job)
    targets = targets_of(plan.schema, splits)
    if measures.aside:
        whole = wide.brought_back(plan, described)
    else:
        whole = _describe(plan, splits, targets, baseline.figures if baseline else {})
    splits = {name: replace(split, features=whole.stats[name]) for name, split in splits.items()}
    measures = replace(measures, splits=splits)
    earlier = {k: (len(v), sum(x.num_bytes for x in v)) for k, v in earlier_shards(job).items()}
    evidence = Evidence(plan, measures, whole.figures, whole.leaks, baseline, job.settings, earlier)
    evidence = replace(evidence, unskewed=whole.unskewed)
    if plan.account.partitioning:
        evidence = with_partitions(evidence, plan.account.partitioning, job)
    findings = [*plan.account.findings, *(one for check in CHECKS for one in check(evidence))]
    lighter = Measures({name: _without_samples(x) for name, x in splits.items()}, measures.copies)
    lighter = replace(lighter, groups=measures.groups)
    return Verdict(
        replace(evidence, measures=lighter),
        *severity.settle(findings, job.settings, bool(splits)),
        is_checked(evidence),
        sum(target.is_telling for target in targets),
        whole.printed,
    )


def _describe(
    plan: Plan,
    splits: dict[str, SplitStats],
    targets: list[Target],
    before: dict[str, dict[str, Figures]],
) -> wide.Described:
    figures, schema = {}, plan.schema
    for kind in schema.features:
        stats = {name: (split.records, split.features[kind.name]) for name, split in splits.items()}
        figures[kind.name] = figures_of(kind, stats, before.get(kind.name, {}))
    by_split = {name: split.features for name, split in splits.items()}
    others = (kind for kind in schema.features if kind.name not in schema.targets)
    leaks = find_leaks(targets, others, by_split, figures)
    return wide.Described(by_split, figures, leaks)


def shards_to_write(verdict: Verdict, job: Job) -> list[ShardPlan]:
    splits = verdict.measures.splits if verdict.status == "published" else {}
    check_names(splits, job.settings, job.keeps_summaries)
    earlier = {split: count for split, (count, _) in verdict.evidence.shards.items()}
    return [
        shard
        for split, stats in sorted(splits.items())
        if len(stats.histogram.keys)  # it has new records
        for shard in plan_shards(
            split,
            stats.histogram,
            job.settings,
            earlier.get(split, 0) if job.keeps_summaries else None,
        )
    ]


def _without_samples(split: SplitStats) -> SplitStats:
    """Drops the samples once the figures are made, since the verdict goes to several steps."""
    kept = {name: FeatureStats(x.present, notable=x.notable) for name, x in split.features.items()}
    return replace(split, features=kept)


def _named(found: dict[FindingType, Pairs], plan: Plan) -> dict[FindingType, Pairs]:
    """Looks up each record's source and line, and its labels as its text."""
    refs = {ref for pairs in found.values() for pair in pairs.first for ref in pair}

    def look_up(file: Location) -> dict[RecordRef, RecordRef]:
        rows, full = RowSelection(Batch.read_unfilled(file), file=file), {}
        for ref in (ref for ref in refs if ref.file == file):
            text = plan.label_text(rows.batch, ref.row)
            full[ref] = replace(rows.ref(ref.row), split=ref.split, text=text)
        return full

    files = {ref.file for ref in refs if ref.file}
    remote = any(file.is_remote for file in files)
    full = {k: v for some in overlapped(look_up, files, remote) for k, v in some.items()}
    return {
        code: replace(pairs, first=tuple((full.get(x, x), full.get(y, y)) for x, y in pairs.first))
        for code, pairs in found.items()
    }
