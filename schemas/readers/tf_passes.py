"""Chooses the epoch that each pass over a tf.data.Dataset reads, and where in it a pass starts.

tf.data starts each pass afresh, so a counter outside the dataset numbers them. No checkpoint holds
that counter. Data that depends on it therefore refuses to be checkpointed, and gets a `repeat` of
its own, which keeps the epoch inside the iterator.
"""

import operator
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from .partition import Start
from .tf_records import EPOCHS, traced

# From an epoch, and the records to skip at its start, to its batches.
EpochReader = Callable[[Any, Any], Any]


def same_passes(read_epoch: EpochReader, batches: int, options: Any) -> Any:
    """For data that is the same in every epoch."""
    data = tf.data.Dataset.range(1).flat_map(traced(lambda number: read_epoch(number, 0)))
    return _finished(_asserted(data, batches), options, allows_checkpoints=True)


def random_passes(read_epoch: EpochReader, batches: int, options: Any) -> Any:
    """For a shuffle with no seed. Any epoch will do, and the dataset can leave this process."""
    numbers = tf.data.Dataset.random(rerandomize_each_iteration=True).take(1)
    data = numbers.flat_map(traced(lambda number: read_epoch(_stateful(number), 0)))
    return _finished(_asserted(data, batches), options, allows_checkpoints=False)


def counted_passes(
    read_epoch: EpochReader,
    batches: int,
    options: Any,
    *,
    batch_size: int,
    start: Start,
    is_repeatable: bool,
) -> Any:
    """Each pass is the next epoch. `batches` are those of a whole one.

    `is_repeatable` says that another process would get the same epochs.
    """
    with tf.device("CPU:0"):  # an iterator counts, since a strategy would mirror a variable
        counter = iter(tf.data.Dataset.range(start.epoch, EPOCHS))

    def checked_epoch(number: Any) -> Any:
        skipped = start.skipped and tf.cast(number == start.epoch, tf.int64) * start.skipped
        return _asserted(read_epoch(number, skipped), batches - skipped // batch_size)

    def advance(last: Any, _: Any) -> Any:
        drawn = counter.get_next()  # every time, so that a later iterator goes on from here
        number = tf.where(last < 0, drawn, last + 1)
        return number, number

    def repeat(count: Any = None, name: str | None = None) -> Any:
        """As `Dataset.repeat`, and a checkpoint of its iterator is exact."""
        count = -1 if count is None else operator.index(count)
        if count < 0 and start.is_pinned:  # Keras may take a batch, and then start again
            numbers = tf.data.Dataset.range(start.epoch, EPOCHS)
        else:
            turns = tf.data.Dataset.range(EPOCHS if count < 0 else count)
            numbers = turns.scan(tf.constant(-1, tf.int64), traced(advance))
        data = numbers.flat_map(traced(checked_epoch), name=name)
        if count < 0:
            data = _asserted(data, tf.data.INFINITE_CARDINALITY)
        else:
            data = (_declared if start.skipped else _asserted)(data, count * batches)
        return _finished(data, options, allows_checkpoints=True)

    once = tf.data.Dataset.range(1)
    if start.skipped:
        data = _declared(
            once.flat_map(traced(lambda _: checked_epoch(counter.get_next()))), batches
        )
        data = data.map(traced(lambda *batch: _stateful(batch if len(batch) > 1 else batch[0])))
    else:
        data = _asserted(
            once.flat_map(traced(lambda _: read_epoch(counter.get_next(), 0))), batches
        )
    data = _finished(data, options, allows_checkpoints=False)
    if is_repeatable:
        data.repeat = repeat
    return data


def _asserted(data: Any, batches: Any) -> Any:
    return data.apply(tf.data.experimental.assert_cardinality(batches))


def _declared(data: Any, batches: int) -> Any:
    """Gives data whose first pass is short the length of a whole one.

    Keras would take a short or an unknown length for that of every epoch. An empty dataset that is
    repeated counts as endless, and yet ends.
    """
    return data.concatenate(data.take(0).repeat()).take(batches)


def _stateful(value: Any) -> Any:
    """The value, in a function that TensorFlow will not checkpoint.

    That function must be in the last step that has one. Earlier steps are dropped once they end,
    and a checkpoint of an epoch's last batches would then pass.
    """
    draw = tf.raw_ops.RandomUniform(shape=tf.zeros([0], tf.int32), dtype=tf.float32, seed=1)
    with tf.control_dependencies([draw]):
        return tf.nest.map_structure(tf.identity, value)


def _finished(data: Any, options: Any, allows_checkpoints: bool) -> Any:
    data = data.prefetch(tf.data.AUTOTUNE).with_options(options)
    if not allows_checkpoints:  # with no policy, only a checkpoint refuses a stateful function
        return data
    lenient = tf.data.Options()
    lenient.experimental_external_state_policy = tf.data.experimental.ExternalStatePolicy.IGNORE
    return data.with_options(lenient)
