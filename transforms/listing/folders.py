"""Reads splits and classes from the folders that an input's files are in."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass

from schemas.errors import listed

from ..core.errors import InvalidInput
from ..settings.splits import SPLIT_NAMES

Folder = tuple[str, ...]


@dataclass(frozen=True)
class Tree:
    """An input is some wrapping folders, then perhaps split folders, then perhaps classes."""

    wrapping: int  # how many levels
    splits: frozenset[str]  # empty if there are no split folders
    labelled: frozenset[str | None]  # the splits that have class folders

    def split_of(self, folder: Folder) -> str | None:
        below = folder[self.wrapping :]
        return below[0].lower() if self.splits and below else None

    def label_of(self, folder: Folder) -> str | None:
        below = folder[self.wrapping + bool(self.splits) :]
        return below[0] if below else None


def read_tree(
    name: str, folders: Collection[Folder], idle: Collection[Folder], own_splits: bool
) -> Tree:
    """`folders` hold data files, and `idle` ones hold nothing or only skipped files."""
    levels = itertools.takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
    common = tuple(names[0] for names in levels)
    wrapping = len(common)
    if common and (len(folders) == 1 or (own_splits and common[-1].lower() in SPLIT_NAMES)):
        wrapping -= 1  # the last shared folder is the one class, or the one split
    if wrapping and len(folders) == 1 and own_splits and common[-2].lower() in SPLIT_NAMES:
        wrapping -= 1
    tops = {folder[wrapping] for folder in folders if len(folder) > wrapping}
    named = {top for top in tops if top.lower() in SPLIT_NAMES} if own_splits else set()
    deep = any(len(folder) > wrapping + 1 and folder[wrapping] in named for folder in folders)
    if named != tops and (len(named) > 1 or deep):  # one flat `train` may well be the vehicle
        raise InvalidInput(
            f"{name} has the split folders {listed(sorted(named))} beside "
            f"{listed(sorted(tops - named))}.\nName each split, as in --split_input train PATH."
        )
    splits = named if named == tops else set()
    if splits:
        beside = (
            f[wrapping] for f in idle if len(f) > wrapping and f[:wrapping] == common[:wrapping]
        )
        splits |= {top for top in beside if top.lower() in SPLIT_NAMES}
    tree = Tree(wrapping, frozenset(top.lower() for top in splits), frozenset())
    labelled = {tree.split_of(folder) for folder in folders if tree.label_of(folder) is not None}
    if splits and common[:wrapping] in folders:
        if not labelled:
            raise InvalidInput(
                f"{name} has data files beside its split folders, so they have no split.\n"
                "Move them into one, or name each split, as in --split_input train PATH."
            )
        labelled.add(None)  # so that the files beside them become rejects
    return Tree(wrapping, tree.splits, frozenset(labelled))
