"""Deletes staged files as soon as they are used: from a cluster's store, with all workers."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from schemas.storage import Location

from ..core import work_sizes
from ..core.staging import Spent
from ..job.job import Job
from .admit import Admission
from .gate import Verdict

_BEFORE_ADMIT = ("utf8", "unpacked", "inflated", "regrouped")
_ADMITS_INPUT = ("surveyed", "shared", "transformed")  # and each join's


@dataclass(frozen=True)
class Doomed:
    """Some paths within a staging."""

    staging: Location
    paths: tuple[str, ...]


def after_admit(admission: Admission, job: Job) -> Iterator[Doomed]:
    joined = (f"joined-{number}" for number in range(len(job.settings.join)))
    unread = () if admission.reused else (*_ADMITS_INPUT, *joined)
    return _files((*_BEFORE_ADMIT, *unread), job)


def after_gate(verdict: Verdict, job: Job) -> Iterator[Doomed]:
    return _files(_judged(verdict, job), job)


def before_shards(verdict: Verdict, job: Job) -> list[Spent]:
    """Makes room on a local build's disk."""
    return [Spent(job.staging / folder) for folder in _judged(verdict, job)]


def _judged(verdict: Verdict, job: Job) -> tuple[str, ...]:
    """The report takes its pictures from the admitted batches."""
    has_pictures = any(field.resample for field in verdict.plan.schema.fields())
    counted = ("vocabulary",) if job.settings.vocabulary else ()
    return *counted, *(() if has_pictures else ("admitted", "contents"))


def after_shuffle(_: object, job: Job) -> Iterator[Doomed]:
    return _files(["runs"], job)


def after_commit(_: object, job: Job) -> Iterator[Doomed]:
    return _files([""], replace(job, appended_to=None))


def delete(doomed: Doomed, job: Job) -> list[None]:
    with contextlib.suppress(OSError):  # the next build, or a prune, deletes what is left
        doomed.staging.remove_files(doomed.paths)
    return []


def _files(folders: Sequence[str], job: Job) -> Iterator[Doomed]:
    for folder in folders:
        place, prefix = (job.staging / folder, f"{folder}/") if folder else (job.staging, "")
        with contextlib.suppress(OSError):
            paths = (prefix + entry.path for entry in place.walk())
            while some := tuple(itertools.islice(paths, work_sizes.DELETED_AT_ONCE)):
                yield Doomed(job.staging, some)
