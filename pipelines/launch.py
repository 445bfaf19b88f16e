"""Starts a build, waits for it, and finds out how it ended."""

import traceback
from collections.abc import Sequence

from schemas.errors import DatasetError
from transforms.errors import InvalidInput
from transforms.job import Job
from transforms.outcome import Outcome, recorded, stopped
from transforms.workers import WorkerDied

from . import runner
from .options import BuildOptions


def launch(options: BuildOptions, beam_flags: Sequence[str], show_progress: bool) -> Outcome:
    """Raises InvalidInput for what is wrong before any step has run."""
    if options.is_demo:
        from . import demo

        options = demo.prepare(options)
    assert options.output is not None
    try:
        job = Job.start(options, options.output)
    except DatasetError as error:
        raise InvalidInput(str(error)) from None
    try:
        runner.run(job, beam_flags, show_progress)
    except runner.RunFailed as failure:
        return recorded(job) or _failed(failure.error, job)
    finally:
        job.staging.remove_tree()
        job.draft.remove_tree()
    return recorded(job) or _failed(RuntimeError("The pipeline ended without a result."), job)


def _failed(error: BaseException, job: Job) -> Outcome:
    expected = isinstance(error, WorkerDied | OSError)
    message = str(error) if expected else "".join(traceback.format_exception(error)).rstrip()
    outcome = stopped("failed", message, job)
    try:
        return outcome.record(job)
    except OSError:  # the output may be the very thing that failed
        return outcome
