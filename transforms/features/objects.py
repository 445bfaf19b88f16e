"""The objects in an image: their classes and boxes, and perhaps masks and keypoints."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import listed, quoted, suggestion
from schemas.kinds import Objects
from schemas.pixels import decode_stored, png_of

from ..core.arrow import list_lengths, to_numpy, valid, with_items
from ..core.batch import Batch
from ..core.errors import InvalidInput, Reject
from ..core.findings import FindingType, count_of
from ..core.limits import MAX_CLASS_ID, MAX_OBJECTS
from ..core.summary import Notes, Span
from ..media import outlines
from ..parsing.annotations import ANNOTATION, stated_side
from ..parsing.box_columns import BoxColumns, values_of
from ..settings.annotations import AnnotationSettings
from ..settings.features import ImageSettings
from ..stats.features import Frequencies
from ..stats.measure import Measurer
from .encoder import Encoder, Intake, Previous, Profile
from .feature_type import ColumnOptions, FeatureType, TypedColumn
from .image import ImageEncoder, image_headers
from .label import renumbered
from .object_classes import Classes, numbered, settle_classes
from .placed_objects import PlacedObjects

MASKS_FROM_BOXES = FindingType(
    "masks_from_boxes",
    "warning",
    "Other objects have masks, so the filled box is the mask of {some_objects}. Give each an "
    "outline, or store only boxes with --no_masks.",
)
CLASS_IDS_DIFFER = FindingType(
    "class_ids_differ",
    "warning",
    "Classes are matched by name, since an earlier version or another file numbers them otherwise: "
    "{detail}. Take the ids from this version's label map.",
)
CROWDED = 100  # objects in an image, from which EfficientDet fails
_EDGES = ("xmin", "ymin", "xmax", "ymax")
_SUGGESTED_AMONG = 1000


@dataclass(frozen=True)
class ObjectsEncoder(Encoder):
    """Its values have each stored image's height and width, and a list of its objects."""

    images: ImageSettings
    offered: tuple[Classes, ...] = ()  # the input's lists of classes, the foremost first
    allowed: Classes = ()  # the user's list
    id_names: dict[str, str] = field(default_factory=dict)  # of classes that come as numbers
    settings: AnnotationSettings = field(default_factory=AnnotationSettings)
    formats: dict[str, str] = field(default_factory=dict)  # the box format for each claim
    members: BoxColumns | None = None  # if some objects come as lists in several columns
    rarity: tuple[str, ...] = ()  # under --stratify, the classes from the rarest on

    def among(self, encoders: Sequence[Encoder]) -> Encoder:
        images = [one for one in encoders if isinstance(one, ImageEncoder) and not one.is_target]
        if not images:
            raise InvalidInput(
                f"{quoted(self.name)} needs the image that they are in, and the records have none."
                "\nKeep the image. If a column holds its path, give --type COLUMN=image."
            )
        first = min(images, key=lambda one: one.columns != ("image",))
        return replace(self, needs=(first.name,))

    def annotations(self, intake: Intake) -> pa.Array:
        """An ANNOTATION for each record."""
        column = intake.column(self.columns[0])
        if column.type == ANNOTATION:
            return column
        made: list[dict[str, Any]] = [{"objects": []} for _ in range(len(column))]
        if self.members is None:
            return pa.array(made, ANNOTATION)
        lists = {key: values_of(intake.column(key)) for key in self.members.keys}
        for row, one in enumerate(made):
            try:
                found = self.members.objects_of({key: own[row] for key, own in lists.items()})
                one.update(claim=self.members.claim, objects=found)
            except Reject as reject:
                intake.reject(row, self.members.keys[0], reject)
        for side in "width", "height":
            if not pa.types.is_nested(intake.column(side).type):
                for one, value in zip(made, intake.column(side).to_pylist(), strict=True):
                    one[side] = stated_side(value)
        return pa.array(made, ANNOTATION)

    def named(self, names: pa.Array) -> pa.Array:
        """The classes, with its name in place of each number that has one."""
        if not self.id_names:
            return names
        places = pc.index_in(names, pa.array(list(self.id_names), pa.string()))
        return pc.coalesce(pa.array(self.id_names.values(), pa.string()).take(places), names)

    def admit(self, intake: Intake) -> pa.Array:
        return self.placed(intake, intake.values[self.needs[0]], self.images)

    def placed(self, intake: Intake, images: pa.Array, settings: ImageSettings) -> pa.Array:
        annotations, key = self.annotations(intake), self.columns[0]
        for row in np.flatnonzero(~valid(images)).tolist():
            intake.reject(row, key, Reject("missing_file", "there is no image. Give it one."))
        for row in np.flatnonzero(
            list_lengths(annotations.field("objects")) > MAX_OBJECTS
        ).tolist():
            message = f"the image has over {MAX_OBJECTS:,} objects. Cut it into tiles."
            intake.reject(row, key, Reject("bad_annotation", message))
        if intake.rejects:
            images = pc.if_else(np.isin(np.arange(len(images)), list(intake.rejects)), None, images)
        intake.objects = objects = PlacedObjects(intake, self.name, annotations, images)
        objects.names = names = self.named(objects.names)
        if known := [name for name in self.allowed or self.id_names.values() if name]:
            unknown = ~to_numpy(pc.is_in(names, pa.array(known, pa.string())))
            objects.drop(unknown, "unknown_class", lambda at: _unknown(names[at].as_py(), known))
        lists = objects.place(self.formats, self.settings, settings)
        shapes = pc.struct_field(images, "shape")
        sides = [pc.list_element(shapes, axis) for axis in (0, 1)]
        return pa.StructArray.from_arrays([lists, *sides], ["objects", "height", "width"])

    def lost_with(
        self, batch: Batch, records: Mapping[int, Reject | None]
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """The lines of dropped_objects.jsonl for admitted records. None stands for a copy."""
        for row, reject in sorted(records.items()):
            seen = batch.seen(row)
            for number, one in enumerate(batch.columns[self.name].field("objects")[row], 1):
                line = {"source": seen.source, "line": seen.line, "id": None, "object": number}
                line |= {"record": seen.source, "class": one["name"].as_py()}
                line["reason"] = "record_rejected" if reject else "record_dropped"
                line["message"] = reject.message if reject else "Its record is a copy of another."
                yield seen.sequence, line

    def identity(self, values: pa.Array) -> pa.Array | None:
        """Each image's rarest class, which is its stratum."""
        if not self.rarity:
            return None
        lists, classes = values.field("objects"), pa.array([*self.rarity, ""], pa.string())
        ranks = pc.index_in(lists.flatten().field("name"), classes).fill_null(len(self.rarity))
        rarest = np.full(len(values), len(self.rarity))
        np.minimum.at(
            rarest, np.repeat(np.arange(len(values)), list_lengths(lists)), to_numpy(ranks)
        )
        return classes.take(rarest)

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        lists = values.field("objects")
        objects, rows = lists.flatten(), np.repeat(np.arange(len(lists)), list_lengths(lists))
        bare = np.flatnonzero(~valid(objects.field("mask")))
        return {
            "names": Frequencies.of(objects.field("name"), MAX_CLASS_ID),
            "masks": len(objects) - len(bare),
            "bare": batch.seen(int(rows[bare[0]]), len(bare)) if len(bare) else None,
            "points": Span(0, int(list_lengths(objects.field("keypoints")).max(initial=0)) // 3),
            "first": batch.seen(0),
        }

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Objects:
        before = previous.of_kind(Objects) or Objects(self.name, ())
        classes, _ = settle_classes(previous.classes, self._offers(profile), self._found(profile))
        masks = bool(profile.get("masks") or before.masks) and not self.settings.no_masks
        points = max(int(profile["points"].high) if profile else 0, before.keypoints)
        return Objects(self.name, classes, masks, points)

    def _found(self, profile: Profile) -> Sequence[str]:
        if (counts := profile["names"].counts if profile else {}) is None:
            raise InvalidInput(
                f"{quoted(self.name)} has over {MAX_CLASS_ID:,} classes, or very long names for "
                "them.\nCheck which value is taken for the class."
            )
        return list(counts)

    def _offers(self, profile: Profile) -> Sequence[Classes]:
        return [self.allowed] if self.allowed else self.offered or [numbered(self._found(profile))]

    def changes(self, profile: Profile, kind: Objects) -> Notes:
        notes: Notes = {}
        if kind.masks and profile.get("bare"):
            notes[MASKS_FROM_BOXES, self.name] = profile["bare"]
        if profile and (refused := settle_classes(kind.classes, self._offers(profile), ())[1]):
            name, number = next(iter(refused.items()))
            text = f"{quoted(name)} has the id {kind.classes.index(name) + 1}, not {number}"
            notes[CLASS_IDS_DIFFER, self.name] = replace(profile["first"], text=text)
        return notes

    def encode(self, values: pa.Array, kind: Objects) -> list[pa.Array]:
        lists = values.field("objects")
        objects, counts = lists.flatten(), list_lengths(lists)
        parts = {one.name: objects.field(one.name) for one in objects.type}
        places = pc.index_in(parts["name"], pa.array(kind.classes, pa.string()))
        parts |= {"text": parts["name"], "label": pc.add(places.cast("int64"), kind.first_id)}
        if kind.masks and parts["mask"].null_count:
            parts["mask"] = _with_filled_boxes(
                objects, values.take(np.repeat(range(len(counts)), counts))
            )
        encoded = {part: with_items(lists, own) for part, own in parts.items()}
        if kind.keypoints:
            lengths = list_lengths(parts["keypoints"])
            points = np.zeros((len(objects), kind.keypoints * 3), np.float32)
            points[np.arange(points.shape[1]) < lengths[:, None]] = to_numpy(
                parts["keypoints"].flatten()
            )
            ends = np.append(0, np.cumsum(counts)) * kind.keypoints
            x, y, seen = points.reshape(-1, 3).T
            for part, own in ("x", x), ("y", y), ("visibility", seen.astype(np.int64)):
                encoded[part] = pa.LargeListArray.from_arrays(ends, np.ascontiguousarray(own))
        return [encoded[part] for part in kind.parts()]

    def arguments(self, intake: Intake, came_typed: bool) -> list[Any]:
        """A dict for each object, in the pixels of the upright image that the function gets."""
        values = self.placed(intake, image_headers(intake, "image"), ImageSettings())
        return [functools.partial(_as_dicts, value) for value in values]


def _as_dicts(value: pa.Scalar) -> list[dict[str, Any]]:
    record, made = value.as_py(), []
    size = record["width"], record["height"]
    for one in record["objects"]:
        own = {"label": one["name"]}
        # Float32 would make 260 into 260.00002.
        own |= {edge: round(one[edge] * size[n % 2], 3) for n, edge in enumerate(_EDGES)}
        own |= {flag: bool(one[flag]) for flag in ("is_crowd", "difficult")}
        if one["mask"]:
            own["mask"] = decode_stored(one["mask"], 1)[..., 0] > 0
        if one["keypoints"]:
            own["keypoints"] = (np.reshape(one["keypoints"], (-1, 3)) * [*size, 1]).round(3)
        made.append(own)
    return made


def _unknown(name: str, known: Sequence[str]) -> str:
    close = suggestion(name, known) if len(known) <= _SUGGESTED_AMONG else ""
    first = " If the list's first line names the number 1, give --first_id 1."
    remedy = f"Correct it, or add it.{first if name.isdecimal() else ''}"
    return f"{quoted(name)} is not in the list of classes.{close} {remedy}"


def _with_filled_boxes(objects: pa.Array, images: pa.Array) -> pa.Array:
    masks = objects.field("mask").to_pylist()
    for at in np.flatnonzero(~valid(objects.field("mask"))).tolist():
        box = [objects.field(edge)[at].as_py() for edge in _EDGES]
        sides = (images.field(side)[at].as_py() for side in ("height", "width"))
        masks[at] = png_of(outlines.filled_box(box, *sides))
    return pa.array(masks, pa.large_binary())


class ObjectsType(FeatureType):
    kinds = (Objects,)

    def encoder(self, column: TypedColumn) -> Encoder:
        options, tally = column.options, column.tally
        offered = sorted(tally.categories, key=lambda names: (-sum(map(bool, names)), names))
        numbers = offered[0] if "class_ids" in tally.roles else options.classes
        if options.classes and not set(numbers) & set(options.classes):
            numbers = options.classes  # the user's own names for them
        are_labels = any(name.isdecimal() for name in numbers) and "class_ids" not in tally.roles
        first = 0 if "class_ids" in tally.roles else options.first_id
        id_names = (
            {} if are_labels else {str(n): name for n, name in enumerate(numbers, first) if name}
        )
        return ObjectsEncoder(
            tally.name,
            (column.key,),
            column.images.settings,
            tuple(offered),
            options.classes,
            id_names,
        )

    def options_for(
        self, kind: Objects, own: ColumnOptions, images: ImageSettings
    ) -> ColumnOptions:
        return ColumnOptions("objects", classes=kind.classes, first_id=own.first_id)

    def measure(self, measurer: Measurer, values: pa.Array, kind: Objects) -> None:
        parts = dict(zip(kind.parts(), values.flatten(), strict=True))
        measurer.classes(parts["label"], kind)
        left, top, right, bottom = (to_numpy(parts[edge].flatten()) for edge in _EDGES)
        counts = list_lengths(parts["label"])
        measurer.items("box width", right - left, counts)
        measurer.items("box height", bottom - top, counts)
        measurer.mark("crowded", counts >= CROWDED)
        measurer.mark("empty", counts == 0)

    def meaning(self, kind: Objects) -> object:
        return kind.keypoints

    def conflict(self, old: Objects, new: Objects) -> tuple[str, str] | None:
        return renumbered(old.classes, new.classes, old.first_id)

    def figure_text(self, kind: Objects, measure: str, value: float) -> str | None:
        return f"{value:.{0 if value >= 0.1 else 1}%}" if measure.startswith("box") else None

    def value_text(self, kind: Objects, value: Any) -> str:
        names = [kind.classes[one - kind.first_id] for one in value["labels"]]
        return count_of(len(names), "object") + (f": {listed(names)}" if names else "")
