"""Starts a build, waits for it, and finds out how it ended."""

import importlib
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace

from schemas.errors import DatasetError
from schemas.version import log
from transforms.core.errors import InvalidInput
from transforms.job.job import Job
from transforms.job.outcome import Outcome, recorded
from transforms.rebuilds.unchanged import unchanged
from transforms.stages.gate import check_settings

from . import graph  # noqa: F401  # it declares the findings that a setting may name
from .commands.progress import Silent
from .commit import tidy
from .options import BuildOptions
from .runners.beam_flags import beam_options, only_local_flags, peek
from .runners.run import Run, RunFailed, staging_in
from .runners.stop import stop_build

_RUNNERS = {"direct": "local", "flink": "flink", "dataflow": "dataflow"}


def launch(options: BuildOptions, beam_flags: Sequence[str], progress: Silent | None) -> Outcome:
    """Runs a build in this process, which it takes over. Raises InvalidInput if none began."""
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
        work = staging_in(options.staging, options.output) if options.staging else None
        if work and work.root.is_remote and local:
            raise InvalidInput("A local build stages on a disk. Give --staging a folder on one.")
        work = work or (runner.scratch(options.output) if local else None)
        job = Job.start(options, options.output, work)
        check_settings(job)
        outcome = _if_unchanged(job, beam_flags) if local else None
        if outcome is None:
            request = Run(job, beam_flags, not options.no_wait, progress)
            outcome = _run(runner.run, request, local)
        if outcome.status == "unchanged" and job.previous:
            log.link_latest(job.layout)  # a crash just after publishing may have left it behind
            return replace(outcome, findings=tidy(job, job.previous.version))
        return outcome
    except DatasetError as error:
        raise InvalidInput(str(error)) from None
    except OSError as error:
        return Outcome("failed", None, message=str(error))


def _if_unchanged(job: Job, beam_flags: Sequence[str]) -> Outcome | None:
    """A local build asks before it loads Beam. On a cluster the first step asks."""
    try:
        same = unchanged(job)
    except InvalidInput:
        job.work.build(job.version).remove_tree()  # what was taken from archives
        raise
    if same:
        job.work.build(job.version).remove_tree()
    if same and not only_local_flags(beam_flags):
        beam_options(beam_flags)  # a misspelt flag of ours must not pass as "nothing changed"
    return same


def _run(run: Callable[[Run], Outcome | None], request: Run, local: bool) -> Outcome:
    """Runs the job. However that ends, what is returned or raised agrees with the log."""
    job = request.job
    try:
        if outcome := run(request) or recorded(job):
            return outcome
        raise RunFailed("The job ended without a result.")
    except (RunFailed, OSError) as error:
        return stop_build(job, "failed", str(error).rstrip(), has_ended=local)
    except InvalidInput:
        raise  # no job was started: a runner that has started one stops it itself
    except KeyboardInterrupt as interrupt:
        outcome = stop_build(job, "failed", "Interrupted.")
        if outcome.status == "published":
            return outcome
        if outcome.status == "unknown":
            interrupt.add_note(outcome.message.removeprefix("Interrupted.\n"))
        raise
    except Exception as error:
        return stop_build(job, "failed", "".join(traceback.format_exception(error)))
