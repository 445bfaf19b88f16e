"""Checks on an annotated dataset's objects."""

import math
from collections.abc import Iterator

from schemas.errors import quoted
from schemas.version import layout

from ..core.findings import Finding, FindingType, count_of, examples_of
from ..features.objects import CROWDED
from .evidence import Evidence, check

OBJECTS_DROPPED = FindingType("objects_dropped", "warning")
TOO_MANY_OBJECTS_DROPPED = FindingType("too_many_objects_dropped", "error", threshold=0.05)
CROWDED_IMAGES = FindingType("crowded_images", "warning")
IMAGES_WITHOUT_OBJECTS = FindingType("images_without_objects", "note")

_FEW = 10  # so many may be dropped from a dataset of any size, unless they are most of it
# The user asked for these, or has been told of their records.
_EXPECTED = ("cropped_out", "record_dropped", "record_rejected")


@check
def dropped_objects(evidence: Evidence) -> Iterator[Finding]:
    account, kind = evidence.plan.account.objects, evidence.plan.schema.objects()
    if account is None:
        return
    name, listed = kind.name if kind else None, f"All are in {layout.DROPPED_OBJECTS}."
    for reason, seen in sorted(account.dropped.items()):
        message = (
            f"{count_of(seen.count, 'object')} dropped as {reason}. For example, {seen.place}: "
            f"{seen.text} {listed}"
        )
        yield OBJECTS_DROPPED(
            name, message, examples_of([seen]), "note" if reason in _EXPECTED else None
        )
    lost = sum(seen.count for reason, seen in account.dropped.items() if reason not in _EXPECTED)
    share = evidence.settings.threshold_of(TOO_MANY_OBJECTS_DROPPED)
    if lost > max(share * account.read, min(_FEW, 0.75 * account.read)):
        enough = math.ceil(lost / account.read * 1000) / 1000
        message = (
            f"{lost:,} of {count_of(account.read, 'object')} would be dropped, so they are likely "
            f"misread. See the warnings. To build without them, give --threshold "
            f"{TOO_MANY_OBJECTS_DROPPED.code}={enough:g}."
        )
        yield TOO_MANY_OBJECTS_DROPPED(name, message)


@check
def objects_in_each_image(evidence: Evidence) -> Iterator[Finding]:
    if (kind := evidence.plan.schema.objects()) is None:
        return
    if (crowded := evidence.notable(kind.name, "crowded")).count:
        message = (
            f"{CROWDED} objects or more are in {count_of(crowded.count, 'image')}, such as "
            f"{crowded.refs[0].place}. EfficientDet fails on them, and other training code keeps "
            f"only {CROWDED}. Raise its limit, or cut the images into tiles."
        )
        yield CROWDED_IMAGES(kind.name, message, examples_of(crowded.refs))
    for split, stats in evidence.measures.splits.items():
        empty = stats.features[kind.name].notable.get("empty")
        if empty and empty.count * 2 > stats.records:
            message = (
                f"{empty.count:,} of {count_of(stats.records, 'image')} in {quoted(split)} have no "
                f"objects, such as {empty.refs[0].place}. Check that their annotations were found."
            )
            yield IMAGES_WITHOUT_OBJECTS(kind.name, message, examples_of(empty.refs), "warning")
            return
    if (empty := evidence.notable(kind.name, "empty")).count:
        count = count_of(empty.count, "image")
        message = f"Kept with no objects: {count}, such as {empty.refs[0].place}."
        yield IMAGES_WITHOUT_OBJECTS(kind.name, message, examples_of(empty.refs))
