"""What a caller asked to see of each record. Every reader checks and arranges it here."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import DatasetError, listed, quoted, suggestion
from ..fields import Field, Shape
from .names import keras_names
from .objects import ObjectsView, objects_view
from .partition import whole_number

Names = str | Iterable[str]
Supervised = bool | Literal["inputs"]

VALID = "_valid"  # False for a record that only pads a worker's share


@dataclass(frozen=True)
class View:
    fields: tuple[Field, ...]
    columns: dict[str, dict[str, int]]  # of each pack, the columns to give by name and their places
    unpacked: tuple[str, ...]  # the packs that are given only as columns
    multi_hot: dict[str, range]  # the ids of each list of classes that is read as a vector
    labels: tuple[str, ...]
    with_gaps: tuple[str, ...]  # the packs whose NaN cells are to be filled and flagged
    decode_images: bool
    size: tuple[int, int] | None
    supervised: Supervised
    targets: tuple[str, ...]
    renamed: dict[str, str]
    objects: ObjectsView | None = None
    ids: str | tuple[str, ...] = ()  # given beside each record: one value, or a dict
    only_ids: tuple[str, ...] = ()  # the fields that are read for that alone

    def is_encoded(self, field: Field) -> bool:
        return field.codec == "image" and not self.decode_images

    def is_resized(self, field: Field) -> bool:
        return bool(self.size and field.resample)

    def shape(self, field: Field) -> Shape:
        """Returns the shape of one record's value, as the caller gets it."""
        if self.is_encoded(field):
            return ()
        if field.name in self.multi_hot:
            return (len(self.multi_hot[field.name]),)
        return (*self.size, field.shape[-1]) if self.size and field.resample else field.shape

    def missing_shape(self, field: Field) -> tuple[int, ...]:
        """Returns the shape of the fill that stands for a missing value."""
        unknown = 1 if field.codec == "image" else 0  # image ops refuse an empty image
        return tuple(unknown if size is None else size for size in self.shape(field))

    def claim(self, key: str, purpose: str) -> None:
        """Checks that a key which the reader adds would hide no feature."""
        columns = (column for columns in self.columns.values() for column in columns)
        if key in {*(field.name for field in self.fields), *columns}:
            raise DatasetError(
                f"The reader needs the key {quoted(key)} for {purpose}, and a feature has that "
                "name. Leave it out with features=, or build with --rename."
            )

    def unpack(self, record: dict[str, Any], unstack: Callable[[Any], Any]) -> dict[str, Any]:
        """Adds the packs' columns by name. `unstack` slices a value along its last axis."""
        record = dict(record)
        for name, columns in self.columns.items():
            for suffix in ("", "_present") if name in self.with_gaps else ("",):
                pack = record[name + suffix]
                cells = None if pack is None else unstack(pack)
                for column, place in columns.items():
                    record[column + suffix] = None if cells is None else cells[place]
                if name in self.unpacked:
                    del record[name + suffix]
        return record

    def take_ids(self, record: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        """Returns the record as it would be without `ids`, and those."""
        if not self.ids:
            return record, None
        ids = record[self.ids] if isinstance(self.ids, str) else {n: record[n] for n in self.ids}
        optional = (f.name for f in self.fields if f.optional and f.name in self.only_ids)
        hidden = {*self.only_ids, *(f"{name}_present" for name in optional)}
        return {name: value for name, value in record.items() if name not in hidden}, ids

    def beside(self, item: Any, ids: Any) -> Any:
        # Never a third value beside inputs and targets, which Keras would take for weights.
        return (item, ids) if self.ids else item

    def arrange(self, record: dict[str, Any], weigh: Callable[[Any], Any]) -> Any:
        """The record as it is, or as Keras takes it. `weigh` turns booleans into floats."""
        if not self.supervised:
            return record
        inputs = dict(record)
        weights = (weigh(inputs.pop(VALID)),) if VALID in inputs else ()
        targets = {name: inputs.pop(name) for name in self.targets}
        for field in self.fields:
            if field.optional and field.name in targets:
                inputs.pop(f"{field.name}_present", None)
        groups = (inputs, targets) if targets else (inputs,)
        parts = (*map(self._alone, groups), *weights)
        return parts if len(parts) > 1 else parts[0]

    def _alone(self, values: dict[str, Any]) -> Any:
        """Renames the keys for Keras, or returns a lone tensor, as a one-input model takes it."""
        if len(values) == 1:
            return next(iter(values.values()))
        return {self.renamed.get(name, name): value for name, value in values.items()}


def view_of(
    spec: dict[str, Any],
    splits: Sequence[str] = (),
    *,
    features: Names | None = None,
    unpack: bool | Names = False,
    decode_images: bool = True,
    resize: tuple[int, int] | None = None,
    multi_hot: bool = False,
    supervised: Supervised = False,
    box_format: str | None = None,
    masks: bool = False,
    keypoints: bool = False,
    ids: Names | None = None,
) -> View:
    """Checks a reader's options against `spec`, which is `Dataset.description()`."""
    stored = {one["name"]: Field(**one | {"shape": tuple(one["shape"])}) for one in spec["fields"]}
    packs, classes = spec["packs"], spec.get("classes", {})
    objects = spec.get("objects")
    names = [*stored, objects["name"]] if objects else [*stored]
    known = [*names, *(column for columns in packs.values() for column in columns)]
    targets = _targets(spec, splits, supervised)
    if features is not None:
        wanted = _known(features, known, "feature")
    else:
        wanted = set(names) - set(spec["targets"] + spec["identifiers"] if supervised else ())
    opened = _known(packs if unpack is True else unpack or (), packs, "packed vector")
    opened = (opened & wanted) - set(targets)
    columns = {
        name: chosen
        for name, pack in packs.items()
        if (chosen := {c: n for n, c in enumerate(pack) if name in opened or c in wanted})
    }
    wanted.update(targets)
    fields = tuple(field for name, field in stored.items() if name in wanted or name in columns)
    objects = objects if objects and objects["name"] in wanted else None
    if not fields and not objects:
        raise DatasetError(f"No feature is left to read. Give features= some of: {listed(known)}.")

    lists = [f.name for f in fields if multi_hot and f.name in classes and f.varies]
    firsts = {name: spec["first_ids"][name] for name in lists}
    floats = [f.name for f in fields if f.name in packs and f.dtype.startswith("float")]
    floats = [name for name in floats if supervised and name not in targets]
    size = None if resize is None else _size(resize, fields, decode_images, bool(objects))
    ids = () if ids is None else _ids(spec, splits, ids, stored, known)
    only_ids = [stored[name] for name in _each(ids) if stored[name] not in fields]
    view = View(
        (*fields, *only_ids),
        columns,
        tuple(name for name in columns if name in opened or name not in wanted),
        {name: range(first, first + len(classes[name])) for name, first in firsts.items()},
        tuple(classes),
        tuple(name for name in floats if name in spec["gaps"]),
        decode_images,
        size,
        supervised,
        targets,
        keras_names(known) if supervised else {},
        objects_view(objects, box_format, masks, keypoints, size, bool(supervised)),
        ids,
        tuple(field.name for field in only_ids),
    )
    for name in view.with_gaps:
        for flagged in (name, *columns.get(name, ())):
            view.claim(f"{flagged}_present", f"the empty cells of {quoted(name)}")
    return view


def _each(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _known(names: Names, known: Iterable[str], noun: str) -> set[str]:
    asked, there = _each(names), dict.fromkeys(known)
    for name in asked:
        if name not in there:
            raise DatasetError(
                f"No {noun} {quoted(name)}.{suggestion(name, there)} "
                f"There are: {listed(there) or 'none'}."
            )
    return set(asked)


def _ids(
    spec: dict[str, Any],
    splits: Sequence[str],
    ids: Names,
    stored: dict[str, Field],
    known: Sequence[str],
) -> str | tuple[str, ...]:
    names = _each(ids) if isinstance(ids, Iterable) else []
    single = [name for name, field in stored.items() if not field.shape]
    choices = f"Give ids= one or several of: {listed(single) or 'none'}."
    if not names:
        raise DatasetError(f"ids names the features that tell records apart. {choices}")
    _known(names, known, "feature")
    for name in names:
        if name in stored and stored[name].codec in ("image", "wav"):
            raise DatasetError(
                f"{quoted(name)} holds each file's content, and not its path. {choices} To keep "
                "a column of paths as text too, build with --type COLUMN=string and "
                "--path_template 'NEW_NAME={COLUMN}'. Or match by place, with order=\"input\"."
            )
        if name not in single:
            raise DatasetError(f"{quoted(name)} is not stored as one value of its own. {choices}")
        for split in splits:
            if name in spec["splits"][split]["incomplete"]:
                raise DatasetError(
                    f"Records of the split {quoted(split)} lack {quoted(name)}, so it cannot be "
                    "their id. Give ids= a feature that all of them have."
                )
    return ids if isinstance(ids, str) else tuple(dict.fromkeys(names))


def _targets(
    spec: dict[str, Any], splits: Sequence[str], supervised: Supervised
) -> tuple[str, ...]:
    if supervised not in (False, True, "inputs"):
        raise DatasetError(f'supervised is True, False or "inputs", not {supervised!r}.')
    if not supervised or supervised == "inputs":
        return ()
    if not spec["targets"]:
        raise DatasetError("supervised=True needs a target. Build with --target COLUMN.")
    for split in splits:
        for target in spec["targets"]:
            if target in spec["splits"][split]["incomplete"]:
                raise DatasetError(
                    f"Records of the split {quoted(split)} lack the target {quoted(target)}. "
                    'Read it without supervised=True, or with supervised="inputs" to predict.'
                )
    return tuple(spec["targets"])


def _size(
    resize: Any, fields: Sequence[Field], decode_images: bool, has_objects: bool
) -> tuple[int, int]:
    if isinstance(resize, str | int) and (sides := re.fullmatch(r"(\d+)(?:x(\d+))?", str(resize))):
        resize = int(sides[2] or sides[1]), int(sides[1])
    if not isinstance(resize, tuple | list) or len(resize) != 2:
        raise DatasetError(f'resize is (height, width) or "WIDTHxHEIGHT", not {resize!r}.')
    if not decode_images:
        raise DatasetError("An image must be decoded to be resized. Drop resize or decode_images.")
    if not has_objects and not any(field.resample for field in fields):
        raise DatasetError(
            "resize applies to images and masks, and none is read. To have an array taken as "
            "one, build with --type NAME=image."
        )
    return whole_number("The height", resize[0], 1), whole_number("The width", resize[1], 1)
