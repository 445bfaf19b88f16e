"""Admit: gives each record typed values, loading the files that it names, or rejects it.

Nothing is rejected later, so vocabularies, shapes and split cuts come from exactly the records
that will be written.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.storage import Location

from ..core.arrow import to_numpy, valid
from ..core.batch import Batch
from ..core.errors import Reject
from ..core.staging import Spent
from ..core.summary import Seen, Summary, merge_into
from ..features.encoder import Intake, Profile, by_need
from ..inference.infer import InferredSchema
from ..job.job import Job
from ..rebuilds.followed import stage_followed
from ..splitting import assign
from ..splitting.cut_points import Hashes
from ..stats.account import Account
from ..stats.objects import ObjectAccount, stage_dropped
from ..stats.origins import tally_origins
from .expectations import enforce, reject_misfits
from .surveyed import Surveyed, as_read, file_columns

_STAGED_BYTES = 32 << 20  # decoded images can be a thousand times their files


@dataclass(frozen=True)
class Admitted:
    """A staged batch of typed values, by feature."""

    file: Location
    cost: int


@dataclass(frozen=True)
class Admission(Summary):
    account: Account
    profiles: dict[str, Profile] = field(default_factory=dict)
    optional: frozenset[str] = frozenset()
    digests: Hashes | None = None
    num_bytes: int = 0
    reused: int = 0  # surveyed batches that stand for their admitted ones

    def lasting(self) -> "Admission":
        """Without what is about this build's staged files."""
        digests = replace(self.digests, hash_tables=()) if self.digests else None
        return replace(self, digests=digests, num_bytes=0, reused=0)


def admit(
    surveyed: Surveyed, inferred: InferredSchema, job: Job
) -> Iterator[Admitted | Admission | Spent]:
    whole = Batch.read(surveyed.file)
    batch = whole.slice(surveyed.start, surveyed.stop)
    step = 16 if file_columns(inferred) & surveyed.text_columns else len(batch)
    start, pending, size = 0, [], 0
    while start < len(batch):
        typed, account = _admit(given := batch.slice(start, start + step), inferred, job)
        yield Admission(account)
        if len(typed) == len(whole) and _is_same(typed, given):  # as for arrays: spare a copy
            yield from _profiled(typed, surveyed.file, inferred, "admitted", job)
            yield Admission(Account(), reused=1)
            return
        pending.append(typed)
        start, size = start + step, size + typed.nbytes
        step = min(step * 8, max(1, int(step * _STAGED_BYTES / max(1, typed.nbytes))))
        if size >= _STAGED_BYTES or start >= len(batch):
            yield from stage([one for one in pending if len(one)], inferred, job)
            pending, size = [], 0
    if len(batch) == len(whole):  # gone so soon, it seldom has to reach the disk
        yield Spent(surveyed.file)


def _is_same(typed: Batch, given: Batch) -> bool:
    same_names = list(typed.columns) == list(given.columns) and not typed.placing
    return same_names and all(typed.columns[key] is given.columns[key] for key in typed.columns)


def _admit(batch: Batch, inferred: InferredSchema, job: Job) -> tuple[Batch, Account]:
    batch = as_read(batch, inferred)
    intake, saved = Intake(batch, job.folder, batch.rejects()), job.loaded.schema
    values = intake.values
    for encoder in by_need(inferred.encoders):
        values[encoder.name] = found = encoder.admit(intake)
        if (fill := inferred.fills.get(encoder.name)) is not None:
            values[encoder.name] = pc.if_else(pc.is_null(found, nan_is_null=True), fill, found)
        if saved:
            reject_misfits(intake, encoder, saved)
    enforce(intake, job.settings.expect, inferred)
    undecided = batch.heading.split is None and inferred.encoders
    placing = (
        assign.placing_columns(intake, inferred, bool(job.settings.shares)) if undecided else {}
    )
    _require_targets(intake, placing.get("split"), inferred)
    values = {encoder.name: values[encoder.name] for encoder in inferred.encoders}
    keep = np.ones(len(batch), bool)
    keep[list(intake.rejects)] = False
    account = Account(
        written=int(keep.sum()),
        rejects=_stage_rejects(intake, job.staged("rejects", batch.sequence)),
        followed=stage_followed(intake.followed, job.staged("followed", batch.sequence)),
        notes=intake.notes,
        origins=tally_origins(intake.batch, intake.rejects),
        objects=account_for_objects(intake, job.staged("objects", batch.sequence)),
    )
    typed = Batch(batch.heading, values, batch.origins, ranges=intake.ranges, placing=placing)
    return typed.filter(keep), account


def account_for_objects(intake: Intake, file: Location) -> ObjectAccount | None:
    # They refer to the intake, and that cycle would hold its arrays until the next collection.
    objects, intake.objects = intake.objects, None
    if objects is None:
        return None
    return ObjectAccount(len(objects), stage_dropped(objects.dropped(intake.rejects), file))


def _require_targets(intake: Intake, named: pa.Array | None, inferred: InferredSchema) -> None:
    """`named` has each row's own split. A table may leave its test rows unlabelled."""
    excused = np.zeros(len(intake.batch), bool)
    if named is not None and inferred.rules.naming is not None:
        excused = to_numpy(pc.starts_with(named, "test").fill_null(False))
    remedy = "Fill it, remove the row, or give --fill."
    missing = Reject("missing_target", f"the target is missing. {remedy}")
    for encoder in inferred.encoders:
        if (
            encoder.is_target
            and (encoder.name, intake.batch.heading.split) not in inferred.unlabelled
        ):
            for row in np.flatnonzero(~valid(intake.values[encoder.name]) & ~excused).tolist():
                intake.reject(row, encoder.columns[0], missing)


def _stage_rejects(intake: Intake, file: Location) -> dict[str, Seen]:
    """Writes this batch's lines of rejects.jsonl, and counts them by reason."""
    reasons: dict[Any, Seen] = {}
    lines = []
    for row, reject in sorted(intake.rejects.items()):
        seen = replace(intake.batch.seen(row), text=reject.message)
        merge_into(reasons, {reject.reason: seen})
        line = {"source": seen.source, "line": seen.line, **vars(reject)}
        lines.append(json.dumps(line, ensure_ascii=False) + "\n")
    if lines:
        file.write("".join(lines).encode(), durable=False)
    return reasons


def stage(
    batches: Sequence[Batch], inferred: InferredSchema, job: Job, step: str = "admitted"
) -> Iterator[Admitted | Admission]:
    """Stages typed batches as one, and profiles its values."""
    if not batches:
        return
    batch = Batch.join(batches)
    file = job.staged(step, batch.sequence)
    batch.write(file)
    yield from _profiled(batch, file, inferred, step, job)


def _profiled(
    batch: Batch, file: Location, inferred: InferredSchema, step: str, job: Job
) -> Iterator[Admitted | Admission]:
    yield Admitted(file, batch.nbytes)
    values = batch.columns
    yield Admission(
        Account(),
        {
            encoder.name: encoder.profile(values[encoder.name], batch)
            for encoder in inferred.encoders
        },
        frozenset(name for name, column in values.items() if column.null_count),
        Hashes.of(batch, step, job),
        batch.nbytes,
    )
