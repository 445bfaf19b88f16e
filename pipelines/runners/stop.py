"""Ends a build from the launcher, and finds out whether it had published already."""

import contextlib
import shlex

from schemas.errors import DatasetError
from transforms.job.job import Job
from transforms.job.outcome import Outcome, Status, stopped


def stop_build(job: Job, status: Status, message: str, *, has_ended: bool = False) -> Outcome:
    """Keeps the job from publishing, unless it has an outcome. Returns the one that stands.

    `has_ended` says that no step is running or will run again, which only a local build knows.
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
        outcome = outcome.store(job)
    # Not before now: a commit that lost its staging halfway could publish part of a version.
    _clear(job, outcome)
    return outcome


def _clear(job: Job, outcome: Outcome | None = None) -> None:
    with contextlib.suppress(OSError):  # the output may be the very thing that failed
        job.staging.remove_tree()
        if outcome and outcome.exit_code:
            job.layout.version(job.version).remove_tree()
