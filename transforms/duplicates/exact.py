"""Finds exact copies: within a split, across splits, and of one image with two labels."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from ..core.arrow import Array, to_numpy
from ..core.batch import Heading
from ..core.findings import FindingType
from ..features.encoder import Encoder
from ..inference.split_rules import SplitRules
from ..stats.examples import RowSelection
from ..stats.sketches import first_of_each
from ..stats.value_hashes import ODD, chain
from .pairs import (
    CONFLICTING_LABELS,
    DUPLICATE_ACROSS_SPLITS,
    DUPLICATES,
    Pairs,
    splits_of,
)
from .partitions import Partition, repeated


def compared(encoders: Sequence[Encoder], heading: Heading, rules: SplitRules) -> list[str]:
    """The features that two copies have in common: all but a file's own path, and its split."""
    return [
        one.name
        for one in encoders
        if one.is_compared
        and heading.roles.get(one.columns[0]) != "path"
        and one.columns != (rules.naming,)
    ]


def joined(hashes: Iterable[Array], rows: int) -> Array:
    """One hash for each record. It is 0 if all the values are missing."""
    whole = np.zeros(rows, np.uint64)
    for more in hashes:
        whole *= ODD
        whole += more
    return whole


def hash_table(
    rows: RowSelection,
    hashes: Mapping[str, Array],
    features: Sequence[str],
    image: str | None,
    labels: Sequence[str],
) -> pa.Table:
    """A row for each record, keyed by its image or else its content.

    Of the copies in one batch it keeps two, or a million blank images would flood a partition.
    """
    content = joined((hashes[name] for name in features), len(rows))
    columns = {"key": content, "sequence": rows.origin("sequence"), "row": rows.rows.astype("i4")}
    if image is not None:
        columns["key"] = np.where(hashes[image], hashes[image], content)
        columns |= {"content": content, "label": joined(map(hashes.__getitem__, labels), len(rows))}
    counts, copies = np.ones(len(rows), np.int32), repeated(content)
    copies = copies[np.lexsort((rows.rows[copies], content[copies]))]
    starts = np.flatnonzero(first_of_each(content[copies]))
    counts[copies] = 0
    counts[copies[starts]], counts[copies[starts + 1]] = 1, np.diff([*starts, len(copies)]) - 1
    table = pa.table({**columns, "count": counts})
    return table.filter(counts > 0) if len(copies) else table


def search(partition: Partition) -> dict[FindingType, Pairs]:
    """Returns the copies in one partition, by the type of their finding."""
    table = partition.table()
    table = table.take(repeated(to_numpy(table["key"]))).sort_by("sequence").combine_chunks()
    keys, splits, every = to_numpy(table["key"]), splits_of(partition, table), np.arange(len(table))

    def differing(groups: Array, values: Array, among: Array) -> Pairs:
        """Pairs each group's first record with the first that has another value."""
        order = among[np.argsort(groups[among], kind="stable")]
        first = first_of_each(groups[order])
        numbers = np.cumsum(first) - 1
        leaders = order[first][numbers]
        others = np.flatnonzero(values[order] != values[leaders])
        others = others[first_of_each(numbers[others])]
        records = to_numpy(table["count"])[order[np.isin(numbers, numbers[others])]].sum()
        return Pairs.of(partition, table, leaders[others], order[others], int(records))

    has_images = "content" in table.column_names
    content = to_numpy(table["content"]) if has_images else keys
    found = {
        DUPLICATES: differing(chain(content, splits.astype(np.uint64)), every, every),
        DUPLICATE_ACROSS_SPLITS: differing(keys, splits, every),
    }
    if has_images:
        labels = to_numpy(table["label"])
        found[CONFLICTING_LABELS] = differing(keys, labels, np.flatnonzero(labels))
    return found
