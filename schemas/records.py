"""TFRecord framing: `uint64 length | crc(length) | payload | crc(payload)`, little-endian."""

import contextlib
import functools
import gzip
import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import google_crc32c

from .errors import DamagedShard
from .storage import Location

HEADER = struct.Struct("<QI")
FRAME_BYTES = HEADER.size + 4
MAX_RECORD_BYTES = 2**31 - 1  # protobuf parses no more
TRUSTED_BYTES = 16 << 20  # the most that is allocated on a length field's word alone
_INFLATE_BYTES = 64 << 10  # taken from the file, or passed over, at once
_BROKEN = (EOFError, gzip.BadGzipFile, zlib.error)


def masked(crc: Any) -> Any:
    """TFRecord's masking of a CRC-32C, for an int or a uint32 array."""
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def unmasked(stored: Any) -> Any:
    """Undoes `masked`."""
    turned = (stored - 0xA282EAD8) & 0xFFFFFFFF
    return ((turned >> 17) | (turned << 15)) & 0xFFFFFFFF


@functools.lru_cache(maxsize=1 << 12)
def header(length: int) -> bytes:
    return HEADER.pack(length, masked(google_crc32c.value(length.to_bytes(8, "little"))))


@contextlib.contextmanager
def open_shard(shard: Location, compression: str) -> Iterator[BinaryIO]:
    """The shard's records as a stream. Offsets count its bytes, so before any compression."""
    with shard.open() as file:
        yield decompressed(file, compression)


def decompressed(file: BinaryIO, compression: str) -> BinaryIO:
    if compression == "gzip":
        return cast(BinaryIO, gzip.GzipFile(fileobj=file))
    return io.BufferedReader(_ZlibReader(file)) if compression == "zlib" else file


class _ZlibReader(io.RawIOBase):
    """A zlib stream's content. The standard library has such a reader only for gzip."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._inflater = file, zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while len(buffer) and not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(_INFLATE_BYTES)
            if data := self._inflater.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not packed and not self._inflater.eof:
                raise EOFError("the file ends before the stream does")
        return 0


def skip_to(stream: BinaryIO, shard: str, offset: int) -> None:
    """Reads a compressed shard from its start up to `offset`."""
    left = offset
    try:
        while left and (block := stream.read(min(left, _INFLATE_BYTES))):
            left -= len(block)
    except _BROKEN as error:
        raise _broken(stream, shard, offset, error) from error


def _broken(stream: BinaryIO, shard: str, offset: int, error: Exception) -> DamagedShard:
    compression = "gzip" if isinstance(stream, gzip.GzipFile) else "zlib"
    return DamagedShard(shard, offset, f"the {compression} stream is broken ({error})")


def read_record(stream: BinaryIO, shard: str, offset: int) -> bytes | None:
    """The payload at the stream's position, which is `offset`; None at the end.

    Raises DamagedShard unless both checksums hold.
    """
    try:
        head = stream.read(HEADER.size)
        if not head:
            return None
        if len(head) < HEADER.size:
            raise DamagedShard(shard, offset, "the file ends inside this record")
        length, _ = HEADER.unpack(head)
        if head != header(length) or length > MAX_RECORD_BYTES:
            raise DamagedShard(shard, offset, "the record's length fails its checksum")
        payload, tail = _read_what_there_is(stream, length), stream.read(4)
    except _BROKEN as error:
        raise _broken(stream, shard, offset, error) from error
    if len(tail) < 4:
        raise DamagedShard(shard, offset, "the file ends inside this record")
    if int.from_bytes(tail, "little") != masked(google_crc32c.value(payload)):
        raise DamagedShard(shard, offset, "the record's content fails its checksum")
    return payload


def _read_what_there_is(stream: BinaryIO, length: int) -> bytes:
    """Reads in blocks, since `stream.read(length)` would allocate all that a false length says."""
    if length <= TRUSTED_BYTES:
        return stream.read(length)
    blocks = []
    while length and (block := stream.read(min(length, TRUSTED_BYTES))):
        blocks.append(block)
        length -= len(block)
    return b"".join(blocks)


def read_shard(shard: Location, compression: str) -> Iterator[bytes]:
    """Every payload of a shard, checked."""
    with open_shard(shard, compression) as stream:
        offset = 0
        while (payload := read_record(stream, shard.name, offset)) is not None:
            offset += len(payload) + FRAME_BYTES
            yield payload
