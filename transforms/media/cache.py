"""Remembers what each image file gave, so that a rebuild decodes only those that changed.

An entry is named after the file's path and holds its stamp, so an edit replaces it. It holds
bytes only if they differ from the file's. A lost or torn entry just means a decode.
"""

import contextlib
import json
from dataclasses import dataclass
from typing import Any

import xxhash

from schemas.storage import Entry, Location

from ..core.provenance import encoder_digest
from ..job.job import Job
from ..settings import Settings


@dataclass(frozen=True)
class Lookup:
    slot: Location
    file: Location
    entry: Entry  # of the file
    facts: dict[str, Any] | None  # None if the file must be decoded
    data: bytes  # what to store if there are facts, and otherwise the file
    is_kept: bool = False  # the data is the cache's own, and not the file's


def folder_name(settings: Settings) -> str:
    """Entries for other options, or from other code, lie in another folder."""
    options = settings.resize, settings.resize_mode, settings.image_encoding, encoder_digest()
    return xxhash.xxh3_64_hexdigest(repr(options).encode())


def entry_name(path: str) -> str:
    name = xxhash.xxh3_128_hexdigest(path.encode(errors="surrogateescape"))
    return f"{name[:2]}/{name}"


def look_up(
    file: Location, folder: Location, job: Job, check_ids: bool
) -> tuple[Lookup, Entry] | None:
    """None if there is no such file. With `check_ids`, an entry must have had that check."""
    slot = folder / entry_name(file.path)
    state, facts, kept = ("", None, None) if job.settings.force else _read(slot)
    if check_ids and facts and not facts["ids_checked"]:
        state, facts, kept = "", None, None
    if kept is not None and (entry := file.stat()) and entry.state == state:
        return Lookup(slot, file, entry, facts, kept, True), entry
    if (found := file.fetch()) is None:
        return None
    data, entry = found
    return Lookup(slot, file, entry, facts if entry.state == state else None, data), entry


def new_entry(lookup: Lookup, facts: dict[str, Any], stored: bytes) -> tuple[Location, bytes]:
    own = stored is not lookup.data
    body = json.dumps([lookup.entry.state, facts, own]).encode() + b"\n" + stored * own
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
