"""Finds out whether the build left out rows or files that some splits would have had."""

import io
import json
from collections.abc import Iterator, Sequence

from ..errors import DamagedFile, escaped, quoted
from ..storage import Location
from ..version import index, layout
from ..version.manifest import Manifest

_Place = tuple[str, int | None]  # a source, and a line


def missing_rows(
    folder: Location, manifest: Manifest, splits: Sequence[str], sources: Sequence[str]
) -> str | None:
    """A sentence on what is missing, if anything may be. `sources` are those of the splits."""
    name, counts = quoted("+".join(splits)), manifest.counts
    rejects = _listed(folder / layout.REJECTS) if counts.rejected else []
    has_copies = counts.dropped and manifest.options.get("deduplicate")
    copies = _listed(folder / layout.DUPLICATES) if has_copies else []
    for file, places in (layout.REJECTS, rejects), (layout.DUPLICATES, copies):
        if own := places and _of_splits(folder, manifest, splits, sources, places):
            source, line = own[0]
            first = escaped(source) + ("" if line is None else f", line {line}")
            return (
                f"The build left out {len(own):,} of the inputs of {name}, such as {first}. "
                f"They are listed in {escaped((folder / file).path)}."
            )
    if unlisted := counts.dropped - len(copies):
        return f"The build dropped {unlisted:,} of its inputs, and {name} may lack some of them."
    if manifest.partial:
        return f"The build had --limit, so {name} may lack some of its inputs."
    return None


def prefixes(path: str) -> Iterator[str]:
    """The path, each folder above it, and last an empty one."""
    yield path
    while path:
        path = path.rpartition("/")[0]
        yield path


def _listed(file: Location) -> list[_Place]:
    try:
        return [(one["source"], one["line"]) for one in map(json.loads, io.BytesIO(file.read()))]
    except FileNotFoundError:
        raise DamagedFile(file.path, "the file is missing") from None
    except (ValueError, KeyError):
        raise DamagedFile(file.path, "a line of it does not parse") from None


def _of_splits(
    folder: Location,
    manifest: Manifest,
    splits: Sequence[str],
    sources: Sequence[str],
    places: list[_Place],
) -> list[_Place]:
    """The places that the splits would have had.

    No list says which split a reject was meant for. It counts as theirs, unless another split has
    records from nearer to it: from its own file, or from a deeper one of the folders above it.
    """
    ours = {path for source in sources for path in prefixes(source)}
    nearer: dict[_Place, str] = {}  # the shortest path above each that is not above ours too
    for source, line in places:
        unshared = [path for path in prefixes(source) if path not in ours]
        if unshared and (line is not None or unshared != [source]):
            nearer[source, line] = unshared[-1]
    unclaimed = set(nearer.values())
    others = [split.shards for name, split in manifest.splits.items() if name not in splits]
    # A shard of each in turn, since the first is likely to settle it.
    for _, name in sorted((n, shard.name) for own in others for n, shard in enumerate(own)):
        if not unclaimed:
            break
        table = index.read_origin_table(folder, name, manifest.files.get(layout.origins_name(name)))
        theirs = (one for chunk in table["source"].chunks for one in chunk.dictionary.to_pylist())
        unclaimed.difference_update(path for source in theirs for path in prefixes(source))
    return [place for place in places if place not in nearer or nearer[place] in unclaimed]
