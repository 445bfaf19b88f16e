"""A file or folder within an archive, as a Location that can only be read."""

import errno
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NoReturn

from schemas.errors import escaped
from schemas.storage import DiskLocation, Entry, Location, locate

from .. import work_sizes
from ..errors import InvalidInput
from ..limits import MAX_ARCHIVE_DEPTH
from .archive import Archive, entry_of, is_large, moment, opened
from .index import Member, Sort
from .names import AS_FOLDER, archive_stem, is_archive_name, may_be_member


@dataclass(frozen=True)
class Archived(Location):
    """Its path starts with that of `archive`. With nothing after that, it is the top folder."""

    archive: Location

    def __truediv__(self, name: str) -> Any:
        return type(self)(f"{self.path}/{name}".rstrip("/"), self.archive)

    def __reduce__(self) -> Any:
        return type(self), (self.path, self.archive)

    @property
    def parent(self) -> Any:
        if not self._inner:
            return self.archive.parent
        return type(self)(self.path.rpartition("/")[0], self.archive)

    def stat(self) -> Entry | None:
        archive, member = self._find()
        return member and archive.entry_of(member, self.name)

    def fetch(self) -> tuple[bytes, Entry] | None:
        archive, member = self._find()
        return member and (archive.read(member), archive.entry_of(member, self.name))

    def open(self) -> BinaryIO:
        archive, member = self._member()
        return archive.open(member)

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        archive, member = self._member()
        return archive.read(member, start, stop)

    def read_into(self, ranges: Iterable[tuple[int, memoryview]]) -> None:
        (archive, member), wanted = self._member(), list(ranges)
        if [(start, len(buffer)) for start, buffer in wanted] == [(0, member.size)]:
            archive.read_into(member, wanted[0][1])
        else:
            super().read_into(wanted)

    def read_ahead(self, start: int = 0, size: int = 0) -> None:
        archive, member = self._find(may_be_stale=True)
        if member:
            archive.content.read_ahead(member.offset, member.stored_size + 1)

    @property
    def needs_preparing(self) -> bool:
        archive, member = self._find()
        return bool(member and is_large(member) and not archive.is_tar)

    def prepare(self) -> None:
        """Call it on one worker before many read parts of the file."""
        if self.needs_preparing:
            archive, member = self._member()
            archive.prepare(member)

    def place_for_inflated(self) -> Location | None:
        """A staging folder, if this member is better kept there than inflated a second time."""
        archive, member = self._find(may_be_stale=True)
        is_small = archive.entry.size <= work_sizes.RESTAGED_ZIP_BYTES
        is_worth_it = member and member.method and is_small and not archive.copies.is_remote
        return archive.copies if is_worth_it else None

    def children(self) -> list[str]:
        return sorted({one.path.partition("/")[0] for one in self.walk()})

    def is_folder(self) -> bool:
        return not self._inner or next(self._below(), None) is not None

    def walk(
        self, skip: Location | None = None, enter: Callable[[str], bool] | None = None
    ) -> Iterator[Entry]:
        archive, start = opened(self.archive), len(self._folder)
        kept = (one for one in self._below() if one.sort in (Sort.FILE, Sort.FOLDER))
        for one, after in itertools.pairwise(itertools.chain(kept, [None])):
            assert one is not None
            if one.sort == Sort.FILE:
                yield archive.entry_of(one, one.path[start:])
            elif one.path[start:] and not (after and after.path.startswith(one.path)):
                yield Entry(one.path[start:], 0, "")

    def left_out(self) -> Iterator[tuple[str, bool]]:
        """The members below it that `walk` passes over, and whether each is a link."""
        start = len(self._folder)
        for one in self._below():
            if one.sort in (Sort.LINK, Sort.REPLACED):
                yield one.path[start:], one.sort == Sort.LINK

    def writer(self, *, durable: bool = True) -> NoReturn:
        raise OSError(errno.EROFS, "An archive cannot be changed", self.path)

    def create(self, data: bytes) -> NoReturn:
        self.writer()

    def remove_files(self, paths: Iterable[str]) -> NoReturn:
        self.writer()

    def remove_tree(self) -> NoReturn:
        self.writer()

    @property
    def _inner(self) -> str:
        return self.path[len(self.archive.path) + 1 :]

    @property
    def _folder(self) -> str:
        if not self._inner:
            return ""
        is_there = next(opened(self.archive).index.below(f"{self._inner}/"), None)
        return f"{self._inner if is_there else self._wrapped}/"

    @property
    def _wrapped(self) -> str:
        """`photos.zip/1.jpg` also stands for `photos.zip/photos/1.jpg`."""
        return f"{archive_stem(self.archive.name)}/{self._inner}"

    def _below(self) -> Iterator[Member]:
        return opened(self.archive).index.below(self._folder)

    def _find(self, may_be_stale: bool = False) -> tuple[Archive, Member | None]:
        archive = opened(self.archive, may_be_stale)
        return archive, archive.index.file(self._inner) or archive.index.file(self._wrapped)

    def _member(self) -> tuple[Archive, Member]:
        archive, member = self._find()
        if member is None:
            raise FileNotFoundError(errno.ENOENT, "No such member", self.path)
        return archive, member


class _OnStore(Archived):
    is_remote = True


def locate_input(path: str | Location) -> Location:
    """As `locate`, but a path may lead through archives."""
    found = locate(path) if isinstance(path, str) else path
    if type(found) is not DiskLocation:
        return _through_archives(found)
    if not may_be_member(found.path):
        return found
    archive = _archive_of(found.path.rpartition("/")[0], moment())
    return _within(archive, found.path) if archive else found


@functools.lru_cache(maxsize=4096)
def _archive_of(folder: str, moment: object) -> Location | None:
    """The innermost one that holds a folder's files, which are many."""
    found = _through_archives(DiskLocation(f"{folder}/-"))
    return found.archive if isinstance(found, Archived) else None


def _through_archives(found: Location) -> Location:
    for depth in itertools.count(1):
        if (archive := _next_archive(found)) is None:
            break
        if depth > MAX_ARCHIVE_DEPTH:
            raise InvalidInput(
                f"{escaped(archive.path)} lies within {MAX_ARCHIVE_DEPTH} other archives.\nUnpack "
                "the outer one."
            )
        found = _within(archive, found.path)
    return found


def as_folder(location: Location) -> Location:
    """An archive's top folder; or the location itself, if that is no archive."""
    is_archive = is_archive_name(location.path) and entry_of(location)
    return _within(location, location.path) if is_archive else location


def outermost_archive(location: Location) -> Location | None:
    """The archive that is, or holds, what `locate` gave. None is opened to find it."""
    return _next_archive(location / "-")


def _next_archive(location: Location) -> Location | None:
    """The first archive on the way to the location, within any that it is known to be in."""
    known = len(location.archive.path) if isinstance(location, Archived) else 0
    for found in AS_FOLDER.finditer(location.path, known):
        path = location.path[: found.end()]
        if isinstance(location, Archived):
            file: Location = _within(location.archive, path)
        else:
            file = type(location)(path)
        if entry_of(file):
            return file
    return None


def _within(archive: Location, path: str) -> Archived:
    return (_OnStore if archive.is_remote else Archived)(path, archive)
