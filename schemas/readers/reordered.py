"""Gives a selection's serialized records in another order than the stored one.

Small records, compressed shards and stores are slow to read out of order. So the shards are read
once, in sequence, into a temporary file, and the records are taken from that.
"""

import contextlib
import itertools
import mmap
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt

from ..errors import DatasetError
from ..version.index import Origin
from .partition import Selection, cut
from .payloads import Payloads

Ranks = npt.NDArray[np.int64]

_OPENED_BYTES = 16 << 10  # from here, copying a record costs more than opening its shard
_WRITTEN_BYTES = 1 << 20
_LISTED_RECORDS = 1 << 14  # whose places are held as Python numbers at once


@dataclass(frozen=True)
class Permutation(Selection):
    """The records of some shards as if they were one, in which a record's offset is its rank."""

    stored_ranks: Ranks = field(kw_only=True, compare=False)

    def known_offset(self, rank: int) -> int:
        return rank

    def stored_rank(self, rank: int) -> int:
        return int(self.stored_ranks[rank])


class Reordered:
    """As `Payloads`, with record i being the stored record `stored_ranks[i]`.

    Only the ranks in `owned` can be read. Forked processes share the temporary file; one that
    unpickles this makes its own. The file has no name, so it never outlives them.
    """

    def __init__(self, stored: Payloads, stored_ranks: Ranks, owned: range) -> None:
        self._stored, self._owned, self.folder = stored, owned, stored.folder
        own = stored.selection
        self.selection = Permutation(
            names=own.names,
            shards=("",),
            bounds=(0, own.num_records),
            indexes=(),
            num_bytes=own.num_bytes,
            compression="none",
            stored_ranks=stored_ranks,
        )
        self._copy = None
        if not seeks_cheaply(stored) or own.record_bytes < _OPENED_BYTES:
            self._copy, self._places = _copied(stored, stored_ranks[owned.start : owned.stop])

    def __reduce__(self) -> tuple[Any, ...]:
        return Reordered, (self._stored, self.selection.stored_ranks, self._owned)

    def at(self, rank: int) -> bytes:
        if self._copy is None:
            return self._stored.at(self.selection.stored_rank(rank))
        start, stop = self._places[self._owned.index(rank)].tolist()
        return self._copy[start:stop]

    def within(self, ranks: range) -> Iterator[bytes]:
        if self._copy is None:
            yield from map(self.at, ranks)
            return
        for at in range(0, len(ranks), _LISTED_RECORDS):
            some = ranks[at : at + _LISTED_RECORDS]
            first, last = self._owned.index(some[0]), self._owned.index(some[-1])
            for start, stop in self._places[first : last + 1].tolist():
                yield self._copy[start:stop]

    def origin(self, rank: int) -> Origin:
        return self._stored.origin(self.selection.stored_rank(rank))


def seeks_cheaply(stored: Payloads) -> bool:
    """Whether the shards are plain ones on a disk."""
    own = stored.selection
    return own.container == "tfrecord" and not (own.is_compressed or stored.folder.is_remote)


def _copied(stored: Payloads, ranks: Ranks) -> tuple[mmap.mmap, Ranks]:
    """A temporary file with these records, and where each starts and stops in it."""
    selection, by_rank = stored.selection, np.argsort(ranks)
    is_wanted = np.zeros(selection.num_records, bool)
    is_wanted[ranks] = True
    sizes = np.empty(len(ranks), np.int64)
    with _room_for_copy():
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    with file:
        pending = bytearray()

        def flush() -> None:
            with _room_for_copy():
                while pending:
                    del pending[: file.write(pending)]

        spans = (span for _, span in cut(selection.bounds, range(selection.num_records)))
        payloads = itertools.chain.from_iterable(
            itertools.compress(stored.within(span), wanted.tobytes())
            for span in spans
            if (wanted := is_wanted[span.start : span.stop]).any()
        )
        for number, payload in enumerate(payloads):
            sizes[number] = len(payload)
            pending += payload
            if len(pending) >= _WRITTEN_BYTES:
                flush()
        pending += b"\0"  # an empty file cannot be mapped
        flush()
        copy = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    places = np.empty((len(ranks), 2), np.int64)
    places[by_rank, 1] = stops = np.cumsum(sizes)
    places[by_rank, 0] = stops - sizes
    return copy, places


@contextlib.contextmanager
def _room_for_copy() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatasetError(
            f'order="input" copies the records to a temporary file, which failed: {error}. Set '
            "TMPDIR to a folder with room for the split, or read it in stored order with ids=."
        ) from error
