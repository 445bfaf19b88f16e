"""Writes the report's files."""

from schemas.storage import Location
from schemas.version import layout
from schemas.version.manifest import Manifest
from transforms.job.job import Job
from transforms.stages.gate import Verdict

from .content import report_json
from .page import render
from .tfdv import statistics_message


def write_report(folder: Location, verdict: Verdict, manifest: Manifest | None, job: Job) -> None:
    """A build that publishes nothing has no manifest."""
    (folder / layout.REPORT_JSON).write(report_json(verdict, manifest, job))
    (folder / layout.STATISTICS).write(statistics_message(verdict).SerializeToString())
    (folder / layout.REPORT_HTML).write(render(verdict, manifest, job))
