"""The running account of a build: every step adds to it, and the report is made from it."""

from dataclasses import dataclass, field

from schemas.manifest import Counts

from ..findings import Finding
from .summary import Notes, Seen, Summary


@dataclass(frozen=True)
class Account(Summary):
    inputs: int = 0
    written: int = 0
    rejects: dict[str, Seen] = field(default_factory=dict)  # by reason
    skipped: int = 0
    fingerprint: int = 0
    splits: frozenset[str] = frozenset()  # those that the inputs or settings call for
    notes: Notes = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()

    @property
    def counts(self) -> Counts:
        rejected = sum(seen.count for seen in self.rejects.values())
        return Counts(self.inputs, 0, self.written, rejected, 0, self.skipped)
