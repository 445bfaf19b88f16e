"""Reads ArrayRecord shards from any storage. The library checks the hashes of each record.

In their index, an offset is a record's number, and a size is what the record takes in the file.
The library opens only local files. So a store's shard is read through a sparse temporary file of
the same size, into which its footer and the wanted records are fetched.
"""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from ..errors import DamagedShard, DatasetError
from ..storage import Location
from .forks import safely

FIRST_RECORD = 64  # bytes into the file, after its signature
BLOCK_BYTES = 1 << 16  # a file is made of such blocks, and the last says where the footer is

# No threads and no reading ahead: a fork loses the first, and the second would meet the holes.
_OPTIONS = "readahead_buffer_size:0,max_parallelism:0,footer_prefetch_bytes:0"
_BUFFER_BYTES = 4 << 10
_OPEN_SHARDS = 128  # well within a process's open files. To open one is to parse its footer
_FETCH_BYTES = 8 << 20  # in one request
_FETCHED_BYTES = 64 << 20  # of records, kept in all temporary files together

Sizes = Callable[[], npt.NDArray[np.int64]]  # gives those of a shard's index


class UnreadableShard(DamagedShard):
    """No later record of the shard can be found either."""


def library() -> Any:
    try:
        from array_record.python import array_record_module
    except ImportError:
        raise DatasetError(
            "ArrayRecord shards need Shardsmith's array_record extra: pip install array-record"
        ) from None
    return array_record_module


class ArrayRecords:
    """A version's shards. It keeps the latest open, and each process opens its own."""

    def __init__(self, folder: Location) -> None:
        library()
        self._folder = folder
        self._by_process: dict[int, tuple[threading.Lock, dict[str, _Shard]]] = {}

    def run(
        self, name: str, first: int, count: int, sizes: Sizes, needed: int | None = None
    ) -> Iterator[bytes]:
        """`count` records from the number `first`. A store is asked for `needed` at a time."""
        stop = first + count
        while first < stop:
            shard = self._opened(name, first, sizes)
            ready = shard.fetch(first, min(stop, first + (needed or count)))
            yield from map(shard.read, range(first, ready))
            first = ready

    def _opened(self, name: str, number: int, sizes: Sizes) -> "_Shard":
        lock, shards = self._by_process.setdefault(os.getpid(), (threading.Lock(), {}))
        with lock:
            while self._folder.is_remote and _are_too_large(shards):
                del shards[next(iter(shards))]
            shard = shards.get(name)
        if shard is None or shard.has_failed:
            file = self._folder / name
            shard = _StoreShard(file, number, sizes) if file.is_remote else _Shard(file, number)
        with lock:
            shards.pop(name, None)
            shards[name] = shard
            if len(shards) > _OPEN_SHARDS:
                del shards[next(iter(shards))]  # it closes once no run is reading it
        return shard


class _Shard:
    """An open shard on a disk."""

    fetched = 0

    def __init__(self, file: Location, number: int) -> None:
        """`number` is the record that an error will name."""
        _size_of(file)
        self._open(file, file.path, number)

    def _open(self, file: Location, path: str, number: int) -> None:
        self._file, self._lock, self.has_failed = file, threading.Lock(), False
        self._reader = library().ArrayRecordReader(
            path, _OPTIONS, file_reader_buffer_size=_BUFFER_BYTES
        )
        if not self._reader.ok():
            try:
                self._reader.close()  # which alone tells why
            except RuntimeError as error:
                raise UnreadableShard(file.name, number, _problem("footer", error)) from None

    def fetch(self, first: int, stop: int) -> int:
        """Makes some of these records ready to read, and returns where those end."""
        return stop

    def read(self, number: int) -> bytes:
        with self._lock:
            try:
                self._reader.seek(number)
                payload: bytes = self._reader.read()
            except IndexError:
                problem = "the file ends before its last record"
                raise UnreadableShard(self._file.name, number, problem) from None
            except RuntimeError as error:
                self.has_failed = True
                raise DamagedShard(self._file.name, number, _problem("record", error)) from None
        return payload


class _StoreShard(_Shard):
    """An open shard on an object store."""

    def __init__(self, file: Location, number: int, sizes: Sizes) -> None:
        size = _size_of(file)
        self._bounds = FIRST_RECORD + np.append(0, np.cumsum(sizes()))
        self._file = file
        self._copy, path = tempfile.mkstemp(prefix="shardsmith-")
        weakref.finalize(self, os.close, self._copy)
        try:
            os.ftruncate(self._copy, size)
            self._bring(max(0, min(int(self._bounds[-1]), size - BLOCK_BYTES)), size)
            self._open(file, path, number)
        finally:
            os.unlink(path)  # so that nothing is left, however the process ends

    def fetch(self, first: int, stop: int) -> int:
        start = int(self._bounds[first])
        within = int(np.searchsorted(self._bounds, start + _FETCH_BYTES, "right")) - 1
        stop = max(first + 1, min(stop, within))
        self._bring(start, end := int(self._bounds[stop]))
        self.fetched += max(end - start, _BUFFER_BYTES)  # a disk gives whole pages
        return stop

    def _bring(self, start: int, stop: int) -> None:
        for at in range(start, stop, _FETCH_BYTES):
            end = min(stop, at + _FETCH_BYTES)
            data = memoryview(safely(self._file, self._file.read, at, end))
            while data:
                written = os.pwrite(self._copy, data, at)
                data, at = data[written:], at + written


def _are_too_large(shards: dict[str, _Shard]) -> bool:
    return sum(shard.fetched for shard in shards.values()) > _FETCHED_BYTES


def _size_of(file: Location) -> int:
    if (entry := safely(file, file.stat)) is None:
        raise FileNotFoundError(f"{file} is missing.")
    return entry.size


def _problem(what: str, error: RuntimeError) -> str:
    return f"the {what} cannot be read ({error})"
