"""The one graph that every runner runs: the stages of `transforms`, and then Commit."""

from dataclasses import replace
from typing import Any

from transforms.appending.conditions import earlier_version
from transforms.execution.graph import Flow, Items, clear_after, from_files
from transforms.job.job import Earlier
from transforms.stages import clear

from .commit import commit


def add_build(flow: Flow, pipeline: Any) -> Items:
    """The result holds the build's one outcome."""
    earlier = earlier_version(flow.job) if flow.job.settings.append else None
    if not isinstance(earlier, Earlier):
        return _build(flow, pipeline)
    # Only the data can tell whether appending will do. If not, the first stages give no outcome.
    appended = flow.of(replace(flow.job, appended_to=earlier)).stage("Append", _build, pipeline)
    return flow.concat(appended, _build(flow, pipeline, appended))


def _build(flow: Flow, pipeline: Any, *after: Items) -> Items:
    return flow.stage("Commit", commit_stage, *from_files(flow, pipeline, *after))


def commit_stage(flow: Flow, verdict: Items, shards: Items) -> Items:
    """Publishes the version, or fails the job with the reason in `result.json`."""
    outcome = flow.once(verdict, commit, flow.all(shards))
    if flow.job.clears_in_steps:
        clear_after(flow, outcome, clear.after_commit)
    return outcome
