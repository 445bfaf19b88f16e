"""Lets a step on Flink take and give any amount of data, by holding it on the worker's disk.

In a batch job, a bundle is all of one task's share. Beam's Java side sends its input without
waiting for the worker, and takes none of its output until it has ended. With Beam's own queues, a
share of some hundred MB would overflow Java's memory, or wait for ever.
"""

import collections
import functools
import os
import queue
import tempfile
import threading
from typing import IO, Any

MESSAGE_BYTES = 256 << 10  # Java queues 100 of them. One ends with the element that passes this
HELD_BYTES = 16 << 20  # in memory, by one queue


class SpillingQueue:
    """Takes the place of Beam's queue of messages. It never blocks a writer."""

    def __init__(self) -> None:
        self._entries: queue.SimpleQueue[tuple[Any, int, int | None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._held = self._spilled = self._end = 0

    @functools.cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.TemporaryFile(buffering=0)

    def put(self, message: Any, size: int, timeout: float | None = None) -> None:
        with self._lock:
            if not size or self._held + size <= HELD_BYTES:
                self._held += size
                self._entries.put((message, size, None))
                return
            content, start = memoryview(message.SerializeToString()), self._end
            while content:
                written = os.pwrite(self._file.fileno(), content, self._end)
                content, self._end = content[written:], self._end + written
            self._spilled += 1
            self._entries.put((type(message), self._end - start, start))

    def get(self, timeout: float | None = None) -> Any:
        message, size, start = self._entries.get(timeout=timeout)
        content = None if start is None else os.pread(self._file.fileno(), size, start)
        with self._lock:
            if content is None:
                self._held -= size
                return message
            self._spilled -= 1
            if not self._spilled:
                self._end = self._file.truncate(0)
        return message.FromString(content)


class _Outgoing(SpillingQueue):
    """Beam pairs each of these messages with its size."""

    def put(self, message: Any, size: int, timeout: float | None = None) -> None:
        super().put(message[0], size)

    def get(self, timeout: float | None = None) -> Any:
        message = super().get(timeout)
        return message, message.ByteSize()


def spill_queues() -> None:
    """Changes Beam's worker in this process, which has no public way to do so."""
    from apache_beam.runners.worker import data_plane

    usual = data_plane._DEFAULT_SIZE_FLUSH_THRESHOLD
    data_plane._DEFAULT_SIZE_FLUSH_THRESHOLD = MESSAGE_BYTES
    size_based = data_plane.SizeBasedBufferingClosableOutputStream
    for stream in size_based, data_plane.TimeBasedBufferingClosableOutputStream:
        defaults = stream.__init__.__defaults__
        stream.__init__.__defaults__ = tuple(MESSAGE_BYTES if x == usual else x for x in defaults)
    begin = data_plane._GrpcDataChannel.__init__
    start = data_plane._GrpcDataChannel._start_send_forwarder

    def begin_with_ours(channel: Any, *arguments: Any, **named: Any) -> None:
        begin(channel, *arguments, **named)
        channel._received = collections.defaultdict(SpillingQueue)

    def start_with_ours(channel: Any) -> None:
        channel._pending_send = _Outgoing()
        start(channel)

    data_plane._GrpcDataChannel.__init__ = begin_with_ours
    data_plane._GrpcDataChannel._start_send_forwarder = start_with_ours
