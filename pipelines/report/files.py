"""Writes the report's files."""

from schemas.storage import Location
from schemas.version import layout
from schemas.version.manifest import Manifest
from transforms.job.job import Job
from transforms.stages.gate import Verdict

from .content import report_json
from .page import pictures_of, render
from .tfdv import statistics_message
from .thumbnails import keep_thumbnails


def write_report(folder: Location, verdict: Verdict, manifest: Manifest | None, job: Job) -> None:
    """A build that publishes nothing has no manifest."""
    (folder / layout.REPORT_JSON).write(report_json(verdict, manifest, job))
    (folder / layout.STATISTICS).write(statistics_message(verdict).SerializeToString())
    pictures = pictures_of(verdict, job)
    (folder / layout.REPORT_HTML).write(render(verdict, manifest, pictures, job))
    if manifest and manifest.kept and pictures:
        keep_thumbnails(pictures, folder)
