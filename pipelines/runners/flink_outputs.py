"""Lets a step on Flink give any amount of output, by holding it on the worker's disk.

In a batch job, a bundle is all of one task's share, and Beam's Java side takes none of its output
until it has ended. Meanwhile that side queues 100 messages, and Python's a few hundred MB. So a
large share would overflow the Java heap, or wait for ever.
"""

import os
import queue
import tempfile
import threading
from typing import Any

MESSAGE_BYTES = 256 << 10  # a message ends with the element that passes this
HELD_BYTES = 16 << 20  # in memory


class SpillingQueue:
    """Takes the place of Beam's queue of messages with their sizes. It never blocks a writer."""

    def __init__(self) -> None:
        self._entries: queue.SimpleQueue[tuple[Any, int, tuple[int, int] | None]] = (
            queue.SimpleQueue()
        )
        self._lock, self._file = threading.Lock(), tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._held = self._spilled = self._end = 0

    def put(self, item: tuple[Any, int], size: int) -> None:
        message, _ = item
        with self._lock:
            if not size or self._held + size <= HELD_BYTES:
                self._held += size
                self._entries.put((message, size, None))
                return
            content = memoryview(message.SerializeToString())
            place = self._end, len(content)
            while content:
                written = os.pwrite(self._file.fileno(), content, self._end)
                content, self._end = content[written:], self._end + written
            self._spilled += 1
            self._entries.put((type(message), size, place))

    def get(self) -> tuple[Any, int]:
        message, size, place = self._entries.get()
        with self._lock:
            if place is None:
                self._held -= size
                return message, size
            content = os.pread(self._file.fileno(), place[1], place[0])
            self._spilled -= 1
            if not self._spilled:
                self._end = self._file.truncate(0)
        return message.FromString(content), size


def spill_outputs() -> None:
    """Changes Beam's worker in this process, which has no public way to do so."""
    from apache_beam.runners.worker import data_plane

    usual = data_plane._DEFAULT_SIZE_FLUSH_THRESHOLD
    data_plane._DEFAULT_SIZE_FLUSH_THRESHOLD = MESSAGE_BYTES
    size_based = data_plane.SizeBasedBufferingClosableOutputStream
    for stream in size_based, data_plane.TimeBasedBufferingClosableOutputStream:
        defaults = stream.__init__.__defaults__
        stream.__init__.__defaults__ = tuple(MESSAGE_BYTES if x == usual else x for x in defaults)
    start = data_plane._GrpcDataChannel._start_send_forwarder

    def start_with_ours(channel: Any) -> None:
        channel._pending_send = SpillingQueue()
        start(channel)

    data_plane._GrpcDataChannel._start_send_forwarder = start_with_ours
