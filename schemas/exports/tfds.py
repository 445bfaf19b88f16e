"""Writes what `tfds.builder_from_directory` needs, and knows what TFDS cannot express."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from ..dataset import Dataset
from ..fields import Field
from ..kinds import MultiHot, Objects
from ..schema import Schema
from ..version.layout import DATASET_INFO, FEATURES
from ..version.shard_names import ShardNames

RESERVED_SPLIT = "all"  # TFDS's name for every split together

_CLASSES = {
    "featuresDict": "features_dict.FeaturesDict",
    "tensor": "tensor_feature.Tensor",
    "image": "image_feature.Image",
    "sequence": "sequence_feature.Sequence",
    "classLabel": "class_label_feature.ClassLabel",
    "jsonFeature": "class_label_feature.ClassLabel",
}
_MOST_UNUSED_IDS = 100_000  # each id below a label's first needs a name of its own


@dataclass(frozen=True)
class Translation:
    """A field as TFDS's `Feature` message, or None; and what is lost, as the end of a sentence."""

    feature: dict[str, Any] | None
    loss: str = ""


def tfds_files(dataset: Dataset) -> dict[str, bytes]:
    """Returns each file's content, by name. There are none if TFDS could read nothing."""
    schema, splits = dataset.schema, dataset.splits
    incomplete = {name for split in splits.values() for name in split.incomplete}
    found = {name: t.feature for name, t in translate(schema, incomplete).items() if t.feature}
    features = {_name(field): found[field.name] for field in schema.fields() if field.name in found}
    readable = {name: split for name, split in splits.items() if name != RESERVED_SPLIT}
    manifest = dataset.manifest
    template = file_template(manifest.shard_names)
    if not opens(manifest.compression) or not template or not features or not readable:
        return {}
    info: dict[str, Any] = {
        "name": "shardsmith_dataset",
        "version": "1.0.0",
        "fileFormat": manifest.container,
        "splits": [
            {
                "name": name,
                "numBytes": str(split.num_bytes),
                "shardLengths": [str(shard.num_records) for shard in split.shards],
                "filepathTemplate": template,
            }
            for name, split in readable.items()
        ],
    }
    aside = {*schema.targets, *schema.identifiers}
    inputs = [_name(f) for k in schema.features if k.name not in aside for f in k.fields()]
    inputs = [name for name in inputs if name in features]
    targets = [_name(field) for name in schema.targets for field in schema[name].fields()]
    if inputs and targets and features.keys() >= set(targets):
        info["supervisedKeys"] = {"tuple": {"items": [_nest(inputs), _nest(targets)]}}
    top = _feature("featuresDict", {"features": features})
    return {DATASET_INFO: _json(info), FEATURES: _json(top)}


def opens(compression: str) -> bool:
    """TFDS cannot be told of a TFRecord file's compression. An ArrayRecord file states its own."""
    return compression in ("none", "zstd")


def file_template(shard_names: str | None) -> str | None:
    """The names of the shards in TFDS's terms, if it has such."""
    if shard_names is None:
        return "{SPLIT}-{SHARD_X_OF_Y}.{FILEFORMAT}"
    return ShardNames.parse(shard_names).tfds_template()


def _name(field: Field) -> str:
    """TFDS names a feature by its key, to which it adds `/value` by itself."""
    return field.name if field.codec == "raw" else field.key


def translate(schema: Schema, incomplete: Collection[str]) -> dict[str, Translation]:
    """Translates each field. `incomplete` are the features that some record lacks."""
    classes, first_ids, result = schema.classes(), schema.first_ids(), {}
    for kind in schema.features:
        if isinstance(kind, MultiHot):
            one = _translate(kind.fields()[0], kind.name in incomplete, None)
            loss = "gives its vector without class names, which are in schema.json"
            if kind.name in incomplete:
                loss += ", and fills it with the least int64 where a record lacks it"
            result[kind.name] = Translation(one.feature, loss)
            continue
        label = None
        if kind.name in classes and 0 <= (first := first_ids[kind.name]) <= _MOST_UNUSED_IDS:
            label = _class_label(classes[kind.name], first, isinstance(kind, Objects))
        elif (count := getattr(kind, "num_classes", None)) and kind.name not in classes:
            label = _feature("classLabel", {"numClasses": str(count)})
        for field in kind.fields():
            missing = field.name in incomplete
            is_id = field == kind.parts()["label"] if isinstance(kind, Objects) else True
            one = _translate(field, missing, label if is_id and field.dtype == "int64" else None)
            if kind.name in classes and (label is None or (missing and not field.shape)):
                cause = "some records lack it" if label else "its ids do not start near 0"
                one = Translation(one.feature, f"gives its ids without class names, since {cause}")
            elif missing and field.name in schema.targets and not one.loss:
                loss = "gives the least value of its type where a record lacks it, even as a target"
                one = Translation(one.feature, loss)
            result[field.name] = one
    return result


def _translate(field: Field, missing: bool, label: dict[str, Any] | None) -> Translation:
    shape = {"dimensions": [str(-1 if size is None else size) for size in field.shape]}
    dtype = "string" if field.dtype == "bytes" else field.dtype
    tensor: dict[str, Any] = {"shape": shape, "dtype": dtype, "encoding": "none"}
    if field.codec == "ragged":
        sequence = _feature("sequence", {"feature": label, "length": "-1"})
        loss = "reads a missing list as an empty one" if missing else ""
        return Translation(sequence if label else _feature("tensor", tensor), loss)
    if field.codec == "plain" and missing:
        # TFDS fills in the dtype's least value, which for these would be a real False or 0.
        dtype = "int64" if field.wire == "int64" else dtype
        return Translation(_feature("tensor", tensor | {"dtype": dtype, "optional": True}))
    if field.codec == "plain":
        return Translation(label or _feature("tensor", tensor))
    if field.codec == "wav":  # its own Audio needs tensorflow-io, or holds a list of samples
        as_file: dict[str, Any] = {
            "shape": {"dimensions": []},
            "dtype": "string",
            "encoding": "none",
        }
        as_file |= {"optional": True} if missing else {}
        return Translation(
            _feature("tensor", as_file), "gives its WAV file, for tf.audio.decode_wav"
        )
    if missing:
        stored = "an image" if field.codec == "image" else f"{dtype} stored as bytes"
        return Translation(None, f"leaves it out, since it has no missing value for {stored}")
    if field.codec == "image":
        return Translation(_feature("image", {"shape": shape, "dtype": dtype}))
    if dtype == "uint32":
        return Translation(None, "leaves it out, since it cannot decode uint32 from bytes")
    if 0 in field.shape and field.shape.count(None) == 1:
        return Translation(None, "leaves it out, since it cannot find the shape of an empty array")
    return Translation(_feature("tensor", tensor | {"encoding": "bytes"}))


def _class_label(classes: Iterable[str], first_id: int, has_gaps: bool) -> dict[str, Any]:
    """A ClassLabel with its names inline. A labels file strips them, and is named by a user."""
    names, unused = list(classes), "unused"
    while any(name.startswith(unused) for name in names):
        unused = f"_{unused}"
    if has_gaps:
        names = [name or f"{unused}_{number}" for number, name in enumerate(names, first_id)]
    names[:0] = (f"{unused}_{number}" for number in range(first_id))
    return _feature("jsonFeature", {"json": json.dumps({"names": names})})


def _feature(sort: str, content: dict[str, Any]) -> dict[str, Any]:
    return {"pythonClassName": f"tensorflow_datasets.core.features.{_CLASSES[sort]}", sort: content}


def _nest(names: Collection[str]) -> dict[str, Any]:
    keys = {name: {"featureKey": name} for name in names}
    return next(iter(keys.values())) if len(keys) == 1 else {"dict": {"dict": keys}}


def _json(document: dict[str, Any]) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"
