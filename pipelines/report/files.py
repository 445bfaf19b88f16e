"""Writes the report's files."""

from schemas.storage import Location
from schemas.version import layout
from schemas.version.manifest import Manifest
from transforms.job.job import Job
from transforms.stages.gate import Verdict
from transforms.stats.tfdv import statistics_file

from .content import report_json
from .page import pictures_of, render
from .thumbnails import keep_thumbnails


def write_report(folder: Location, verdict: Verdict, manifest: Manifest | None, job: Job) -> None:
    """A build that publishes nothing has no manifest."""
    printed, records = verdict.printed(), {name: one.records for name, one in verdict.splits()}
    features = [line for some in printed for line in some.lines]
    (folder / layout.REPORT_JSON).write(report_json(verdict, features, manifest, job))
    (folder / layout.STATISTICS).write(statistics_file(records, [x.datasets for x in printed]))
    pictures = pictures_of(verdict, job)
    (folder / layout.REPORT_HTML).write(render(verdict, manifest, pictures, job))
    if manifest and manifest.kept and pictures:
        keep_thumbnails(pictures, folder)
