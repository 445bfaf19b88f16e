"""Storage on GCS and S3."""

import collections
import contextlib
import errno
import gzip
import io
import itertools
import re
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO, TypeVar, cast

import obstore
from obstore import exceptions

from .clients import RETRIES, client, find_region
from .location import Entry, Location
from .object_listing import PAGE, entry_of, every_object, level
from .overlap import overlapped

T = TypeVar("T")

_ANY = "\0"  # a name that only a wildcard matches
_ENCODING = "Content-Encoding"
# Exports name their folders like tables. Only a request tells an empty one from an empty file, and
# that is not spent on other names: a YOLO dataset can have thousands of empty label files.
_EXPORT_FOLDERS = (".csv", ".tsv", ".json", ".jsonl", ".parquet")
_ELSEWHERE = re.compile("(?i)redirect|AuthorizationHeaderMalformed|IllegalLocationConstraint")
_FREE_BYTES, _MOST_TIMES = 256 << 20, 500  # that an object may unpack to; as for any input
_PART_BYTES = 32 << 20  # one request below this, and parts of this size above
_LARGEST_COPY = 5 << 30  # that S3 makes in one request
_NONE = Entry("", 0, "")
_FIRST_READ, _LARGEST_READ = 64 << 10, 16 << 20


class ObjectLocation(Location):
    is_remote = True

    def stat(self) -> Entry | None:
        return (self._head() or (None,))[0]

    @property
    def is_encoded(self) -> bool:
        return (self._head() or (None, False))[1]

    def fetch(self) -> tuple[bytes, Entry] | None:
        try:
            data, entry, is_encoded = self._get({})
        except FileNotFoundError:
            return None
        return _Decoded(io.BytesIO(data), len(data), self).read() if is_encoded else data, entry

    def children(self) -> list[str]:
        folders, files = level(self._ask, "")
        return sorted({*folders, *(one.path for one in files)})

    def is_folder(self) -> bool:
        return next(self.walk(), None) is not None

    def walk(
        self, skip: Location | None = None, enter: Callable[[str], bool] | None = None
    ) -> Iterator[Entry]:
        found = self._entered("", enter) if enter else every_object(self._ask)
        with contextlib.suppress(FileNotFoundError):
            for one, after in itertools.pairwise(itertools.chain(found, [None])):
                assert one is not None
                # Consoles make an empty object for each folder, and obstore drops its last slash.
                marker = not one.size and after and after.path.startswith(one.path + "/")
                if not (one.size or marker) and one.path.lower().endswith(_EXPORT_FOLDERS):
                    marker = not (self / one.path).stat()
                if one.path and not marker and not (self / one.path).path.startswith(f"{skip}/"):
                    yield one

    def _entered(self, folder: str, enter: Callable[[str], bool]) -> Iterator[Entry]:
        """Lists level by level, down to where anything may be of interest."""
        if enter(f"{folder}{_ANY}/{_ANY}/"):
            own = every_object((self / folder.rstrip("/") if folder else self)._ask)
            yield from (replace(one, path=folder + one.path) for one in own if one.path)
            return
        folders, files = level(self._ask, folder)
        wanted = {f"{one}/": None for one in folders if enter(f"{one}/")}
        names = sorted([*wanted, *(by_path := {one.path: one for one in files})])
        below = overlapped(lambda one: list(self._entered(one, enter)), sorted(wanted), True)
        for name in names:
            yield from next(below) if name in wanted else [by_path[name]]

    def open(self) -> BinaryIO:
        if (head := self._head()) is None:
            raise FileNotFoundError(errno.ENOENT, "No such object", self.path)
        stored = io.BufferedReader(_Reader(self, head[0].size))
        return cast(BinaryIO, _Decoded(stored, head[0].size, self) if head[1] else stored)

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        if stop is not None and stop <= start:
            return b""
        span: Any = {"offset": start} if stop is None else (start, stop)
        data, _, is_encoded = self._get({"range": span} if start or stop else {})
        if is_encoded and (start or stop):
            return super().read(start, stop)
        return _Decoded(io.BytesIO(data), len(data), self).read() if is_encoded else data

    @contextlib.contextmanager
    def writer(self, *, durable: bool = True) -> Iterator[BinaryIO]:
        def put(store: Any, key: str) -> None:
            file.seek(0)
            obstore.put(store, key, file, chunk_size=_PART_BYTES, max_concurrency=4)

        with tempfile.SpooledTemporaryFile(_PART_BYTES) as file:
            yield cast(BinaryIO, file)
            self._ask(put, is_upload=True)

    def copy_to(self, target: Location) -> None:
        """Within a bucket, the store copies it."""
        *place, name = target.path.split("/", 3)
        is_near = self.path.split("/", 3)[:3] == place
        if is_near and (self.path.startswith("gs:") or (self.stat() or _NONE).size < _LARGEST_COPY):
            self._ask(lambda store, key: obstore.copy(store, key, name), is_upload=True)
        else:
            super().copy_to(target)

    def create(self, data: bytes) -> bool:
        def put(store: Any, key: str) -> bool | None:
            try:
                obstore.put(store, key, data, mode="create")
            except (exceptions.AlreadyExistsError, exceptions.PreconditionError) as error:
                # S3's 409 says that a rival write is under way, and it may yet fail.
                return None if "409" in re.findall(r"code: (\d+)", str(error)) else False
            return True

        pause = RETRIES["backoff"]["init_backoff"].total_seconds()
        for number in range(RETRIES["max_retries"] + 1):
            if (created := self._ask(put, is_upload=True)) is not None:
                return created
            time.sleep(min(pause * 2**number, RETRIES["backoff"]["max_backoff"].total_seconds()))
        raise OSError(errno.EIO, "The store keeps answering 409", self.path)

    def remove_files(self, paths: Iterable[str]) -> None:
        """S3 deletes a page at once. GCS takes one at a time, and obstore would stop at a 404."""

        def delete(page: list[str]) -> None:
            with contextlib.suppress(FileNotFoundError):  # another try has deleted it
                self._ask(lambda store, key: obstore.delete(store, [f"{key}/{p}" for p in page]))

        rest, size = iter(paths), PAGE if self.path.startswith("s3:") else 1
        pages = iter(lambda: list(itertools.islice(rest, size)), [])
        collections.deque(overlapped(delete, pages, True), 0)

    def remove_tree(self) -> None:
        self.remove_files(entry.path for entry in self.walk())

    def _head(self) -> tuple[Entry, bool] | None:
        if "/" not in self.path.partition("://")[2]:  # a bucket
            return None
        try:
            return self._get({"head": True})[1:]
        except FileNotFoundError:
            return None

    def _get(self, options: Any) -> tuple[bytes, Entry, bool]:
        """The stored bytes, and whether gzip must be taken off them to give the file."""

        def get(store: Any, key: str) -> tuple[bytes, Entry, bool]:
            result = obstore.get(store, key, options=options)
            entry, encoding = entry_of(self.name, result.meta), result.attributes.get(_ENCODING)
            is_encoded = str(encoding).lower() in ("gzip", "x-gzip") and not key.lower().endswith(
                "gz"
            )
            return b"" if "head" in options else result.bytes().to_bytes(), entry, is_encoded

        return self._ask(get)

    def _ask(self, request: Callable[[Any, str], T], is_upload: bool = False) -> T:
        """Calls `request(client, key)`, and turns its failure into an OSError."""
        scheme, _, rest = self.path.partition("://")
        bucket, _, key = rest.partition("/")
        if re.search(r"[\x00-\x1f\x7f]", key):
            raise FileNotFoundError(errno.ENOENT, "No such object", self.path)
        for tries in itertools.count(1):
            store = client(scheme, bucket, is_upload)
            try:
                return request(store, key)
            except (exceptions.BaseError, FileNotFoundError, PermissionError) as error:
                if scheme == "s3" and _ELSEWHERE.search(str(error)) and tries == 1:
                    find_region(bucket)
                # obstore retries all else, but no listing or error that breaks off.
                elif "response body" not in str(error) or tries > RETRIES["max_retries"]:
                    raise _explained(error, self.path) from None
        raise AssertionError


def _explained(error: Exception, path: str) -> OSError:
    """Words a store's error. It quotes nothing, since the answer can repeat a token."""
    code = re.search(r"<Code>(\w+)</Code>", str(error))
    status = re.search(r"status code: (\d{3})", str(error))
    answer = " ".join(match[1] for match in (status, code) if match)
    if "NoSuchBucket" in answer:
        return OSError(errno.ENXIO, "No such bucket. Check its name, or create it", path)
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, "No such object", path)
    if answer.startswith(("401", "403")):
        return OSError(
            errno.EIO, f"Access denied ({answer}). Check your credentials and rights", path
        )
    if _ELSEWHERE.search(str(error)):
        return OSError(errno.EIO, "The bucket is in another region. Set AWS_REGION to it", path)
    if not answer and re.search("(?i)timed? ?out", str(error)):
        return OSError(errno.ETIMEDOUT, "The store did not answer in time. Check the link", path)
    if "empty path segment" in str(error) or "illegal" in str(error):
        return OSError(
            errno.EIO,
            "An object's name there holds //, /./ or a control character. Rename it",
            path,
        )
    said = f"keeps answering {answer}" if answer else "cannot be reached, or gives no credentials"
    return OSError(errno.EIO, f"The store {said}", path)


class _Reader(io.RawIOBase):
    """Reads ahead by more and more while reading is sequential, and by little after a seek."""

    def __init__(self, location: ObjectLocation, size: int) -> None:
        self._location, self._size = location, size
        self._position, self._start, self._block = 0, 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        at = self._position - self._start
        if not 0 <= at < len(self._block):
            ahead = min(len(self._block) * 4, _LARGEST_READ) if at == len(self._block) else 0
            stop = min(self._size, self._position + max(len(buffer), ahead, _FIRST_READ))
            span = {"range": (self._position, stop)}
            self._block = self._location._get(span)[0] if stop > self._position else b""
            at, self._start = 0, self._position
        data = memoryview(self._block)[at : at + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _Decoded(gzip.GzipFile):
    """An object with `Content-Encoding: gzip`, as `gcloud storage cp --gzip-local` makes."""

    def __init__(self, stored: BinaryIO, size: int, location: Location) -> None:
        super().__init__(fileobj=stored, mode="rb")
        self._most, self._path = max(_FREE_BYTES, size * _MOST_TIMES), location.path

    def read(self, size: int | None = -1) -> bytes:
        left = self._most + 1 - self.tell()
        try:
            if size is not None and size >= 0:
                data = super().read(min(size, left))
            else:
                data = b"".join(iter(lambda: self.read(_LARGEST_READ), b""))
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise OSError(errno.EIO, f"Its gzip is damaged ({error})", self._path) from None
        if self.tell() > self._most:
            raise OSError(
                errno.EFBIG, f"It unpacks to over {_MOST_TIMES} times its size", self._path
            )
        return data

    def read1(self, size: int = -1) -> bytes:
        return self.read(size if size > 0 else _FIRST_READ)
