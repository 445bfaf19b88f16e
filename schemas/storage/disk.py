"""Storage on a local or mounted disk."""

import bisect
import contextlib
import errno
import io
import os
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

from ..errors import escaped
from .location import Entry, InputChanged, Location

_WRITE_BEHIND_BYTES = 8 << 20  # enough for the disk to write at its full speed
_RUN = 4096  # paths that a walk gives at once
_CONTENT_SECONDS = 5  # that a rival may take to fill a file that it has created
# These say that nothing has the name. Any other error leaves that open.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP)
# With these, a mount such as Google Drive, gcsfuse, SMB or exFAT says that it has no such call.
_UNSUPPORTED = (
    *(errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL),
    *(errno.EPERM, errno.EACCES, errno.EXDEV, errno.EMLINK),
)


class DiskError(OSError):
    """The disk or mount failed, which says nothing about the file itself."""

    def __str__(self) -> str:
        return (
            f"{escaped(self.filename)} cannot be read: {self.strerror}.\n"
            "Check the disk or mount, and run the same command again."
        )


class _NamingReader(io.FileIO):
    """Names the file when a read fails, which the system's own error does not."""

    def readinto(self, buffer: Any) -> int | None:
        try:
            return super().readinto(buffer)
        except OSError as error:
            raise _explained(error, str(self.name)) from None

    def readall(self) -> bytes:
        try:
            return super().readall()
        except OSError as error:
            raise _explained(error, str(self.name)) from None


class _WriteBehind(io.BufferedWriter):
    """Sends a large file to the disk as it grows, so that its sync has little left to wait for.

    What has arrived leaves the page cache, where it would push out the files still to be read.
    """

    _sent = 0

    def write(self, data: Any) -> int:
        written = super().write(data)
        if sys.platform == "linux" and (size := self.tell() - self._sent) >= _WRITE_BEHIND_BYTES:
            with contextlib.suppress(OSError):  # it is only a hint
                os.posix_fadvise(self.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            self._sent += size
        return written


class DiskLocation(Location):
    def stat(self) -> Entry | None:
        status = _status(self.path)
        return _entry(self.name, status) if status and stat.S_ISREG(status.st_mode) else None

    def fetch(self) -> tuple[bytes, Entry] | None:
        entry = self.stat()
        if entry is None:
            return None
        data = self.read()
        if self.stat() != entry:
            raise InputChanged(self.path)
        return data, entry

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        try:  # with no buffer, which takes a small file half the time
            with io.FileIO(self.path) as file:
                if start:
                    file.seek(start)
                if stop is None:
                    return file.readall()
                data = file.read(max(0, stop - start))
                while len(data) < stop - start and (more := file.read(stop - start - len(data))):
                    data += more
                return data
        except OSError as error:
            raise _explained(error, self.path) from None

    def read_into(self, ranges: Iterable[tuple[int, memoryview]]) -> None:
        try:  # with no buffer, which takes half the time for each of a million photos
            with io.FileIO(self.path) as file:
                for start, buffer in ranges:
                    end = file.seek(start) + len(buffer)
                    while len(buffer):
                        if not (size := file.readinto(buffer)):
                            raise EOFError
                        buffer = buffer[size:]
        except OSError as error:
            raise _explained(error, self.path) from None
        except EOFError:
            raise OSError(f"{self} ends before byte {end:,}.") from None

    def read_ahead(self, start: int = 0, size: int = 0) -> None:
        if sys.platform == "linux":
            with contextlib.suppress(OSError, ValueError):  # the read will say what is wrong
                descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
                try:
                    os.posix_fadvise(descriptor, start, size, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(descriptor)

    def children(self) -> list[str]:
        return sorted(_names_in(self.path)) if self.is_folder() else []

    def is_folder(self) -> bool:
        status = _status(self.path)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def walk(
        self, skip: Location | None = None, enter: Callable[[str], bool] | None = None
    ) -> Iterator[Entry]:
        for paths in self.walk_paths(skip, enter):
            yield from self.entries_at(paths)

    def walk_paths(
        self, skip: Location | None = None, enter: Callable[[str], bool] | None = None
    ) -> Iterator[list[str]]:
        """The paths that `walk` gives, in runs from one folder. No file is asked about."""
        if self.is_folder():
            barred = {os.path.realpath(skip.path)} if skip else set()
            yield from _walk(self.path, "", barred, enter or bool)

    def entries_at(self, paths: Iterable[str]) -> Iterator[Entry]:
        """A dangling link is an empty entry, since it is still an input to account for."""
        above = os.path.join(self.path, "")
        for path in paths:
            status = None if path.endswith("/") else _status(above + path)
            yield _entry(path, status) if status else Entry(path, 0, "")

    def open(self) -> BinaryIO:
        try:
            return io.BufferedReader(_NamingReader(self.path))
        except OSError as error:
            raise _explained(error, self.path) from None

    @contextlib.contextmanager
    def writer(self, *, durable: bool = True) -> Iterator[BinaryIO]:
        with self._sibling() as temporary:
            buffered = _WriteBehind if durable else io.BufferedWriter
            with buffered(io.FileIO(temporary, "w")) as file:
                yield file
                if durable:
                    file.flush()
                    _if_supported(os.fsync, file.fileno())
            os.replace(temporary, self.path)
        if durable:
            _sync(self.parent.path)

    @contextlib.contextmanager
    def unsynced_writer(self) -> Iterator[BinaryIO]:
        with self._sibling() as temporary:
            with _WriteBehind(io.FileIO(temporary, "w")) as file:
                yield file
            os.replace(temporary, self.path)

    def sync(self) -> None:
        _sync(self.path)

    def create(self, data: bytes) -> bool:
        with self._sibling() as temporary:
            DiskLocation(temporary).write(data)
            try:
                if not _if_supported(os.link, temporary, self.path):  # it shows the file whole
                    os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666))
                    os.replace(temporary, self.path)
            except FileExistsError:
                self._wait_for_content()
                return False
        _sync(self.parent.path)
        _sync(self.parent.parent.path)
        return True

    def _wait_for_content(self) -> None:
        """Without hard links, a file that another process just created is empty for a moment."""
        deadline = time.monotonic() + _CONTENT_SECONDS
        while (entry := self.stat()) and not entry.size and time.monotonic() < deadline:
            time.sleep(0.05)

    def remove_files(self, paths: Iterable[str]) -> None:
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                os.unlink((self / path).path)
            with contextlib.suppress(OSError):  # and the folders that this has emptied
                while path := path.rpartition("/")[0]:
                    os.rmdir((self / path).path)

    def remove_tree(self) -> None:
        failures: list[OSError] = []

        def note(function: object, path: str, raised: Any) -> None:
            error = raised[1]
            if not isinstance(error, FileNotFoundError):  # another try may be deleting it too
                failures.append(OSError(error.errno, error.strerror or str(error), path))

        shutil.rmtree(self.path, onerror=note)
        if failures:
            raise failures[0]

    def copy_to(self, target: Location) -> None:
        if isinstance(target, DiskLocation):
            os.makedirs(target.parent.path, exist_ok=True)
            with contextlib.suppress(FileExistsError):  # another try has just linked it
                if not target.stat() and not _if_supported(os.link, self.path, target.path):
                    super().copy_to(target)
        else:
            super().copy_to(target)

    def link_tree(self, target: Location) -> None:
        """Gives the finished files below this folder a second name, or a copy, below `target`."""
        for entry in self.walk():
            if "/." in f"/{entry.path}" or entry.path.endswith("/"):  # unfinished, or no file
                continue
            (self / entry.path).copy_to(target / entry.path)
        for folder, _, _ in os.walk(target.path):
            _sync(folder)

    def move_to(self, target: Location) -> None:
        """Renames this folder, in one step if the disk can, unless the target exists."""
        os.makedirs(target.parent.path, exist_ok=True)
        try:
            os.rename(self.path, target.path)
        except OSError as error:
            if error.errno in (*_UNSUPPORTED, errno.EMFILE):  # gcsfuse says that of a large folder
                self.link_tree(target)
            elif error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
        _sync(target.parent.path)
        _sync(target.parent.parent.path)

    def link_to(self, target: Location) -> None:
        """Makes this a relative symbolic link, unless a real file or folder has its name."""
        if os.path.islink(self.path) or not os.path.lexists(self.path):
            with self._sibling() as temporary:
                os.symlink(os.path.relpath(target.path, self.parent.path), temporary)
                os.replace(temporary, self.path)

    @contextlib.contextmanager
    def _sibling(self) -> Iterator[str]:
        """A free name in the same folder, which is gone again afterwards."""
        os.makedirs(self.parent.path, exist_ok=True)
        temporary = f"{self.parent.path}/.{secrets.token_hex(8)}.tmp"
        try:
            yield temporary
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(temporary)


def _explained(error: OSError, path: str) -> OSError:
    """A DiskError, unless the file is absent, forbidden or a folder."""
    if error.errno in (*_ABSENT, errno.EACCES, errno.EPERM, errno.EISDIR):
        return type(error)(error.errno, error.strerror, path)
    return DiskError(error.errno, error.strerror, path)


def _status(path: str) -> os.stat_result | None:
    """Like `os.stat`, but returns None if nothing has this name."""
    try:
        return os.stat(path)
    except ValueError:  # a NUL in the name
        return None
    except OSError as error:
        if error.errno in _ABSENT:
            return None
        raise _explained(error, path) from None


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError as error:
        raise _explained(error, folder) from None


def _children(folder: str, prefix: str) -> tuple[list[str], list[str]]:
    """The paths of its files, and those of its folders with a slash at the end; both sorted."""
    files, folders = [], []
    try:
        with os.scandir(folder) as scan:
            for child in scan:
                # The listing gives the type of all but links, so most children need no request.
                if DiskLocation(child.path).is_folder() if child.is_symlink() else child.is_dir():
                    folders.append(f"{prefix}{child.name}/")
                else:
                    files.append(prefix + child.name)
    except OSError as error:
        raise _explained(error, error.filename or folder) from None
    return sorted(files), sorted(folders)


def _entry(path: str, status: os.stat_result) -> Entry:
    # A copying tool can set the modification time back, but not the change time.
    stamp = f"{status.st_mtime_ns}:{status.st_ctime_ns}"
    return Entry(path, status.st_size, stamp, status.st_mtime)


def _walk(
    folder: str, prefix: str, barred: set[str], enter: Callable[[str], bool]
) -> Iterator[list[str]]:
    real = os.path.realpath(folder)
    if real in barred:  # the skipped folder, or a link back to one above
        return
    (files, folders), start = _children(folder, prefix), 0
    if prefix and not (files or folders):
        yield [prefix]
    for path in *folders, None:
        stop = bisect.bisect(files, path) if path else len(files)
        yield from (files[at : min(at + _RUN, stop)] for at in range(start, stop, _RUN))
        if path and enter(path):
            below = os.path.join(folder, path[len(prefix) : -1])
            yield from _walk(below, path, barred | {real}, enter)
        start = stop


def _sync(path: str) -> None:
    def sync() -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    _if_supported(sync)


def _if_supported(call: Callable[..., object], *arguments: object) -> bool:
    """Makes a system call, and returns False if the disk has no such call."""
    try:
        call(*arguments)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        return False
    return True
