"""Writes one shard and its index into the draft of a version."""

import collections
import contextlib
import hashlib
import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from schemas.version import layout
from schemas.version.manifest import Shard

from ..core.arrow import Array, buffers
from ..job.job import Job
from .serialize import are_whole
from .sharding import ShardPlan

_GZIP_BLOCK = 1 << 20
_QUEUED_BYTES = 8 << 20
_ORIGINS = pa.schema({"source": pa.string(), "line": pa.int64()})

# A part in the shard's order: each record's source and line, and the records in one or more pieces.
Gathered = tuple[pa.Table, Iterable[pa.Array]]
Write = Callable[[memoryview], None]


@dataclass(frozen=True)
class Written:
    split: str
    shard: Shard | None  # None for files that belong to no shard
    index: dict[str, str]  # the SHA-256 of each of its index files


class _Sink:
    """Counts and hashes what goes to a file, after any compression."""

    def __init__(self, file: BinaryIO, compression: str) -> None:
        self.file, self.digest, self.size = file, hashlib.sha256(), 0
        self._gzip = zlib.compressobj(wbits=31) if compression == "gzip" else None
        self._pending = bytearray()

    def write(self, data: memoryview) -> None:
        if self._gzip is None:
            self._put(data)
        else:  # in fixed blocks, so that the output cannot depend on where parts end
            self._pending += data
            while len(self._pending) >= _GZIP_BLOCK:
                self._put(self._gzip.compress(self._pending[:_GZIP_BLOCK]))
                del self._pending[:_GZIP_BLOCK]

    def finish(self) -> None:
        if self._gzip is not None:
            self._put(self._gzip.compress(self._pending) + self._gzip.flush())

    def _put(self, data: bytes | memoryview) -> None:
        self.digest.update(data)
        self.size += self.file.write(data)


def write_shard(plan: ShardPlan, parts: Iterable[Gathered], job: Job) -> Written:
    offsets, origins = io.BytesIO(), io.BytesIO()
    lines = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
    position = records = 0
    total, starts = sum(part.take for part in plan.parts), list[int]()
    firsts = np.arange(plan.pieces) * total // max(1, plan.pieces)
    with (
        (job.draft / plan.name).writer() as file,
        pq.ParquetWriter(origins, _ORIGINS, use_dictionary=["source"]) as origin_writer,
    ):
        sink = _Sink(file, job.settings.compression)
        with _in_background(sink.write) as write:
            for own_origins, pieces in parts:
                sizes = np.concatenate([_write_checked(piece, write) for piece in pieces])
                places = pa.table({"offset": np.cumsum(sizes) - sizes + position, "size": sizes})
                pyarrow.csv.write_csv(places, offsets, lines)
                own = firsts[(firsts >= records) & (firsts < records + len(sizes))] - records
                starts += places["offset"].take(own).to_pylist()
                origin_writer.write_table(own_origins)
                position, records = position + int(sizes.sum()), records + len(sizes)
        sink.finish()
    index = {}
    for name, content in (layout.offsets_name, offsets), (layout.origins_name, origins):
        (job.draft / name(plan.name)).write(content.getvalue())
        index[name(plan.name)] = hashlib.sha256(content.getbuffer()).hexdigest()
    shard = Shard(plan.name, records, sink.size, sink.digest.hexdigest(), tuple(starts))
    return Written(plan.split, shard, index)


def _write_checked(records: pa.Array, write: Write) -> Array:
    """Returns the size of each."""
    if not are_whole(records):
        raise AssertionError("A record on its way to a shard fails its checksums.")
    bounds, data = buffers(records)
    write(data.data)
    return np.diff(bounds)


@contextlib.contextmanager
def _in_background(write: Write) -> Iterator[Write]:
    """Hashes and writes in order on a second core, while the first gathers the next records."""
    pending: collections.deque[tuple[Future[None], int]] = collections.deque()

    def submit(data: memoryview) -> None:
        pending.append((thread.submit(write, data), len(data)))
        while sum(size for _, size in pending) > _QUEUED_BYTES:
            pending.popleft()[0].result()

    with ThreadPoolExecutor(1) as thread:
        yield submit
        for future, _ in pending:
            future.result()
