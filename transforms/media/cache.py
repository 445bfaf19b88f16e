"""Remembers what each image file gave, so that a rebuild decodes only those that changed.

An entry is keyed by the file's path and holds its stamp. It holds bytes only if they differ from
the file's. Each batch's new entries make one pack: their keys and sizes, and then the entries.
Infer stages an index of the newest entry for each key. A lost or torn entry just means a decode.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from pydantic_core import from_json, to_json  # several times as fast as `json`

from schemas.storage import Entry, Location, overlapped

from ..core import staging
from ..core.arrow import Array, to_numpy
from ..core.provenance import encoder_digest
from ..settings.features import ImageSettings

# The build's id, so that packs sort by age; the batch and its feature; the number of entries.
PACK_NAME = re.compile(r"([^/.][^/]*-[0-9a-f]{16})-([0-9]+)\.pack")
_HEAD = np.dtype([("key", "<u8"), ("size", "<i8")])
_GAP = 64 << 10  # between entries, that is read through to save a request


class Cached(NamedTuple):
    state: str  # the file's size and stamp
    facts: dict[str, Any]
    data: bytes | None  # None if the file is stored as it is

    def packed(self, key: int) -> bytes:
        body = to_json([self.state, self.facts, self.data is not None])
        body += b"\n" + (self.data or b"")
        return xxhash.xxh3_64_digest(body, key) + body

    @classmethod
    def unpacked(cls, key: int, entry: bytes) -> "Cached | None":
        if xxhash.xxh3_64_digest(memoryview(entry)[8:], key) != entry[:8]:
            return None
        end = entry.index(b"\n", 8)
        state, facts, has_data = from_json(entry[8:end])
        return cls(state, facts, entry[end + 1 :] if has_data else None)


@dataclass(frozen=True)
class ImageCache:
    root: Location
    settings: ImageSettings
    build: str  # its id
    index: Location | None  # None under --force, which only writes the cache

    @functools.cached_property
    def folder(self) -> Location:
        """Entries for other settings, or from other code, lie in another folder."""
        key = self.settings.model_dump_json() + encoder_digest()
        return self.root / xxhash.xxh3_64_hexdigest(key.encode())

    def stage_index(self) -> None:
        if self.index and len(index := index_of(self.folder)):
            staging.write_table(self.index, index)

    def find(self, paths: Iterable[str]) -> dict[str, Cached]:
        """The entries of those files that have one."""
        if self.index is None or (index := _staged_index(self.index)) is None:
            return {}
        wanted, known = {key_of(path): path for path in paths}, to_numpy(index["key"])
        keys = np.fromiter(wanted, np.uint64, len(wanted))
        rows = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        entries = _entries(self.folder, index.take(rows[known[rows] == keys]))
        return {wanted[key]: one for key, entry in entries if (one := Cached.unpacked(key, entry))}

    def add(self, entries: Mapping[str, Cached], batch: str) -> None:
        """`entries` are by path, and `batch` tells them from this build's others."""
        packed = {(key := key_of(path)): one.packed(key) for path, one in entries.items()}
        _write_pack(self.folder, f"{self.build}-{xxhash.xxh3_64_hexdigest(batch.encode())}", packed)


def key_of(path: str) -> int:
    return xxhash.xxh3_64_intdigest(path.encode(errors="surrogateescape"))


def index_of(folder: Location) -> pa.Table:
    """The `pack`, `start` and `size` of the newest entry of each `key`, sorted by key."""
    packs = [one for one in folder.walk() if PACK_NAME.fullmatch(one.path)][::-1]
    heads = list(overlapped(functools.partial(_head, folder), packs, folder.is_remote))
    every = np.concatenate([np.zeros(0, _HEAD), *heads])
    starts = [np.cumsum(head["size"]) - head["size"] + head.nbytes for head in heads]
    owners = np.repeat(np.arange(len(packs), dtype=np.int32), list(map(len, heads)))
    keys, newest = np.unique(every["key"], return_index=True)
    names = pa.array([pack.path for pack in packs], pa.string())
    columns = {"key": keys, "pack": pa.DictionaryArray.from_arrays(owners[newest], names)}
    columns["start"] = np.concatenate([np.zeros(0, np.int64), *starts])[newest]
    return pa.table({**columns, "size": every["size"][newest]})


def repack(folder: Location, name: str, kept: pa.Table) -> None:
    """Writes a pack again with only these rows of the index. The caller deletes the old one."""
    _write_pack(folder, name.rpartition("-")[0], dict(_entries(folder, kept)))


def _write_pack(folder: Location, stem: str, entries: Mapping[int, bytes]) -> None:
    if entries:
        head = np.array([(key, len(entry)) for key, entry in entries.items()], _HEAD)
        with contextlib.suppress(FileNotFoundError):  # a prune has just taken the empty folder
            content = b"".join([head.tobytes(), *entries.values()])
            (folder / f"{stem}-{len(entries)}.pack").write(content, durable=False)


def _head(folder: Location, pack: Entry) -> Array:
    """A pack's keys and sizes, or none if they do not add up to the file."""
    size = int(pack.path.removesuffix(".pack").rpartition("-")[2]) * _HEAD.itemsize
    data = _read(folder / pack.path, 0, size) if size < pack.size else b""
    head = np.frombuffer(data if len(data) == size else b"", _HEAD)
    is_whole = head["size"].min(initial=1) > 0 and size + sum(head["size"].tolist()) == pack.size
    return head if is_whole else head[:0]


@functools.lru_cache(maxsize=1)
def _staged_index(file: Location) -> pa.Table | None:
    try:
        return staging.read_table(file)
    except FileNotFoundError:
        return None


def _entries(folder: Location, rows: pa.Table) -> Iterator[tuple[int, bytes]]:
    """Reads these rows of an index. Those that lie near each other take one read."""
    columns = rows["pack"].cast(pa.string()), rows["start"], rows["size"], rows["key"]
    spans: list[list[Any]] = []
    for place in sorted(zip(*(column.to_pylist() for column in columns), strict=True)):
        last = spans[-1][-1] if spans else None
        if not last or last[0] != place[0] or place[1] > last[1] + last[2] + _GAP:
            spans.append([])
        spans[-1].append(place)

    def read(span: Sequence[Any]) -> list[tuple[int, bytes]]:
        first = span[0][1]
        data = _read(folder / span[0][0], first, span[-1][1] + span[-1][2])
        return [(key, data[start - first : start - first + size]) for _, start, size, key in span]

    return itertools.chain.from_iterable(overlapped(read, spans, folder.is_remote))


def _read(pack: Location, start: int, stop: int) -> bytes:
    try:
        return pack.read(start, stop)
    except FileNotFoundError:  # the cache may be deleted at any time
        return b""
