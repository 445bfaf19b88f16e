"""Judging. A check is a function from a build's summaries to findings."""

from . import counts, notes, readers

CHECKS = (counts.rejects, counts.empty_splits, counts.shard_counts, notes.noted, readers.tfds)

__all__ = ["CHECKS"]
