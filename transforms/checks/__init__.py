"""Judging. A check is a function from a build's summaries to findings."""

from . import counts, notes

CHECKS = (counts.rejects, counts.empty_splits, counts.shard_counts, notes.noted)

__all__ = ["CHECKS"]
