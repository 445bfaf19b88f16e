"""Which records a worker reads, so that every worker takes the same number of steps.

Of n records and W workers, worker i owns the ranks `i*n//W` up to `(i+1)*n//W`, in every epoch. So
workers never overlap, even if they disagree on the seed or the epoch.
"""

import bisect
import operator
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import DatasetError

Remainder = Literal["keep", "drop", "pad"]

# The dropped run takes this many places before it repeats. Each needs an offset from the index.
_GAPS = 256


@dataclass(frozen=True)
class Share:
    """A worker's ranks, and how many records it gives in an epoch."""

    start: int
    stop: int
    length: int
    steps: int
    remainder: Remainder
    of_worker: bool  # False if no `worker` was given, so that a framework may divide it further

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def dropped(self) -> int:
        return max(0, self.size - self.length)

    @property
    def padding(self) -> int:
        return max(0, self.length - self.size)

    def gaps(self) -> list[range]:
        """The ranks that successive epochs leave out, in a cycle."""
        if not self.dropped:
            return [range(self.stop, self.stop)]
        firsts = range(self.start, self.stop, self.dropped)[:_GAPS]
        ends = (min(first + self.dropped, self.stop) for first in firsts)
        return [range(end - self.dropped, end) for end in ends]

    def ranks(self, epoch: int) -> tuple[range, range]:
        """What the epoch reads: the ranks before its gap, and those after."""
        gaps = self.gaps()
        gap = gaps[epoch % len(gaps)]
        return range(self.start, gap.start), range(gap.stop, self.stop)


def share_of(
    num_records: int,
    worker: Any = None,
    batch_size: int | None = None,
    shuffle: bool = False,
    remainder: Remainder | None = None,
) -> Share:
    """Returns the share of `worker`: `(index, count)` or a `tf.distribute.InputContext`."""
    index, count, replicas = _place(worker)
    if remainder is None:
        remainder = "keep" if worker is None else "drop" if shuffle else "pad"
    step = replicas * (1 if batch_size is None else whole_number("batch_size", batch_size, 1))
    start, stop = index * num_records // count, (index + 1) * num_records // count
    if remainder == "keep":
        steps = -((start - stop) // step)
        return Share(start, stop, stop - start, steps, remainder, worker is not None)
    if remainder not in ("drop", "pad"):
        raise DatasetError(f'remainder is "keep", "drop" or "pad", not {remainder!r}.')
    in_all = count * step
    steps = num_records // in_all if remainder == "drop" else -(-num_records // in_all)
    if not steps:
        raise DatasetError(
            f"One step takes {in_all:,} records over all workers, and there are only "
            f"{num_records:,}, so all would be dropped. "
            'Lower batch_size, or give remainder="pad".'
        )
    return Share(start, stop, steps * step, steps, remainder, worker is not None)


def shared_seed() -> int:
    """Returns the seed for one of several processes that gave neither `seed` nor `worker`.

    If each had an order of its own and then kept its part, some records would never be read.
    """
    warnings.warn(
        "This process is one of several, so shuffle uses seed=0, as the others must too. Give "
        "every process the same seed, or give each its share with worker=. For all the records in "
        'an order of its own, give worker=(0, 1), remainder="keep".',
        stacklevel=2,
    )
    return 0


def cut(bounds: Sequence[int], ranks: range) -> Iterator[tuple[int, range]]:
    """Each shard that holds some of the ranks, and which. Shard i starts at `bounds[i]`."""
    start = ranks.start
    while start < ranks.stop:
        shard = bisect.bisect_right(bounds, start) - 1
        stop = min(ranks.stop, bounds[shard + 1])
        yield shard, range(start, stop)
        start = stop


def whole_number(name: str, value: Any, least: int) -> int:
    if not hasattr(value, "__index__") or operator.index(value) < least:
        raise DatasetError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return operator.index(value)


def _place(worker: Any) -> tuple[int, int, int]:
    """The worker's index, the number of workers, and the batches that each takes in a step."""
    if worker is None:
        return 0, 1, 1
    if hasattr(worker, "input_pipeline_id"):
        count = worker.num_input_pipelines
        return worker.input_pipeline_id, count, max(1, worker.num_replicas_in_sync // count)
    try:
        index, count = map(operator.index, worker)
    except (TypeError, ValueError):
        index = count = 0
    if not 0 <= index < count:
        raise DatasetError(
            "worker must be (index, count) with 0 <= index < count, or a "
            f"tf.distribute.InputContext, not {worker!r}."
        )
    return index, count, 1
