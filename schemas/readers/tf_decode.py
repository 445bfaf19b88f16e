"""Decodes Examples to tensors: by the batch, but images, audio and varying arrays one at a time."""

import math
from typing import Any

import tensorflow as tf

from ..fields import Field
from .objects import SIZE_KEYS, ObjectsView
from .view import View

_PARSED_AS = {"int64": tf.int64, "float": tf.float32, "bytes": tf.string}
# decode_raw has no kernel for some dtypes; these have the same width.
_READ_AS = {"uint32": tf.int32, "uint64": tf.int64}


def decodes_singly(view: View, field: Field) -> bool:
    if view.is_encoded(field):
        return False
    varies = field.codec == "raw" and field.varies
    return field.codec in ("image", "wav") or varies or view.is_resized(field)


def parse_batch(view: View, records: Any) -> dict[str, Any]:
    """Decodes what can be decoded for a whole batch, and leaves the rest as strings."""
    wanted = {}
    for field in view.fields:
        wire = _PARSED_AS[field.wire]
        if field.optional or field.codec == "ragged":
            wanted[field.key] = tf.io.RaggedFeature(wire, row_splits_dtype=tf.int64)
        else:
            shape = field.shape if field.codec == "plain" else []
            wanted[field.key] = tf.io.FixedLenFeature(shape, wire)
        if field.shape_key:
            absent = [-1] * len(field.shape) if field.optional else None
            wanted[field.shape_key] = tf.io.FixedLenFeature(len(field.shape), tf.int64, absent)
    parts = {}
    if view.objects:
        for part, (key, listed_as) in view.objects.stored.items():
            wanted[key] = tf.io.RaggedFeature(_PARSED_AS[listed_as], row_splits_dtype=tf.int64)
            parts[f"{view.objects.name}/{part}"] = key
        for side, key in SIZE_KEYS.items():
            wanted[key] = tf.io.FixedLenFeature([], tf.int64)
            parts[f"{view.objects.name}/{side}"] = key
    parsed = tf.io.parse_example(records, wanted)

    batch = {name: parsed[key] for name, key in parts.items()}
    for field in view.fields:
        name, values = field.name, parsed[field.key]
        if field.optional and field.codec == "ragged":
            batch[f"{name}_present"] = parsed[field.shape_key][:, 0] >= 0
        elif field.optional:
            batch[f"{name}_present"] = values.row_lengths() > 0
            values = _filled(view, field, values)
        if name in view.multi_hot:
            values = _multi_hot(values, view.multi_hot[name])
        elif field.codec in ("plain", "ragged"):
            values = values if field.wire == "bytes" else tf.cast(values, _dtype(field))
        elif field.codec == "raw" and not decodes_singly(view, field):
            values = _from_raw(field, values, [tf.shape(values)[0], *field.shape])
        elif field.shape_key:
            batch[field.shape_key] = parsed[field.shape_key]
        if name in view.with_gaps:
            present = ~tf.math.is_nan(values)
            if field.optional:
                present &= batch[f"{name}_present"][:, None]
            batch[f"{name}_present"] = present
            values = tf.where(present, values, tf.zeros_like(values))
        batch[name] = values
    return batch


def decode_record(view: View, record: dict[str, Any]) -> dict[str, Any]:
    """Decodes what `parse_batch` left as strings."""
    record = dict(record)
    for field in view.fields:
        name = field.name
        if decodes_singly(view, field):
            shape = record.pop(field.shape_key) if field.shape_key else field.shape
            present = record[f"{name}_present"] if field.optional else None
            record[name] = _decode_value(view, field, record[name], shape, present)
        elif field.codec == "ragged":
            record[name] = tf.identity(record[name])  # a row of a ragged batch is a plain tensor
    if objects := view.objects:
        names = (*objects.stored, *SIZE_KEYS)
        parts = {part: tf.identity(record.pop(f"{objects.name}/{part}")) for part in names}
        record[objects.name] = _objects(objects, parts)
    return record


def _objects(view: ObjectsView, parts: dict[str, Any]) -> Any:
    if view.masks:
        size = view.size or tf.cast(tf.stack([parts["height"], parts["width"]]), tf.int32)

        def mask(data: Any) -> Any:
            pixels = tf.io.decode_png(data, 1)
            return (tf.image.resize(pixels, size, "nearest") if view.size else pixels)[..., 0]

        masks = tf.cond(
            tf.size(parts["mask"]) > 0,
            lambda: tf.map_fn(mask, parts["mask"], fn_output_signature=tf.uint8),
            lambda: tf.zeros([0, size[0], size[1]], tf.uint8),
        )
        parts["mask"] = tf.ensure_shape(masks, [None, *(view.size or (None, None))])
    for part in parts.keys() & {"visibility", *SIZE_KEYS}:
        parts[part] = tf.cast(parts[part], tf.float32)
    return view.assemble(parts, parts["height"], parts["width"], tf)


def arranged(view: View, record: dict[str, Any]) -> Any:
    """A decoded record or batch, as the caller asked for it."""
    record, ids = view.take_ids(view.unpack(record, lambda pack: tf.unstack(pack, axis=-1)))
    return view.beside(view.arrange(record, lambda valid: tf.cast(valid, tf.float32)), ids)


def _dtype(field: Field) -> Any:
    return tf.string if field.dtype == "bytes" else tf.as_dtype(field.dtype)


def _filled(view: View, field: Field, values: Any) -> Any:
    """A dense batch, with the fill value where a record lacks the field."""
    count = math.prod(size or 0 for size in field.shape)
    if field.codec == "plain":
        fill = b"" if field.wire == "bytes" else field.fill
        return tf.reshape(values.to_tensor(fill, shape=[None, count]), [-1, *field.shape])
    unread = field.codec == "image" or decodes_singly(view, field)
    zeros = tf.strings.reduce_join(tf.fill([0 if unread else count * _dtype(field).size], b"\0"))
    return values.to_tensor(zeros, shape=[None, 1])[:, 0]


def _multi_hot(lists: Any, ids: range) -> Any:
    places = tf.stack([lists.value_rowids(), lists.values - ids.start], axis=1)
    ones = tf.ones_like(lists.values, tf.float32)
    vectors = tf.minimum(tf.scatter_nd(places, ones, [lists.nrows(), len(ids)]), 1.0)
    return tf.ensure_shape(vectors, [None, len(ids)])


def _from_raw(field: Field, data: Any, shape: Any) -> Any:
    values = tf.io.decode_raw(data, _READ_AS.get(field.dtype, _dtype(field)))
    if field.dtype in _READ_AS:
        values = tf.bitcast(values, _dtype(field))
    return tf.reshape(values, shape)


def _decode_value(view: View, field: Field, data: Any, shape: Any, present: Any) -> Any:
    def decode() -> Any:
        if field.codec == "raw":
            value = _from_raw(field, data, shape)
        elif field.codec == "wav":
            value = tf.audio.decode_wav(data).audio
        elif field.dtype == "uint16":
            value = tf.io.decode_png(data, field.shape[-1], tf.uint16)
        else:  # This op reads PNG too. Its default DCT is faster, but not Pillow's pixels.
            value = tf.io.decode_jpeg(data, field.shape[-1], dct_method="INTEGER_ACCURATE")
        return _resized(field, value, view.size) if view.is_resized(field) else value

    def zeros() -> Any:
        return tf.zeros(view.missing_shape(field), _dtype(field))

    value = decode() if present is None else tf.cond(present, decode, zeros)
    return tf.ensure_shape(value, view.shape(field))


def _resized(field: Field, pixels: Any, size: Any) -> Any:
    if field.resample == "nearest":
        return tf.image.resize(pixels, size, "nearest")
    return tf.cast(tf.image.resize(pixels, size) + 0.5, pixels.dtype)
