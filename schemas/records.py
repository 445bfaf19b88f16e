"""TFRecord framing: `uint64 length | crc(length) | payload | crc(payload)`, little-endian."""

import contextlib
import functools
import gzip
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
        yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if compression == "gzip" else file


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
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DamagedShard(shard, offset, f"the gzip stream is broken ({error})") from error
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
