"""What a file's place in the input says of it: its split, its class and more features."""

import functools
from collections.abc import Iterator
from typing import Any

from schemas.storage import Entry

from ..core.archives import folder_name
from ..core.errors import InvalidInput
from ..core.partition_names import is_day
from ..parsing.split_names import split_word
from ..settings import Settings
from ..sources import InputFile
from ..sources.path_features import HIVE_FOLDER, from_path
from ..sources.source import printable
from .folders import Folder, Tree
from .inputs import Input

_DEPTH = 32  # no deeper folder is a split or a class


def folder_of(path: str, one: Input) -> Folder:
    """The folders above a file, less Hive's, which are features, and days above classes."""
    return _levels(path.rpartition("/")[0], one.opens_archives, not one.settings.layout)


@functools.lru_cache(maxsize=64)
def _levels(folder: str, has_archives: bool, skips_days: bool) -> Folder:
    names = [name for name in folder.split("/") if name and not HIVE_FOLDER.fullmatch(name)]
    names = list(filter(None, map(folder_name, names))) if has_archives else names
    if skips_days and len(names) > 1:
        names = [*_without_days(names[:-1]), names[-1]]
    return tuple(names[:_DEPTH])


def _without_days(names: list[str]) -> Iterator[str]:
    """A day is one folder, or three, as in 2026/12/24."""
    at = 0
    while at < len(names):
        length = next((n for n in (1, 3) if is_day("/".join(names[at : at + n]))), 0)
        if not length:
            yield names[at]
        at += length or 1


def is_divided(split: str, settings: Settings) -> bool:
    """Whether the settings divide an input that is named as for training."""
    alone = all(one.split for one in settings.each_input())
    return split == "train" and settings.divides and bool(alone or settings.folds)


def assigned_split(split: str | None, settings: Settings) -> str:
    """The split of a split folder, or "" for a training folder that the settings divide."""
    if settings.divides and split in (None, "train", "training"):
        return ""
    if split in settings.expected_splits:
        raise InvalidInput(
            f'The input has its own "{split}" folder, and --splits would fill that split too.\n'
            "Leave out --splits, or give the parts of the training folder other names."
        )
    return split or "train"


class InputFiles:
    """Describes the files of one input. They come by the million, so it remembers folders."""

    def __init__(self, one: Input, tree: Tree, settings: Settings, by_name: bool = False) -> None:
        """With `by_name`, each file's name gives its split."""
        self.input, self._tree, self._settings, self._by_name = one, tree, settings, by_name
        self._is_plain = "=" not in one.root.name
        self._place_of = functools.lru_cache(maxsize=64)(self._place)

    def __reduce__(self) -> tuple[Any, ...]:
        return InputFiles, (self.input, self._tree, self._settings, self._by_name)

    def of(self, entry: Entry, has_records: bool = True) -> InputFile:
        one, path = self.input, entry.path
        split, label, among_classes = self._place_of(path.rpartition("/")[0])
        if self._by_name:
            split = split_word(path.rpartition("/")[2]).split
        shown, pattern = one.shown(entry), one.settings.path_pattern if has_records else None
        cells = None
        if pattern or not self._is_plain or "=" in path:
            cells = from_path(shown, printable(one.root.path), printable(path), pattern)
        return InputFile(
            one.locate(path),
            path,
            shown,
            entry.size,
            entry.stamp,
            one.file is not None,
            split,
            label,
            among_classes,
            one.settings,
            cells,
        )

    def _place(self, folder: str) -> tuple[str | None, str | None, bool]:
        """The folder's split and class, and whether its split has class folders."""
        one, tree = self.input, self._tree
        levels = _levels(folder, one.opens_archives, not one.settings.layout)
        own_split = tree.split_of(levels)
        is_named = one.split and not one.by_folder and not is_divided(one.split, self._settings)
        split = (
            one.split
            if is_named
            else assigned_split(own_split or one.split, self._settings) or None
        )
        return split, tree.label_of(levels), own_split in tree.class_levels
