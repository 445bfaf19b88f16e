"""Gate: turns the summaries into findings, and plans shards unless one of them is an error."""

from dataclasses import dataclass

from .checks import CHECKS
from .decide import Plan
from .encode import Measures, SplitStats
from .findings import Finding
from .job import Job
from .plan import ShardPlan, plan_shards

_SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class Verdict:
    plan: Plan
    measures: Measures
    findings: tuple[Finding, ...]

    @property
    def refused(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def splits(self) -> list[tuple[str, SplitStats]]:
        """The training split first, and the others by name."""
        return sorted(self.measures.splits.items(), key=lambda item: (item[0] != "train", item[0]))


def gate(plan: Plan, measures: Measures | None, job: Job) -> Verdict:
    """`measures` is None if every record was rejected."""
    measures = measures or Measures()
    findings = [finding for check in CHECKS for finding in check(plan, measures, job)]
    findings += plan.account.findings
    findings.sort(key=lambda f: (_SEVERITIES.index(f.severity), f.code, f.feature or ""))
    return Verdict(plan, measures, tuple(findings))


def shards_to_write(verdict: Verdict, job: Job) -> list[ShardPlan]:
    splits = {} if verdict.refused else verdict.measures.splits
    return [
        shard
        for split, stats in sorted(splits.items())
        for shard in plan_shards(split, stats.histogram, job.settings)
    ]
