"""Writes the report's files."""

from schemas import layout
from schemas.manifest import Manifest
from schemas.storage import Location
from transforms.gate import Verdict
from transforms.job import Job

from .content import report_json
from .page import render
from .tfdv import statistics_message


def write_report(folder: Location, verdict: Verdict, manifest: Manifest | None, job: Job) -> None:
    """A build that publishes nothing has no manifest."""
    (folder / layout.REPORT_JSON).write(report_json(verdict, manifest, job))
    (folder / layout.STATISTICS).write(statistics_message(verdict).SerializeToString())
    (folder / layout.REPORT_HTML).write(render(verdict, manifest, job))
