"""Runs a build with DirectRunner: Beam in this process, and the work in a pool of others."""

import contextlib
import errno
import os
import tempfile
import threading
import traceback
from concurrent.futures import Future
from typing import Any

from schemas.storage import locate
from schemas.version.layout import Layout
from transforms.core.errors import InvalidInput
from transforms.execution.imports import as_if_absent
from transforms.execution.local_pool import WorkerDied, local_pool
from transforms.job.user_code import TransformFailed

from ..commands.progress import Silent
from ..history.liveness import running
from .beam_flags import beam_options, peek, remember_views
from .quiet import quiet
from .run import Run, RunFailed, staging_in
from .sampler import end_steps_promptly

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Beam loads whichever of these are installed, which takes a second. A local build needs none.
_BEAMS_EXTRAS = (
    *("pandas", "boto3", "google.api_core", "google.auth", "google.cloud"),
    *("bson", "pymongo", "IPython"),
)


def scratch(output: str) -> Layout | None:
    """Where a build into a store stages: always one place, so that the next build clears it."""
    root = locate(output)
    if not root.is_remote:
        return None
    folder = os.path.join(tempfile.gettempdir(), f"shardsmith-{os.getuid()}")
    os.makedirs(folder, 0o700, exist_ok=True)
    if os.lstat(folder).st_uid != os.getuid():
        raise InvalidInput(f"{folder} belongs to another user. Remove it, or set TMPDIR.")
    return staging_in(folder, output)


def run(request: Run) -> None:
    workers, job = peek(request.flags, "direct_num_workers", 0), request.job
    if workers < 0:
        raise InvalidInput("--direct_num_workers must be a count, or 0 for every usable core.")
    if not request.wait:
        raise InvalidInput("--no_wait needs a cluster to leave the job with. Leave it out.")
    progress = request.progress or Silent()
    with contextlib.ExitStack() as stack:
        stack.enter_context(running(job))
        pool = stack.enter_context(local_pool(job.version, workers, stack.enter_context(progress)))
        pipeline = _pipeline(request)
        try:
            _run_in_thread(pipeline)
        except Exception as error:
            first = pool.error or error
            if isinstance(first, OSError) and first.errno in _FULL:
                remedy = "as `shardsmith versions prune` does"
                if job.work != job.layout:
                    remedy = "or give --staging, or set TMPDIR to, a folder that has some"
                raise RunFailed(
                    f"{first.strerror}, under {job.work.root}.\nMake room, {remedy}, and run the "
                    "same command again."
                ) from None
            plain = isinstance(first, WorkerDied | TransformFailed | OSError)
            message = first if plain else "".join(traceback.format_exception(first))
            raise RunFailed(message) from None


def _pipeline(request: Run) -> Any:
    with quiet(), as_if_absent(*_BEAMS_EXTRAS):
        import apache_beam as beam
        from apache_beam.runners.portability.fn_api_runner import FnApiRunner

        from transforms.execution.ptransforms import BeamFlow

        from ..graph import add_build

        end_steps_promptly()
        # DirectRunner itself would download and run Prism where it can, and its other modes
        # listen on every interface. Each more thread of its own would cost 0.2 s to set up.
        options = beam_options(request.flags, direct_running_mode="in_memory", direct_num_workers=1)
        pipeline = beam.Pipeline(FnApiRunner(), options)
        remember_views(pipeline.options)
        add_build(BeamFlow(request.job), pipeline)
        return pipeline


def _run_in_thread(pipeline: Any) -> None:
    """Runs the pipeline in a thread, or Beam would take a Ctrl-C for a step's failure."""
    done: Future[Any] = Future()

    def work() -> None:
        try:
            with quiet():  # here, since this thread outlives the other's Ctrl-C by a moment
                state = pipeline.run().wait_until_finish()
            done.set_result(state)
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    done.result()
