"""The one graph that every runner runs: the stages of `transforms`, and then Commit."""

from typing import Any

from transforms.execution.graph import Flow, Items, clear_after, from_files
from transforms.stages import clear

from .commit import commit


def add_build(flow: Flow, pipeline: Any) -> Items:
    """The result holds the build's one outcome."""
    return flow.stage("Commit", commit_stage, *from_files(flow, pipeline))


def commit_stage(flow: Flow, verdict: Items, shards: Items) -> Items:
    """Publishes the version, or fails the job with the reason in `result.json`."""
    outcome = flow.once(verdict, commit, flow.all(shards))
    if flow.job.clears_in_steps:
        clear_after(flow, outcome, clear.after_commit)
    return outcome
