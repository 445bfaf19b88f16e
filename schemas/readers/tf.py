"""Reads a split with tf.data.

Each version's `parse.py` is a copy of this file, so it may import only TensorFlow and the
standard library. `spec` is `Dataset.description()`.
"""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

_WIRES = {"int64": tf.int64, "float": tf.float32, "bytes": tf.string}
# decode_raw has no kernel for some dtypes; these have the same width.
_READ_AS = {"uint32": tf.int32, "uint64": tf.int64}
_PARSE_BYTES = 4 << 20  # parsed at once: enough to hide the cost of a call, and little to hold
_SHUFFLE_BYTES = 256 << 20  # shards are shuffled already, so a window is enough


def read(
    spec: dict[str, Any],
    folder: str,
    split: str,
    *,
    batch_size: int | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    supervised: bool = False,
    unpack: bool = False,
    open_shards: Callable[[Any], Any] | None = None,
) -> Any:
    """A tf.data.Dataset of one split's decoded records.

    `open_shards` reads a dataset of shard names, in place of TensorFlow's own file systems.
    """
    if split not in spec["splits"]:
        raise ValueError(f"No split {split!r}. There are: {list(spec['splits'])}.")
    stored = spec["splits"][split]
    _check_request(spec, split, batch_size, supervised)
    record_bytes = max(1, stored["num_bytes"] // stored["num_records"])

    prefix = "" if open_shards else f"{folder}/"
    files = tf.data.Dataset.from_tensor_slices([prefix + name for name in stored["shards"]])
    if shuffle:
        files = files.shuffle(len(stored["shards"]), seed=seed)
    compression = "GZIP" if spec["compression"] == "gzip" else ""
    data = open_shards(files) if open_shards else tf.data.TFRecordDataset(files, compression)
    data = data.apply(tf.data.experimental.assert_cardinality(stored["num_records"]))
    if shuffle:
        window = min(stored["num_records"], max(2, _SHUFFLE_BYTES // record_bytes))
        data = data.shuffle(window, seed=seed)

    if batch_size and not any(map(_decodes_singly, spec["fields"])):
        data = _map(data.batch(batch_size), lambda records: _parse_batch(spec, records))
    else:
        data = data.batch(min(256, max(1, _PARSE_BYTES // record_bytes)))
        data = _map(data, lambda records: _parse_batch(spec, records)).unbatch()
        data = data.apply(tf.data.experimental.assert_cardinality(stored["num_records"]))
        data = _map(data, lambda record: _decode_record(spec, record))
        if batch_size:
            data = data.ragged_batch(batch_size)
    if supervised or unpack:
        data = _map(data, lambda record: _present(spec, record, supervised, unpack))
    return data.prefetch(tf.data.AUTOTUNE)


def parse_record(spec: dict[str, Any], record: Any, *, unpack: bool = False) -> Any:
    """One serialized Example as a dict of decoded tensors."""
    batch = _parse_batch(spec, tf.reshape(record, [1]))
    decoded = _decode_record(spec, {name: values[0] for name, values in batch.items()})
    return _present(spec, decoded, False, unpack)


def _check_request(
    spec: dict[str, Any], split: str, batch_size: int | None, supervised: bool
) -> None:
    for field in spec["fields"]:
        if batch_size and len(field["shape"]) > 1 and None in field["shape"]:
            raise ValueError(
                f"{field['name']!r} has the shape {field['shape']}, which varies, so it cannot be "
                "batched as it is. Build images with --resize WIDTHxHEIGHT; or leave out "
                "batch_size, and resize in .map() or use .padded_batch()."
            )
    if supervised and not spec["targets"]:
        raise ValueError("supervised=True needs a target. Build with --target COLUMN.")
    for target in spec["targets"]:
        if supervised and target in spec["splits"][split]["incomplete"]:
            raise ValueError(
                f"Records of the split {split!r} lack the target {target!r}. "
                "Read it without supervised=True."
            )


def _map(data: Any, function: Callable[[Any], Any]) -> Any:
    # No tensor steers a Python branch here, so AutoGraph would only cost time.
    return data.map(tf.autograph.experimental.do_not_convert(function), tf.data.AUTOTUNE)


def _dtype(field: dict[str, Any]) -> Any:
    return tf.string if field["dtype"] == "bytes" else tf.as_dtype(field["dtype"])


def _decodes_singly(field: dict[str, Any]) -> bool:
    return field["codec"] == "image" or (field["codec"] == "raw" and None in field["shape"])


def _parse_batch(spec: dict[str, Any], records: Any) -> dict[str, Any]:
    """Decodes what can be decoded for a whole batch, and leaves the rest as strings."""
    wanted = {}
    for field in spec["fields"]:
        wire = _WIRES[field["wire"]]
        if field["optional"] or field["codec"] == "ragged":
            wanted[field["key"]] = tf.io.RaggedFeature(wire, row_splits_dtype=tf.int64)
        else:
            shape = field["shape"] if field["codec"] == "plain" else []
            wanted[field["key"]] = tf.io.FixedLenFeature(shape, wire)
        if field["shape_key"]:
            absent = [-1] * len(field["shape"]) if field["optional"] else None
            wanted[field["shape_key"]] = tf.io.FixedLenFeature(
                len(field["shape"]), tf.int64, absent
            )
    parsed = tf.io.parse_example(records, wanted)

    batch = {}
    for field in spec["fields"]:
        name, values = field["name"], parsed[field["key"]]
        if field["optional"] and field["codec"] == "ragged":
            batch[f"{name}_present"] = parsed[field["shape_key"]][:, 0] >= 0
        elif field["optional"]:
            batch[f"{name}_present"] = values.row_lengths() > 0
            values = _filled(field, values)
        if field["codec"] in ("plain", "ragged"):
            values = values if field["wire"] == "bytes" else tf.cast(values, _dtype(field))
        elif not _decodes_singly(field):
            values = _from_raw(field, values, [tf.shape(values)[0], *field["shape"]])
        elif field["shape_key"]:
            batch[field["shape_key"]] = parsed[field["shape_key"]]
        batch[name] = values
    return batch


def _filled(field: dict[str, Any], values: Any) -> Any:
    """A dense batch, with the fill value where a record lacks the field."""
    if field["codec"] == "plain":
        fill = b"" if field["wire"] == "bytes" else field["fill"]
        dense = values.to_tensor(fill, shape=[None, math.prod(field["shape"])])
        return tf.reshape(dense, [-1, *field["shape"]])
    size = 0 if _decodes_singly(field) else math.prod(field["shape"]) * _dtype(field).size
    return values.to_tensor(tf.strings.reduce_join(tf.fill([size], b"\0")), shape=[None, 1])[:, 0]


def _from_raw(field: dict[str, Any], data: Any, shape: Any) -> Any:
    values = tf.io.decode_raw(data, _READ_AS.get(field["dtype"], _dtype(field)))
    if field["dtype"] in _READ_AS:
        values = tf.bitcast(values, _dtype(field))
    return tf.reshape(values, shape)


def _decode_record(spec: dict[str, Any], record: dict[str, Any]) -> dict[str, Any]:
    """Decodes what `_parse_batch` left as strings."""
    record = dict(record)
    for field in spec["fields"]:
        name = field["name"]
        if _decodes_singly(field):
            shape = record.pop(field["shape_key"], None)
            present = record[f"{name}_present"] if field["optional"] else None
            record[name] = _decode_value(field, record[name], shape, present)
        elif field["codec"] == "ragged":
            record[name] = tf.identity(record[name])  # a row of a ragged batch is a plain tensor
    return record


def _decode_value(field: dict[str, Any], data: Any, shape: Any, present: Any) -> Any:
    def decode() -> Any:
        if field["codec"] == "raw":
            return _from_raw(field, data, shape)
        channels = field["shape"][-1]
        if field["dtype"] == "uint16":
            return tf.io.decode_png(data, channels, tf.uint16)
        # This op reads PNG too. Its default DCT is faster, but gives other pixels than Pillow.
        return tf.io.decode_jpeg(data, channels, dct_method="INTEGER_ACCURATE")

    def zeros() -> Any:
        unknown = 1 if field["codec"] == "image" else 0  # image ops refuse an empty image
        return tf.zeros([unknown if n is None else n for n in field["shape"]], _dtype(field))

    value = decode() if present is None else tf.cond(present, decode, zeros)
    return tf.ensure_shape(value, field["shape"])


def _present(spec: dict[str, Any], record: dict[str, Any], supervised: bool, unpack: bool) -> Any:
    """Arranges a record or a batch as the caller asked."""
    record = dict(record)
    targets = {name: record.pop(name) for name in spec["targets"] if supervised}
    for name, columns in spec["packs"].items():
        if unpack and name in record:
            record.update(zip(columns, tf.unstack(record.pop(name), axis=-1), strict=True))
    if not supervised:
        return record
    for field in spec["fields"]:
        if field["name"] in spec["targets"] + spec["identifiers"]:
            record.pop(field["name"], None)
            if field["optional"]:
                del record[f"{field['name']}_present"]
    return _alone(record), _alone(targets)


def _alone(values: dict[str, Any]) -> Any:
    """A dict of one tensor is that tensor, which is what a one-input model takes."""
    return next(iter(values.values())) if len(values) == 1 else values
