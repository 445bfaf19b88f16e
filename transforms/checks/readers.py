"""Checks that other people's readers can open the dataset."""

from collections.abc import Iterator

from schemas.exports.tfds import RESERVED_SPLIT, translate

from ..core.findings import Finding
from ..job.job import Job
from ..stages.decide import Plan
from ..stages.encode import Measures

_OTHERS = "Shardsmith's own readers and parse.py give all of it."


def tfds(plan: Plan, measures: Measures, job: Job) -> Iterator[Finding]:
    """Says what `tfds.builder_from_directory` will not give, and why."""
    if job.settings.compression != "none":
        message = "TFDS cannot open compressed shards. To use it, build with --compression none."
        yield Finding("tfds_limit", "note", None, message)
        return
    if RESERVED_SPLIT in measures.splits:
        message = f'TFDS leaves out the split "{RESERVED_SPLIT}", a name it reserves. Rename it.'
        yield Finding("tfds_limit", "note", None, message)
    incomplete = {
        name
        for split in measures.splits.values()
        for name, feature in split.features.items()
        if feature.present < split.records
    }
    for name, one in translate(plan.schema, incomplete).items() if measures.splits else ():
        if one.loss:
            unsupervised = one.feature is None and name in plan.schema.targets
            also = " So as_supervised does not work." if unsupervised else ""
            yield Finding("tfds_limit", "note", name, f"TFDS {one.loss}.{also} {_OTHERS}")
