"""Finds images in different splits that look alike, as a resized or recompressed copy does.

Two outlines that differ in at most 4 of their 64 bits agree in at least 2 of 6 blocks of bits. So
each image is filed under each of the 15 pairs of blocks, and compared with its neighbours there.
"""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrow import Array, to_numpy, valid
from ..stats.examples import Rows
from ..stats.sketches import first_of_each
from ..stats.value_hashes import chain, mix
from .pairs import Pairs, splits_of
from .partitions import Pile

_OUTLINE_BITS, _DETAIL_BITS, _BRIGHTNESS = 4, 10, 0.02  # by which two copies may differ
_NEIGHBOURS = 32  # so that even a million lookalikes take linear time
_BLOCKS = [sum(1 << bit for bit in range(first, 64, 6)) for first in range(6)]
_MASKS = np.array([a | b for a, b in itertools.combinations(_BLOCKS, 2)], np.uint64)
FILINGS = len(_MASKS)


def ledger(rows: Rows, images: pa.Array, digests: Array) -> pa.Table:
    """`images` have a Look. One that is blank or tiny has no outline, and is left out."""
    places = np.flatnonzero(valid(pc.struct_field(images, "outline")))
    places = places[np.argsort(rows.rows[places])]
    _, first = np.unique(digests[places], return_index=True)
    places, filings = np.repeat(places[first], FILINGS), np.tile(np.arange(FILINGS), len(first))
    names = "outline", "detail", "brightness"
    columns = {name: to_numpy(pc.struct_field(images, name).take(places)) for name in names}
    return pa.table(
        {
            "key": mix(chain(columns["outline"] & _MASKS[filings], filings.astype(np.uint64))),
            "filing": filings.astype(np.uint8),
            "sequence": rows.origin("sequence")[places],
            "digest": digests[places],
            "row": rows.rows[places].astype(np.int32),
            **columns,
        }
    )


def search(pile: Pile) -> dict[str, Pairs]:
    table = pile.table().combine_chunks()
    splits = splits_of(pile, table)
    keys, outlines, details, brightness, digests, sequences = (
        to_numpy(table[name])
        for name in ("key", "outline", "detail", "brightness", "digest", "sequence")
    )
    order = np.lexsort((sequences, splits, digests, details, outlines, keys))
    order = order[np.logical_or.reduce([first_of_each(x[order]) for x in (keys, digests, splits)])]
    found, places = Pairs(), np.arange(len(order))
    for gap in range(1, _NEIGHBOURS + 1):
        places = places[places + gap < len(order)]
        places = places[keys[order[places]] == keys[order[places + gap]]]
        left, right = order[places], order[places + gap]
        alike = (
            (splits[left] != splits[right])
            & (digests[left] != digests[right])
            & (np.bitwise_count(outlines[left] ^ outlines[right]) <= _OUTLINE_BITS)
            & (np.bitwise_count(details[left] ^ details[right]) <= _DETAIL_BITS)
            & (np.abs(brightness[left] - brightness[right]) <= _BRIGHTNESS)
        )
        left, right = left[alike], right[alike]
        own = _first_filing(outlines[left] ^ outlines[right]) == to_numpy(table["filing"])[left]
        found += Pairs.of(pile, table, left[own], right[own], 2 * int(own.sum()))
    return {"near_duplicate_across_splits": found}


def _first_filing(differences: Array) -> Array:
    """A pair may meet under several filings, and counts under the first."""
    first: Array = (differences[:, None] & _MASKS == 0).argmax(axis=1)
    return first
