"""Gate: turns the summaries into findings, and plans shards unless one of them is an error."""

from dataclasses import dataclass, replace

from ..checks import CHECKS, DATA_CHECKS, severity
from ..checks.evidence import Evidence
from ..core.findings import Finding, examples_of
from ..duplicates.pairs import named
from ..job.job import Job
from ..rebuilds.baseline import find_baseline, read_baseline
from ..shards.sharding import ShardPlan, plan_shards
from ..stats.features import FeatureStats
from ..stats.figures import figures_of
from .decide import Plan
from .encode import Measures, SplitStats


@dataclass(frozen=True)
class Verdict:
    evidence: Evidence
    findings: tuple[Finding, ...]
    accepted: tuple[str, ...] = ()  # the codes that would be errors but for --accept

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
        return (
            "refused"
            if self.refused
            else "checked"
            if self.evidence.settings.check
            else "published"
        )

    def splits(self) -> list[tuple[str, SplitStats]]:
        """The training split first, and the others by name."""
        return list(self.measures.splits.items())


def check_settings(job: Job) -> None:
    """Raises now what the gate would otherwise raise after all the work."""
    severity.require_known_codes(job.settings)
    if job.settings.baseline:
        find_baseline(job)


def gate(plan: Plan, measures: Measures | None, job: Job) -> Verdict:
    """`measures` is None if every record was rejected."""
    measures = measures or Measures()
    splits = dict(sorted(measures.splits.items(), key=lambda item: (item[0] != "train", item[0])))
    measures = replace(measures, splits=splits, copies=named(measures.copies, plan))
    baseline, figures = read_baseline(job), {}
    for kind in plan.schema.features:
        stats = {name: (split.records, split.features[kind.name]) for name, split in splits.items()}
        before = baseline.figures.get(kind.name, {}) if baseline else {}
        figures[kind.name] = figures_of(kind, stats, before)
    evidence = Evidence(plan, measures, figures, baseline, job.settings)
    findings = [finding for check in CHECKS for finding in check(plan, measures, job)]
    findings += [finding for check in DATA_CHECKS for finding in check(evidence)]
    findings += plan.account.findings
    findings = [_with_example(finding, plan) for finding in findings]
    lighter = Measures({name: _without_samples(x) for name, x in splits.items()}, measures.copies)
    return Verdict(
        replace(evidence, measures=lighter), *severity.settle(findings, job.settings, bool(splits))
    )


def shards_to_write(verdict: Verdict, job: Job) -> list[ShardPlan]:
    splits = verdict.measures.splits if verdict.status == "published" else {}
    return [
        shard
        for split, stats in sorted(splits.items())
        for shard in plan_shards(split, stats.histogram, job.settings)
    ]


def _with_example(finding: Finding, plan: Plan) -> Finding:
    """What a step noted has its first sighting as an example."""
    seen = plan.account.notes.get((finding.code, finding.feature))
    return replace(finding, examples=examples_of([seen])) if seen else finding


def _without_samples(split: SplitStats) -> SplitStats:
    """The figures stand for them from here on, and the verdict goes to several steps."""
    kept = {name: FeatureStats(x.present, notable=x.notable) for name, x in split.features.items()}
    return replace(split, features=kept)
