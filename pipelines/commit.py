"""Commit: completes the version's folder, and publishes it by creating the next log entry.

It may run twice, even at once, so each action is either repeatable or conditional.
"""

import hashlib
import importlib.metadata
import secrets
from collections.abc import Sequence
from dataclasses import replace

from schemas import documents, layout, log
from schemas.dataset import Dataset
from schemas.exports.parser import parser_source
from schemas.exports.tfmd import schema_pbtxt
from schemas.manifest import Manifest, Split
from schemas.storage import DiskLocation, Location, overlapped
from transforms.gate import Verdict
from transforms.job import Job
from transforms.outcome import Outcome, recorded
from transforms.write import Written

from .report import write_report

# What the bytes of a shard can depend on.
_LIBRARIES = ("shardsmith", "numpy", "pyarrow", "pillow", "simplejpeg")


class NotPublished(RuntimeError):
    """Fails the job, so that a scheduler that sees only the job's state is told."""


def commit(verdict: Verdict, written: Sequence[Written], job: Job) -> Outcome:
    outcome = recorded(job)
    if outcome is None:
        try:
            outcome = _refuse(verdict, job) if verdict.refused else _publish(verdict, written, job)
            outcome = outcome.record(job)
        except OSError:  # another try may have finished, and cleared the staging under this one
            if (outcome := recorded(job)) is None:
                raise
    job.staging.remove_tree()
    if outcome.status == "conflict":
        job.layout.version(job.version).remove_tree()
    if outcome.exit_code:
        raise NotPublished(outcome.message)
    return outcome


def _refuse(verdict: Verdict, job: Job) -> Outcome:
    folder = job.layout.build(job.version)
    _write_rejects(folder, verdict, job)
    write_report(folder, verdict, None, job)
    errors = "\n".join(f.message for f in verdict.findings if f.severity == "error")
    counts = verdict.plan.account.counts
    report = (folder / layout.REPORT_HTML).path
    return Outcome("refused", folder.path, counts, {}, verdict.findings, report, errors)


def _publish(verdict: Verdict, written: Sequence[Written], job: Job) -> Outcome:
    folder, schema = job.layout.version(job.version), verdict.plan.schema
    manifest = _manifest(verdict, written, job)
    dataset = Dataset(folder, manifest, schema)
    if isinstance(job.draft, DiskLocation):
        # In a folder of this try's own, so that `versions/` gets it whole and untouched.
        own = DiskLocation((job.staging / f"version-{secrets.token_hex(8)}").path)
        job.draft.link_tree(own)
        _complete(own, dataset, verdict, job)
        own.move_to(folder)
    elif not (folder / layout.MANIFEST).stat():
        _complete(folder, dataset, verdict, job)

    classes = {**(job.previous.classes if job.previous else {}), **schema.classes()}
    number = job.previous.number + 1 if job.previous else 1
    entry = log.append(
        job.layout, log.LogEntry(number, job.version, manifest.created, classes=classes)
    )
    if entry.version != job.version:
        message = (
            f"Another build published {entry.version} while this one ran, so this one published "
            "nothing. Run it again if it is still needed."
        )
        return Outcome(
            "conflict", job.layout.build(job.version).path, manifest.counts, message=message
        )
    if isinstance(job.layout.latest, DiskLocation):
        job.layout.latest.link_to(
            job.layout.version((log.current_entry(job.layout) or entry).version)
        )
    splits = {name: split.num_records for name, split in manifest.splits.items()}
    report = (folder / layout.REPORT_HTML).path
    return Outcome("published", folder.path, manifest.counts, splits, verdict.findings, report)


def _manifest(verdict: Verdict, written: Sequence[Written], job: Job) -> Manifest:
    account, splits = verdict.plan.account, {}
    for name, stats in verdict.splits():
        shards = sorted((one.shard for one in written if one.split == name), key=lambda s: s.name)
        incomplete = tuple(key for key, f in stats.features.items() if f.present < stats.records)
        splits[name] = Split(sum(shard.num_records for shard in shards), tuple(shards), incomplete)
    counts = replace(account.counts, written=sum(split.num_records for split in splits.values()))
    if not counts.balanced:
        raise AssertionError(f"Some inputs are not accounted for: {counts}")
    return Manifest(
        job.version,
        job.started,
        counts,
        splits,
        job.settings.compression,
        verdict.plan.cuts,
        job.settings.recipe(),
        f"{account.fingerprint % 2**128:032x}",
        {
            one.name: one.version
            for name in _LIBRARIES
            for one in importlib.metadata.distributions(name=name)
        },
        dict(sorted(item for one in written for item in one.index.items())),
    )


def _complete(draft: Location, dataset: Dataset, verdict: Verdict, job: Job) -> None:
    """Writes all but the shards and their index. The manifest comes last."""
    described = {
        layout.SCHEMA: dataset.schema.to_json(),
        layout.SCHEMA_PBTXT: schema_pbtxt(dataset.schema).encode(),
        layout.PARSER: parser_source(dataset.description()).encode(),
    }
    for name, content in described.items():
        (draft / name).write(content)
    _write_rejects(draft, verdict, job)
    write_report(draft, verdict, dataset.manifest, job)
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in described.items()}
    manifest = replace(dataset.manifest, files={**hashes, **dataset.manifest.files})
    (draft / layout.MANIFEST).write(documents.dump(manifest))


def _write_rejects(folder: Location, verdict: Verdict, job: Job) -> None:
    """The staged files' names sort in the input's order."""
    staged, missing = job.staged("rejects", 0).parent, verdict.plan.account.counts.rejected
    files = (staged / entry.path for entry in staged.walk() if not entry.path.startswith("."))
    with (folder / layout.REJECTS).writer() as sink:
        for lines in overlapped(lambda file: file.read(), files, staged.is_remote):
            sink.write(lines)
            missing -= lines.count(b"\n")
        if missing:
            raise FileNotFoundError(f"{staged} does not hold every reject.")
