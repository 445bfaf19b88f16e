"""Commit: completes the version's folder, and publishes it by creating the next log entry.

It may run twice, even at once, so each action is either repeatable or conditional.
"""

import contextlib
import hashlib
import itertools
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from schemas import DatasetError, documents
from schemas.dataset import Dataset
from schemas.errors import quoted
from schemas.exports.files import describing_files
from schemas.storage import DiskLocation, Location, overlapped
from schemas.version import layout, log
from schemas.version.integrity import is_whole
from schemas.version.manifest import Kept, Manifest, Split
from transforms.core import work_sizes
from transforms.core.findings import Finding, FindingType
from transforms.core.provenance import encoder_digest, libraries_for
from transforms.execution.local_pool import pool_of
from transforms.features.source_id import SOURCE_ID
from transforms.inference.decimal_marks import has_decimal_comma
from transforms.job.job import Job
from transforms.job.outcome import Outcome, recorded
from transforms.shards.write import Written
from transforms.stages.gate import Verdict

from .history.latest import latest_warning
from .history.liveness import clear_abandoned
from .history.prune import carry_out, plan_prune
from .report.files import write_report
from .report.understood import understood

STALE_LATEST = FindingType("stale_latest", "warning")
NOT_PRUNED = FindingType("not_pruned", "warning")


class NotPublished(RuntimeError):
    """Fails the job, so that a scheduler that sees only the job's state is told."""


def commit(verdict: Verdict, written: Sequence[Written], job: Job) -> Outcome:
    outcome = recorded(job)
    if outcome is None:
        try:
            if verdict.status == "published":
                outcome = _publish(verdict, written, job)
            else:
                outcome = _only_report(verdict, job).record(job)
        except OSError:  # another try may have finished, and cleared the staging under this one
            if (outcome := recorded(job)) is None:
                raise
    with contextlib.suppress(OSError):  # a prune deletes what is left
        if outcome.exit_code or not job.clears_in_steps:
            job.clear_staging()
        elif not job.layout.root.is_remote:
            job.near_output.remove_tree()
        if outcome.exit_code:
            job.layout.version(job.version).remove_tree()
    if outcome.exit_code:
        raise NotPublished(outcome.message)
    return outcome


def tidy(job: Job, current: str) -> tuple[Finding, ...]:
    """Clears up once the output is up to date. If that fails, the build has still succeeded."""
    findings, settings = [], job.settings
    try:
        if warning := latest_warning(job.layout, current):
            findings.append(STALE_LATEST(None, warning))
        clear_abandoned(job)
        if settings.keep:
            paths = [settings.baseline, settings.saved_schema, *settings.all_inputs]
            plan = plan_prune(
                job.layout,
                settings.keep,
                settings.min_age,
                in_use=[job.locate(path) for path in paths if path],
                just_built=job.version,
            )
            list(carry_out(plan, job.layout))
    except (OSError, DatasetError) as error:
        message = f"Old files could not be deleted: {str(error).rstrip('.')}."
        message += " Once that is mended, the next build deletes them."
        findings.append(NOT_PRUNED(None, message))
    return tuple(findings)


def _only_report(verdict: Verdict, job: Job) -> Outcome:
    """For a build that is refused, or that was only to be checked."""
    folder, counts = job.layout.build(job.version), verdict.plan.account.counts
    _list_losses(folder, verdict, job)
    write_report(folder, verdict, None, job)
    errors = "\n".join(
        f.message if f.feature is None else f"{quoted(f.feature)}: {f.message}"
        for f in verdict.findings
        if f.severity == "error"
    )
    report = (folder / layout.REPORT_HTML).path
    splits = {} if verdict.refused else {name: one.records for name, one in verdict.splits()}
    return Outcome(
        status="refused" if verdict.refused else "checked",
        path=folder.path,
        counts=counts,
        splits=splits,
        findings=verdict.findings,
        report=report,
        message=errors,
        understood=understood(verdict, job),
        objects=verdict.plan.object_counts,
    )


def _publish(verdict: Verdict, written: Sequence[Written], job: Job) -> Outcome:
    folder, schema = job.layout.version(job.version), verdict.plan.schema
    manifest = _manifest(verdict, written, job)
    dataset = Dataset(folder, manifest, schema)
    if isinstance(job.draft, DiskLocation):
        # In a folder of this try's own, so that `versions/` gets it whole and untouched.
        own = DiskLocation((job.near_output / f"version-{secrets.token_hex(8)}").path)
        job.draft.link_tree(own)
        _complete(own, dataset, verdict, job)
        own.move_to(folder)
    elif not (folder / layout.MANIFEST).stat():
        _complete(folder, dataset, verdict, job)

    if not is_whole(folder, manifest, checksums=False):
        raise OSError(f"{folder} lost files before it could be published. Build again.")

    issued = {} if manifest.partial else schema.classes()  # a quick try binds no later build
    classes = {**(job.previous.classes if job.previous else {}), **issued}
    entry = log.LogEntry(
        job.entry_number, job.version, log.now(), "publish", classes, manifest.partial
    )
    outcome = Outcome(
        status="published",
        path=folder.path,
        counts=manifest.counts,
        splits={name: split.num_records for name, split in manifest.splits.items()},
        findings=verdict.findings,
        report=(folder / layout.REPORT_HTML).path,
        understood=understood(verdict, job),
        objects=verdict.plan.object_counts,
    ).decide(job, entry)
    if outcome.status == "published":
        outcome = replace(outcome, findings=verdict.findings + tidy(job, job.version))
    return outcome.store(job)


def _manifest(verdict: Verdict, written: Sequence[Written], job: Job) -> Manifest:
    account, splits = verdict.plan.account, {}
    for name, stats in verdict.splits():
        own = (one.shard for one in written if one.shard and one.split == name)
        # Their names differ only in a number, which may not be padded.
        shards = sorted(own, key=lambda shard: (len(shard.name), shard.name))
        incomplete = tuple(key for key, f in stats.features.items() if f.present < stats.records)
        splits[name] = Split(sum(shard.num_records for shard in shards), tuple(shards), incomplete)
    counts = replace(account.counts, written=sum(split.num_records for split in splits.values()))
    if not counts.balanced:
        raise AssertionError(f"Some inputs are not accounted for: {counts}")
    plan, inherited = verdict.plan, job.inherited
    if (objects := plan.object_counts) and (kind := plan.schema.objects()):
        stored = sum(figures.counted for figures in verdict.evidence.figures[kind.name].values())
        if stored != objects.written:
            raise AssertionError(f"{stored} objects were stored, and the account says {objects}")
    return Manifest(
        version=job.version,
        created=job.started,
        counts=counts,
        splits=splits,
        compression=job.settings.compression,
        container=job.settings.container,
        cuts=plan.division.cuts,
        options=job.settings.recipe(),
        fingerprint=account.fingerprint_text,
        libraries=libraries_for(job.settings.container),
        files=dict(sorted(item for one in written for item in one.index.items()))
        | plan.vocabulary_sums,
        encoder=encoder_digest(),
        follows_paths=plan.follows_paths and account.followed > 0,
        column_types=plan.column_types,
        cache=job.image_cache.folder.name,
        partial=job.settings.limit is not None,
        input_types=plan.input_types,
        numeric_labels=inherited.numeric_labels | plan.numeric_labels,
        decimal_comma=inherited.decimal_comma or has_decimal_comma(account),
        objects=objects,
        sources=tuple(sorted(account.sources)),
        kept=_kept(verdict, job),
        vocabularies=plan.vocabularies,
        shard_names=job.settings.shard_names,
    )


def _kept(verdict: Verdict, job: Job) -> Kept | None:
    if (groups := verdict.measures.groups) is None:
        return None
    return Kept(job.appended_to.appends + 1 if job.appended_to else 0, int(groups.high) + 1)


def _complete(draft: Location, dataset: Dataset, verdict: Verdict, job: Job) -> None:
    """Writes all but the shards and their index. The manifest comes last."""
    describing, staged = _describing(dataset, job), {}
    if dataset.manifest.cuts and dataset.manifest.cuts.stratum is not None:
        staged[layout.STRATA] = (job.staging / layout.STRATA).read()
    if SOURCE_ID in dataset.schema and (ids := job.staging / layout.SOURCE_IDS).stat():
        staged[layout.SOURCE_IDS] = ids.read()
    for name in verdict.plan.vocabulary_sums:
        (job.staging / name).copy_to(draft / name)
    if (timeline := verdict.evidence.judgement.timeline).partitions:
        (draft / layout.PARTITIONS).write(timeline.dump())
    _list_losses(draft, verdict, job)
    _join_lines(["followed"], verdict.plan.account.followed, draft, layout.FOLLOWED, job)
    write_report(draft, verdict, dataset.manifest, job)
    hashes = {}
    for name, content in (*describing(), *staged.items()):
        (draft / name).write(content)
        hashes[name] = hashlib.sha256(content).hexdigest()
    manifest = replace(dataset.manifest, files={**hashes, **dataset.manifest.files})
    (draft / layout.MANIFEST).write(documents.dump(manifest))


def _describing(dataset: Dataset, job: Job) -> Callable[[], Iterable[tuple[str, bytes]]]:
    """Gives the describing files. An idle worker starts on those of a wide schema at once."""
    pool = (
        pool_of(job.version) if len(dataset.schema.features) >= work_sizes.WIDE_FEATURES else None
    )
    if pool:
        return pool.submit(lambda own: describing_files(own).items(), dataset).result
    return describing_files(dataset).items


def _list_losses(folder: Location, verdict: Verdict, job: Job) -> None:
    account = verdict.plan.account
    _join_lines(["rejects", "repeats"], account.counts.rejected, folder, layout.REJECTS, job)
    if account.objects:
        steps = ["unseen-objects", "objects", "copied-objects"]
        _join_lines(steps, account.objects.counts.dropped, folder, layout.DROPPED_OBJECTS, job)
    if job.settings.deduplicate:
        _join_lines(["duplicates"], account.origins.copies.count, folder, layout.DUPLICATES, job)


def _join_lines(steps: Sequence[str], count: int, folder: Location, name: str, job: Job) -> None:
    """Each step's staged files have names that sort in the input's order."""
    staged = job.staging
    files = (
        staged / step / entry.path
        for step in steps
        if (staged / step).is_folder()
        for entry in (staged / step).walk()
        if not entry.path.startswith(".")
    )
    parts = overlapped(lambda file: file.read(), files if count else (), staged.is_remote)
    with (folder / name).writer() as sink, contextlib.ExitStack() as stack:
        if job.appended_to:
            earlier = stack.enter_context((job.appended_to.folder / name).open())
            parts = itertools.chain(iter(lambda: earlier.read(1 << 20), b""), parts)
        for lines in parts:
            sink.write(lines)
            count -= lines.count(b"\n")
        # Each build that appends lists again the files that it looked for in vain.
        if count > 0 or (count and name != layout.FOLLOWED):
            raise FileNotFoundError(f"{staged / steps[0]} does not hold every line.")
