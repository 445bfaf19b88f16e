"""Sees whether the members of tars are a WebDataset, where several files make one record."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from ..core.suffixes import TABLE_SUFFIXES, suffix_of
from ..parsing.split_names import split_word
from ..sources import WEBDATASET
from ..sources.webdataset import key_and_part

_IN_TAR = re.compile(r"(?is)(.*\.(?:tar|tgz|tar\.\w+))/")
_TABLES = TABLE_SUFFIXES | {".parquet", ".jsonl", ".gz", ".xlsx"}
_MOST_PARTS = 32  # with more, the names are like `cat.0.jpg`
_GROUPED = 0.9  # of the files; the last sample may be incomplete


@dataclass
class SampleGroups:
    """Counts files, which come in order of path."""

    files: int = 0
    grouped: int = 0  # those beside a file of their key and of another format
    samples: int = 0
    parts: set[str] = field(default_factory=set)
    folders: set[str] = field(
        default_factory=set
    )  # within the tars, but for splits; two are enough to know
    _key: str = ""
    _suffixes: list[str] = field(default_factory=list)

    def add(self, path: str, is_in_tar: bool) -> None:
        tar = _IN_TAR.match(path)
        if path.endswith("/") or not (is_in_tar or tar):
            return
        key, part = key_and_part(path)
        if key != self._key:
            self._close()
        self.files, self._key = self.files + 1, key
        self._suffixes.append(suffix_of(path))
        if len(self.parts) <= _MOST_PARTS:
            self.parts.add(part.lower())
        if len(self.folders) < 2:
            names = path[tar.end() if tar else 0 :].split("/")[:-1]
            self.folders.add("/".join(name for name in names if not split_word(name).split))

    def are_samples(self, before: Collection[str] | None) -> bool:
        """`before` are the previous version's sources. Class folders stand, unless `.cls` does."""
        self._close()
        if not self.files or before is not None:
            return bool(self.files and before and WEBDATASET.noun in before)
        has_tables = any(suffix_of(f".{part}") in _TABLES for part in self.parts)
        if has_tables or len(self.parts) > _MOST_PARTS or self.grouped < _GROUPED * self.files:
            return False
        return "cls" in self.parts or (self.samples > 1 and len(self.folders) == 1)

    def _close(self) -> None:
        if len(set(self._suffixes)) > 1:
            self.samples, self.grouped = self.samples + 1, self.grouped + len(self._suffixes)
        self._suffixes.clear()
