"""Judging. A check is a function from a build's summaries to findings."""

from . import classes, counts, duplicates, history, images, intent, notes, readers, shift, values

# Of how the build went, from its plan, measures and job.
CHECKS = (
    *(counts.rejects, counts.rejected_sources, counts.empty_splits, counts.minimums),
    *(counts.shard_counts, notes.noted, readers.tfds),
)
# Of what the records hold, from the Evidence.
DATA_CHECKS = (
    *(values.constant, values.mostly_missing, values.non_finite, images.odd_images),
    *(classes.imbalance, classes.missing_from_split, classes.similar, duplicates.copies),
    *(history.schema_changes, history.new_classes, history.volume, shift.drift, shift.skew),
    *(history.moved_records, intent.unscaled_coordinates, intent.unused_separators),
    intent.other_ids,
)

__all__ = ["CHECKS", "DATA_CHECKS"]
