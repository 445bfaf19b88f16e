"""Ends a build from the launcher, and finds out whether it had published already."""

import contextlib
import shlex

from schemas.errors import DatasetError
from transforms.job.job import Job
from transforms.job.outcome import Outcome, Status, stopped


def stop_build(
    job: Job, status: Status, message: str, *, has_ended: bool = False, may_run: bool = False
) -> Outcome:
    """Keeps the job from publishing, unless it has an outcome. Returns the one that stands.

    `has_ended` says that no step is running or will run again. Until then, a job that `may_run`,
    or that a service has taken, keeps its files and has no result.
    """
    if has_ended:
        _clear(job)  # first, since a full disk has no room for the result
    outcome = stopped(status, message, job)
    try:
        outcome = outcome.decide(job)
    except (OSError, DatasetError) as error:
        with contextlib.suppress(OSError):
            if has_ended and not job.layout.entry(job.entry_number).stat():
                return outcome
        doubt = (
            "It is not known whether this build has published or will, since its result could "
            f"not be recorded: {error}\nCancel its job if that still runs. Then look for "
            f"{job.version} in `shardsmith versions list {shlex.quote(job.layout.root.path)}`."
        )
        return stopped("unknown", f"{message}\n{doubt}", job)
    with contextlib.suppress(OSError, DatasetError):
        if not has_ended and (may_run or job.layout.job(job.version).stat()):
            return outcome
        outcome = outcome.store(job)
    # Not before now: a commit that lost its staging halfway could publish part of a version.
    _clear(job, outcome)
    return outcome


def _clear(job: Job, outcome: Outcome | None = None) -> None:
    with contextlib.suppress(OSError):  # the output may be the very thing that failed
        job.clear_staging()
        if outcome and outcome.exit_code:
            job.layout.version(job.version).remove_tree()
