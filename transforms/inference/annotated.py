"""Finds a dataset's objects and masks, and lays its features out as detection code reads them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import listed, quoted
from schemas.kinds import Mask, Objects

from ..core.arrow import list_lengths
from ..core.batch import Batch
from ..core.errors import InvalidInput, type_flag
from ..core.findings import Finding
from ..core.summary import Notes, Seen
from ..features.class_mask import ClassMaskEncoder
from ..features.encoder import Encoder, Intake
from ..features.image import FACTS, ImageEncoder, ImageKeyEncoder
from ..features.mask import MaskEncoder
from ..features.objects import ObjectsEncoder
from ..features.source_id import SOURCE_ID, SourceIdEncoder
from ..job.job import Job
from ..parsing.box_columns import (
    BOXES_LEFT_OUT,
    CLASS_COLUMN,
    IMAGE_COLUMN,
    NO_CLASS_COLUMN,
    BoxColumns,
    members_of,
)
from ..stats.columns import ColumnTally
from .box_formats import box_formats
from .census import Census
from .column_names import Columns
from .column_options import ResolvedOptions

_IDS = ("source_id", "image_id")


@dataclass(frozen=True)
class ObjectColumns:
    """The columns, with one in place of all the lists that describe objects."""

    columns: Columns
    members: BoxColumns | None = None
    notes: Notes = field(default_factory=dict)


def gather_objects(columns: Columns, job: Job) -> ObjectColumns:
    settings = job.settings
    declared = [name for name, kind in settings.type.items() if kind == "objects"]
    parent = next(iter(declared), "objects")
    if (own := columns.get(parent.casefold())) and "objects" in own.roles:
        return ObjectColumns(columns)
    members = members_of(parent, columns)
    kept = {k: rest for k, rest in members.items() if _declared(columns[k], job) != "drop"}
    found = BoxColumns.among(kept)
    if declared and not found:
        raise InvalidInput(
            f"{type_flag(parent)}objects: no column such as {quoted(f'{parent}.bbox')} or "
            f"{quoted(f'{parent}.xmin')} holds boxes.\nGive each record a list of objects, each "
            "with a box and a label."
        )
    if not found or not (declared or _are_meant(columns, kept, job)):
        return ObjectColumns(columns)
    label = columns[found.parts["name"]] if "name" in found.parts else None
    first = min(columns[key].first for key in members)
    tally = ColumnTally(
        first=replace(first, name=first.name[: len(parent)]),
        rows=max(column.rows for column in columns.values()),
        roles=frozenset(["objects", *(label.roles & {"class_ids"} if label else ())]),
        splits=(splits := frozenset().union(*(column.splits for column in columns.values()))),
        filled_in=splits,
        categories=label.categories if label and "class_ids" in label.roles else frozenset(),
    )
    notes: Notes = {} if label else {(NO_CLASS_COLUMN, tally.name): Seen(1, 0, first.source)}
    if others := [columns[key].name for key in kept if key not in found.keys]:
        notes[BOXES_LEFT_OUT, tally.name] = Seen(1, 0, first.source, None, listed(others))
    key = parent.casefold()
    pairs = ((key, tally) if k in members or k == key else (k, one) for k, one in columns.items())
    return ObjectColumns(dict(pairs), found, notes)


def table_columns(notes: Notes) -> dict[str, str]:
    """The keys that stand for a table's columns of classes and of images, by their folded names."""
    found = (
        (notes.get((one, None)), key)
        for one, key in ((CLASS_COLUMN, "objects"), (IMAGE_COLUMN, "path"))
    )
    return {seen.text.casefold(): key for seen, key in found if seen}


def _declared(column: ColumnTally, job: Job) -> str | None:
    types = {name.casefold(): kind for name, kind in job.settings.type.items()}
    return types.get(column.name.casefold())


def _are_meant(columns: Columns, members: dict[str, str], job: Job) -> bool:
    """Not without an image, nor if a setting or an earlier version takes the lists as they are."""
    settings, schema = job.settings, job.loaded.schema
    has_image = any(
        "image" in one.roles or one.files_found or _declared(one, job) == "image"
        for one in columns.values()
    )
    is_plain = schema.objects() is None if schema else job.inherited.is_plain
    is_flat = any(one.layout == "flat" for one in settings.each_input())
    return has_image and not (is_plain or is_flat or settings.names_any(members))


def with_annotations(
    encoders: dict[str, Encoder],
    gathered: ObjectColumns,
    resolved: ResolvedOptions,
    census: Census,
    job: Job,
) -> tuple[dict[str, Encoder], list[Encoder], list[Finding]]:
    """The encoders, those of the features that they call for besides, and findings."""
    columns, findings = gathered.columns, list[Finding]()
    encoders, image = dict(encoders), None
    for key, one in encoders.items():
        if isinstance(one, MaskEncoder):
            encoders[key] = one = replace(one, coordinates=job.settings.coordinates)
        if isinstance(one, MaskEncoder) and "mask" in columns[key].roles and one.needs:
            encoders[key] = _class_mask(one, columns[key], resolved.options[key].classes, job)
            image = image or one.needs[0]
        elif isinstance(one, ObjectsEncoder):
            image = one.needs[0]
            own = replace(one, members=gathered.members)
            images = next(k for k, other in encoders.items() if other.name == image)
            encoders[key], more = with_formats(own, columns[key], images, census, job)
            findings += more
    if image is None:
        return encoders, [], findings
    for key, one in encoders.items():
        stored = None
        if one.name == image and isinstance(one, ImageEncoder):
            stored = "image/encoded" if job.settings.image_encoding != "raw" else None
        elif "path" in columns.get(key, columns[one.columns[0]]).roles:
            stored = "image/filename"
        elif isinstance(one, ClassMaskEncoder):
            stored = "image/segmentation/class/encoded"
        if job.loaded.schema and one.name in job.loaded.schema:
            stored = getattr(job.loaded.schema[one.name], "key", None)
        elif key in resolved.renames:
            stored = None
        encoders[key] = replace(one, key=stored, is_compared=key not in _IDS)
    ids = [key for key in _IDS if key in columns and not _is_nested(columns[key])]
    paths = [key for key, one in columns.items() if "path" in one.roles]
    folder, numbering = job.staging / "unnumbered", next(iter(ids), None)
    added: list[Encoder] = [ImageKeyEncoder(f"image/{fact}", (), fact) for fact in FACTS]
    added.append(SourceIdEncoder(SOURCE_ID, (), folder, (*paths, *ids), numbering))
    return encoders, [replace(one, needs=(image,), is_compared=False) for one in added], findings


def _is_nested(column: ColumnTally) -> bool:
    return any(dtype.startswith(("list", "array", "bytes")) for dtype in column.dtypes)


def _class_mask(
    encoder: MaskEncoder, column: ColumnTally, classes: tuple[str, ...], job: Job
) -> ClassMaskEncoder:
    if len(column.categories) > 1 and not classes:
        raise InvalidInput(
            f"The inputs list different classes for {quoted(column.name)}, so one id has two "
            "meanings.\nBuild them apart."
        )
    schema = job.loaded.schema
    before = schema[encoder.name] if schema else job.inherited.feature_of(encoder.columns[0])
    colors = before.colors if isinstance(before, Mask) else ()
    if schema and isinstance(before, Mask):
        classes = tuple(map(" ".join, zip(colors, before.classes, strict=False))) or before.classes
    classes = classes or min(column.categories, default=())
    return ClassMaskEncoder(**vars(encoder), classes=classes, colors=colors)


def with_formats(
    encoder: ObjectsEncoder, column: ColumnTally, image: str, census: Census, job: Job
) -> tuple[ObjectsEncoder, list[Finding]]:
    """The encoder, with all that the settings and the first records say of its boxes."""
    settings = job.settings.annotations
    if census.given and census.given.object_classes is not None:  # the function got them upright
        settings = settings.model_copy(update={"coordinates": "upright"})
        encoder = replace(encoder, offered=census.given.object_classes)
    saved = job.loaded.schema and job.loaded.schema.objects()
    if isinstance(saved, Objects) and not saved.masks:
        settings = settings.model_copy(update={"no_masks": True})
    claims: set[str] = {encoder.members.claim} if encoder.members else set(column.claims)
    formats, findings = box_formats(encoder, _batches(census), claims, image, job)
    is_result = census.given or not job.loaded.code
    rarity = _rarity(encoder, census, job) if job.settings.stratify and is_result else ()
    return replace(encoder, settings=settings, formats=formats, rarity=rarity), findings


def _batches(census: Census) -> Iterator[Batch]:
    files = sorted(census.with_objects, key=lambda one: one[0])
    return (Batch.read(file).rekeyed(census.cased) for _, file in files)


def _rarity(encoder: ObjectsEncoder, census: Census, job: Job) -> tuple[str, ...]:
    """The classes, by the number of images that show them."""
    counts = Counter[str]()
    for batch in _batches(census):
        lists = pc.struct_field(encoder.annotations(Intake(batch, job.folder)), "objects")
        rows = np.repeat(np.arange(len(batch)), list_lengths(lists))
        pairs = pa.table({"row": rows, "name": encoder.named(lists.flatten().field("name"))})
        counts.update(pairs.drop_null().group_by(["row", "name"]).aggregate([])["name"].to_pylist())
    return tuple(sorted(counts, key=lambda name: (counts[name], name))) or ("",)
