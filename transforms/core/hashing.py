"""The hashes that decide a record's split and its place. They are part of the stored format."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from .arrow import Array, to_numpy


def shuffle_keys(seed: int, path: str, positions: Array) -> Array:
    """SplitMix64's outputs at `positions`, from the state XXH3-64(path, seed)."""
    return split_mix(path_state(seed, path), positions)


def path_state(seed: int, path: str) -> int:
    return xxhash.xxh3_64_intdigest(path.encode(errors="surrogateescape"), seed)


def split_mix(state: int | Array, positions: Array) -> Array:
    steps = (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    key: Array = np.asarray(state, np.uint64) + steps
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: Array = key ^ (key >> np.uint64(31))
    return mixed


def digests(values: pa.Array) -> Array:
    """XXH3-64 of each binary value."""
    return np.fromiter(map(xxhash.xxh3_64_intdigest, to_numpy(values)), np.uint64, len(values))


def cell_digests(cells: Mapping[str, pa.Array], rows: int) -> Array:
    """One digest for each row of plain cells, whatever their order and without the nulls."""
    pieces = [pa.repeat("", rows)]  # Arrow loses a row whose pieces are all null
    for name in sorted(cells):
        tag, column = pa.scalar(name), cells[name]
        pieces.append(pc.if_else(column.is_valid(), tag, None) if column.null_count else tag)
        pieces.append(column)
    joined = pc.binary_join_element_wise(*pieces, "\x1f", null_handling="skip")
    return digests(joined.cast(pa.binary()))


def file_fingerprint(path: str, size: int, stamp: str) -> int:
    """A file's share of the input fingerprint. Shares add up, so their order plays no part."""
    return xxhash.xxh3_128_intdigest(f"{path}\0{size}\0{stamp}".encode(errors="surrogateescape"))
