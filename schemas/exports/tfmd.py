"""Writes `schema.pbtxt`: the schema as TFX and TensorFlow Data Validation read it."""

import json
import math
from typing import Any

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2

from ..fields import Field
from ..kinds import MultiHot
from ..schema import Schema

_TYPES = {"int64": schema_pb2.INT, "float": schema_pb2.FLOAT, "bytes": schema_pb2.BYTES}


def schema_pbtxt(schema: Schema) -> str:
    """Returns the file's text. It has only three types, so dtypes and shapes go in annotations."""
    message = schema_pb2.Schema()
    classes, first_ids = schema.classes(), schema.first_ids()
    for field in schema.fields():
        feature = _add(message, field.key, field.wire, _num_values(field), field.optional)
        feature.annotation.tag.extend(
            [f"codec={field.codec}", f"dtype={field.dtype}", f"shape={json.dumps(field.shape)}"]
        )
        if field.codec == "image":
            feature.image_domain.SetInParent()
        if field.codec == "wav":
            feature.audio_domain.SetInParent()
        if field.name in classes and isinstance(schema[field.name], MultiHot):
            feature.int_domain.min, feature.int_domain.max = 0, 1
        elif classes.get(field.name):
            feature.int_domain.min = first_ids[field.name]
            feature.int_domain.max = first_ids[field.name] + len(classes[field.name]) - 1
            feature.int_domain.is_categorical = True
        if field.shape_key:
            _add(message, field.shape_key, "int64", len(field.shape), field.optional)
    return text_format.MessageToString(message, as_utf8=True)


def _num_values(field: Field) -> int | None:
    if field.codec == "ragged":
        return None
    return math.prod(size or 0 for size in field.shape) if field.codec == "plain" else 1


def _add(message: Any, key: str, wire: str, num_values: int | None, optional: bool) -> Any:
    feature = message.feature.add(name=key, type=_TYPES[wire])
    if not optional:
        feature.presence.min_fraction, feature.presence.min_count = 1, 1
    if num_values is not None and optional:  # only a required feature may have a shape
        feature.value_count.min = feature.value_count.max = num_values
    elif num_values is not None:
        feature.shape.dim.add(size=num_values)
    return feature
