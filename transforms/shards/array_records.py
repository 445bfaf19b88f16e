"""Writes framed records as an ArrayRecord file, for Grain and TFDS."""

import contextlib
import itertools
import os
import tempfile
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from schemas import records
from schemas.readers.array_records import BLOCK_BYTES, FIRST_RECORD, library
from schemas.storage import Location

from ..core.arrow import Array, buffers

# A record in each chunk, which is what random access needs.
_OPTIONS = {"none": "group_size:1,uncompressed", "zstd": "group_size:1,zstd:3"}
# Of the Riegeli format: each block starts with a header, which may fall within a chunk.
_BLOCK_HEADER, _CHUNK_HEADER = 24, 40
_USABLE = BLOCK_BYTES - _BLOCK_HEADER


class ArrayRecordFile:
    """The library writes only to a path, so a shard is first made in a temporary file."""

    def __init__(self, path: str, compression: str) -> None:
        self.path, self._count = path, 0
        self._writer: Any = library().ArrayRecordWriter(path, _OPTIONS[compression])

    def write(self, frames: pa.Array) -> None:
        bounds, data = buffers(frames)
        view, head = data.data, records.HEADER.size
        tail = records.FRAME_BYTES - head
        with self._as_os_errors():
            for start, stop in itertools.pairwise(bounds.tolist()):
                self._writer.write(bytes(view[start + head : stop - tail]))
        self._count += len(frames)

    def finish(self) -> Array:
        """Completes the file, and returns what each record takes in it."""
        with self._as_os_errors():
            self._writer.close()
        with open(self.path, "rb") as file:
            return np.fromiter(_chunk_sizes(file), np.int64, self._count)

    @contextlib.contextmanager
    def _as_os_errors(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:  # such as a full disk
            raise OSError(f"{self.path} could not be written: {error}") from None


@contextlib.contextmanager
def temporary_file(staging: Location, compression: str) -> Iterator[ArrayRecordFile]:
    """It lies in the staging if that is on a disk, and otherwise in TMPDIR."""
    folder = None if staging.is_remote else staging.path
    with tempfile.TemporaryDirectory(prefix="shardsmith-", dir=folder) as own:
        yield ArrayRecordFile(os.path.join(own, "shard"), compression)


def _chunk_sizes(file: BinaryIO) -> Iterator[int]:
    """Walks the chunks' headers, since the library does not tell where it put a record."""
    start = FIRST_RECORD
    while True:
        file.seek(start)
        head = file.read(_CHUNK_HEADER + _BLOCK_HEADER)
        if (boundary := -start % BLOCK_BYTES) < _CHUNK_HEADER:
            head = head[:boundary] + head[boundary + _BLOCK_HEADER :]
        if head[24:32] != b"r\1\0\0\0\0\0\0":  # the chunk's type, and its number of records
            raise AssertionError(f"The ArrayRecord file has no chunk of one record at {start}.")
        size = _CHUNK_HEADER + int.from_bytes(head[8:16], "little")
        size += (size + (start + _USABLE - 1) % BLOCK_BYTES) // _USABLE * _BLOCK_HEADER
        start += size
        yield size
