"""Writes the report's two files."""

import json

from schemas import layout
from schemas.manifest import Manifest
from schemas.storage import Location
from transforms.gate import Verdict
from transforms.job import Job

from .content import report_content
from .page import render


def write_report(folder: Location, verdict: Verdict, manifest: Manifest | None, job: Job) -> None:
    """A refused build has no manifest."""
    content = report_content(verdict, manifest, job)
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
    (folder / layout.REPORT_JSON).write(text.encode() + b"\n")
    page = render(content, job.layout.root.path)
    (folder / layout.REPORT_HTML).write(page.encode(errors="backslashreplace"))
