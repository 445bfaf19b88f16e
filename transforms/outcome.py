"""How a build ended. A step writes it to `builds/ID/result.json`, and the launcher reads it."""

import dataclasses
import html
from dataclasses import dataclass, field
from typing import Any, Literal

from schemas import documents
from schemas.manifest import Counts
from schemas.storage import locate

from .findings import Finding
from .job import Job

Status = Literal[
    "published", "unchanged", "submitted", "checked", "failed", "invalid", "refused", "conflict"
]
_EXIT_CODES = {"failed": 1, "invalid": 2, "refused": 3, "conflict": 4}


@dataclass(frozen=True)
class Outcome:
    status: Status
    path: str | None  # the version's folder, or the failed build's; None if none was begun
    counts: Counts = field(default_factory=Counts)
    splits: dict[str, int] = field(default_factory=dict)  # records in each
    findings: tuple[Finding, ...] = ()
    report: str | None = None
    message: str = ""

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES.get(self.status, 0)

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints."""
        fields = dataclasses.asdict(self)
        return {"status": self.status, "path": self.path, **fields["counts"], **fields}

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
        created = job.layout.result(job.version).create(documents.dump(self))
        return self if created else recorded(job) or self


def recorded(job: Job) -> Outcome | None:
    file = job.layout.result(job.version)
    return documents.load(Outcome, file) if file.stat() else None


def stopped(status: Status, message: str, job: Job) -> Outcome:
    return Outcome(status, job.layout.build(job.version).path, message=message)
