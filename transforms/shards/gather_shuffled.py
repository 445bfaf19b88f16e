"""Brings each part's records together through the runner's GroupByKey.

On a cluster every part reading its slice of every run would cost runs x parts requests. Here
each run is read once and cut into pieces. A part's pieces are staged together, still compressed,
and sorted when its shard is written. The bytes are the same as `gather_local` gives.

A run that reaches thousands of parts would have a record or two for each. So it is cut for blocks
of parts, which are cut again after a shuffle, and no piece is under 1/FAN_OUT of a run.
"""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import xxhash

from schemas.storage import Location

from ..core import file_ranges, staging, work_sizes
from ..core.arrow import Array, allocate, binary, buffers, single, to_numpy
from ..job.job import Job
from .gather_local import in_order, ranked
from .runs import SortedRun
from .sharding import Part, ShardPlan
from .write import Gathered, Written, write_shard

# A record's values of any length. Bytes that are left in an input file travel as a packed range.
_TEXTS = "source", "range", "record"
# What a piece holds of each record beside those: its keys, its line, and their lengths.
_ROW = np.dtype(
    [("key", "<u8"), ("sequence", "<u8"), ("line", "<i8"), *((x, "<u4") for x in _TEXTS)]
)
# Its rows and each of _TEXTS, one after another; the size of each; and if they are compressed.
Piece = tuple[bytes, int, int, int, int, bool]
_PIECES = pa.schema(
    {
        "data": pa.large_binary(),
        **dict.fromkeys(("rows", *_TEXTS), pa.int64()),
        "packed": pa.bool_(),
    }
)
_ZSTD = pa.Codec("zstd", -1)  # at faster levels, the shuffle of more bytes costs what is saved
_WORTH_PACKING = 0.8  # the most that a piece may keep of its size. Photos keep all
# How many parts its keys span; the first of them; and which of that many like blocks it is.
BlockId = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Routes:
    """Which parts want which keys."""

    shards: tuple[ShardPlan, ...]
    parts: Array  # a row for each: its first and last key, and its shard
    by_split: dict[str, range]  # their rows

    @classmethod
    def of(cls, shards: Sequence[ShardPlan]) -> "Routes":
        rows, by_split = list[tuple[int, ...]](), dict[str, range]()
        for number, shard in enumerate(shards):
            first = by_split.get(shard.split, range(len(rows), 0)).start
            rows += [(part.first_key, part.last_key, number) for part in shard.parts]
            by_split[shard.split] = range(first, len(rows))
        return cls(tuple(shards), np.array(rows, np.uint64).reshape(-1, 3), by_split)

    def split_of(self, part: int) -> range:
        return self.by_split[self.shards[self.parts[part, 2]].split]


@dataclass(frozen=True)
class Join:
    """A shard, and the files that hold the pieces of each of its parts."""

    shard: ShardPlan
    files: tuple[tuple[Location, ...], ...]


def cut_for_parts(run: SortedRun, routes: Routes, job: Job) -> Iterator[tuple[BlockId, Piece]]:
    return _cut_run(run, routes, 0)


def cut_for_blocks(run: SortedRun, routes: Routes, job: Job) -> Iterator[tuple[BlockId, Piece]]:
    return _cut_run(run, routes, 1)


def cut_for_wide_blocks(
    run: SortedRun, routes: Routes, job: Job
) -> Iterator[tuple[BlockId, Piece]]:
    return _cut_run(run, routes, 2)


CUTS = cut_for_wide_blocks, cut_for_blocks, cut_for_parts  # each takes its own share of the runs


def _cut_run(run: SortedRun, routes: Routes, level: int) -> Iterator[tuple[BlockId, Piece]]:
    if (own := routes.by_split.get(run.split)) is None:  # the build was refused
        return
    ends = routes.parts[own.start : own.stop]
    reached = np.searchsorted(ends[:, 0], np.uint64(run.last_key), side="right")
    reached -= np.searchsorted(ends[:, 1], np.uint64(run.first_key))
    if level != sum(reached > work_sizes.FAN_OUT**power for power in (1, 2)):
        return
    table = staging.read_table(run.file)
    ranges = binary(np.zeros(len(table) + 1, np.int64), b"")
    if "range" in table.column_names:
        ranges = file_ranges.packed(table["gap"], table["range"])
    texts = [buffers(single(values)) for values in (table["source"], ranges, table["record"])]
    rows = np.empty(len(table), _ROW)
    rows["key"], rows["sequence"] = to_numpy(table["key"]), to_numpy(table["sequence"])
    rows["line"] = to_numpy(table["line"].fill_null(-1))
    for name, (offsets, _) in zip(_TEXTS, texts, strict=True):
        rows[name] = np.diff(offsets)
    spread = xxhash.xxh3_64_intdigest(rows[:1].tobytes())  # which picks among like blocks
    yield from _pieces(
        rows, [data for _, data in texts], routes, own, work_sizes.FAN_OUT**level, spread
    )


def cut_block(
    group: tuple[BlockId, Iterable[Piece]], routes: Routes, job: Job
) -> Iterator[tuple[BlockId, Piece]]:
    """Sorts a block, and cuts it for the next level."""
    (width, first, number), pieces = group
    rows, texts = _joined(pieces)
    order = np.argsort(rows["key"])
    ordered = [buffers(values.take(order))[1] for values in texts]
    own = range(first, min(first + width, routes.split_of(first).stop))
    width //= work_sizes.FAN_OUT
    return _pieces(rows[order], ordered, routes, own, width, number)


def _pieces(
    rows: Array, texts: Sequence[Array], routes: Routes, own: range, width: int, spread: int
) -> Iterator[tuple[BlockId, Piece]]:
    """Cuts sorted records for every `width` parts. Those have as many blocks, of a part's size."""
    offsets = [_offsets(rows[name]) for name in _TEXTS]
    firsts = np.arange(own.start, own.stop, width)
    lasts = np.minimum(firsts + width, own.stop) - 1
    starts = np.searchsorted(rows["key"], routes.parts[firsts, 0])
    stops = np.searchsorted(rows["key"], routes.parts[lasts, 1], side="right")
    sizes = sum(offsets, np.arange(len(rows) + 1) * _ROW.itemsize)
    breaks = np.flatnonzero(np.diff(sizes[:-1] // work_sizes.PIECE_BYTES)) + 1
    packs = True  # until a piece shows that these records do not shrink
    for at in np.flatnonzero(starts < stops).tolist():
        start, stop, first = int(starts[at]), int(stops[at]), int(firsts[at])
        inner = breaks[(breaks > start) & (breaks < stop)].tolist()
        for low, high in itertools.pairwise([start, *inner, stop]):
            some = (data[x[low] : x[high]] for data, x in zip(texts, offsets, strict=True))
            piece = _piece([rows[low:high].view(np.uint8), *some], packs)
            packs = piece[-1] or len(piece[0]) < work_sizes.PIECE_BYTES // 64
            yield (width, first, spread % (int(lasts[at]) + 1 - first)), piece


def _piece(sections: Sequence[Array], packs: bool) -> Piece:
    data = b"".join(section.data for section in sections)
    packed = _ZSTD.compress(data, asbytes=True) if packs else data
    is_packed = len(packed) < _WORTH_PACKING * len(data)
    rows, sources, ranges, records = map(len, sections)
    return packed if is_packed else data, rows, sources, ranges, records, is_packed


def _opened(piece: Piece) -> list[Array]:
    data, *sizes, is_packed = piece
    view = np.frombuffer(_ZSTD.decompress(data, sum(sizes)) if is_packed else data, np.uint8)
    bounds = itertools.accumulate(sizes, initial=0)
    return [view[start:stop] for start, stop in itertools.pairwise(bounds)]


def _joined(pieces: Iterable[Piece]) -> tuple[Array, list[pa.Array]]:
    """Their rows, and each of _TEXTS."""
    fixed, *texts = (
        np.concatenate(own, out=allocate(sum(map(len, own))))
        for own in zip(*map(_opened, pieces), strict=True)
    )
    rows = fixed.view(_ROW)
    return rows, [binary(_offsets(rows[x]), own) for x, own in zip(_TEXTS, texts, strict=True)]


def stage_part(
    group: tuple[BlockId, Iterable[Piece]], folder: str, job: Job
) -> list[tuple[int, str]]:
    """Stages pieces of one part as they are. Gives the part's number, and the folder."""
    (_, part, _), pieces = group
    table = pa.table(list(zip(*pieces, strict=True)), schema=_PIECES)
    staging.write_table(job.staged(folder, part), table)
    return [(part, folder)]


def plan_joins(routes: Routes, staged: Iterable[tuple[int, str]], job: Job) -> Iterator[Join]:
    folders, numbers = collections.defaultdict(set), itertools.count()
    for part, folder in staged:
        folders[part].add(folder)
    for shard in routes.shards:
        own = itertools.islice(numbers, len(shard.parts))
        yield Join(shard, tuple(tuple(job.staged(x, n) for x in folders[n]) for n in own))


def join_parts(task: Join, job: Job) -> list[Written]:
    return [write_shard(task.shard, map(_sorted, task.shard.parts, task.files), job)]


def _sorted(part: Part, files: Iterable[Location]) -> Gathered:
    staged = pa.concat_tables(map(staging.read_table, files))
    data, *others = (column.to_pylist() for column in staged.columns)
    rows, (names, ranges, records) = _joined(zip(data, *others, strict=True))
    table = pa.table(
        {
            "key": rows["key"].copy(),
            "sequence": rows["sequence"].copy(),
            "line": pa.array(rows["line"].copy(), mask=rows["line"] < 0),
            "source": names.cast(pa.large_string()).cast(pa.string()),
        }
    )
    order, left_out = ranked(table, part), {}
    if rows["range"].any():  # all records of a run with ranges lack their checksums
        left_out["gap"], left_out["range"] = file_ranges.unpacked(ranges.take(order))
    origins = table.select(["source", "line"]).take(order)
    return origins, in_order(records, order, pa.table(left_out))


def _offsets(lengths: Array) -> Array:
    return np.append(0, np.cumsum(lengths, dtype=np.int64))
