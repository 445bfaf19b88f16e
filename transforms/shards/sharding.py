"""Plans a split's shards from the histogram of its sort keys, in parts of bounded size."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from schemas.version import layout
from schemas.version.shard_names import ShardNames

from ..core import work_sizes
from ..core.errors import InvalidInput
from ..settings import Settings
from ..stats.histogram import Histogram

SHARD_BYTES = 128 << 20  # large enough to stream well, and small enough to share among readers
_ZIPPED_BYTES = 8 << 20  # with --append. Each piece of a gzip or zlib shard is read from its start
_PIECE_BYTES, _FEWEST_PIECES, _MOST_PIECES = 1 << 20, 4, 64  # a reader's window holds hundreds
_LAST_KEY = 2**64 - 1


@dataclass(frozen=True)
class Part:
    """Of the records with keys from `first_key` to `last_key`, in order: `take` after `skip`."""

    first_key: int
    last_key: int
    skip: int
    take: int


@dataclass(frozen=True)
class ShardPlan:
    split: str
    name: str
    parts: tuple[Part, ...]
    cost: int
    pieces: int = 0  # whose starts the manifest gives


def shard_count(split: str, records: int, num_bytes: int, settings: Settings) -> int:
    """Picks a split's shard count. A power of two changes seldom, and suits most worker counts."""
    by_size = 1 << max(0, math.ceil(math.log2(num_bytes / SHARD_BYTES)))
    workers = settings.train_workers
    wanted = settings.shards_of(split) or math.ceil(by_size / workers) * workers
    if wanted > records >= workers and not settings.shards_of(split):
        return records // workers * workers
    return min(wanted, records)


def check_names(splits: Iterable[str], settings: Settings, may_append: bool) -> None:
    """Raises InvalidInput if --shard_names could give two of these splits' shards one file."""
    if settings.shard_names is None:
        return
    if may_append and not ShardNames.parse(settings.shard_names).is_numbered:
        raise InvalidInput(
            "--append adds shards, and --shard_names has no {index} to tell them apart.\nAdd "
            "{index} to it."
        )
    seen: dict[str, str] = {}
    for split in sorted(splits):
        if (other := seen.setdefault(split.casefold(), split)) != split:
            raise InvalidInput(
                f'The splits "{other}" and "{split}" differ only in case, so on some disks their '
                "shards would be one file.\nRename one."
            )


def plan_shards(
    split: str, histogram: Histogram, settings: Settings, earlier: int | None = None
) -> list[ShardPlan]:
    """Of n records and S shards, shard i holds ranks `i*n//S` up to `(i+1)*n//S`.

    `earlier` is None unless later builds may append. It is how many shards come before these.
    """
    ranks = np.append(0, np.cumsum(histogram.counts))  # of each bucket's first record
    sizes = np.cumsum(histogram.sizes)
    records, num_bytes = int(ranks[-1]), int(sizes[-1])
    count, pieces = shard_count(split, records, num_bytes, settings), 0
    if earlier is not None:
        count, pieces = _for_appending(count, records, num_bytes, earlier, settings)
    before = earlier or 0
    breaks = ranks[np.flatnonzero(np.diff(sizes // work_sizes.PART_BYTES)) + 1]
    shards = []
    for index in range(count):
        start, stop = index * records // count, (index + 1) * records // count
        inner = breaks[np.searchsorted(breaks, start, "right") : np.searchsorted(breaks, stop)]
        parts = []
        for low, high in itertools.pairwise([start, *inner.tolist(), stop]):
            first, after = np.searchsorted(ranks, low, "right") - 1, np.searchsorted(ranks, high)
            last_key = int(histogram.keys[after]) - 1 if after < len(histogram.keys) else _LAST_KEY
            parts.append(
                Part(int(histogram.keys[first]), last_key, low - int(ranks[first]), high - low)
            )
        name = settings.shard_name(split, before + index, before + count)
        own_pieces = min(pieces, stop - start)
        shards.append(ShardPlan(split, name, tuple(parts), num_bytes // count, own_pieces))
    return shards


def _for_appending(
    count: int, records: int, num_bytes: int, earlier: int, settings: Settings
) -> tuple[int, int]:
    """How many shards, and how many pieces of each. A shuffle mixes the pieces of all shards."""
    is_zipped = settings.compression in layout.COMPRESSION_SUFFIXES
    by_size = min(records, math.ceil(num_bytes / (_ZIPPED_BYTES if is_zipped else SHARD_BYTES)))
    if is_zipped and not earlier:  # many shards stand in for pieces
        count = max(count, by_size, min(records, _MOST_PIECES, num_bytes * 16 // _PIECE_BYTES))
        return count, 1 if count >= _MOST_PIECES else _MOST_PIECES // count
    count = by_size if earlier else count
    pieces = 0 if is_zipped else num_bytes // count // _PIECE_BYTES
    return count, min(max(pieces, _FEWEST_PIECES), _MOST_PIECES) if earlier else _MOST_PIECES
