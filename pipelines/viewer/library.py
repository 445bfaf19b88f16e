"""What the viewer was pointed at: a dataset's versions and splits, or foreign files."""

import functools
import posixpath
from collections.abc import Sequence

from schemas import Dataset, DatasetError, open_dataset
from schemas.errors import quoted
from schemas.storage import locate
from schemas.version import layout, log

from ..diagnosis.examine import find_files
from .foreign import ForeignRecords
from .records import Records
from .stored import StoredRecords


class Library:
    """A request names a version and a split only among those listed here."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.title = posixpath.basename(paths[0].rstrip("/")) or paths[0]
        self.versions: list[str] = []  # the current one, and then the newest first
        self.dataset = functools.lru_cache(maxsize=4)(self._dataset)
        self._split = functools.lru_cache(maxsize=4)(self._open_split)
        self._foreign: Records | None = None
        self._root = root = layout.Layout(locate(paths[0]))
        is_folder = len(paths) == 1 and not root.root.stat()
        if is_folder and (root.log.is_folder() or (root.root / layout.MANIFEST).stat()):
            self._given = open_dataset(paths[0])
            logged = (one.version for one in reversed(log.entries(root)))
            stored = {*root.version_ids()}
            others = (version for version in logged if version in stored)
            self.versions = list(dict.fromkeys([self._given.manifest.version, *others]))
        else:
            self._foreign = ForeignRecords(find_files(paths))

    def records(self, version: str, split: str) -> Records:
        return self._foreign or self._split(version, split)

    def _dataset(self, version: str) -> Dataset:
        if version not in self.versions:
            raise DatasetError(f"There is no version {quoted(version)}.")
        is_given = version == self.versions[0]
        return self._given if is_given else open_dataset(self._root.version(version).path)

    def _open_split(self, version: str, split: str) -> Records:
        return StoredRecords(self.dataset(version), split)
