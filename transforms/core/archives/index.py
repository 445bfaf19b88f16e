"""An archive's members, sorted by path, in a table that all workers can map into memory."""

import bisect
import enum
import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from schemas.errors import escaped
from schemas.storage import Location

from .. import limits
from ..arrow import single, to_numpy
from ..errors import InvalidInput

_STEP = 4096  # rows that are Python objects at once


class Sort(enum.IntEnum):
    FILE = 0
    FOLDER = 1
    LINK = 2  # or a device, or a pipe
    REPLACED = 3  # a later member has its path


class Member(NamedTuple):
    path: str  # a folder's ends in "/"
    sort: int
    offset: int  # in a zip, of its header; in a tar, of its bytes
    size: int
    stored_size: int
    method: int  # of compression, by a zip's numbers
    checksum: int  # in a zip, of its bytes; in a tar, of its header


class Index:
    def __init__(self, table: pa.Table) -> None:
        self.table, self._paths = table, single(table["path"])
        self._numbers = [to_numpy(table[name]) for name in Member._fields[1:]]
        self._keys, self._rows = to_numpy(table["key"]), to_numpy(table["row"])
        self.file = functools.lru_cache(_STEP)(self._file)  # each use of a member asks again

    @classmethod
    def of(cls, members: Iterable[Member], archive: Location) -> "Index":
        found: list[Member] = []
        for member in members:
            found.append(member)
            check_count(len(found), archive)
        found = [one for one in found if one.path != "/"]
        found.sort(key=lambda one: one.path)  # stable, so the last of a path is the newest
        numbers = np.array([one[1:] for one in found], np.int64).reshape(-1, 6)
        paths = [_encoded(one.path) for one in found]
        for row in range(len(found) - 1):
            if paths[row] == paths[row + 1] and found[row].sort == Sort.FILE:
                numbers[row, 0] = Sort.REPLACED
        keys = np.fromiter(map(xxhash.xxh3_64_intdigest, paths), np.uint64, len(paths))
        order = np.argsort(keys)
        columns = dict(zip(Member._fields[1:], np.ascontiguousarray(numbers.T), strict=True))
        columns |= {"path": pa.array(paths, pa.large_binary()), "key": keys[order], "row": order}
        return cls(pa.table(columns))

    def _file(self, path: str) -> Member | None:
        key = np.uint64(xxhash.xxh3_64_intdigest(_encoded(path)))
        at = int(self._keys.searchsorted(key))
        while at < len(self._keys) and self._keys[at] == key:
            row, at = self._rows.item(at), at + 1
            if self._numbers[0].item(row) == Sort.FILE and self._path(row) == path:
                return Member(path, *(column.item(row) for column in self._numbers))
        return None

    def below(self, folder: str) -> Iterator[Member]:
        """The members whose paths start with `folder`, which is empty or ends in "/"."""
        first = bisect.bisect_left(range(len(self._paths)), folder, key=self._path)
        for start in range(first, len(self._paths), _STEP):
            rows = slice(start, start + _STEP)
            columns = (column[rows].tolist() for column in self._numbers)
            for encoded, *numbers in zip(self._paths[rows].to_pylist(), *columns, strict=True):
                if not (path := _decoded(encoded)).startswith(folder):
                    return
                yield Member(path, *numbers)

    def _path(self, row: int) -> str:
        return _decoded(self._paths[row].as_py())


def _encoded(path: str) -> bytes:
    return path.encode(errors="surrogatepass")


def _decoded(path: bytes) -> str:
    return path.decode(errors="surrogatepass")


def check_count(members: int, archive: Location) -> None:
    if members > limits.MAX_MEMBERS:
        raise InvalidInput(
            f"{escaped(archive.path)} has over {limits.MAX_MEMBERS:,} members.\nUnpack it, or "
            "pack them in several archives."
        )


def check_unpacked_size(unpacked: int, packed: int, archive: Location) -> None:
    if unpacked > limits.most_unpacked(packed):
        raise limits.unpacks_too_far(escaped(archive.path))


def damaged(archive: Location, detail: object) -> InvalidInput:
    return InvalidInput(
        f"{escaped(archive.path)} is damaged or cut off ({escaped(str(detail))}).\nDownload or "
        "pack it again."
    )
