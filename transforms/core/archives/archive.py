"""One open archive. Its index, and what must be unpacked, are staged once for all workers."""

import contextvars
import functools
import io
import shutil
import threading
import time
from dataclasses import dataclass
from typing import IO, Any, BinaryIO, cast

import xxhash

from schemas.errors import escaped
from schemas.impostors import HEAD_BYTES, impostor
from schemas.storage import Entry, InputChanged, Location

from .. import staging, work_sizes
from ..errors import InvalidInput
from . import tars, zips
from .index import Index, Member, damaged
from .names import is_tar_name

_COPIES = contextvars.ContextVar[Location]("copies")
_OPENING = threading.RLock()
_FRESH_SECONDS = 5  # for which the storage is not asked again if an archive has changed


def keep_copies_in(folder: Location) -> None:
    """Says where the build that this thread works for stages what it takes from archives."""
    _COPIES.set(folder)


def entry_of(file: Location) -> Entry | None:
    """`file.stat()` as it was a moment ago, since every use of a member needs it."""
    return _recent_entry(file, moment())


def moment() -> object:
    """A key for what may be remembered of archives. It changes with the build, and with time."""
    copies = _COPIES.get(None)
    return copies and copies.path, time.monotonic() // _FRESH_SECONDS


@functools.lru_cache(maxsize=256)
def _recent_entry(file: Location, moment: object) -> Entry | None:
    return file.stat()


@dataclass(frozen=True)
class Archive:
    file: Location
    entry: Entry
    index: Index
    content: Location  # the file, or a compressed tar's plain copy
    copies: Location

    @functools.cached_property
    def is_tar(self) -> bool:
        return is_tar_name(self.file.path)

    def entry_of(self, member: Member, path: str) -> Entry:
        # A zip's checksum keeps a member's place in the image cache when the zip is made anew.
        stamp = self.entry.stamp if self.is_tar else f"crc {member.checksum:08x}"
        return Entry(path, member.size, stamp, self.entry.modified)

    def read(self, member: Member, start: int = 0, stop: int | None = None) -> bytes:
        stop = member.size if stop is None else min(stop, member.size)
        is_whole = (start, stop) == (0, member.size)
        if is_whole or not (self.is_tar or is_large(member)):
            try:
                data = (tars.read if self.is_tar else zips.read)(self.content, member)
            except InvalidInput:
                self.require_unchanged()
                raise
            return data if is_whole else data[start:stop]
        if start >= stop:
            return b""
        if member.method and not start and not self._copy(member).stat():
            with self.open(member) as file:
                return file.read(stop)
        place, offset = self.place_of(member)
        return place.read(offset + start, offset + stop)

    def read_into(self, member: Member, buffer: memoryview) -> None:
        """All of the member."""
        if self.is_tar:
            tars.read_into(self.content, member, buffer)
        else:
            buffer[:] = self.read(member)

    def open(self, member: Member) -> BinaryIO:
        if not is_large(member):
            return io.BytesIO(self.read(member))
        return cast(BinaryIO, io.BufferedReader(_Reader(self, member)))

    def prepare(self, member: Member) -> None:
        """Checks a zip's large member, which will be read in parts, and unpacks it if need be."""
        if member.method:
            self.place_of(member)
        elif not self.is_tar:
            with self.open(member) as file:
                while file.read(work_sizes.PIECE_BYTES):
                    pass

    def place_of(self, member: Member) -> tuple[Location, int]:
        """A file that holds the member's plain bytes, and their offset in it."""
        if not member.method:
            offset = member.offset if self.is_tar else zips.data_offset(self.file, member)
            return self.content, offset
        if not (copy := self._copy(member)).stat():
            with self.open(member) as file, copy.writer(durable=False) as sink:
                shutil.copyfileobj(file, sink, work_sizes.PIECE_BYTES)
        return copy, 0

    def is_unpacked(self, member: Member) -> bool:
        return self.is_tar or bool(member.method and self._copy(member).stat())

    def require_unchanged(self) -> None:
        now = self.file.stat()
        if now is None or now.state != self.entry.state:
            raise InputChanged(self.file.path)

    def _copy(self, member: Member) -> Location:
        return self.copies / str(member.offset)  # never by its name


def is_large(member: Member) -> bool:
    return member.size > work_sizes.WHOLE_MEMBER_BYTES


def opened(file: Location, may_be_stale: bool = False) -> Archive:
    # A zip's checksums show a change. A tar on a disk could be changed in place.
    is_exposed = not (may_be_stale or file.is_remote) and is_tar_name(file.path[-8:])
    if (entry := file.stat() if is_exposed else entry_of(file)) is None:
        raise InputChanged(file.path)
    with _OPENING:
        return _opened(file, entry, _COPIES.get())


@functools.lru_cache(maxsize=32)
def _opened(file: Location, entry: Entry, folder: Location) -> Archive:
    key = f"{file.path}\0{entry.state}".encode(errors="surrogateescape")
    copies = folder / xxhash.xxh3_128_hexdigest(key)
    staged, plain = copies / "index", copies / "tar"
    if staged.stat():
        content = plain if plain.stat() else file
        return Archive(file, entry, Index(staging.read_table(staged)), content, copies)
    try:
        head, content = file.read(0, HEAD_BYTES) if entry.size else b"", file
    except PermissionError:
        raise InvalidInput(f"{escaped(file.path)} may not be read. Allow it.") from None
    if found := impostor(head):
        raise InvalidInput(f"{escaped(file.path)} is {found}.")
    if not is_tar_name(file.path):
        members = zips.members(file, entry.size)
    else:
        if compression := tars.compression_of(head):
            tars.unpack(file, entry.size, compression, content := plain)
        members = tars.members(content, file)
    archive = Archive(file, entry, Index.of(members, file), content, copies)
    archive.require_unchanged()
    staging.write_table(staged, archive.index.table)
    return archive


class _Reader(io.RawIOBase):
    """Streams a zip's member until the first seek, and from then on reads where its bytes lie."""

    def __init__(self, archive: Archive, member: Member) -> None:
        self._archive, self._member, self._position, self._streamed = archive, member, 0, 0
        self._file: BinaryIO | None = None
        self._stream: IO[bytes] | None = None
        self._offset = 0
        if not archive.is_unpacked(member):
            self._file = archive.file.open()
            with zips.explained(archive.file):
                self._stream = zips.stream(self._file, member)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._member.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (size := min(len(buffer), self._member.size - self._position)) <= 0:
            return 0
        if self._stream and self._streamed == self._position:
            with zips.explained(self._archive.file):
                data = self._stream.read(size)
            self._streamed += len(data)
        else:
            if self._stream or not self._file:
                self._let_go()
                place, self._offset = self._archive.place_of(self._member)
                self._file = place.open()
            self._file.seek(self._offset + self._position)
            data = self._file.read(size)
        if len(data) < size:
            raise damaged(self._archive.file, "a member is shorter than its list says")
        buffer[:size] = data
        self._position += size
        return size

    def close(self) -> None:
        self._let_go()
        super().close()

    def _let_go(self) -> None:
        if self._file:
            self._file.close()
        self._file = self._stream = None
