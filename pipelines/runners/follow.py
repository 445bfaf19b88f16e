"""Follows a job on a cluster to its end. Nothing of it is deleted while it may run."""

import contextlib
import shlex
import time

from transforms.core.errors import InvalidInput
from transforms.job.outcome import Outcome, Status, recorded, stopped

from .run import Run
from .stop import stop_build
from .submitted import ClusterJob, State

PATIENCE_SECONDS = 600  # without an answer, after which the job is left to itself
CANCEL_SECONDS = 30


def follow(request: Run, remote: ClusterJob, pause: float) -> Outcome | None:
    """Returns None if the job has finished, and so has recorded its own outcome."""
    job, console = request.job, remote.submitted.console
    status = f"`shardsmith versions status {shlex.quote(job.layout.root.path)}`"
    try:
        with contextlib.suppress(OSError):  # the job goes on all the same
            remote.submitted.write(job.layout, job.version)
        if not request.wait:
            where = f"Its outcome will be in {job.layout.result(job.version)}; {status} asks for it"
            return stopped("submitted", f"Submitted {remote.title}: {console}\n{where}.", job)
        request.say(f"Waiting for {remote.title}: {console}")
        state = _last_state(request, remote, pause)
    except KeyboardInterrupt:
        cancel(request, remote, "failed", "Interrupted.")
        raise
    except InvalidInput as error:
        return cancel(request, remote, "invalid", str(error))
    except OSError as error:
        message = (
            f"Contact with {remote.title} is lost ({error}). It may still run, and publish.\n"
            f"Ask {status} later, or look at {console}"
        )
        return stopped("unknown", message, job)
    if state == "finished":
        return None
    failure: object = f"{remote.title} is {state}."
    with contextlib.suppress(OSError):
        failure = remote.failure() if state == "failed" else failure
    ending: Status = "invalid" if isinstance(failure, InvalidInput) else "failed"
    return stop_build(job, ending, str(failure).rstrip(), has_ended=True)


def _last_state(request: Run, remote: ClusterJob, pause: float) -> State:
    lost_at = None
    while True:
        try:
            state = remote.state()
            with contextlib.suppress(OSError):
                for line in remote.news():
                    request.say(line)
            if state != "running":
                return state
            lost_at = None
        except OSError as error:
            with contextlib.suppress(OSError):
                if recorded(request.job):
                    return "finished"
            if lost_at is None:
                request.say(f"No word of {remote.title} ({error}). Asking again.")
            if time.monotonic() - (lost_at := lost_at or time.monotonic()) > PATIENCE_SECONDS:
                raise
        time.sleep(pause)


def cancel(request: Run, remote: ClusterJob, status: Status, message: str) -> Outcome:
    """First keeps the job from publishing, which holds even if it cannot be cancelled."""
    outcome = stop_build(request.job, status, message, may_run=True)
    deadline, is_asked = time.monotonic() + CANCEL_SECONDS, False
    while outcome.exit_code and time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if remote.state() != "running":
                return stop_build(request.job, status, message, has_ended=True)
            if not is_asked:
                remote.cancel()
                is_asked = True
        time.sleep(0.3)
    if outcome.exit_code:
        doing = "is being cancelled" if is_asked else "could not be cancelled. Do that yourself"
        request.say(f"{remote.title} {doing}: {remote.submitted.console}")
    return outcome
