"""Remembers what each image file gave, so that a rebuild decodes only those that changed.

An entry is named after the file's path and holds its stamp, so an edit replaces it. It holds
bytes only if they differ from the file's. A lost or torn entry just means a decode.
"""

import contextlib
import functools
import json
from dataclasses import dataclass
from typing import Any

import xxhash

from schemas.storage import Entry, Location

from ..core.provenance import encoder_digest
from ..settings.features import ImageSettings


@dataclass(frozen=True)
class Lookup:
    slot: Location
    file: Location
    entry: Entry  # of the file
    facts: dict[str, Any] | None  # None if the file must be decoded
    data: bytes  # what to store if there are facts, and otherwise the file
    is_kept: bool = False  # the data is the cache's own, and not the file's


@dataclass(frozen=True)
class ImageCache:
    root: Location
    settings: ImageSettings
    is_read: bool  # False under --force, which only writes it

    @functools.cached_property
    def folder(self) -> Location:
        """Entries for other settings, or from other code, lie in another folder."""
        key = self.settings.model_dump_json() + encoder_digest()
        return self.root / xxhash.xxh3_64_hexdigest(key.encode())

    def look_up(self, file: Location, check_ids: bool) -> tuple[Lookup, Entry] | None:
        """Reads a file or its entry; None if it is gone. `check_ids` skips entries without it."""
        slot = self.folder / entry_name(file.path)
        state, facts, kept = _read(slot) if self.is_read else ("", None, None)
        if check_ids and facts and not facts["ids_checked"]:
            state, facts, kept = "", None, None
        if kept is not None and (entry := file.stat()) and entry.state == state:
            return Lookup(slot, file, entry, facts, kept, is_kept=True), entry
        if (found := file.fetch()) is None:
            return None
        data, entry = found
        return Lookup(slot, file, entry, facts if entry.state == state else None, data), entry


def entry_name(path: str) -> str:
    name = xxhash.xxh3_128_hexdigest(path.encode(errors="surrogateescape"))
    return f"{name[:2]}/{name}"


def new_entry(lookup: Lookup, facts: dict[str, Any], stored: bytes) -> tuple[Location, bytes]:
    own = stored is not lookup.data
    body = json.dumps([lookup.entry.state, facts, own]).encode() + b"\n" + (stored if own else b"")
    return lookup.slot, xxhash.xxh3_64_digest(body) + body


def put(entry: tuple[Location, bytes]) -> None:
    with contextlib.suppress(FileNotFoundError):  # a prune has just taken the empty folder
        entry[0].write_in_place(entry[1])


def _read(slot: Location) -> tuple[str, dict[str, Any] | None, bytes | None]:
    try:
        entry = slot.read()
    except FileNotFoundError:
        entry = b""
    if xxhash.xxh3_64_digest(memoryview(entry)[8:]) != entry[:8]:
        return "", None, None
    end = entry.index(b"\n", 8)
    state, facts, own = json.loads(entry[8:end])
    return state, facts, entry[end + 1 :] if own else None
