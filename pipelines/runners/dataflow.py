"""Runs a build with DataflowRunner: submits the job, and waits for it or leaves it."""

import tempfile
from pathlib import Path
from typing import Any

from transforms.core.errors import InvalidInput
from transforms.job.outcome import Outcome, stopped

from .beam_flags import beam_options, peek
from .quiet import quiet
from .run import Run, RunFailed, cluster_failure
from .stop import stop_build
from .wheel import write_wheel


def run(request: Run) -> Outcome | None:
    job, flags = request.job, request.flags
    with quiet():
        result = submit(request)
        where = f"Its outcome will be in {job.layout.result(job.version)}"
        if not hasattr(result, "job_id"):
            return stopped("checked", "The job translates for Dataflow. It was not submitted.", job)
        if peek(flags, "template_location", ""):  # a Flex Template's launcher must exit now
            return stopped("submitted", f"The job is with the template's launcher. {where}", job)
        if not request.wait:
            return stopped("submitted", f"Submitted Dataflow job {result.job_id()}. {where}", job)
        request.say(f"Waiting for Dataflow job {result.job_id()}")
        try:
            result.wait_until_finish()
        except KeyboardInterrupt:
            _cancel(request, result, "The launcher cancelled the job.")
            raise
        except Exception as error:  # Beam also raises when it loses contact with a running job
            failure = cluster_failure(str(error))
            return _cancel(request, result, str(failure), isinstance(failure, InvalidInput))
    return None


def _cancel(request: Run, result: Any, message: str, is_invalid: bool = False) -> Outcome:
    """Keeps the job from publishing, and then cancels it if it still runs."""
    outcome = stop_build(request.job, "invalid" if is_invalid else "failed", message)
    try:
        if outcome.exit_code and not result.is_in_terminal_state():
            result.cancel()
    except Exception:  # Beam's client raises many kinds
        request.say(f"Dataflow job {result.job_id()} may still be running. Cancel it yourself.")
    return outcome


def submit(request: Run) -> Any:
    """Submits the job, and returns Beam's PipelineResult."""
    job, flags = request.for_cluster(), request.flags
    for path in (*job.settings.all_inputs, job.layout.root.path):
        if "://" not in path:
            raise InvalidInput(
                f"Dataflow's workers cannot see {path}. Copy it to gs://, and give that."
            )
    for name in ("project", "region"):
        if not peek(flags, name, ""):
            raise InvalidInput(f"Dataflow needs --{name}.")
    # Beam would make a bucket of its own for a location that is missing or malformed.
    own = job.layout.build(job.version) / "dataflow"
    temporary = peek(flags, "temp_location", "") or peek(flags, "staging_location", own.path)
    if not temporary.startswith("gs://") or "/" not in temporary[5:].strip("/"):
        raise InvalidInput("Dataflow needs --temp_location gs://BUCKET/FOLDER.")

    import apache_beam as beam

    from transforms.execution.ptransforms import BeamFlow

    from ..graph import add_build

    defaults = [f"--job_name=shardsmith-{job.version}", f"--temp_location={temporary}"]
    # Each core has its own process; more threads than this would only hold more chunks in memory.
    defaults.append("--number_of_worker_harness_threads=2")
    with tempfile.TemporaryDirectory() as folder:
        if peek(flags, "sdk_container_image", ""):
            defaults.append("--sdk_location=container")
        else:
            defaults.append(f"--extra_package={write_wheel(Path(folder))}")
        options = beam_options(flags, defaults=defaults, also=("label", "labels"))
        try:
            pipeline = beam.Pipeline(options=options)
        except ValueError as error:
            raise InvalidInput(str(error)) from None
        add_build(BeamFlow(job), pipeline)
        try:
            return pipeline.run()
        except Exception as error:
            raise RunFailed(f"Dataflow did not take the job: {error}") from None
