"""What a file's place in the input says of it: its split, its class and more features."""

import functools

from schemas.storage import Entry

from ..core.errors import InvalidInput
from ..job.job import Job
from ..sources import InputFile
from ..sources.path_features import HIVE_FOLDER, from_path
from ..sources.source import printable
from .folders import Folder, Tree
from .inputs import Input

_DEPTH = 6  # no deeper folder is a split or a class


def folder_of(path: str) -> Folder:
    """Returns the folders above a file, without Hive's, which are features."""
    return _levels(path.rpartition("/")[0])


@functools.lru_cache(maxsize=64)
def _levels(folder: str) -> Folder:
    names = [name for name in folder.split("/") if name and not HIVE_FOLDER.fullmatch(name)]
    return tuple(names[:_DEPTH])


def is_divided(split: str, job: Job) -> bool:
    """Whether the settings divide an input that is named as for training."""
    settings = job.settings
    alone = all(one.split for one in settings.each_input())
    return split == "train" and settings.divides and bool(alone or settings.folds)


def assigned_split(split: str | None, job: Job) -> str:
    """The split of a split folder, or "" for a training folder that the settings divide."""
    if job.settings.divides and split in (None, "train", "training"):
        return ""
    if split in job.settings.expected_splits:
        raise InvalidInput(
            f'The input has its own "{split}" folder, and --splits would fill that split too.\n'
            "Leave out --splits, or give the parts of the training folder other names."
        )
    return split or "train"


def input_file(
    one: Input, tree: Tree, entry: Entry, job: Job, has_records: bool = True
) -> InputFile:
    folder = folder_of(entry.path)
    own_split = tree.split_of(folder)
    named_split = one.split and not one.by_folder and not is_divided(one.split, job)
    shown, pattern = one.shown(entry), one.settings.path_pattern if has_records else None
    is_plain = not pattern and "=" not in f"{one.root.name}/{entry.path}"
    return InputFile(
        one.root / entry.path,
        entry.path,
        shown,
        entry.size,
        entry.stamp,
        named=one.file is not None,
        split=one.split if named_split else assigned_split(own_split or one.split, job) or None,
        label=tree.label_of(folder),
        among_classes=own_split in tree.labelled,
        settings=one.settings,
        file_cells=None
        if is_plain
        else from_path(shown, printable(one.root.path), printable(entry.path), pattern),
    )
