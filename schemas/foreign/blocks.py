"""A file's content in blocks of bounded size, whatever its compression."""

import copy
import zlib
from typing import BinaryIO, Literal, Self

from ..records import HEADER, header

Compression = Literal["none", "gzip", "zlib"]

_BLOCK_BYTES = 1 << 20
_PACKED_BYTES = 1 << 16  # inflated at once; after an error, these are gone over byte by byte
_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "zlib": zlib.MAX_WBITS}


def is_header(data: bytes) -> bool:
    return len(data) == HEADER.size and data == header(int.from_bytes(data[:8], "little"))


def compression_of(file: BinaryIO) -> Compression:
    """Detects the compression by the first bytes, not the name.

    A record's header is checked first, since its length can look like a gzip or zlib mark.
    """
    file.seek(0)
    head = file.read(4096)
    if is_header(head[: HEADER.size]):
        return "none"
    if head.startswith(b"\x1f\x8b\x08"):
        return "gzip"
    try:
        return "zlib" if zlib.decompressobj().decompress(head, HEADER.size) else "none"
    except zlib.error:
        return "none"


class Blocks:
    """Iterates over the content. If that ends early, `broken` then says why."""

    def __init__(
        self, file: BinaryIO, compression: Compression, start: int = 0, broken: str | None = None
    ) -> None:
        self.position, self.broken = start, broken  # the position is in the file as stored
        self._file, self._compression = file, compression
        self._inflater: zlib._Decompress | None = None
        self._pending = b""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        block = self._read(_BLOCK_BYTES) if self._compression == "none" else self._inflate()
        if not block:
            raise StopIteration
        return block

    def fork(self) -> Self:
        """A second reader from the same place."""
        twin = copy.copy(self)
        twin._inflater = self._inflater and self._inflater.copy()
        return twin

    def _read(self, size: int) -> bytes:
        self._file.seek(self.position)
        data = self._file.read(size)
        self.position += len(data)
        return data

    def _inflate(self) -> bytes:
        while not self.broken:
            packed = self._pending or self._read(_PACKED_BYTES)
            if self._inflater is None or self._inflater.eof:  # files are often joined with `cat`
                if not packed:
                    break
                self._inflater = zlib.decompressobj(_WINDOW_BITS[self._compression])
            before = self._inflater.copy()
            try:
                block = self._inflater.decompress(packed, _BLOCK_BYTES)
            except zlib.error:
                return self._up_to_error(before, packed)
            ended = self._inflater.eof
            self._pending = self._inflater.unused_data if ended else self._inflater.unconsumed_tail
            if block:
                return block
            if not packed and not ended:
                self.broken = f"the {self._compression} stream is cut off"
        return b""

    def _up_to_error(self, inflater: "zlib._Decompress", packed: bytes) -> bytes:
        """What inflates before the error, which zlib throws away with the rest of its call."""
        saved, left = [], self._file.seek(0, 2) - self.position + len(packed)
        try:
            for at in range(len(packed)):
                left -= 1
                saved.append(inflater.decompress(packed[at : at + 1]))
            reason = "invalid data"
        except zlib.error as error:
            reason = str(error).rpartition(": ")[2]
        lost = f", and the file's last {left:,} bytes cannot be read" if left else ""
        self.broken = f"the {self._compression} stream is broken ({reason}){lost}"
        return b"".join(saved)
