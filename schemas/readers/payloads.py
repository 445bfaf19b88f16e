"""Serialized records from any storage, by rank or in runs, with their checksums checked."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import numpy.typing as npt

from .. import records
from ..errors import DamagedFile, DamagedShard
from ..storage import Location
from ..version import index
from .array_records import ArrayRecords
from .forks import safely
from .partition import Selection, cut

# A run is read in eighths, so that little is read past its end; but within these sizes.
_LEAST_READ, _LARGEST_READ = 16 << 10, 8 << 20


class Payloads:
    """Reads a selection's records. It is safe to share, fork or pickle."""

    def __init__(self, folder: Location, selection: Selection) -> None:
        self.folder, self.selection = folder, selection
        self._places: dict[str, npt.NDArray[np.int64]] = {}
        self._origins: dict[str, Any] = {}
        self._arrays = ArrayRecords(folder) if selection.container == "array_record" else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Payloads, (self.folder, self.selection)

    def at(self, rank: int) -> bytes:
        shard, place = self.selection.find(rank)
        if self._arrays:
            return next(self.run(shard, place, 1))
        offset, size = self._place(shard, place)
        if self.selection.is_compressed:
            return next(self.run(shard, offset, 1))
        name = self.selection.shards[shard]
        return _record(io.BytesIO(_read(self.folder / name, offset, offset + size)), name, offset)

    def within(self, ranks: range, needed: int | None = None) -> Iterator[bytes]:
        """`needed` says that the caller may well stop after so many, so it reads ahead less."""
        for shard, own in cut(self.selection.bounds, ranks):
            if (offset := self.selection.known_offset(own.start)) is None:
                offset, _ = self._place(*self.selection.find(own.start))
            yield from self.run(shard, offset, len(own), needed)

    def run(
        self, shard: int, offset: int, count: int, needed: int | None = None
    ) -> Iterator[bytes]:
        """`count` records from an offset of the index. gzip and zlib are read from the start."""
        name, zipped = self.selection.shards[shard], self.selection.is_compressed
        if self._arrays:
            yield from self._arrays.run(
                name, offset, count, lambda: self._index(shard)[:, 1], needed
            )
            return
        expected = min(count, needed or count) * self.selection.record_bytes + (
            offset if zipped else 0
        )
        ranges = _Ranges(self.folder / name, 0 if zipped else offset)
        step = expected * 9 // 8 if self.selection.pieces or needed else expected // 8
        stream: Any = io.BufferedReader(ranges, min(max(step, _LEAST_READ), _LARGEST_READ))
        if zipped:
            stream = records.decompressed(stream, self.selection.compression)
            records.skip_to(stream, name, offset)
        for _ in range(count):
            payload = _record(stream, name, offset)
            offset += len(payload) + records.FRAME_BYTES
            yield payload

    def origin(self, rank: int) -> index.Origin:
        shard, place = self.selection.find(rank)
        if (name := self.selection.shards[shard]) not in self._origins:
            self._origins[name] = safely(self.folder, index.read_all_origins, self.folder, name)
        table = self._origins[name]
        return index.Origin(table["source"][place].as_py(), table["line"][place].as_py())

    def _place(self, shard: int, place: int) -> tuple[int, int]:
        offset, size = self._index(shard)[place].tolist()
        return offset, size

    def _index(self, shard: int) -> npt.NDArray[np.int64]:
        if (name := self.selection.shards[shard]) not in self._places:
            file = self.folder / self.selection.indexes[shard][0]
            try:
                self._places[name] = self.selection.places(shard, _read(file))
            except FileNotFoundError:
                raise DamagedFile(file.path, "the file is missing") from None
        return self._places[name]


class _Ranges(io.RawIOBase):
    """Reads just what it is asked for, where a store's own reader would read far ahead."""

    def __init__(self, file: Location, position: int) -> None:
        self._file, self._position, self._ended = file, position, False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._ended:
            return 0
        # From one byte earlier, since a store refuses a range that starts at the end.
        back = min(1, self._position)
        data = _read(self._file, self._position - back, self._position + len(buffer))[back:]
        buffer[: len(data)] = data
        self._position, self._ended = self._position + len(data), len(data) < len(buffer)
        return len(data)


def _read(file: Location, start: int = 0, stop: int | None = None) -> bytes:
    return safely(file, file.read, start, stop)


def _record(stream: BinaryIO, shard: str, offset: int) -> bytes:
    payload = records.read_record(stream, shard, offset)
    if payload is None:
        raise DamagedShard(shard, offset, "the file ends before its last record")
    return payload
