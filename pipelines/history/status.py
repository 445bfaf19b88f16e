"""`versions status`: whether each of the last builds is running, is over or has died."""

from dataclasses import dataclass
from typing import Literal

from schemas import documents
from schemas.version.layout import Layout
from schemas.version.log import LogEntry
from transforms.job.outcome import Decision, Outcome

from ..runners.dataflow_service import DataflowJob, Google
from ..runners.flink_master import FlinkJob
from ..runners.local import scratch
from ..runners.submitted import Submitted
from .liveness import holds_lock

_SHOWN = 10


@dataclass(frozen=True)
class BuildStatus:
    version: str
    state: Literal["running", "over", "died", "unknown"]
    outcome: str | None = None  # its status, once it is over
    detail: str = ""


def statuses(layout: Layout) -> list[BuildStatus]:
    """The newest comes last. A local build into a store shows only on its own machine."""
    own = scratch(layout.root.path)
    versions = sorted({*layout.build_ids(), *(own.build_ids() if own else ())})
    return [_status(layout, own or layout, version) for version in versions[-_SHOWN:]]


def _status(layout: Layout, local: Layout, version: str) -> BuildStatus:
    # Life first: a build that ends in between has then written its result.
    status = None if layout.result(version).stat() else _life(layout, local, version)
    if layout.result(version).stat():
        outcome = documents.load(Outcome, layout.result(version))
        return BuildStatus(version, "over", outcome.status, outcome.message)
    assert status is not None
    if not layout.decision(version).stat():
        return status
    decision = documents.load(Decision, layout.decision(version))
    if decision.entry is None:
        detail = f"It was stopped, and cannot publish. {status.detail}"
        return BuildStatus(version, status.state, None, detail)
    entry = layout.entry(decision.entry.number)
    has_published = entry.stat() and documents.load(LogEntry, entry).version == version
    is_over = has_published and status.state != "running"
    return BuildStatus(version, "over", "published") if is_over else status


def _life(layout: Layout, local: Layout, version: str) -> BuildStatus:
    if (is_locked := holds_lock(local, version)) is not None:
        ended = "Its process has ended with no result. Build again."
        return (
            BuildStatus(version, "running")
            if is_locked
            else BuildStatus(version, "died", None, ended)
        )
    submitted = Submitted.read(layout, version)
    if submitted and not submitted.id:
        detail = f"It is being submitted, or its launcher ended then. Look at {submitted.console}"
        return BuildStatus(version, "unknown", None, detail)
    if submitted is None:
        detail = "It names no job and holds no lock, as a template's or your own pipeline's."
        return BuildStatus(version, "unknown", None, detail)
    if submitted.runner == "flink":
        remote: FlinkJob | DataflowJob = FlinkJob(submitted.address, submitted.id)
    else:
        remote = DataflowJob(submitted, Google())
    try:
        state = remote.state()
    except OSError as error:
        detail = f"No word of {remote.title} from {submitted.address} ({type(error).__name__})."
        return BuildStatus(version, "unknown", None, detail)
    detail = f"{remote.title} is {state}: {submitted.console}"
    return BuildStatus(version, "running" if state == "running" else "died", None, detail)
