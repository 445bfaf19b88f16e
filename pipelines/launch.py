"""Starts a build, waits for it, and finds out how it ended."""

import contextlib
import importlib
from collections.abc import Sequence
from dataclasses import replace

from schemas import log
from schemas.errors import DatasetError
from transforms.changes import unchanged
from transforms.errors import InvalidInput
from transforms.gate import check_settings
from transforms.job import Job
from transforms.outcome import Outcome, recorded, stopped

from .commit import tidy
from .history.liveness import clear_staging
from .options import BuildOptions
from .runners.beam_flags import beam_options, only_local_flags, peek
from .runners.run import Run, RunFailed

_RUNNERS = {"direct": "local", "flink": "flink", "dataflow": "dataflow"}


def launch(
    options: BuildOptions, beam_flags: Sequence[str], show_progress: bool, is_command: bool = False
) -> Outcome:
    """Raises InvalidInput for what no step could record."""
    name = peek(beam_flags, "runner", "DirectRunner")
    module = _RUNNERS.get(name.lower().removesuffix("runner"))
    if module is None:
        raise InvalidInput(f"--runner={name}: give DirectRunner, FlinkRunner or DataflowRunner.")
    runner = importlib.import_module(f".runners.{module}", __package__)
    if options.is_demo:
        from . import demo

        options = demo.prepare(options)
    assert options.output is not None
    try:
        local = module == "local"
        job = Job.start(options, options.output, runner.scratch(options.output) if local else None)
        check_settings(job)
        if local and (same := _if_unchanged(job, beam_flags)):
            log.link_latest(job.layout)  # a crash just after publishing may have left it behind
            return replace(same, findings=tidy(job))
        try:
            early: Outcome | None = runner.run(
                Run(job, beam_flags, not options.no_wait, show_progress, is_command)
            )
        except RunFailed as failure:
            return _after_failure(str(failure).rstrip(), job)
        outcome = early or recorded(job) or _after_failure("The job ended without a result.", job)
        return replace(outcome, findings=tidy(job)) if outcome.status == "unchanged" else outcome
    except DatasetError as error:
        raise InvalidInput(str(error)) from None
    except OSError as error:
        return Outcome("failed", None, message=str(error))


def _if_unchanged(job: Job, beam_flags: Sequence[str]) -> Outcome | None:
    """A local build asks before it loads Beam. On a cluster the first step asks."""
    same = unchanged(job)
    if same and not only_local_flags(beam_flags):
        beam_options(beam_flags)  # a misspelt flag of ours must not pass as "nothing changed"
    return same


def _after_failure(message: str, job: Job) -> Outcome:
    """A step's own outcome stands, if one was recorded."""
    outcome = stopped("failed", message, job)
    with contextlib.suppress(OSError):  # the output may be the very thing that failed
        clear_staging(job, keep_surveys=True)
    with contextlib.suppress(OSError):
        outcome = outcome.record(job)
        clear_staging(job, keep_surveys=outcome.status == "failed")
    return outcome
