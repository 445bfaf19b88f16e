"""Shows an examination, as text and as JSON."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from transforms.core.errors import place
from transforms.core.findings import Finding, count_of

from ..commands.terminal import in_columns
from ..report.text import size_text
from .examine import Examination, Examined
from .explain import Explanation
from .features import Feature, span, verdict

_FILES_SHOWN, _DAMAGE_SHOWN = 40, 20
_TYPES = {"string": "bytes"}


def overview(
    found: Examination, features: Sequence[Feature], findings: Sequence[Finding]
) -> Iterator[str]:
    size = size_text(sum(file.size for file in found.listed))
    records = count_of(found.records, "record")
    records = records if found.complete else f"a sample of {records}"
    yield from (f"{count_of(len(found.listed), 'file')}, {size}, {records}", "", "Files:")
    yield from in_columns(map(_file_row, found.files[:_FILES_SHOWN]))
    if len(found.files) > _FILES_SHOWN:
        yield f"  and {len(found.files) - _FILES_SHOWN:,} more, which --json lists"
    for is_list, title in ((False, "Features:"), (True, "Feature lists:")):
        if group := [feature for feature in features if feature.tally.is_list == is_list]:
            yield from ("", title)
            for feature, row in zip(group, in_columns(map(_feature_row, group)), strict=True):
                yield row
                if feature.holds == "raw":
                    yield from (f"      {line}" for line in verdict(feature))
    if found.others.present and not found.examples:
        inside = Feature(found.others, found.records).inside()
        yield from ("", f"The records are not Examples. They hold: {inside}.")
    if findings:
        yield from ("", "Warnings:", *(f"  {finding.message}" for finding in findings))
    yield from ("", *damage_lines(found))


def damage_lines(found: Examination) -> Iterator[str]:
    if not found.damaged:
        rest = "" if found.complete else " in the sample. Leave out --sample to check every record"
        yield f"No damage{rest}."
        return
    yield f"Damaged in {count_of(found.damaged, 'place')}:"
    unread = (file for file in found.files if not file.records and file.complete)
    lost = {file.file.name for file in unread if not file.impostor}
    for damage in found.damage[:_DAMAGE_SHOWN]:
        doubt = " It may not be a TFRecord file." if damage.place.file in lost else ""
        yield f"  {damage.place}, offset {damage.place.offset}: {damage.problem}.{doubt}"
    if found.damaged > _DAMAGE_SHOWN:
        yield f"  and {found.damaged - _DAMAGE_SHOWN:,} more; --json lists {len(found.damage):,}"
    if found.examples and not found.lists:
        yield "Restore the files, or save their whole records with:"
        yield "  shardsmith build --input FILES --output DIR --max_rejects 1"


def explanation_lines(found: Examination, explanations: Sequence[Explanation]) -> Iterator[str]:
    if not explanations:
        yield "No match: the message is not one that the doctor knows, or nothing in these files"
        yield "would cause it. Check that they are the files that were read, and give it whole."
        if not found.complete:
            yield "Only a sample was read. Leave out --sample to look at every record."
    elif len(explanations) > 1:
        yield from ("The message fits more than one cause.", "")
    for number, explanation in enumerate(explanations):
        if number:
            yield ""
        yield explanation.cause
        if explanation.lines:
            yield from ("", "Use:", *(f"    {line}" for line in explanation.lines))


def _format(file: Examined) -> str | None:
    kinds = file.formats
    return next((kind for kind in ("SequenceExample", "Example", "other") if kinds[kind]), None)


def _file_row(file: Examined) -> list[str]:
    return [
        place(file.file.name, None),
        "uncompressed" if file.compression == "none" else file.compression,
        _format(file) or "",
        ("" if file.complete else "first ") + count_of(file.records, "record"),
        size_text(file.file.size),
        f"{file.damaged:,} damaged" if file.damaged else "",
    ]


def _feature_row(feature: Feature) -> list[str]:
    tally, types = feature.tally, " or ".join(_TYPES.get(name, name) for name in feature.types)
    noun = "value" if feature.length == 1 else "values"
    length = f"{span(feature.lengths)} {noun}" if types else ""
    if tally.is_list:
        steps = f"{span(tally.steps.counts)} steps"
        length = f"{steps} of {length}" if length else steps
    present = "always" if feature.always else f"in {tally.present:,} of {feature.records:,}"
    return [feature.name, types or "no type", length, present, feature.inside()]


def as_json(
    found: Examination, features: Sequence[Feature], findings: Sequence[Finding]
) -> dict[str, Any]:
    return {
        "status": "damaged" if found.damaged else "whole" if found.complete else "sampled",
        "records": found.records,
        "files": [
            {
                "file": file.file.name,
                "bytes": file.file.size,
                "compression": file.compression,
                "format": _format(file),
                "records": file.records,
                "damaged": file.damaged,
                "complete": file.complete,
            }
            for file in found.files
        ],
        "features": list(map(_feature_json, features)),
        "findings": list(map(dataclasses.asdict, findings)),
        "damage": [{**one.place._asdict(), "problem": one.problem} for one in found.damage],
    }


def _feature_json(feature: Feature) -> dict[str, Any]:
    tally, lengths = feature.tally, feature.lengths
    facts: dict[str, Any] = {
        "name": feature.key,
        "types": [_TYPES.get(name, name) for name in feature.types],
        "length": [min(lengths, default=0), max(lengths, default=0)],
        "present": tally.present,
        "steps": [min(tally.steps.counts), max(tally.steps.counts)] if tally.is_list else None,
        "holds": feature.holds,
    }
    if feature.holds == "raw":
        raw = feature.raw
        facts["guesses"] = [{"dtype": one.dtype, "shape": one.shape} for one in raw.guesses]
        facts["other_shapes"] = raw.other_shapes
        facts |= {"dtype_is_clear": raw.dtype_is_clear, "shape_is_clear": raw.shape_is_clear}
    elif feature.holds in ("image", "tensor", "npy"):
        facts |= {"dtypes": sorted({one.dtype for one in feature.contents}), "shape": feature.shape}
    return facts
