"""Runs a build with DataflowRunner: submits the job, and waits for it or leaves it."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

from transforms.core.errors import InvalidInput
from transforms.job.outcome import Outcome, stopped

from .beam_flags import beam_options, peek
from .dataflow_service import DataflowJob, Google, refusal
from .follow import follow
from .quiet import quiet
from .run import Run, RunFailed
from .wheel import write_wheel

POLL_SECONDS = 5.0


def run(request: Run) -> Outcome | None:
    job, flags = request.job, request.flags
    with quiet():
        result = submit(request)
    if not hasattr(result, "job_id"):
        return stopped("checked", "The job translates for Dataflow. It was not submitted.", job)
    if peek(flags, "template_location", ""):  # a Flex Template's launcher must exit now
        where = f"Its outcome will be in {job.layout.result(job.version)}"
        return stopped("submitted", f"The job is with the template's launcher. {where}", job)
    place = {name: peek(flags, name, "") for name in ("project", "region", "dataflow_endpoint")}
    return follow(request, DataflowJob.of(result.job_id(), _google(request), **place), POLL_SECONDS)


def submit(request: Run) -> Any:
    """Submits the job, and returns Beam's PipelineResult."""
    job, flags = request.for_cluster(frees_early=True), request.flags
    has_image = bool(peek(flags, "sdk_container_image", ""))
    for path in (*job.settings.all_inputs, job.layout.root.path, job.work.root.path):
        if "://" not in path:
            raise InvalidInput(
                f"Dataflow's workers cannot see {path}. Copy it to gs://, and give that."
            )
        if path.startswith("s3://") and not has_image:
            raise InvalidInput(
                f"Dataflow's workers have no credentials for {path}.\nCopy it to gs://; or give "
                "--sdk_container_image an image that has them, or that sets AWS_SKIP_SIGNATURE."
            )
    for name in ("project", "region"):
        if not peek(flags, name, ""):
            raise InvalidInput(f"Dataflow needs --{name}.")
    # Beam would make a bucket of its own for a location that is missing or malformed.
    own = job.work.build(job.version) / "dataflow"
    temporary = peek(flags, "temp_location", "") or peek(flags, "staging_location", own.path)
    if not temporary.startswith("gs://") or "/" not in temporary[5:].strip("/"):
        raise InvalidInput("Dataflow needs --temp_location gs://BUCKET/FOLDER.")
    if not peek(flags, "dry_run", ""):
        _check_buckets(request, peek(flags, "staging_location", temporary))

    import apache_beam as beam

    from transforms.execution.ptransforms import BeamFlow

    from ..graph import add_build

    defaults = [f"--job_name=shardsmith-{job.version}", f"--temp_location={temporary}"]
    with tempfile.TemporaryDirectory() as folder:
        if has_image:
            defaults.append("--sdk_location=container")
        else:
            wheel = write_wheel(Path(folder), job.settings.container)
            defaults.append(f"--extra_package={wheel}")
        options = beam_options(flags, defaults=defaults, also=("label", "labels"))
        try:
            pipeline = beam.Pipeline(options=options)
        except ValueError as error:
            raise InvalidInput(str(error)) from None
        add_build(BeamFlow(job), pipeline)
        try:
            return pipeline.run()
        except Exception as error:
            raise RunFailed(refusal(error)) from None


def _google(request: Run) -> Google:
    return Google(peek(request.flags, "impersonate_service_account", ""))


def _check_buckets(request: Run, beams: str) -> None:
    """Without access to its bucket, Beam would try again in silence for eight minutes."""
    google, staging = _google(request), request.job.work.root.path
    google.require_bucket(beams)
    with contextlib.suppress(OSError):
        facts = staging.startswith("gs://") and google.bucket(staging)
        if facts and int(facts.get("softDeletePolicy", {}).get("retentionDurationSeconds", 0)):
            request.say(
                f"The bucket of {staging} has soft delete, so what the job stages is billed for "
                "days after. Give --staging in a bucket without it."
            )
