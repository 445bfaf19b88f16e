"""The running account of a build: every step adds to it, and the report is made from it."""

from dataclasses import dataclass, field

from schemas.version.manifest import Counts

from ..core.findings import Finding
from ..core.partition_names import Partitioning
from ..core.summary import Notes, Seen, Summary
from .objects import ObjectAccount
from .origins import Origins

OUTER = "outer "


@dataclass(frozen=True)
class Account(Summary):
    inputs: int = 0
    added: int = 0
    written: int = 0
    dropped: int = 0
    rejects: dict[str, Seen] = field(default_factory=dict)  # by reason
    skipped: int = 0
    fingerprint: int = 0  # of the listed files
    outer_fingerprint: int = 0  # stands for that, if some are in archives
    sources: frozenset[str] = frozenset()  # by their nouns
    followed: int = 0  # files that were looked for because a record names them
    splits: frozenset[str] = frozenset()  # those that the inputs or settings call for
    notes: Notes = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    origins: Origins = field(default_factory=Origins)
    objects: ObjectAccount | None = None
    # From List: the files that were read, an input with split folders, and a file in a class's.
    files: str = ""
    in_split_folder: str = ""
    in_class_folder: str = ""
    partitioning: Partitioning | None = None  # if the input is judged by partition

    @property
    def fingerprint_text(self) -> str:
        if self.outer_fingerprint:
            return f"{OUTER}{self.outer_fingerprint % 2**128:032x}"
        return f"{self.fingerprint % 2**128:032x}"

    @property
    def counts(self) -> Counts:
        rejected = sum(seen.count for seen in self.rejects.values())
        return Counts(self.inputs, self.added, self.written, rejected, self.dropped, self.skipped)
