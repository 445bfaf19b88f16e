"""Tells whether a build would only make the current version again.

A file counts as the same while its size and stamp are: on a disk the times of its last write and
last change, and on a store its ETag. No file is read to find out.
"""

from dataclasses import dataclass

from schemas import documents
from schemas.errors import DamagedFile
from schemas.storage import Location, overlapped
from schemas.version import layout
from schemas.version.integrity import file_sha256, is_whole
from schemas.version.manifest import Manifest

from ..core.findings import FINDING_TYPES, Finding
from ..core.provenance import encoder_digest
from ..job.job import Job
from ..job.outcome import Outcome
from ..job.understood import Understood
from ..listing.chunks import input_fingerprint
from ..listing.outer_fingerprint import outer_fingerprint
from ..stats.account import OUTER, Account
from .baseline import find_baseline
from .followed import is_as_it_was


@dataclass(frozen=True)
class _Judged:
    """Part of `report.json`."""

    findings: tuple[Finding, ...]
    accepted: tuple[str, ...] = ()
    baseline: str | None = None
    understood: Understood | None = None


def unchanged(job: Job) -> Outcome | None:
    """The outcome of a build that has nothing to do; None if it has."""
    if job.previous is None or job.settings.force or job.settings.check:
        return None
    folder = job.layout.version(job.previous.version)
    manifest = documents.load(Manifest, folder / layout.MANIFEST)
    if (manifest.options, manifest.encoder) != (job.settings.recipe(), encoder_digest()):
        return None
    if manifest.appends and not job.settings.append:  # it is to be compacted
        return None
    if manifest.fingerprint.startswith(OUTER):
        listed = Account(outer_fingerprint=outer_fingerprint(job))
    else:
        listed = Account(fingerprint=input_fingerprint(job))
    if listed.fingerprint_text != manifest.fingerprint:
        return None
    if not _is_intact(folder, manifest):
        return None
    if manifest.follows_paths:
        with (folder / layout.FOLLOWED).open() as lines:
            if not all(overlapped(is_as_it_was, lines, folder.is_remote or job.reads_remotely)):
                return None
    try:
        judged = documents.load(_Judged, folder / layout.REPORT_JSON)
    except DamagedFile:
        return None
    if not _verdict_stands(judged, folder, job):
        return None
    splits = {name: split.num_records for name, split in manifest.splits.items()}
    report = (folder / layout.REPORT_HTML).path
    return Outcome(
        "unchanged",
        folder.path,
        manifest.counts,
        splits,
        (),
        report,
        understood=judged.understood,
        objects=manifest.objects,
    )


def _is_intact(folder: Location, manifest: Manifest) -> bool:
    """Whether no file is lost or changed. It reads only those written after the manifest."""
    found = {entry.path: entry.modified for entry in folder.walk()}
    return (
        is_whole(folder, manifest, checksums=False)
        and found.keys() >= {layout.FOLLOWED, layout.REJECTS, layout.REPORT_HTML}
        and all(
            found[name] < found[layout.MANIFEST] or file_sha256(folder / name) == sha256
            for name, sha256 in manifest.files.items()
        )
    )


def _verdict_stands(report: _Judged, folder: Location, job: Job) -> bool:
    """Whether the version would pass today's gate. If it may not, a build will tell."""
    settings = job.settings
    baseline = find_baseline(job) if settings.baseline else None
    compared = baseline and documents.load(Manifest, baseline / layout.MANIFEST).version
    if compared not in (None, folder.name, report.baseline):
        return False
    errors = {f.code for f in report.findings if settings.strict and f.severity == "warning"}
    errors = (errors | set(report.accepted)) - set(settings.accept)
    changes = {code for code, one in FINDING_TYPES.items() if one.is_about_change}
    return not (errors if settings.baseline else errors - changes)
