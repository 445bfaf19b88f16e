"""Chooses the epoch that each pass over a tf.data.Dataset reads, and where in it a pass starts.

tf.data starts each pass afresh, so a counter outside the dataset numbers them. No checkpoint holds
that counter. So the data gets a `repeat` of its own, which keeps the epoch inside the iterator; and
for a `repeat` after other steps, a pass that was restored sets the counter when it ends.

Where neither can be exact, a stateful function makes TensorFlow refuse the checkpoint. It forgets a
step once the next has read it to its end, unless that next one only maps, counts or prefetches. So
no other kind of step may follow the stateful one.
"""

import operator
import secrets
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from .partition import Start
from .tf_records import EPOCHS, traced

# From an epoch, and the records to skip at its start, to its batches.
EpochReader = Callable[[Any, Any], Any]

_ABANDONED = (
    "The pass that began at start_step was not read to its end, so the rest of its epoch would be "
    "lost. Keras's fit does that when it takes a batch to build the model. Use `data.repeat()` "
    "with steps_per_epoch=, since each of its iterators begins at start_step."
)


def same_passes(read_epoch: EpochReader, batches: int, options: Any) -> Any:
    """For data that is the same in every epoch."""
    data = tf.data.Dataset.range(1).flat_map(traced(lambda number: read_epoch(number, 0)))
    return _checkpointable(_finished(_asserted(data, batches), options))


def random_passes(read_epoch: EpochReader, batches: int, options: Any) -> Any:
    """For a shuffle with no seed. Any epoch will do, and the dataset can leave this process."""
    numbers = tf.data.Dataset.random(rerandomize_each_iteration=True).take(1)
    data = numbers.flat_map(traced(lambda number: read_epoch(number, 0)))
    return _checkpointable(_finished(_asserted(data, batches), options))


class CountedPasses:
    """Each pass is the next epoch. `batches` are those of a whole one."""

    def __init__(
        self, read_epoch: EpochReader, batches: int, options: Any, start: Start, batch_size: int
    ) -> None:
        self._read_epoch, self._batches, self._options = read_epoch, batches, options
        self._start, self._batch_size = start, batch_size
        self._passes = _counter(start.epoch)
        self._token = tf.constant(secrets.randbits(62), tf.int64)  # a restored pass has another
        self._given: Any = _counter(0) if start.skipped else None  # batches, over all passes

    def dataset(self, is_repeatable: bool) -> Any:
        """`is_repeatable` says that another process would get the same epochs."""
        once = tf.data.Dataset.range(1)
        if is_repeatable and not self._start.skipped:
            numbers = once.map(traced(lambda _: (self._passes.get_next(), self._token)))
            data = _asserted(numbers.flat_map(traced(self._restorable_pass)), self._batches)
            data = _checkpointable(data.with_options(self._options))
        else:
            data = self._sized(once.flat_map(traced(self._next_pass)), 1)
        if is_repeatable:
            data.repeat = self.repeat
        return data

    def repeat(self, count: Any = None, name: str | None = None) -> Any:
        """As `Dataset.repeat`, and a checkpoint of its iterator is exact."""
        count = -1 if count is None else operator.index(count)
        if count < 0 and self._start.is_pinned:  # Keras may take a batch, and then start again
            numbers = tf.data.Dataset.range(self._start.epoch, EPOCHS)
        else:
            turns = tf.data.Dataset.range(EPOCHS if count < 0 else count)
            numbers = turns.scan(tf.constant(-1, tf.int64), traced(self._advance))
        data = numbers.flat_map(traced(self._epoch), name=name)
        if count >= 0:
            return _checkpointable(self._sized(data, count))
        endless = _asserted(data, tf.data.INFINITE_CARDINALITY)
        return _checkpointable(_finished(endless, self._options))

    def _epoch(self, number: Any) -> Any:
        start = self._start
        skipped = start.skipped and tf.cast(number == start.epoch, tf.int64) * start.skipped
        batches = self._batches - skipped // self._batch_size
        return _asserted(self._read_epoch(number, skipped), batches)

    def _restorable_pass(self, number: Any, token: Any) -> Any:
        """It prefetches before its end, so that a checkpoint of its last batch has the end too."""
        batches = self._read_epoch(number, 0).prefetch(tf.data.AUTOTUNE)

        def end(_: Any) -> Any:
            last = tf.where(token == self._token, number, -1)
            (last,) = tf.while_loop(
                traced(lambda last: last < number),
                traced(lambda _: [self._passes.get_next()]),
                [last],
            )
            return batches.take(tf.minimum(last, 0))

        return batches.concatenate(tf.data.Dataset.range(1).flat_map(traced(end)))

    def _next_pass(self, _: Any) -> Any:
        start, number = self._start, self._passes.get_next()
        if not start.skipped:
            return self._read_epoch(number, 0)
        first_batches = tf.constant(self._batches - start.skipped // self._batch_size, tf.int64)
        given = tf.cond(number == start.epoch, lambda: first_batches, self._given.get_next)
        is_whole = given >= first_batches
        with tf.control_dependencies([tf.raw_ops.Assert(condition=is_whole, data=[_ABANDONED])]):
            number = tf.identity(number)
        return self._epoch(number)

    def _advance(self, last: Any, _: Any) -> Any:
        drawn = self._passes.get_next()  # every time, so that a later iterator goes on from here
        number = tf.where(last < 0, drawn, last + 1)
        return number, number

    def _sized(self, data: Any, epochs: int) -> Any:
        """Gives the data the length of whole epochs, even if its first is short."""
        if not self._start.skipped:
            return _finished(_asserted(data, epochs * self._batches), self._options)

        def tallied(*batch: Any) -> Any:
            with tf.control_dependencies([self._given.get_next()]):
                return tf.nest.map_structure(tf.identity, batch if len(batch) > 1 else batch[0])

        # With a short length or none, Keras would cut every later epoch as short as the first.
        # An empty dataset that is repeated counts as endless, and yet ends.
        data = data.concatenate(data.take(0).repeat()).take(epochs * self._batches)
        return _finished(data.map(traced(tallied)), self._options)


def _counter(first: int) -> Any:
    """Dropping a pass cancels the iterators that it is drawing from, which would end a prefetch's
    thread for good. So this one has no prefetch, and no thread at all."""
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.inject_prefetch = False
    with tf.device("CPU:0"):  # an iterator, since a strategy would mirror a variable
        return iter(tf.data.Dataset.range(first, 1 << 62).with_options(options))


def _asserted(data: Any, batches: Any) -> Any:
    return data.apply(tf.data.experimental.assert_cardinality(batches))


def _finished(data: Any, options: Any) -> Any:
    return data.prefetch(tf.data.AUTOTUNE).with_options(options)


def _checkpointable(data: Any) -> Any:
    """For data whose iterator holds all that decides its batches."""
    options = tf.data.Options()
    options.experimental_external_state_policy = tf.data.experimental.ExternalStatePolicy.IGNORE
    return data.with_options(options)
