"""Finds images in different splits that look alike, as a resized or recompressed copy does.

Two hashes that differ in at most 4 of their 64 bits agree in at least 2 of 6 blocks of bits. So
each of the 15 pairs of blocks is a band, and an image is compared with its neighbours in each.
"""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrow import Array, to_numpy, valid
from ..core.findings import FindingType
from ..stats.examples import RowSelection
from ..stats.sketches import first_of_each
from ..stats.value_hashes import chain, mix
from .pairs import (
    NEAR_DUPLICATE_ACROSS_SPLITS,
    Pairs,
    splits_of,
)
from .partitions import Partition

_COARSE_BITS, _FINE_BITS, _BRIGHTNESS = 4, 10, 0.02  # by which two copies may differ
_NEIGHBOURS = 32  # so that even a million lookalikes take linear time
_BLOCKS = [sum(1 << bit for bit in range(first, 64, 6)) for first in range(6)]
_MASKS = np.array([a | b for a, b in itertools.combinations(_BLOCKS, 2)], np.uint64)
BANDS = len(_MASKS)


def hash_table(rows: RowSelection, images: pa.Array, digests: Array) -> pa.Table:
    """An image that is blank or tiny has no perceptual hash, and is left out."""
    places = np.flatnonzero(valid(pc.struct_field(images, "coarse_hash")))
    places = places[np.argsort(rows.rows[places])]
    _, first = np.unique(digests[places], return_index=True)
    places, bands = np.repeat(places[first], BANDS), np.tile(np.arange(BANDS), len(first))
    names = "coarse_hash", "fine_hash", "brightness"
    columns = {name: to_numpy(pc.struct_field(images, name).take(places)) for name in names}
    return pa.table(
        {
            "key": mix(chain(columns["coarse_hash"] & _MASKS[bands], bands.astype(np.uint64))),
            "band": bands.astype(np.uint8),
            "sequence": rows.origin("sequence")[places],
            "digest": digests[places],
            "row": rows.rows[places].astype(np.int32),
            **columns,
        }
    )


def search(partition: Partition) -> dict[FindingType, Pairs]:
    table = partition.table().combine_chunks()
    splits = splits_of(partition, table)
    keys, coarse, fine, brightness, digests, sequences = (
        to_numpy(table[name])
        for name in ("key", "coarse_hash", "fine_hash", "brightness", "digest", "sequence")
    )
    order = np.lexsort((sequences, splits, digests, fine, coarse, keys))
    order = order[np.logical_or.reduce([first_of_each(x[order]) for x in (keys, digests, splits)])]
    found, places = Pairs(), np.arange(len(order))
    for gap in range(1, _NEIGHBOURS + 1):
        places = places[places + gap < len(order)]
        places = places[keys[order[places]] == keys[order[places + gap]]]
        left, right = order[places], order[places + gap]
        alike = (
            (splits[left] != splits[right])
            & (digests[left] != digests[right])
            & (np.bitwise_count(coarse[left] ^ coarse[right]) <= _COARSE_BITS)
            & (np.bitwise_count(fine[left] ^ fine[right]) <= _FINE_BITS)
            & (np.abs(brightness[left] - brightness[right]) <= _BRIGHTNESS)
        )
        left, right = left[alike], right[alike]
        own = _first_band(coarse[left] ^ coarse[right]) == to_numpy(table["band"])[left]
        found += Pairs.of(partition, table, left[own], right[own], 2 * int(own.sum()))
    return {NEAR_DUPLICATE_ACROSS_SPLITS: found}


def _first_band(differences: Array) -> Array:
    """A pair may meet in several bands, and counts in the first."""
    first: Array = (differences[:, None] & _MASKS == 0).argmax(axis=1)
    return first
