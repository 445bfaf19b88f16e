"""Remembers the files of an input, so that its storage is listed once."""

from collections.abc import Iterator

from schemas.storage import Entry

from ..core.packing import Packed
from ..sources import Source

_PAGE = 4096  # files that are compressed together
_Row = tuple[int, tuple[str, int, str, float] | str]  # paths unpack faster as one text


class Walked:
    """Entries in order, each with the source that reads it. A million take under 20 MB.

    A list stands for files of one folder of which only the paths are known yet.
    """

    def __init__(self) -> None:
        self._sources: dict[Source | None, int] = {}  # numbered, since they are told by identity
        self._pages: list[Packed[list[_Row]]] = []
        self._rows: list[_Row] = []
        self._files = 0  # in `_rows`

    def add(self, one: Entry | list[str], source: Source | None) -> None:
        number = self._sources.setdefault(source, len(self._sources))
        if isinstance(one, Entry):
            self._rows.append((number, (one.path, one.size, one.stamp, one.modified)))
            self._files += 1
        else:
            self._rows.append((number, "\0".join(one)))
            self._files += len(one)
        if self._files >= _PAGE:
            self._pages.append(Packed(self._rows))
            self._rows, self._files = [], 0

    def __iter__(self) -> Iterator[tuple[Entry | list[str], Source | None]]:
        sources = list(self._sources)
        for rows in self._each_page():
            for number, one in rows:
                yield one.split("\0") if isinstance(one, str) else Entry(*one), sources[number]

    def _each_page(self) -> Iterator[list[_Row]]:
        yield from (page.unpack() for page in self._pages)
        yield self._rows
