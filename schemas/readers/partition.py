"""Chooses the records to read: the shards of some splits, and then one worker's share of them.

A record's rank is its place in those shards. Of n records and W workers, worker i owns the ranks
`i*n//W` up to `(i+1)*n//W`, in every epoch. So workers never overlap, even if they disagree on the
seed or the epoch. Dropping or padding then gives each the same number of steps.

Shards that were appended night by night each hold one day. To shuffle those, ranks run through
pieces of the shards, in a fixed order that spreads each shard evenly.
"""

import bisect
import dataclasses
import hashlib
import io
import itertools
import operator
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from ..errors import DamagedFile, DatasetError, listed, quoted, suggestion

Splits = str | Iterable[str]
Remainder = Literal["keep", "drop", "pad"]

# The dropped run takes this many places before it repeats. Each needs an offset from the index.
_GAPS = 256
_GOLDEN = 0.6180339887498949  # its multiples lie evenly between whole numbers


@dataclass(frozen=True)
class Selection:
    """The shards of one or several splits, in order; or, if it has `pieces`, pieces of them."""

    names: tuple[str, ...]
    shards: tuple[str, ...]
    bounds: tuple[int, ...]  # the rank at which each shard starts, and then the total
    indexes: tuple[tuple[str, str], ...]  # each shard's index file, and its SHA-256
    num_bytes: int
    compression: str
    # Of each one's first record: its place in its shard, its offset, and its rank in stored order.
    pieces: tuple[tuple[int, int, int], ...] = ()
    container: str = "tfrecord"

    @property
    def is_compressed(self) -> bool:
        """Whether a shard can only be read from its start."""
        return self.compression != "none" and self.container == "tfrecord"

    @property
    def num_records(self) -> int:
        return self.bounds[-1]

    @property
    def record_bytes(self) -> int:
        """The mean size on disk."""
        return max(1, self.num_bytes // self.num_records)

    def find(self, rank: int) -> tuple[int, int]:
        """Returns the shard that holds the record, and the record's place in it."""
        shard = bisect.bisect_right(self.bounds, rank) - 1
        return shard, rank - self.bounds[shard] + (self.pieces[shard][0] if self.pieces else 0)

    def known_offset(self, rank: int) -> int | None:
        """The record's offset, if that needs no index."""
        shard, _ = self.find(rank)
        if rank != self.bounds[shard]:
            return None
        return self.pieces[shard][1] if self.pieces else 0

    def stored_rank(self, rank: int) -> int:
        if not self.pieces:
            return rank
        shard, _ = self.find(rank)
        return self.pieces[shard][2] + rank - self.bounds[shard]

    def places(self, shard: int, index: bytes) -> npt.NDArray[np.int64]:
        """Each record's offset and size, from the content of the shard's index."""
        name, sha256 = self.indexes[shard]
        if hashlib.sha256(index).hexdigest() != sha256:  # it could lead to other, whole records
            raise DamagedFile(name, "its SHA-256 is not the manifest's")
        return np.loadtxt(io.BytesIO(index), dtype=np.int64, ndmin=2)


def select(spec: dict[str, Any], splits: Splits, shuffle: bool = False) -> Selection:
    """Returns the shards of `splits`: a name, names joined by "+", or a list of names."""
    names = tuple(map(str.strip, splits.split("+")) if isinstance(splits, str) else splits)
    known = spec["splits"]
    for name in names:
        if name not in known:
            raise DatasetError(
                f"The dataset has no split {quoted(name)}.{suggestion(name, known)} "
                f"It has: {listed(known)}."
            )
    if not names or len(set(names)) < len(names):
        raise DatasetError(f"Name each split to read once. There are: {listed(known)}.")

    def joined(key: str) -> tuple[Any, ...]:
        return tuple(item for name in names for item in known[name][key])

    selection = Selection(
        names,
        joined("shards"),
        (0, *itertools.accumulate(joined("shard_records"))),
        joined("indexes"),
        sum(known[name]["num_bytes"] for name in names),
        spec["compression"],
        container=spec.get("container", "tfrecord"),
    )
    is_appended = "shard_pieces" in known[names[0]]
    return _mixed(selection, joined("shard_pieces")) if shuffle and is_appended else selection


def _mixed(stored: Selection, offsets: Sequence[Sequence[int]]) -> Selection:
    """`offsets` are those of each shard's pieces."""
    found = []
    for shard, own in enumerate(offsets):
        first, records = stored.bounds[shard], stored.bounds[shard + 1] - stored.bounds[shard]
        for number, offset in enumerate(own):
            start, stop = (n * records // len(own) for n in (number, number + 1))
            turn = (number + shard * _GOLDEN % 1) / len(own)
            found.append((turn, shard, stop - start, (start, offset, first + start)))
    _, shards, sizes, pieces = zip(*sorted(found), strict=True)
    return dataclasses.replace(
        stored,
        shards=tuple(stored.shards[shard] for shard in shards),
        bounds=(0, *itertools.accumulate(sizes)),
        indexes=tuple(stored.indexes[shard] for shard in shards),
        pieces=pieces,
    )


@dataclass(frozen=True)
class Share:
    """A worker's ranks, and how many records it gives in an epoch."""

    start: int
    stop: int
    length: int
    steps: int
    remainder: Remainder
    of_worker: bool  # False if no `worker` was given, so that a framework may divide it further
    step: int  # the records that it gives in a step
    idles: bool = False  # under a strategy, some replicas get no batch in an epoch's last step

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def owned(self) -> range:
        """The ranks that it may read. An empty share pads with one."""
        return range(self.start, max(self.stop, self.start + 1))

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
        sizes = num_records // count, -(-num_records // count)  # a share is one of these
        batches = {-(-size * replicas // step) for size in sizes}
        idles = hasattr(worker, "input_pipeline_id") and batches != {steps * replicas}
        return Share(start, stop, stop - start, steps, remainder, worker is not None, step, idles)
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
    return Share(start, stop, steps * step, steps, remainder, worker is not None, step)


@dataclass(frozen=True)
class Start:
    """Where the first pass begins."""

    epoch: int
    skipped: int  # of the worker's records in that epoch: always whole steps
    is_pinned: bool  # whether `start_step` was given


def start_of(share: Share, epoch: int, start_step: int | None, lacks_seed: bool) -> Start:
    """Returns the place of step `start_step`, of a run that began with `epoch`."""
    epoch = whole_number("epoch", epoch, 0)
    if start_step is None:
        return Start(epoch, 0, is_pinned=False)
    start_step = whole_number("start_step", start_step, 0)
    if lacks_seed:
        raise DatasetError(
            "A shuffle with no seed has another order in each run, so it cannot resume at "
            "start_step. Give seed=, the same in the first run and in each that resumes it."
        )
    epochs, steps = divmod(start_step, max(1, share.steps))
    if epochs and share.idles:
        raise DatasetError(
            'With remainder="keep", some replicas get no batch in an epoch\'s last step, so '
            f"start_step={start_step} has no one place after the first epoch. Train with "
            'remainder="drop" or "pad", or give epoch= and count start_step from its start.'
        )
    return Start(epoch + epochs, steps * share.step, is_pinned=True)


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
