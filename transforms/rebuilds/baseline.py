"""The version that a build is compared with: the previous one, or that of --baseline."""

import functools
from dataclasses import dataclass, field

from schemas import documents
from schemas.dataset import find_version
from schemas.errors import DamagedFile, DatasetError
from schemas.schema import Schema
from schemas.storage import Location
from schemas.version import layout, log
from schemas.version.manifest import Manifest

from ..core.errors import InvalidInput
from ..core.findings import FINDING_TYPES, Finding
from ..job.job import Job
from ..stats.figures import Figures


@dataclass(frozen=True)
class Baseline:
    name: str  # as messages call it
    version: str
    schema: Schema
    records: dict[str, int]  # by split
    figures: dict[str, dict[str, Figures]] = field(default_factory=dict)  # by feature and split
    folder: Location | None = None
    topics: frozenset[tuple[str, str | None]] = frozenset()  # each finding's code and feature
    vocabularies: tuple[str, ...] = ()  # the features that have one

    def had(self, finding: Finding) -> bool:
        """Whether it had this finding too. One about a change is always new."""
        known = FINDING_TYPES.get(finding.code)
        is_lasting = not (known and known.is_about_change)
        return is_lasting and (finding.code, finding.feature) in self.topics

    def counterpart(self, split: str) -> str:
        """The split of the same name; or else the largest, as for a test set that is made later."""
        return split if split in self.records else max(self.records, key=self.records.__getitem__)


@dataclass(frozen=True)
class _Feature:
    name: str
    splits: dict[str, Figures]


@dataclass(frozen=True)
class _Report:
    features: tuple[_Feature, ...] = ()
    findings: tuple[Finding, ...] = ()


def find_baseline(job: Job) -> Location | None:
    """Returns the baseline's folder, passing over versions that are gone or made with --limit."""
    if job.settings.baseline:
        try:
            folder = find_version(job.locate(job.settings.baseline).path)
            partial = documents.load(Manifest, folder / layout.MANIFEST).partial
        except DatasetError as error:
            raise InvalidInput(f"--baseline: {error}") from None
        if partial:
            raise InvalidInput(
                f"--baseline: {folder} was made with --limit, so it lacks most of its records.\n"
                "Give the folder of a whole version."
            )
        return folder
    for number in range(job.previous.number if job.previous else 0, 0, -1):
        folder = job.layout.version(log.read_entry(job.layout, number).version)
        try:
            if not documents.load(Manifest, folder / layout.MANIFEST).partial:
                return folder
        except DamagedFile:
            continue
    return None


def read_baseline(job: Job) -> Baseline | None:
    if (folder := find_baseline(job)) is None:
        return None
    try:
        manifest = documents.load(Manifest, folder / layout.MANIFEST)
        schema = documents.load(Schema, folder / layout.SCHEMA)
    except DamagedFile:
        if job.settings.baseline:
            raise
        return None  # only --force comes this far
    report = _report_in(folder, job.version)
    return Baseline(
        "the baseline" if job.settings.baseline else "the previous version",
        manifest.version,
        schema,
        {name: split.num_records for name, split in manifest.splits.items()},
        {feature.name: feature.splits for feature in report.features},
        folder,
        frozenset((one.code, one.feature) for one in report.findings),
        tuple(manifest.vocabularies),
    )


@functools.lru_cache(1)
def _report_in(folder: Location, build: str) -> _Report:
    """A wide table's takes a second to read, and two steps of one build ask for it."""
    try:
        return documents.load(_Report, folder / layout.REPORT_JSON)
    except DamagedFile:
        return _Report()  # a finding says so
