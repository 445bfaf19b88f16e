"""How a build ended. A step writes it to `builds/ID/result.json`, and the launcher reads it.

A commit that publishes can race a launcher that gives up. Each first tries to create
`builds/ID/decision.json`, and then carries out the decision that stands, whoever made it.
"""

import dataclasses
import html
from dataclasses import dataclass, field
from typing import Any, Literal

from schemas import documents
from schemas.storage import locate
from schemas.version import log
from schemas.version.log import LogEntry
from schemas.version.manifest import Counts, ObjectCounts

from ..core.findings import Finding
from .job import Job
from .understood import Understood

Status = Literal[
    "published",
    "unchanged",
    "submitted",
    "checked",
    "failed",
    "invalid",
    "refused",
    "conflict",
    "unknown",
]
_EXIT_CODES = {"failed": 1, "unknown": 1, "invalid": 2, "refused": 3, "conflict": 4}


@dataclass(frozen=True)
class Outcome:
    status: Status
    path: str | None  # the version's folder, or the failed build's; None if none was begun
    counts: Counts = field(default_factory=Counts)
    splits: dict[str, int] = field(default_factory=dict)  # records in each
    findings: tuple[Finding, ...] = ()
    report: str | None = None
    message: str = ""
    understood: Understood | None = None  # None if the build did not get as far as the gate
    objects: ObjectCounts | None = None

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES.get(self.status, 0)

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        fields = dataclasses.asdict(self)
        return {"status": self.status, "path": self.path, **fields["counts"], **fields}

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(f"Outcome: {self.status}, {self.path}")

    def _repr_html_(self) -> str | None:
        """A notebook shows the report, in a frame that keeps its styles to itself."""
        if self.report is None or (found := locate(self.report).fetch()) is None:
            return None
        return (
            f'<iframe srcdoc="{html.escape(found[0].decode())}" sandbox="allow-scripts" '
            'title="Report" style="width: 100%; height: 48rem; border: 0"></iframe>'
        )

    def record(self, job: Job) -> "Outcome":
        """Stores this unless the build has an outcome already, and returns the one that stands."""
        return self.decide(job).store(job)

    def decide(self, job: Job, entry: LogEntry | None = None) -> "Outcome":
        """Proposes this outcome, with the entry that publishes it. Returns the one that stands."""
        if outcome := recorded(job):
            return outcome
        decision, file = Decision(self, entry), job.layout.decision(job.version)
        if file.stat() or not file.create(documents.dump(decision)):
            decision = documents.load(Decision, file)
        if decision.entry is None:
            return decision.outcome
        winner = log.append(job.layout, decision.entry)
        if winner.version == job.version:
            log.link_latest(job.layout)
            return decision.outcome
        message = (
            f"Another build published {winner.version} while this one ran, so this one published "
            "nothing. Run it again if it is still needed."
        )
        folder = job.layout.build(job.version)
        return Outcome("conflict", folder.path, decision.outcome.counts, message=message)

    def store(self, job: Job) -> "Outcome":
        """Writes the result of a decided outcome, unless another try has. Returns that result."""
        file = job.layout.result(job.version)
        created = not file.stat() and file.create(documents.dump(self))
        return self if created else recorded(job) or self


@dataclass(frozen=True)
class Decision:
    """How a build is to end. It has an entry only if the version's folder is complete."""

    outcome: Outcome
    entry: LogEntry | None = None


def recorded(job: Job) -> Outcome | None:
    file = job.layout.result(job.version)
    return documents.load(Outcome, file) if file.stat() else None


def stopped(status: Status, message: str, job: Job) -> Outcome:
    return Outcome(status, job.layout.build(job.version).path, message=message)
