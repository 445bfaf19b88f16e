"""Storage on GCS and S3."""

import contextlib
import errno
import io
import itertools
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, TypeVar, cast

import obstore
from obstore import exceptions

from .clients import RETRIES, client
from .location import Entry, Location

T = TypeVar("T")

_PAGE = 1000
_PART_BYTES = 32 << 20  # one request below this, and parts of this size above
_FIRST_READ, _LARGEST_READ = 64 << 10, 16 << 20


class ObjectLocation(Location):
    is_remote = True

    def stat(self) -> Entry | None:
        if "/" not in self.path.partition("://")[2]:  # a bucket
            return None
        try:
            return _entry(self.name, self._ask(obstore.head))
        except FileNotFoundError:
            return None

    def fetch(self) -> tuple[bytes, Entry] | None:
        try:
            return self._get({})
        except FileNotFoundError:
            return None

    def children(self) -> list[str]:
        def names(store: Any, key: str) -> list[str]:
            found = obstore.list_with_delimiter(store, key or None)
            paths = [*found["common_prefixes"], *(meta["path"] for meta in found["objects"])]
            return sorted({path.rpartition("/")[2] for path in paths if path != key})

        return self._ask(names)

    def is_folder(self) -> bool:
        return next(self.walk(), None) is not None

    def walk(
        self, skip: Location | None = None, enter: Callable[[str], bool] | None = None
    ) -> Iterator[Entry]:
        for one, after in itertools.pairwise(itertools.chain(self._objects(), [None])):
            assert one is not None
            # Consoles make an empty object for each folder, and obstore drops its last slash.
            marker = not one.size and after and after.path.startswith(one.path + "/")
            if one.path and not marker and not (self / one.path).path.startswith(f"{skip}/"):
                yield one

    def open(self) -> BinaryIO:
        entry = self.stat()
        if entry is None:
            raise FileNotFoundError(errno.ENOENT, "No such object", self.path)
        return cast(BinaryIO, io.BufferedReader(_Reader(self, entry.size)))

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        if stop is not None and stop <= start:
            return b""
        span: Any = {"offset": start} if stop is None else (start, stop)
        return self._get({"range": span} if start or stop else {})[0]

    @contextlib.contextmanager
    def writer(self, *, durable: bool = True) -> Iterator[BinaryIO]:
        def put(store: Any, key: str) -> None:
            file.seek(0)
            obstore.put(store, key, file, chunk_size=_PART_BYTES, max_concurrency=4)

        with tempfile.SpooledTemporaryFile(_PART_BYTES) as file:
            yield cast(BinaryIO, file)
            self._ask(put)

    def create(self, data: bytes) -> bool:
        def put(store: Any, key: str) -> bool:
            try:
                obstore.put(store, key, data, mode="create")
            except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
                return False
            return True

        return self._ask(put)

    def remove_files(self, paths: Iterable[str]) -> None:
        def delete(store: Any, key: str) -> None:
            obstore.delete(store, [f"{key}/{path}" for path in page])

        rest = iter(paths)
        while page := list(itertools.islice(rest, _PAGE)):
            with contextlib.suppress(FileNotFoundError):  # another try is deleting them too
                self._ask(delete)

    def remove_tree(self) -> None:
        self.remove_files(entry.path for entry in self.walk())

    def _get(self, options: Any) -> tuple[bytes, Entry]:
        def get(store: Any, key: str) -> tuple[bytes, Entry]:
            result = obstore.get(store, key, options=options)
            entry = _entry(self.name, result.meta)
            return result.bytes().to_bytes(), entry

        return self._ask(get)

    def _objects(self) -> Iterator[Entry]:
        """Lists a page at a time, each after the last, so that a broken one can be retried."""

        def page(store: Any, key: str) -> list[Entry]:
            after = f"{key}/{last}".lstrip("/") if last else None
            found = next(obstore.list(store, key or None, offset=after, chunk_size=_PAGE), [])
            return [_entry(meta["path"][len(key) + bool(key) :], meta) for meta in found]

        last = ""
        with contextlib.suppress(FileNotFoundError):
            while entries := [entry for entry in self._ask(page) if entry.path != last]:
                yield from entries
                if len(entries) < _PAGE - 1:
                    return
                last = entries[-1].path

    def _ask(self, request: Callable[[Any, str], T]) -> T:
        """Calls `request(client, key)`, and turns its failure into an OSError."""
        scheme, _, rest = self.path.partition("://")
        bucket, _, key = rest.partition("/")
        if re.search(r"[\x00-\x1f\x7f]", key):
            raise FileNotFoundError(errno.ENOENT, "No such object", self.path)
        store, tries = client(scheme, bucket), 0
        while True:
            try:
                return request(store, key)
            except (exceptions.BaseError, FileNotFoundError, PermissionError) as error:
                tries += 1  # obstore retries all else, but no listing or error that breaks off
                if "response body" not in str(error) or tries > RETRIES["max_retries"]:
                    raise _explained(error, self.path) from None


def _entry(path: str, meta: Any) -> Entry:
    modified = meta["last_modified"].timestamp()
    return Entry(path, meta["size"], (meta["e_tag"] or str(int(modified))).strip('"'), modified)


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
    if "redirect" in str(error).lower():
        return OSError(errno.EIO, "The bucket is in another region. Set AWS_REGION to it", path)
    if "empty path segment" in str(error) or "illegal" in str(error):
        return OSError(
            errno.EIO, "An object's name holds // or a control character. Rename it", path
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
            self._block = self._location.read(self._position, stop)
            at, self._start = 0, self._position
        data = memoryview(self._block)[at : at + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
