"""Writes one shard and its index into the draft of a version."""

import collections
import contextlib
import hashlib
import io
import itertools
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
from . import array_records
from .serialize import are_whole
from .sharding import ShardPlan

_BLOCK_BYTES = 1 << 20
_WINDOW_BITS = {"gzip": 31, "zlib": 15}  # one stream, in either wrapping
_QUEUED_BYTES = 8 << 20
_ORIGINS = pa.schema({"source": pa.string(), "line": pa.int64()})

# A part in the shard's order: each record's source and line, and the records in one or more pieces.
Gathered = tuple[pa.Table, Iterable[pa.Array]]
Write = Callable[[memoryview], None]
Note = Callable[[pa.Table], None]  # adds the offsets and sizes of the next records to the index


@dataclass(frozen=True)
class Written:
    split: str
    shard: Shard | None  # None for files that belong to no shard
    index: dict[str, str]  # the SHA-256 of each of its index files


class _Sink:
    """Counts and hashes what goes to a file, after any compression."""

    def __init__(self, file: BinaryIO, compression: str) -> None:
        self.file, self.digest, self.size = file, hashlib.sha256(), 0
        bits = _WINDOW_BITS.get(compression)
        self._deflater = zlib.compressobj(wbits=bits) if bits else None
        self._pending = bytearray()

    def write(self, data: memoryview) -> None:
        if self._deflater is None:
            self._put(data)
        else:  # in fixed blocks, so that the output cannot depend on where parts end
            self._pending += data
            while len(self._pending) >= _BLOCK_BYTES:
                self._put(self._deflater.compress(self._pending[:_BLOCK_BYTES]))
                del self._pending[:_BLOCK_BYTES]

    def finish(self) -> None:
        if self._deflater is not None:
            self._put(self._deflater.compress(self._pending) + self._deflater.flush())

    def _put(self, data: bytes | memoryview) -> None:
        self.digest.update(data)
        self.size += self.file.write(data)


def write_shard(plan: ShardPlan, parts: Iterable[Gathered], job: Job) -> Written:
    """In a local build, `synced` must follow."""

    def writer(name: str) -> contextlib.AbstractContextManager[BinaryIO]:
        file = job.draft / name
        return file.writer() if job.cluster else file.unsynced_writer()

    offsets, origins = io.BytesIO(), io.BytesIO()
    lines = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ", batch_size=1 << 16)
    records, total, starts = 0, sum(part.take for part in plan.parts), list[int]()
    firsts = np.arange(plan.pieces) * total // max(1, plan.pieces)
    with (
        writer(plan.name) as file,
        pq.ParquetWriter(origins, _ORIGINS, use_dictionary=["source"]) as origin_writer,
    ):

        def checked() -> Iterator[Iterator[pa.Array]]:
            for own_origins, pieces in parts:
                yield map(_checked, pieces)
                origin_writer.write_table(own_origins)

        def note(places: pa.Table) -> None:
            nonlocal records
            pyarrow.csv.write_csv(places, offsets, lines)
            own = firsts[(firsts >= records) & (firsts < records + len(places))] - records
            starts.extend(places["offset"].take(own).to_pylist())
            records += len(places)

        sink = _Sink(file, job.settings.compression)
        if job.settings.container == "tfrecord":
            _write_frames(checked(), sink, note)
        else:
            _write_array_records(checked(), sink, note, job)
        sink.finish()
    index = {}
    for name, content in (layout.offsets_name, offsets), (layout.origins_name, origins):
        with writer(name(plan.name)) as file:
            file.write(content.getvalue())
        index[name(plan.name)] = hashlib.sha256(content.getbuffer()).hexdigest()
    shard = Shard(plan.name, records, sink.size, sink.digest.hexdigest(), tuple(starts))
    return Written(plan.split, shard, index)


def synced(written: Written, job: Job) -> list[Written]:
    """The driver waits for the disk, so that the worker can begin the next shard."""
    assert written.shard
    for name in written.shard.name, *written.index:
        (job.draft / name).sync()
    return [written]


def _write_frames(parts: Iterable[Iterable[pa.Array]], sink: _Sink, note: Note) -> None:
    position = 0
    with _in_background(sink.write) as write:
        for pieces in parts:
            sizes = np.concatenate([_write_piece(piece, write) for piece in pieces])
            note(pa.table({"offset": np.cumsum(sizes) - sizes + position, "size": sizes}))
            position += int(sizes.sum())


def _write_piece(records: pa.Array, write: Write) -> Array:
    """Returns the size of each."""
    bounds, data = buffers(records)
    write(data.data)
    return np.diff(bounds)


def _write_array_records(
    parts: Iterable[Iterable[pa.Array]], sink: _Sink, note: Note, job: Job
) -> None:
    with array_records.temporary_file(job.staging, job.settings.compression) as made:
        for piece in itertools.chain.from_iterable(parts):
            made.write(piece)
        sizes = made.finish()
        note(pa.table({"offset": np.arange(len(sizes)), "size": sizes}))
        with open(made.path, "rb") as file:
            while block := file.read(_BLOCK_BYTES):
                sink.write(memoryview(block))


def _checked(records: pa.Array) -> pa.Array:
    if not are_whole(records):
        raise AssertionError("A record on its way to a shard fails its checksums.")
    return records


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
