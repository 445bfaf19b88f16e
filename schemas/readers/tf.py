"""Reads a split with tf.data.

Each version's `parse.py` is this file joined to those that it imports, so all of them may use only
TensorFlow, NumPy and the standard library. `spec` is `Dataset.description()`.
"""

from collections.abc import Callable
from typing import Any, Literal

import tensorflow as tf

from ..errors import DatasetError, quoted
from ..fields import Field, shape_text
from .objects import object_fill
from .partition import Remainder, Splits, share_of, shared_seed, start_of
from .tf_decode import arranged, decode_record, decodes_singly, parse_batch
from .tf_passes import CountedPasses, random_passes, same_passes
from .tf_records import Files, block_reader, counted, traced
from .view import VALID, View, view_of

Varying = Literal["ragged", "pad"]

# Parsed at once: enough to hide the cost of a call, and little to hold.
_PARSE_BYTES, _PARSE_RECORDS = 2 << 20, 4096
_LARGE_RECORD = 32 << 10  # from here, copying a record into a block and out costs more than a call


def read(
    spec: dict[str, Any],
    files: Files,
    split: Splits,
    *,
    batch_size: int | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    epoch: int = 0,
    start_step: int | None = None,
    worker: Any = None,
    remainder: Remainder | None = None,
    varying: Varying | None = None,
    **options: Any,
) -> Any:
    """A tf.data.Dataset of decoded records. `options` are those of `view_of`."""
    selection = files.select(spec, split, shuffle)
    share = share_of(selection.num_records, worker, batch_size, shuffle, remainder)
    start = start_of(share, epoch, start_step, shuffle and seed is None)
    if shuffle and seed is None and worker is None and _in_cluster():
        seed = shared_seed()
    view = view_of(spec, selection.names, **options)
    uneven = [field for field in view.fields if None in view.shape(field)]
    _check_batching(view, uneven if batch_size else [], varying)
    pads = bool(batch_size) and (varying or (view.objects and view.supervised and "pad")) == "pad"
    padded = uneven if pads else []
    if share.remainder == "pad":
        view.claim(VALID, "the mask of padded records")

    block = min(_PARSE_RECORDS, max(1, _PARSE_BYTES // selection.record_bytes))
    singly = not batch_size or any(decodes_singly(view, field) for field in view.fields)
    singly |= view.objects is not None
    pads &= bool(uneven or view.objects)
    if batch_size and not singly:  # ragged tensors cannot be cut into batches afterwards
        block = batch_size * (1 if uneven else max(1, block // batch_size))
    elif selection.record_bytes > _LARGE_RECORD:
        block = 1
    blocks = block_reader(files, selection, share, block, shuffle, seed)

    def parse(place: Any, records: Any) -> Any:
        batch = parse_batch(view, counted(share, block, place, records))
        if share.remainder == "pad":
            batch[VALID] = place + tf.range(tf.size(records, tf.int64)) < share.size
        return batch if singly else arranged(view, _pad_lists(view, batch, padded))

    def decode(record: dict[str, Any]) -> Any:
        record = decode_record(view, record)
        for field in [] if view.supervised else padded:
            record[f"{field.name}_shape"] = tf.shape(record[field.name], tf.int64)
        return record if pads else arranged(view, record)

    def read_epoch(number: Any, skipped: Any) -> Any:
        data, whole = blocks(number, skipped), share.remainder != "keep"
        if singly and block == 1:
            data = _map(data, lambda place, records: decode(_first(parse(place, records))))
        else:
            data = _map(_map(data, parse).unbatch(), decode) if singly else _map(data, parse)
        if batch_size and singly and pads:
            return _padded_batch(data, view, batch_size, whole)
        if batch_size and singly:
            return (data.ragged_batch if uneven or view.objects else data.batch)(batch_size, whole)
        return data.rebatch(batch_size, whole) if batch_size and not uneven else data

    batches, sharding = -(-share.length // (batch_size or 1)), _options(worker is not None)
    if batches and (share.dropped or start.skipped or (shuffle and seed is not None)):
        passes = CountedPasses(read_epoch, batches, sharding, start, batch_size or 1)
        return passes.dataset(is_repeatable=seed is not None or not shuffle)
    return (random_passes if shuffle and batches else same_passes)(read_epoch, batches, sharding)


def parse_record(spec: dict[str, Any], record: Any, **options: Any) -> Any:
    """One serialized Example as a dict of decoded tensors."""
    view = view_of(spec, **options)
    batch = parse_batch(view, tf.reshape(record, [1]))
    return arranged(view, decode_record(view, _first(batch)))


def _in_cluster() -> bool:
    """Whether TensorFlow has joined other processes, as a multi-worker strategy does when made."""
    devices = (tf.DeviceSpec.from_string(one.name) for one in tf.config.list_logical_devices())
    return len({(device.job, device.task) for device in devices}) > 1


def _check_batching(view: View, uneven: list[Field], varying: Varying | None) -> None:
    if varying not in (None, "ragged", "pad"):
        raise DatasetError(f'varying is "ragged" or "pad", not {varying!r}.')
    for field in uneven:
        if varying == "pad":
            view.claim(f"{field.name}_shape", f"the shape of {quoted(field.name)} before padding")
        elif varying is None and len(field.shape) > 1 and field.codec != "wav":
            resize = "resize=(HEIGHT, WIDTH), " if field.resample else ""
            build = " Or build with --resize WIDTHxHEIGHT." if field.resample else ""
            raise DatasetError(
                f"{quoted(field.name)} has the shape {shape_text(field.shape)}, which varies, so "
                f'it cannot be batched as it is. Give {resize}varying="pad" or varying="ragged".'
                + build
            )


def _first(batch: dict[str, Any]) -> dict[str, Any]:
    return {name: rows[0] for name, rows in batch.items()}


def _padded_batch(data: Any, view: View, batch_size: int, whole: bool) -> Any:
    fills = {
        name: {part: tf.cast(object_fill(part), own.dtype) for part, own in one.items()}
        if isinstance(one, dict)
        else _padding(view, name, one.dtype)
        for name, one in data.element_spec.items()
    }
    data = data.padded_batch(batch_size, padding_values=fills, drop_remainder=whole)
    return _map(data, lambda batch: arranged(view, batch))


def _pad_lists(view: View, batch: dict[str, Any], padded: list[Field]) -> dict[str, Any]:
    for field in padded:
        lists = batch[field.name]
        batch[field.name] = lists.to_tensor(_padding(view, field.name, lists.dtype))
        if not view.supervised:
            batch[f"{field.name}_shape"] = lists.row_lengths()[:, None]
    return batch


def _padding(view: View, name: str, dtype: Any) -> Any:
    return tf.constant(-1, dtype) if name in view.labels else tf.zeros([], dtype)


def _map(data: Any, function: Callable[..., Any]) -> Any:
    return data.map(traced(function), tf.data.AUTOTUNE)


def _options(shared_out: bool) -> Any:
    options, policies = tf.data.Options(), tf.data.experimental.AutoShardPolicy
    # Never by file, which gives workers unequal steps.
    options.experimental_distribute.auto_shard_policy = (
        policies.OFF if shared_out else policies.DATA
    )
    return options
