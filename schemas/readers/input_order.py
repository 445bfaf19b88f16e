"""Puts a split in its input's order, from the file and line that the index has for each record.

That order is by input argument, then by path, then by line. Records that were made from one row
share a shuffle key, so they are stored in the order that they were made, and they keep it.
"""

import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ..errors import DatasetError, quoted
from ..storage import Location, globs
from ..version import index, layout
from ..version.manifest import Manifest
from .forks import safely
from .missing_rows import missing_rows, prefixes
from .partition import Remainder, Selection
from .payloads import Payloads
from .reordered import Ranks, Reordered, seeks_cheaply
from .view import Names

Order = Literal["stored", "input"]


def check_order(
    order: Order,
    shuffle: bool = False,
    remainder: Remainder | None = None,
    interleaves: bool = False,
) -> None:
    """`interleaves` says that a loader's processes would each read a run of their own."""
    if order not in ("stored", "input"):
        raise DatasetError(f'order is "stored" or "input", not {order!r}.')
    conflicts = {
        "shuffle=True, which gives another order": shuffle,
        'remainder="drop", which leaves rows out': remainder == "drop",
        "stream=True, under which a loader's processes mix their parts": interleaves,
    }
    for conflict, is_given in conflicts.items():
        if is_given and order == "input":
            raise DatasetError(f'order="input" cannot go with {conflict}. Leave one of them out.')


def in_input_order(
    folder: Location,
    manifest: Manifest,
    selection: Selection,
    owned: range,
    allow_missing: bool,
    ids: Names | None,
) -> Payloads | Reordered:
    """The selection's records in that order. The caller reads only the ranks in `owned`."""
    sources, files, lines = safely(folder, _origins, folder, manifest, selection)
    _check_order_is_kept(manifest, selection, sources, files[lines < 0])
    asked = folder, manifest, selection.names, sources
    if missing := None if allow_missing else safely(folder, missing_rows, *asked):
        if ids is None:
            raise DatasetError(
                f"{missing} Predictions that are pasted beside the input would shift. Give ids= "
                "and match by those, or mend the input and build again. To read the rows that "
                "there are, give allow_missing=True."
            )
        warnings.warn(f"{missing} Match predictions by their ids, not by place.", stacklevel=3)
    place_of = _argument_finder(manifest.options)
    by_place = sorted(range(len(sources)), key=lambda n: (place_of(sources[n]), sources[n]))
    ranks = np.lexsort((lines, np.argsort(by_place)[files]))
    stored = Payloads(folder, selection)
    is_in_order = (ranks[1:] > ranks[:-1]).all()
    return stored if is_in_order and seeks_cheaply(stored) else Reordered(stored, ranks, owned)


def _origins(
    folder: Location, manifest: Manifest, selection: Selection
) -> tuple[list[str], Ranks, Ranks]:
    """The distinct sources; and of each record, its place among them, and its line or -1."""
    numbers: dict[str, int] = {}
    files, lines = [], []
    for shard in selection.shards:
        sha256 = manifest.files.get(layout.origins_name(shard))
        table = index.read_origin_table(folder, shard, sha256)
        for chunk in table["source"].chunks:
            own = [numbers.setdefault(one, len(numbers)) for one in chunk.dictionary.to_pylist()]
            files.append(np.array(own, np.int64)[chunk.indices.to_numpy()])
        lines.append(table["line"].fill_null(-1).to_numpy())
    return list(numbers), np.concatenate(files), np.concatenate(lines)


def _check_order_is_kept(
    manifest: Manifest, selection: Selection, sources: list[str], whole_files: Ranks
) -> None:
    """What a function makes from a whole file is shuffled, and has no line to be sorted by."""
    options, counts = manifest.options, np.bincount(whole_files, minlength=1)
    if options.get("transform_unit") != "file" or counts.max() < 2:
        return
    for split in selection.names:
        own = options.get("per_split", {}).get(split, {}).get("shuffle")
        is_shuffled = not options.get("no_shuffle") if own is None else own
        if is_shuffled:
            raise DatasetError(
                f"A function made several records from all of {quoted(sources[counts.argmax()])}, "
                "and the build shuffled them, so their order is lost. Read in stored order with "
                "ids=, or build with --no_shuffle."
            )


def _argument_finder(options: dict[str, Any]) -> Callable[[str], int]:
    """From a source to the place of its input argument. That of any other source is last."""
    given = [one if isinstance(one, str) else one["path"] for one in options.get("input", ())]
    given += [path for paths in options.get("split_input", {}).values() for path in paths]
    if len(given) < 2:
        return lambda source: 0
    places = {path.rstrip("/"): place for place, path in enumerate(given)}
    patterns = [(path.split("/"), place) for path, place in places.items()]
    patterns = [(parts, place) for parts, place in patterns if globs.wildcard_depths(parts)]

    def place_of(source: str) -> int:
        for path in prefixes(source):
            if path in places:
                return places[path]
        found = (place for parts, place in patterns if globs.matches(source.split("/"), parts))
        return next(found, len(given))

    return place_of
