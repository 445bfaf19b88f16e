"""Checks that other people's readers can open the dataset."""

from collections.abc import Iterator

from schemas.exports.tfds import RESERVED_SPLIT, file_template, opens, translate

from ..core.findings import Finding, FindingType
from .evidence import Evidence, check

TFDS_LIMIT = FindingType("tfds_limit", "note")

_OTHERS = "Shardsmith's own readers and parse.py give all of it."


@check
def tfds(evidence: Evidence) -> Iterator[Finding]:
    """Says what `tfds.builder_from_directory` will not give, and why."""
    if not opens(evidence.settings.compression):
        message = "TFDS cannot open compressed shards. To use it, build with --compression none."
        yield TFDS_LIMIT(None, message)
        return
    if not file_template(evidence.settings.shard_names):
        message = (
            "TFDS finds only shards whose numbers have five digits. To use it, write {index:05d} "
            "and {count:05d} in --shard_names."
        )
        yield TFDS_LIMIT(None, message)
        return
    if RESERVED_SPLIT in evidence.measures.splits:
        message = f'TFDS leaves out the split "{RESERVED_SPLIT}", a name it reserves. Rename it.'
        yield TFDS_LIMIT(None, message)
    incomplete = {
        name
        for split in evidence.measures.splits.values()
        for name, feature in split.features.items()
        if feature.present < split.records
    }
    for name, one in (
        translate(evidence.plan.schema, incomplete).items() if evidence.measures.splits else ()
    ):
        if one.loss:
            unsupervised = one.feature is None and name in evidence.plan.schema.targets
            also = " So as_supervised does not work." if unsupervised else ""
            yield TFDS_LIMIT(name, f"TFDS {one.loss}.{also} {_OTHERS}")
