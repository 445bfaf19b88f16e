"""Checks for features that are stored as asked, but likely not as meant."""

import re
from collections.abc import Iterator

from schemas.errors import quoted
from schemas.kinds import Image, Label, LabelList, Scalar

from ..core.errors import option
from ..core.findings import Finding, FindingType
from ..features.label import LabelEncoder, LabelListEncoder
from ..features.multi_hot import MultiHotEncoder
from .evidence import Evidence, check

COORDINATES_NOT_RESIZED = FindingType("coordinates_not_resized", "warning")
SEPARATOR_NOT_FOUND = FindingType("separator_not_found", "warning")
IDS_DIFFER = FindingType("ids_differ", "warning")

_COORDINATES = re.compile(
    r"(?<![a-z])(b?box(es)?|bndbox|bounding_?box(es)?|key_?points?|landmarks?|polygons?"
    r"|segmentations?|[xy]_?(min|max)s?)(?![a-z])"
)
_SEPARATORS = ",;| "


@check
def unscaled_coordinates(evidence: Evidence) -> Iterator[Finding]:
    settings = evidence.settings
    if not settings.resize or not any(isinstance(k, Image) for k in evidence.plan.schema.features):
        return
    for kind, splits in evidence.judged():
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind.name).lower()
        values = [one.measures["value"].max for one in splits.values() if "value" in one.measures]
        largest = max((value for value in values if value is not None), default=None)
        if largest is None or not _COORDINATES.search(words):
            continue
        if isinstance(kind, Scalar) and not re.search("[xy]_?(min|max)", words):
            continue  # a count of boxes, say
        if largest > 1 or settings.resize_mode in ("crop", "pad"):
            message = (
                "Its name suggests places in the image, and --resize does not move them. Leave "
                "out --resize; or divide them by the image's size in a --transform, and resize "
                "with --resize_mode stretch."
            )
            yield COORDINATES_NOT_RESIZED(kind.name, message)


@check
def unused_separators(evidence: Evidence) -> Iterator[Finding]:
    for encoder in evidence.plan.encoders if evidence.records else ():
        if not isinstance(encoder, LabelListEncoder) or not encoder.is_set:
            continue
        measures = (one.measures.get("length") for one in evidence.figures[encoder.name].values())
        if any(length and (length.max or 0) > 1 for length in measures):
            continue
        names = evidence.plan.schema.classes()[encoder.name]
        found = next((mark for mark in _SEPARATORS if any(mark in name for name in names)), None)
        if not found and isinstance(encoder, MultiHotEncoder):  # it is one-hot
            continue
        remedy = "If each record has one class, give --type COLUMN=class in place of --multi_label."
        if found:
            remedy = f"If they are separated by {quoted(found)}, give "
            remedy += f"{option('multi_label', encoder.name, found)}."
        message = f"No cell has classes separated by {quoted(encoder.separator or '')}. {remedy}"
        yield SEPARATOR_NOT_FOUND(encoder.name, message)


@check
def other_ids(evidence: Evidence) -> Iterator[Finding]:
    """Integer tags and ordered categories have ids already, which the user may expect to get."""
    for encoder, kind in zip(evidence.plan.encoders, evidence.plan.schema.features, strict=True):
        if not isinstance(encoder, LabelEncoder) or not isinstance(kind, Label | LabelList):
            continue
        own = {name: code + kind.first_id for code, name in enumerate(encoder.categories)}
        order = "the categories in their order"
        if not own and isinstance(kind, LabelList) and all(map(str.isdecimal, kind.classes)):
            own = {name: int(name) for name in kind.classes if len(name) < 20}
            order = f"every number from {kind.first_id} to {max(own.values(), default=0)}"
        for class_id, name in enumerate(() if encoder.classes else kind.classes, kind.first_id):
            if own.get(name, class_id) != class_id:
                message = (
                    f"{quoted(name)} gets the id {class_id}, and not {own[name]} as in the input. "
                    f"To keep the input's ids, list {order} in a file, one to a line, and build a "
                    f"new dataset with {option('classes', kind.name, 'FILE')}."
                )
                yield IDS_DIFFER(kind.name, message)
                break
