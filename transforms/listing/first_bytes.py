"""Knows a file's format by its first bytes, where its name is silent or wrong."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa

from schemas.storage import Entry, Location

from ..core.suffixes import COMPRESSIONS, content_suffix, suffix_of
from ..sources import SOURCES, Source

_HEAD_BYTES = 16 << 10
_MOST_READ = 100  # files of one input; then one file stands for all that have its suffix
_NUMBERED = re.compile(r"[0-9a-f]*[0-9][-0-9a-f]*")


@dataclass
class FirstBytes:
    """Reads one file of each sort of name. Another that differs then fails in its source."""

    locate: Callable[[str], Location]
    takes_text: bool  # also for a name that no source claims
    _found: dict[tuple[str, str], Source | None] = field(default_factory=dict)
    _heads: dict[str, bytes] = field(default_factory=dict)
    _by_suffix: dict[str, Source | None] = field(default_factory=dict)

    def source_of(self, entry: Entry, claimant: Source | None) -> Source | None:
        """The source that knows the file's bytes; or else `claimant`, which claims its name."""
        if (claimant and claimant.has_class_folders) or not entry.size:
            return claimant
        suffix, name = content_suffix(entry.path), entry.path.rpartition("/")[2]
        sort = (suffix, "") if claimant else ("", _NUMBERED.sub("0", name))
        if sort not in self._found:
            if not claimant and len(self._found) >= _MOST_READ:
                return self._by_suffix.get(suffix)
            head = self.head(entry.path)
            known = (one for one in SOURCES if claimant or self.takes_text or not one.is_text)
            self._found[sort] = found = next((one for one in known if one.recognizes(head)), None)
            if not claimant:
                self._by_suffix[suffix] = found
        return self._found[sort] or claimant

    def head(self, path: str) -> bytes:
        if path not in self._heads:
            self._heads[path] = self._read(path)
        return self._heads[path]

    def parquet_names(self, entry: Entry) -> bytes:
        """The end of a Parquet file, whose footer has the names of its columns."""
        with contextlib.suppress(FileNotFoundError, PermissionError):
            tail = self.locate(entry.path).read(max(0, entry.size - 4 * _HEAD_BYTES))
            return tail[-8 - int.from_bytes(tail[-8:-4], "little") :]
        return b""

    def _read(self, path: str) -> bytes:
        with contextlib.suppress(FileNotFoundError, PermissionError):  # its source will say so
            head = self.locate(path).read(0, _HEAD_BYTES)
            with contextlib.suppress(OSError):
                compression = COMPRESSIONS.get(suffix_of(path))
                stream = compression and pa.CompressedInputStream(pa.py_buffer(head), compression)
                return bytes(stream.read(256)) if stream else head
            return head
        return b""
