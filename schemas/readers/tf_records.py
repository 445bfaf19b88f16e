"""A worker's serialized records in one epoch, as a tf.data.Dataset."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ..errors import DatasetError
from .partition import Selection, Share, Splits, cut, select

_SHUFFLE_BYTES = 256 << 20  # shards are shuffled already, so a window is enough
_BUFFER_BYTES = 256 << 10  # TensorFlow's default, and so the most that is read past a share
# Handed from thread to thread at once. Larger records gain nothing by it.
_AHEAD_BYTES, _AHEAD_RECORDS = 256 << 10, 64
EPOCHS = 1 << 31

# No tensor steers a Python branch in the reader, so AutoGraph would only cost time.
traced: Callable[[Callable[..., Any]], Any] = tf.autograph.experimental.do_not_convert


class Files:
    """A version's folder, through TensorFlow's own file systems."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def select(self, spec: dict[str, Any], splits: Splits, shuffle: bool) -> Selection:
        return select(spec, splits, shuffle)

    def read(self, name: str) -> bytes:
        with tf.io.gfile.GFile(f"{self._folder}/{name}", "rb") as file:
            return bytes(file.read())

    def records(self, selection: Selection, spans: Any, to_the_end: bool) -> Any:
        """The records of each row of (shard, offset, count). `to_the_end`: each ends its shard."""
        if selection.container != "tfrecord":
            raise DatasetError(
                "TensorFlow cannot open ArrayRecord shards. Read them with Shardsmith's .tf(), "
                "without stream=False; or with Grain or TFDS."
            )
        paths = tf.constant([f"{self._folder}/{name}" for name in selection.shards])

        def opened(spans: Any) -> Any:
            records = tf.raw_ops.TFRecordDatasetV2(  # tf.data.TFRecordDataset takes no offset
                filenames=tf.gather(paths, spans[..., 0]),
                compression_type=selection.compression.upper() if selection.is_compressed else "",
                buffer_size=_BUFFER_BYTES,
                byte_offsets=spans[..., 1],
            )
            # This op states its type wrongly, and TensorFlow would warn. A reshape hides the type.
            return _strings(tf.reshape(records, []))

        if to_the_end:  # each further step costs small records a tenth of their time
            return opened(spans)
        limited = traced(lambda span: opened(span).take(span[2]))
        return tf.data.Dataset.from_tensor_slices(spans).flat_map(limited)


def block_reader(
    files: Files, selection: Selection, share: Share, block: int, shuffle: bool, seed: int | None
) -> Callable[[Any, Any], Any]:
    """From an epoch, and how many of its records to skip, to the others in vectors of `block`.

    Each vector comes after its first record's place in the epoch. Any padding comes last.
    """
    if not share.length:
        nothing = tf.data.Dataset.from_tensors(tf.constant([], tf.string)).take(0).enumerate()
        return lambda number, skipped: nothing
    spans = _span_planner(files, selection, share)
    to_the_end = share.size > 0 and share.stop in selection.bounds and not share.dropped
    to_the_end &= not selection.pieces
    if shuffle and seed is None and share.dropped:
        seed = tf.random.uniform([], 0, 1 << 62, tf.int64)

    def one_epoch(number: Any, skipped: Any) -> Any:
        plan, first = spans(number)
        if shuffle:
            stream = number % EPOCHS * EPOCHS + share.start
            key = tf.stack([tf.cast(0 if seed is None else seed, tf.int64), stream])
            draws = tf.random.stateless_uniform([tf.shape(plan)[0] + 2], key, 1, 1 << 62, tf.int64)
            plan = tf.gather(plan, tf.argsort(draws[2:]))
        data = files.records(selection, plan, to_the_end)
        if shuffle:
            window = max(2, min(share.size, _SHUFFLE_BYTES // selection.record_bytes))
            if (ahead := _AHEAD_BYTES // selection.record_bytes) >= _AHEAD_RECORDS:
                data = data.batch(ahead).prefetch(2).unbatch()  # so another thread reads the files
            data = _shuffled(data, window, draws[0], draws[1])
        if share.padding:
            copies = traced(lambda one: tf.data.Dataset.from_tensors(one).repeat(share.padding))
            data = data.concatenate(files.records(selection, first, False).flat_map(copies))
        if tf.is_tensor(skipped):
            data = data.skip(skipped)
        places = tf.data.Dataset.range(skipped, 1 << 62, block)
        return tf.data.Dataset.zip(places, data.batch(block))

    return one_epoch


def counted(share: Share, block: int, place: Any, records: Any) -> Any:
    """Asserts that the block is full. A shard that is cut between records gives no error."""
    full = tf.size(records, tf.int64) == tf.minimum(share.length - place, block)
    problem = "A shard does not hold the records that were written. Run `shardsmith verify`."
    with tf.control_dependencies([tf.raw_ops.Assert(condition=full, data=[problem])]):
        return tf.identity(records)


def _span_planner(files: Files, selection: Selection, share: Share) -> Callable[[Any], Any]:
    """From an epoch to rows of (shard, offset, count): all that it reads, and its first record."""

    @functools.lru_cache(maxsize=1)
    def places(shard: int) -> Any:
        return selection.places(shard, files.read(selection.indexes[shard][0]))

    def offset(rank: int) -> int:
        shard, place = selection.find(rank)
        known = selection.known_offset(rank)
        return int(places(shard)[place, 0]) if known is None else known

    parts = [
        (shard, offset(ranks.start), ranks.start, min(ranks.stop, share.stop))
        for shard, ranks in cut(selection.bounds, share.owned)
    ]
    gaps = [(g.start, g.stop, offset(g.stop) if g.stop < share.stop else 0) for g in share.gaps()]

    def spans(epoch: Any) -> Any:
        shards, offsets, starts, stops = tf.unstack(tf.constant(parts, tf.int64), axis=1)
        leave, resume, resume_offset = tf.unstack(tf.constant(gaps, tf.int64)[epoch % len(gaps)])
        before = [shards, offsets, tf.minimum(stops, leave) - starts]
        later = tf.where(resume > starts, resume_offset, offsets)
        after = [shards, later, stops - tf.maximum(starts, resume)]
        plan = tf.concat([tf.stack(before, axis=1), tf.stack(after, axis=1)], axis=0)
        return tf.boolean_mask(plan, plan[:, 2] > 0), tf.constant([(*parts[0][:2], 1)], tf.int64)

    return spans


def _shuffled(records: Any, window: int, seed: Any, seed2: Any) -> Any:
    """Like Dataset.shuffle, but without the global seed, which a resumed job may not share."""
    shuffled = tf.raw_ops.ShuffleDataset(
        input_dataset=tf.data.experimental.to_variant(records),
        buffer_size=window,
        seed=seed,
        seed2=seed2,
        output_types=[tf.string],
        output_shapes=[[]],
        reshuffle_each_iteration=False,
    )
    return _strings(shuffled)


def _strings(variant: Any) -> Any:
    return tf.data.experimental.from_variant(variant, tf.TensorSpec([], tf.string))
