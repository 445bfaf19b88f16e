"""Lists a store's objects in order, several folders at once.

obstore drops the last slash of a folder's marker, so `2026/` comes as an empty `2026`, after
`2026-old/`. A listing therefore never goes on from an empty object.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import obstore

from .location import Entry
from .overlap import overlapped

T = TypeVar("T")
Ask = Callable[[Callable[[Any, str], T]], T]  # calls it with the client and the folder's key

PAGE = 1000
_RANGES = 256  # of keys, at most; sixteen are listed, and held, at once


def entry_of(path: str, meta: Any) -> Entry:
    modified = meta["last_modified"].timestamp()
    return Entry(path, meta["size"], (meta["e_tag"] or str(int(modified))).strip('"'), modified)


def every_object(ask: Ask[Any]) -> Iterator[Entry]:
    """After the first page, the folders that remain cut the keys into ranges."""
    stream = _after(ask, "")
    yield from (first := list(itertools.islice(stream, PAGE)))
    if len(first) < PAGE:
        return
    last = first[-1].path
    cuts = [one for one in _folders(ask, last.count("/")) if one > f"{last}/"]
    cuts = cuts[:: len(cuts) // _RANGES + 1]

    def within(ends: tuple[str | None, str | None]) -> list[Entry]:
        return list(_until(stream if ends[0] is None else _after(ask, ends[0]), ends[1]))

    if not cuts:
        yield from stream
        return
    for entries in overlapped(within, itertools.pairwise([None, *cuts, None]), True):
        yield from entries


def level(ask: Ask[Any], folder: str) -> tuple[list[str], list[Entry]]:
    """The folders and the files just below one, which is empty or ends in "/"."""

    def request(store: Any, key: str) -> Any:
        start, own = len(key) + bool(key), f"{key}/{folder}".strip("/")
        found = obstore.list_with_delimiter(store, own or None)
        files = [
            entry_of(one["path"][start:], one) for one in found["objects"] if one["path"] != own
        ]
        return [path[start:] for path in found["common_prefixes"]], files

    found: tuple[list[str], list[Entry]] = ask(request)
    return found


def _folders(ask: Ask[Any], depth: int) -> list[str]:
    """Some folders, from no deeper than where the first page has shown files to be."""
    found = [""]
    for _ in range(depth):
        levels = overlapped(lambda one: level(ask, one and f"{one}/")[0], found, True)
        if len(found := [one for some in levels for one in some]) >= 16:
            break
    return sorted(filter(None, found))


def _until(entries: Iterator[Entry], end: str | None) -> Iterator[Entry]:
    return itertools.takewhile(
        lambda one: end is None or one.path < end or (one.path == end and one.size), entries
    )


def _after(ask: Ask[Any], offset: str) -> Iterator[Entry]:
    """A page that breaks off is asked for again, from the last object that has bytes."""
    pages: Any = None
    since = 0  # empty objects that were given after `offset`

    def request(store: Any, key: str) -> list[Entry]:
        nonlocal pages
        own, pages = pages, None
        if own is None:
            after = f"{key}/{offset}".lstrip("/") if offset else None
            stream = obstore.list(store, key or None, offset=after, chunk_size=PAGE)
            own = itertools.islice(itertools.chain.from_iterable(stream), since, None)
        found, pages = list(itertools.islice(own, PAGE)), own
        return [entry_of(meta["path"][len(key) + bool(key) :], meta) for meta in found]

    while entries := ask(request):
        for entry in entries:
            if entry.path == offset and entry.size:  # some stores start with it
                continue
            offset, since = (entry.path, 0) if entry.size else (offset, since + 1)
            yield entry
