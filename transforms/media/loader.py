"""Loads one batch's images for Admit: from the cache where it can, and otherwise by decoding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xxhash

from schemas.storage import Entry, Location

from ..core.errors import Reject
from ..core.file_ranges import Inflated, file_range, is_left_in
from ..parsing.arrays import read_numbers, to_array
from .cache import Cached, ImageCache
from .perceptual_hash import Thumbnail, looks_of
from .prepare import from_file, from_pixels


class Loaded(NamedTuple):
    facts: dict[str, Any]  # all that is known of it, or under "reject" why it is one
    data: bytes  # to store; empty if it has a range
    range: dict[str, Any] | None = None


class _Fetched(NamedTuple):
    file: Location
    entry: Entry
    cached: Cached | None
    data: bytes  # the file's, unless they are not needed


class ImageLoader:
    """`check_ids` also looks for class ids that resizing would blur."""

    def __init__(self, cache: ImageCache, files: Sequence[Location], check_ids: bool) -> None:
        self._cache, self._check_ids = cache, check_ids
        found = cache.find(file.path for file in files).items()
        self._known = {k: one for k, one in found if one.facts["ids_checked"] or not check_ids}
        self._new: dict[str, Cached] = {}
        self._unhashed: list[tuple[dict[str, Any], Thumbnail]] = []
        self._inflated = Inflated()
        for file in files:  # so that the disk works while we decode
            if file.path not in self._known:
                file.read_ahead()

    def fetch(self, file: Location) -> tuple[_Fetched, Entry] | None:
        """Reads as little of a file as will do. Returns None if it is gone."""
        cached = self._known.get(file.path)
        is_enough = cached and (cached.data is not None or is_left_in(file, cached.facts["size"]))
        if cached and is_enough and (entry := file.stat()) and entry.state == cached.state:
            return _Fetched(file, entry, cached, b""), entry
        if (found := file.fetch()) is None:
            return None
        data, entry = found
        is_current = cached and cached.state == entry.state
        return _Fetched(file, entry, cached if is_current else None, data), entry

    def prepare(self, value: _Fetched | bytes | dict[str, Any]) -> Loaded:
        """The facts lack the image's looks, and its range may move, until `finish`."""
        if not isinstance(value, _Fetched):
            return self._decode(value)
        if (cached := value.cached) is None:
            facts, data, _ = self._decode(value.data)
            is_the_file = data is value.data and "reject" not in facts
            cached = Cached(value.entry.state, facts, None if is_the_file else data)
            self._new[value.file.path] = cached
        if cached.data is not None:
            return Loaded(cached.facts, cached.data)
        where = file_range(value.file, value.entry.stamp, 0, cached.facts["size"])
        if where and value.data:
            self._inflated.add(value.file, where, value.data)
        return Loaded(cached.facts, b"" if where else value.data, where)

    def finish(self, batch: str) -> None:
        """Hashes the thumbnails, which is quicker all at once, and stores the new entries."""
        looks = looks_of([thumbnail for _, thumbnail in self._unhashed])
        for (facts, _), own in zip(self._unhashed, looks, strict=True):
            facts.update(own)
        self._cache.add(self._new, batch)
        self._inflated.stage()

    def _decode(self, value: bytes | dict[str, Any]) -> Loaded:
        try:
            given: Any = to_array(value) if isinstance(value, dict) else value
            if isinstance(given, bytes) and given.startswith(np.lib.format.MAGIC_PREFIX):
                given = read_numbers(given)
            prepare = from_file if isinstance(given, bytes) else from_pixels
            stored, changes = prepare(given, self._cache.settings, self._check_ids)
        except Reject as reject:
            return Loaded({"reject": [reject.reason, reject.message], "ids_checked": True}, b"")
        facts = {
            "dtype": stored.dtype,
            "shape": stored.shape,
            "format": stored.format,
            "size": len(stored.data),
            "given": stored.given,
            "white": stored.white,
            "orientation": stored.orientation,
            "ids_checked": self._check_ids,
            "digest": xxhash.xxh3_64_intdigest(given if type(given) is bytes else given.tobytes()),
            "changes": {one.code: text for one, text in changes.items()},
        }
        assert stored.thumbnail is not None
        self._unhashed.append((facts, stored.thumbnail))
        return Loaded(facts, stored.data)
