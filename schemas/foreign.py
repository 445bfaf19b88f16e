"""Reads TFRecord files that other tools wrote: they have no manifest, and may be damaged.

`Blocks` gives a file's content whatever its compression, and `salvage` reads every whole record of
that, going on past damage. What is found from a record's offset on depends only on the bytes from
there on. So a file can be cut at any offset that one pass gave, and its parts read apart.
"""

import copy
import itertools
import re
import struct
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal, Self

import google_crc32c
import numpy as np

from .records import FRAME_BYTES, HEADER, MAX_RECORD_BYTES, TRUSTED_BYTES, header, masked

Compression = Literal["none", "gzip", "zlib"]

_BLOCK_BYTES = 1 << 20
_TRAILER = struct.Struct("<I")
_PACKED_BYTES = 1 << 16  # inflated at once; after an error, these are gone over byte by byte
_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "zlib": zlib.MAX_WBITS}
_SEARCH_BYTES = 1 << 16  # searched at once for a header
_INNER_RECORDS = 1000  # passed over in search of the end of a record that itself holds records
# Text has none of these. It may have tabs, line ends and a terminal's escapes.
CONTROLS = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_NAME = re.compile(
    r"""(?isx)
    (?: (?:.*[._-])? tf_?records? | .*\.(?:tfrec|tfr|records?) ) (?: [._-]\d+ (?:-of-\d+)? )?
    | [^.]*-\d+-of-\d+
    """
)


def named_like_records(path: str) -> bool:
    """True of `a.tfrecord`, `a.record-00001-of-00004` and `train-00000-of-01024.gz`."""
    name = re.sub(r"(?i)\.(gz|gzip|zlib|zz|z)$", "", path.rpartition("/")[2])
    return bool(_NAME.fullmatch(name))


def is_header(data: bytes) -> bool:
    return len(data) == HEADER.size and data == header(int.from_bytes(data[:8], "little"))


def starts_with_record(file: BinaryIO) -> bool:
    return is_header(next(Blocks(file, compression_of(file)), b"")[: HEADER.size])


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


@dataclass(frozen=True)
class Fault:
    """Bytes that are not a whole record."""

    problem: str
    size: int


class _Window:
    """The content from some offset on. It holds only what was asked for and not yet released."""

    def __init__(self, blocks: Blocks, start: int, data: bytes = b"") -> None:
        self.blocks, self._start, self._data = blocks, start, data

    @property
    def end(self) -> int:
        return self._start + len(self._data)

    def take(self, start: int, size: int) -> bytes:
        """Up to `size` bytes. All before `start` is released."""
        at = start - self._start
        if at + size > len(self._data):
            parts, end = [self._data[at:]], self.end
            while end < start + size and (block := next(self.blocks, b"")):
                parts.append(block[max(0, start - end) :])
                end += len(block)
            self._data = b"".join(parts)
            self._start = end - len(self._data)
            at = start - self._start
        return self._data[at : at + size]

    def whole_records(self, offset: int) -> Generator[tuple[int, bytes], None, int]:
        """Yields those from here on that are already held, and returns where they end."""
        data, start, at = self._data, self._start, offset - self._start
        while (body := at + HEADER.size) <= len(data):
            length = HEADER.unpack_from(data, at)[0]
            if (stop := body + length) + 4 > len(data) or data[at:body] != header(length):
                break
            payload = data[body:stop]
            if _TRAILER.unpack_from(data, stop)[0] != masked(google_crc32c.value(payload)):
                break
            yield start + at, payload
            at = stop + 4
        return start + at

    def fork(self) -> "_Window":
        """For looking ahead without releasing anything here."""
        return _Window(self.blocks.fork(), self._start, self._data)


def salvage(blocks: Blocks, offset: int = 0) -> Iterator[tuple[int, bytes | Fault]]:
    """Each record's offset and checked payload, or the fault that is in its place."""
    window = _Window(blocks, offset)
    while head := window.take(offset, HEADER.size):
        if (after := (yield from window.whole_records(offset))) > offset:
            offset = after
            continue
        length = int.from_bytes(head[:8], "little")
        sound = length <= MAX_RECORD_BYTES and head == header(length)
        if sound and (length <= TRUSTED_BYTES or _holds(window.fork(), offset, length)):
            frame = window.take(offset, length + FRAME_BYTES)
            payload = frame[HEADER.size : -4]
            whole = len(frame) == length + FRAME_BYTES
            if whole and frame[-4:] == _trailer(google_crc32c.value(payload)):
                yield offset, payload
                offset += len(frame)
                continue
        fault = _measure(window, offset, head)
        if not window.take(offset + fault.size, 1) and blocks.broken:
            yield offset, Fault(blocks.broken, fault.size)
            return
        yield offset, fault
        offset += fault.size
    if blocks.broken:
        yield offset, Fault(blocks.broken, 0)


def _trailer(crc: int) -> bytes:
    return _TRAILER.pack(masked(crc))


def _holds(window: _Window, offset: int, length: int) -> bool:
    """Whether a payload of this length passes its checksum. It is never all in memory."""
    crc, start, stop = 0, offset + HEADER.size, offset + HEADER.size + length
    while start < stop and (block := window.take(start, min(_SEARCH_BYTES, stop - start))):
        crc, start = google_crc32c.extend(crc, block), start + len(block)
    return start == stop and window.take(stop, 4) == _trailer(crc)


def _measure(window: _Window, offset: int, head: bytes) -> Fault:
    """Says what is wrong at `offset`, and how far it is to the next record."""
    if len(head) < HEADER.size:
        return Fault("the file ends inside this record", len(head))
    length = int.from_bytes(head[:8], "little")
    if not is_header(head):
        size = _next_after_bad_length(window, offset) - offset
        problem = f"the record's length fails its checksum, and the next {size:,} bytes hold none"
        return Fault(problem + " that can be read", size)
    # Bytes may have been lost, so that the next record starts sooner than the length says.
    stop, ahead = offset + length + FRAME_BYTES, window.fork()
    last = ahead.take(stop - 1, 1 + HEADER.size) if length <= MAX_RECORD_BYTES else b""
    failed = "the record's content fails its checksum"
    if len(last) == 1 or is_header(last[1:]):
        return Fault(failed, _run_up_to(window, offset + HEADER.size, stop) - offset)
    size = min(stop, next(_starts(window.fork(), offset + HEADER.size, stop))) - offset
    if last:
        return Fault(failed, size)
    cut = "it is cut off, or its length is false"
    return Fault(f"the record claims {length:,} bytes and has {size - HEADER.size:,}: {cut}", size)


def _run_up_to(window: _Window, offset: int, stop: int) -> int:
    """Where a run of records starts that ends just at `stop`, as none inside a payload does."""
    first, end, heads = stop, offset - 1, window.fork()
    for start in _starts(window.fork(), offset, stop):
        if end <= start < stop:
            first = first if start == end else start
            end = start + int.from_bytes(heads.take(start, 8), "little") + FRAME_BYTES
    return first if end == stop else stop


def _next_after_bad_length(window: _Window, offset: int) -> int:
    """The next header; or a later one, if the payload up to that passes its checksum."""
    first = next(_starts(window.fork(), offset + 1))
    body, crc, done = window.fork(), 0, offset + HEADER.size
    limit = offset + TRUSTED_BYTES
    for start in itertools.islice(_starts(window.fork(), offset + 1, limit), _INNER_RECORDS):
        if done <= start - 4 < limit:
            crc, done = google_crc32c.extend(crc, body.take(done, start - 4 - done)), start - 4
            if body.take(done, 4) == _trailer(crc):
                return start
    return first


# A CRC is linear, so that of a length is the XOR of one entry for each of its low four bytes.
_ZERO_CRC = google_crc32c.value(bytes(8))
_BYTE_CRCS = np.array(
    [
        [google_crc32c.value((n << shift).to_bytes(8, "little")) ^ _ZERO_CRC for n in range(256)]
        for shift in (0, 8, 16, 24)
    ],
    np.uint32,
)


def _starts(window: _Window, offset: int, stop: float = np.inf) -> Iterator[int]:
    """The offset of each sound header, and last of the file's end or a place past `stop`."""
    while offset < stop:
        data = window.take(offset, _SEARCH_BYTES + HEADER.size - 1)
        if len(data) < HEADER.size:
            offset = window.end
            break
        words = np.ndarray((len(data) - 3,), "<u4", data, strides=(1,))  # one at every byte
        places = np.flatnonzero((words[4:-4] == 0) & (words[8:] != 0))
        crcs = np.full(len(places), _ZERO_CRC, np.uint32)
        for lane, table in enumerate(_BYTE_CRCS):
            crcs ^= table[np.frombuffer(data, np.uint8)[places + lane]]
        yield from (offset + at for at in places[masked(crcs) == words[places + 8]].tolist())
        offset += len(data) - HEADER.size + 1
    yield offset
