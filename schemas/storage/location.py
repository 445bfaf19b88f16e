"""What Shardsmith asks of any storage."""

import abc
import io
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import BinaryIO, ClassVar, Self, cast


@dataclass(frozen=True)
class Entry:
    """A listed file. A path that ends in "/" is a folder with nothing in it."""

    path: str  # relative to what was listed
    size: int
    stamp: str  # changes when the content does
    modified: float = 0  # seconds since 1970

    @property
    def state(self) -> str:
        return f"{self.size}:{self.stamp}"


class InputChanged(OSError):
    """A file changed while it was being read."""

    def __str__(self) -> str:
        return f"{self.args[0]} changed while it was being read. Build again when it is finished."


@dataclass(frozen=True)
class Location(abc.ABC):
    """A file or folder. It holds only its path, so it is safe to pickle and to log."""

    is_remote: ClassVar[bool] = False

    path: str

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.path,)  # quicker than the default, for listings of millions

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return type(self)(self.path.rpartition("/")[0] or "/")

    @property
    def is_encoded(self) -> bool:
        """Whether the store keeps it compressed: its size is then too small, and seeks are slow."""
        return False

    @abc.abstractmethod
    def stat(self) -> Entry | None:
        """This file's size and stamp, or None if it is not a file.

        Raises OSError if the storage cannot tell, and PermissionError if it may not.
        """

    @abc.abstractmethod
    def fetch(self) -> tuple[bytes, Entry] | None:
        """The whole file with its size and stamp, or None if it is not a file."""

    @abc.abstractmethod
    def children(self) -> list[str]:
        """The names of the files and folders in this folder, sorted."""

    @abc.abstractmethod
    def is_folder(self) -> bool: ...

    @abc.abstractmethod
    def walk(
        self, skip: "Location | None" = None, enter: Callable[[str], bool] | None = None
    ) -> Iterator[Entry]:
        """Every file below this folder but not below `skip`, in order of path.

        `enter` may say, by its relative path, that a folder holds nothing of interest.
        """

    @abc.abstractmethod
    def open(self) -> BinaryIO:
        """A seekable reader. Raises FileNotFoundError."""

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        """The bytes from `start` up to `stop` or the end, whichever comes first."""
        with self.open() as file:
            file.seek(start)
            return file.read(-1 if stop is None else stop - start)

    def read_ahead(self, start: int = 0, size: int = 0) -> None:  # noqa: B027
        """Hints that these bytes will soon be read; by default, all."""

    def read_into(self, ranges: Iterable[tuple[int, memoryview]]) -> None:
        """Fills each buffer with the bytes at its offset."""
        with self.open() as file:
            for start, buffer in ranges:
                file.seek(start)
                if cast(io.BufferedIOBase, file).readinto(buffer) < len(buffer):
                    raise OSError(f"{self} ends before byte {start + len(buffer):,}.")

    @abc.abstractmethod
    def writer(self, *, durable: bool = True) -> AbstractContextManager[BinaryIO]:
        """Replaces the file when the block ends well, and otherwise leaves it as it was."""

    def unsynced_writer(self) -> AbstractContextManager[BinaryIO]:
        """As `writer`, but the wait for a disk is left to a `sync` on the same machine."""
        return self.writer()

    def sync(self) -> None:  # noqa: B027
        """Returns once this file's content would survive a power cut."""

    def write(self, data: bytes, *, durable: bool = True) -> None:
        with self.writer(durable=durable) as file:
            file.write(data)

    def copy_to(self, target: "Location") -> None:
        """Copies this file, which must never change, by the cheapest way that the storage has."""
        with self.open() as source, target.writer() as copy:
            shutil.copyfileobj(source, copy, 1 << 20)

    @abc.abstractmethod
    def create(self, data: bytes) -> bool:
        """Writes the file whole if it does not exist, and says whether it did."""

    @abc.abstractmethod
    def remove_files(self, paths: Iterable[str]) -> None:
        """Deletes these files below this folder, if they exist."""

    @abc.abstractmethod
    def remove_tree(self) -> None:
        """Deletes this folder and all below it, if there is one. Raises OSError if it cannot."""
