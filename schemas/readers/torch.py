"""Reads a worker's share of a split as a PyTorch dataset, without TensorFlow."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeVar

import numpy as np
import numpy.typing as npt
import torch
from torch.utils import data

from ..dtypes import numpy_dtype
from ..errors import DatasetError
from ..fields import Field
from ..storage import overlapped
from ..version.index import Origin
from .numpy import Record, decode_view, rank_of
from .objects import object_fill
from .partition import Share, cut, shared_seed, start_of, whole_number
from .payloads import Payloads
from .reordered import Reordered
from .view import VALID, View

T = TypeVar("T")

POSITION = "_position"
SHUFFLE_BYTES = 64 << 20  # in each of a loader's processes; shards are shuffled already
_UNEVEN = (
    "The records differ in shape, so they cannot be batched. For images, give resize=; for audio "
    "and lists, use `collate_padded`."
)
_HELD_BYTES = 150  # what Python adds to each record in that window


@dataclass(frozen=True)
class Decoder:
    """Turns a serialized record into an item of the dataset."""

    view: View
    transform: Callable[[Record], Any] | None
    masks: bool
    positions: bool
    stored: Payloads  # in the order that positions count in

    def __post_init__(self) -> None:
        if self.masks:
            self.view.claim(VALID, "the mask of padded records")
        if self.positions:
            self.view.claim(POSITION, "each record's position")

    def __call__(self, payload: bytes, rank: int, valid: bool) -> Any:
        view, record = self.view, decode_view(payload, self.view)
        for field in view.fields:
            name, present = field.name, record[field.name] is not None
            if field.optional:
                record[f"{name}_present"] = present
            if not present:
                record[name] = _fill(view, field)
            if name in view.with_gaps:
                record[f"{name}_present"] = ~np.isnan(record[name]) & present
                record[name] = np.where(np.isnan(record[name]), 0, record[name])
        record = view.unpack(record, list)
        record |= {VALID: valid} if self.masks else {}
        record |= {POSITION: rank} if self.positions else {}
        record, ids = view.take_ids({name: _tensor(value) for name, value in record.items()})
        if self.transform:
            record = self.transform(record)
        return view.beside(view.arrange(record, torch.Tensor.float), ids)


class _Epochs:
    """The epoch, seed and length, which the map-style and iterable datasets share."""

    def __init__(
        self,
        payloads: Payloads | Reordered,
        decoder: Decoder,
        share: Share,
        *,
        batch_size: int | None,
        shuffle: bool,
        seed: int | None,
        epoch: int,
        start_step: int | None,
    ) -> None:
        self._start = start_of(share, epoch, start_step, shuffle and seed is None)
        if self._start.is_pinned:
            _check_steps_are_known(share, batch_size)
        self._payloads, self._decoder, self._share = payloads, decoder, share
        self._batch_size, self._shuffle = batch_size or 1, shuffle
        self._own_order = shuffle and seed is None and not share.of_worker
        if shuffle and seed is None:
            seed = int(torch.randint(1 << 62, ()))
        self._seed = (seed or 0) % 2**64
        self._agree_on_order()
        # In shared memory, so that a loader's persistent processes see it change.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()
        self.set_epoch(self._start.epoch)

    def __len__(self) -> int:
        self._agree_on_order()  # a sampler asks, and the process group may have started by then
        return self._share.length - self._skipped()

    @property
    def epoch(self) -> int:
        """The epoch that a pass reads. At first, it is the one that `start_step` lies in."""
        return int(self._epoch)

    def set_epoch(self, epoch: int) -> None:
        """Call it before each pass. It picks the order, and the remainder that is dropped."""
        epoch, first = whole_number("epoch", epoch, 0), self._start.epoch
        if self._start.is_pinned and epoch < first:
            raise DatasetError(
                f"start_step lies in epoch {first}, so epoch {epoch} would be read again. "
                "Start the loop there: `for epoch in range(data.epoch, epochs)`."
            )
        self._epoch.fill_(epoch)

    @staticmethod
    def collate(items: list[Any]) -> Any:
        """A loader's `collate_fn` that pads each image's objects to the most in the batch."""
        first = items[0]
        if isinstance(first, tuple):
            return tuple(_Epochs.collate(list(own)) for own in zip(*items, strict=True))
        if isinstance(first, torch.Tensor) and any(one.shape != first.shape for one in items):
            raise DatasetError(_UNEVEN)
        if not isinstance(first, dict):
            return data.default_collate(items)
        if "boxes" not in first or "labels" not in first:
            return {name: _Epochs.collate([item[name] for item in items]) for name in first}
        pad = torch.nn.utils.rnn.pad_sequence
        return {part: pad([one[part] for one in items], True, object_fill(part)) for part in first}

    def collate_padded(self, items: list[Any]) -> Any:
        """As `collate`, and pads clips and lists at their ends, as `.tf(varying="pad")` does."""
        view = self._decoder.view
        if not view.ids:
            return _padded(items, view, None)
        records, ids = map(list, zip(*items, strict=True))
        return _padded(records, view, None), data.default_collate(ids)

    def origin(self, position: SupportsIndex) -> Origin:
        """The input file and line of the record with this `_position`."""
        return self._decoder.stored.origin(rank_of(position, self._payloads.selection.num_records))

    def _skipped(self) -> int:
        """How many of this epoch's records come before `start_step`."""
        start = self._start
        return start.skipped if start.skipped and self.epoch == start.epoch else 0

    def _item(self, payload: bytes, rank: int, valid: bool) -> Any:
        return self._decoder(payload, self._payloads.selection.stored_rank(rank), valid)

    def _agree_on_order(self) -> None:
        """Gives every rank one seed, since a DistributedSampler assumes a shared order."""
        if self._own_order and _world_size() > 1:
            self._seed, self._own_order = shared_seed(), False

    def _random(self, epoch: int, part: int = 0) -> np.random.Generator:
        return np.random.default_rng([self._seed, epoch, self._share.start, part])


class IndexedShare(_Epochs, data.Dataset):  # type: ignore[misc]
    """Map-style: item i is the epoch's record i, so a loader needs no sampler."""

    _order: tuple[tuple[int, int], npt.NDArray[np.int64]] | None = None

    def __getitem__(self, item: SupportsIndex) -> Any:
        return self.__getitems__([item])[0]

    def __getitems__(self, items: Iterable[SupportsIndex]) -> list[Any]:
        share, skipped, length = self._share, self._skipped(), len(self)
        places = [skipped + rank_of(item, length) for item in items]
        ranks = [self._rank(place) if place < share.size else share.start for place in places]
        is_remote = isinstance(self._payloads, Payloads) and self._payloads.folder.is_remote
        payloads = overlapped(self._payloads.at, ranks, is_remote)
        return list(map(self._item, payloads, ranks, (place < share.size for place in places)))

    def _rank(self, place: int) -> int:
        epoch = int(self._epoch)
        if self._order is None or self._order[0] != (self._seed, epoch):
            ranks = np.concatenate([np.arange(r.start, r.stop) for r in self._share.ranks(epoch)])
            if self._shuffle:
                self._random(epoch).shuffle(ranks)
            self._order = (self._seed, epoch), ranks
        return int(self._order[1][place])


class StreamedShare(_Epochs, data.IterableDataset):  # type: ignore[misc]
    """Iterable: each of a loader's processes reads its own run of whole batches, in sequence."""

    def __iter__(self) -> Iterator[Any]:
        loader, share, epoch = data.get_worker_info(), self._share, int(self._epoch)
        process, parts = (loader.id, loader.num_workers) if loader else (0, 1)
        self._agree_on_order()
        size = self._batch_size
        batches = -(-share.length // size)
        part, done = _resumed_part(batches, parts, self._skipped() // size, process)
        start, stop = (n * batches // parts * size for n in (part, part + 1))
        resume = start + done * size
        if resume == stop:
            return
        if not self._shuffle:  # so what comes before need not be read
            start = resume
        before, after = share.ranks(epoch)
        mine = before[start:stop], after[max(0, start - len(before)) : max(0, stop - len(before))]
        spans = [span for ranks in mine for _, span in cut(self._payloads.selection.bounds, ranks)]
        if self._shuffle:
            random = self._random(epoch, part)
            spans = [spans[place] for place in random.permutation(len(spans))]
        found: Iterator[tuple[bytes, int]] = itertools.chain.from_iterable(
            zip(self._payloads.within(span), span, strict=True) for span in spans
        )
        if self._shuffle:
            window = max(2, SHUFFLE_BYTES // (self._payloads.selection.record_bytes + _HELD_BYTES))
            found = _shuffled(found, window, random)
        for payload, rank in itertools.islice(found, resume - start, None):
            yield self._item(payload, rank, True)
        if padding := range(max(resume, share.size), min(stop, share.length)):
            payload = self._payloads.at(share.start)
            yield from (self._item(payload, share.start, False) for _ in padding)


def _resumed_part(batches: int, parts: int, done: int, process: int) -> tuple[int, int]:
    """The part that a loader's process reads after `done` batches, and how many of those it gave.

    A loader takes a batch from each process in turn, and passes over those that have ended. It
    always starts with process 0, so that one gets the part whose turn it is.
    """
    least = batches // parts
    sizes = [(n + 1) * batches // parts - n * batches // parts for n in range(parts)]
    if not done or done < least * parts:
        rounds, turn = divmod(done, parts)
    else:
        rounds, turn = least, [n for n in range(parts) if sizes[n] > least][done - least * parts]
    part = (turn + process) % parts
    return part, min(sizes[part], rounds + (part < turn))


def _check_steps_are_known(share: Share, batch_size: int | None) -> None:
    if batch_size is None:
        raise DatasetError(
            "start_step counts batches, so it needs the loader's batch_size. Give batch_size=, "
            "or batch_size=1 if a step takes one record."
        )
    if not share.of_worker and _world_size() > 1:
        raise DatasetError(
            "This process is one of several, and start_step cannot know how a sampler divides the "
            "records. Give worker=(rank, world_size) and no sampler. For all the records in each "
            'process, give worker=(0, 1), remainder="keep".'
        )


def _padded(items: list[Any], view: View, name: str | None) -> Any:
    """`name` is the feature that the items are values of, if that is known."""
    first = items[0]
    if isinstance(first, tuple):  # the inputs, the targets and any weights
        names = None, view.targets[0] if view.targets else None, None
        parts = zip(zip(*items, strict=True), names, strict=False)
        return tuple(_padded(list(own), view, name) for own, name in parts)
    if isinstance(first, dict) and "boxes" not in first:
        stored = {new: old for old, new in view.renamed.items()}
        batch = {k: _padded([one[k] for one in items], view, stored.get(k, k)) for k in first}
        for field in () if view.supervised else view.fields:
            if None in view.shape(field) and isinstance(first.get(field.name), torch.Tensor):
                shapes = torch.tensor([one[field.name].shape for one in items])
                batch.setdefault(f"{field.name}_shape", shapes)
        return batch
    if isinstance(first, torch.Tensor) and first.ndim:
        if any(one.shape[1:] != first.shape[1:] for one in items):
            raise DatasetError(_UNEVEN)
        return torch.nn.utils.rnn.pad_sequence(items, True, -1 if name in view.labels else 0)
    return _Epochs.collate(items)


def _world_size() -> int:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return int(torch.distributed.get_world_size())
    return int(os.environ.get("WORLD_SIZE") or 1)  # which torchrun sets


def _shuffled(items: Iterator[T], size: int, random: np.random.Generator) -> Iterator[T]:
    window = list(itertools.islice(items, size))
    for item in items:
        place = random.integers(size)
        yield window[place]
        window[place] = item
    yield from (window[place] for place in random.permutation(len(window)))


def _fill(view: View, field: Field) -> Any:
    shape = view.missing_shape(field)
    if view.is_encoded(field) or field.dtype in ("string", "bytes"):
        return np.full(shape, "" if field.dtype == "string" else b"", object)[()]
    dtype = "float32" if field.name in view.multi_hot else field.dtype
    return np.full(shape, field.fill, numpy_dtype(dtype))


def _tensor(value: Any) -> Any:
    """Text stays as it is, since PyTorch has no tensors of it."""
    if isinstance(value, str | bytes):
        return value
    if isinstance(value, dict):
        return {part: _tensor(values) for part, values in value.items()}
    array = np.asarray(value)
    if array.dtype == object:
        return array.tolist()
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array if array.flags.writeable else array.copy())
