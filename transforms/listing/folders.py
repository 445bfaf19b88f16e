"""Reads splits and classes from the folders that an input's files are in."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from schemas.errors import listed

from ..core.errors import InvalidInput
from ..parsing.split_names import GENERIC, SEVERAL, are_splits, split_word, unclear_splits, words_of
from ..settings.flag import SPLIT_NAME
from ..settings.splits import SPLIT_NAMES

Folder = tuple[str, ...]

_NO_LEVEL = 1 << 30
# Folders of these names hold one part of each record.
_PARTS = re.compile(
    r"(jpeg|png)?(images|imgs)|masks|labels|annotations|groundtruths?|gt|trimaps|segmentation\w*"
)
_ONE_PART = re.compile("image|img|mask|label|annotation")


@dataclass(frozen=True)
class Tree:
    """Which level of an input's folders names the split, and which the class."""

    split_level: int = 0
    split_names: dict[str, str] = field(default_factory=dict)  # by folder; empty if there are none
    class_levels: dict[str | None, int] = field(default_factory=dict)  # of the splits with classes

    @property
    def splits(self) -> frozenset[str]:
        return frozenset(self.split_names.values())

    def split_of(self, folder: Folder) -> str | None:
        return self.split_names.get(_at(folder, self.split_level) or "")

    def label_of(self, folder: Folder) -> str | None:
        return _at(folder, self.class_levels.get(self.split_of(folder), _NO_LEVEL))


def _at(folder: Folder, level: int) -> str | None:
    return folder[level] if level < len(folder) else None


def _common(folders: Iterable[Folder]) -> Folder:
    levels = itertools.takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
    return tuple(names[0] for names in levels)


def find_splits(
    name: str, folders: Collection[Folder], idle: Collection[Folder], layout: str | None
) -> Tree:
    """`folders` hold data files, and `idle` ones hold nothing or only skipped files."""
    common = _common(folders)
    level = len(common)
    if layout in ("flat", "classes"):
        return Tree()
    if layout:
        tops = {top for folder in folders if (top := _at(folder, level))}
        words = Counter(split_word(top).split for top in tops)
        return Tree(level, {top: _split_named(name, top, words) for top in tops})
    for back in (1, 2) if len(folders) == 1 else (1,):  # the one split, perhaps with its one class
        is_one = level >= back and common[-back].lower() in SPLIT_NAMES
        if is_one and not _are_split_folders(name, folders, level):
            return _with_idle(level - back, {common[-back]}, common, idle)
    for deeper in range(level, max(map(len, folders))):
        tops = {top for folder in folders if (top := _at(folder, deeper))}
        exact = {top.lower() for top in tops} & SPLIT_NAMES
        if (deeper == level or len(exact) > 1) and _are_split_folders(name, folders, deeper):
            return _with_idle(deeper, tops, common, idle)
    return Tree()


def _split_named(name: str, folder: str, words: Counter[str]) -> str:
    """The split's word, if no other folder has it; or else the whole name."""
    word = split_word(folder).split
    word = (
        re.sub("[-. ]", "_", folder.lower()) if word in ("", SEVERAL) or words[word] > 1 else word
    )
    if not re.fullmatch(SPLIT_NAME, word):
        raise InvalidInput(
            f"{name} has the folder {listed([folder])}, which is no plain word for a split.\n"
            "Name each split, as in --split_input train PATH."
        )
    return word


def _with_idle(level: int, tops: set[str], common: Folder, idle: Collection[Folder]) -> Tree:
    """A split's folder that holds no data is still a split, which will be reported as empty."""
    beside = {top for f in idle if (top := _at(f, level)) and f[:level] == common[:level]}
    tops = tops | {top for top in beside if top.lower() in SPLIT_NAMES}
    return Tree(level, {top: split_word(top).split for top in tops})


def _are_split_folders(name: str, folders: Collection[Folder], level: int) -> bool:
    """Raises where that is doubtful."""
    words = {top: split_word(top) for top in {_at(folder, level) for folder in folders} if top}
    deep = {folder[level] for folder in folders if len(folder) > level + 1}
    if are_splits(words):
        return True
    splits = {word.split for word in words.values()}
    if not splits & {"", SEVERAL} and len(splits) == len(words) and deep == words.keys():
        return bool(words)
    rests = Counter(word.rest for word in set(words.values()) if word.split)
    clear = [top for top, (split, rest) in words.items() if split and (not rest or rests[rest] > 1)]
    if "" not in splits and len(splits) > 1:
        clear = list(words)
    # One flat `train` may well be the vehicle.
    if len(clear) > 1 or any(top.lower() not in SPLIT_NAMES or top in deep for top in clear):
        other = "If all are splits, give --layout splits" + ("/classes" if deep else "")
        raise unclear_splits(
            name, words, f"{other}; if classes, --layout classes; if neither, --layout flat."
        )
    return False


def with_classes(name: str, tree: Tree, folders: Collection[Folder], layout: str | None) -> Tree:
    """In each split, the class is the first folder that tells its files apart."""
    if layout in ("flat", "splits"):
        return tree
    by_split: dict[str | None, set[Folder]] = {}
    for folder in folders:
        by_split.setdefault(tree.split_of(folder), set()).add(folder)
    start = tree.split_level + 1 if tree.splits else 0
    if tree.splits and tree.split_level > (above := len(_common(folders))):  # as in cat/train
        if any(len({folder[start:] for folder in own}) > 1 for own in by_split.values()):
            raise InvalidInput(
                f"{name} has different folders both above and below its split folders.\nSay which "
                "are the classes, as in --path_pattern '{label}/*/*/*' or '{label}/*'."
            )
        return Tree(tree.split_level, tree.split_names, dict.fromkeys(by_split, above))
    beside = by_split.pop(None, None) if tree.splits else None
    shared = {split: _common(f[start:] for f in own) for split, own in by_split.items()}
    known = {
        label
        for split, own in by_split.items()
        for folder in own
        if (label := _at(folder, start + len(shared[split])))
    }
    levels: dict[str | None, int] = {}
    for split, own in by_split.items():
        chain, is_alone = shared[split], all(len(f) == start + len(shared[split]) for f in own)
        places = [n for n, one in enumerate(chain) if one in known][-1:]
        if not is_alone:  # a folder that all share is a class only if another split shows it
            below = {_at(folder, start + len(chain)) for folder in own}
            others = {
                _at(f, start + len(shared[s])) for s in by_split if s != split for f in by_split[s]
            }
            places = [n for n, one in enumerate(chain) if one in others][-1:]
            places = [len(chain)] if below & others or not places else places
        elif not places:
            outer = {name.rstrip("/").rpartition("/")[2], *next(iter(own))[:start]}
            named = [n for n, one in enumerate(chain) if layout or not _is_wrapper(one)]
            named = [n for n in named if chain[n] not in outer]  # as in seg_pred/seg_pred
            places = named[:1] if tree.splits else named[-1:]
        levels |= {split: start + places[0]} if places else {}
    if beside and levels:
        levels[None] = _NO_LEVEL  # so that the files beside the split folders become rejects
    return Tree(tree.split_level, tree.split_names, levels)


def _is_wrapper(name: str) -> bool:
    words = words_of(name)
    return bool(words) and (GENERIC.issuperset(words) or bool(split_word(name).split))


def check_tree(name: str, tree: Tree, folders: Collection[Folder], layout: str | None) -> None:
    """Asks about files that have no split, and about classes that are named like something else."""
    if tree.splits and None not in tree.class_levels and not all(map(tree.split_of, folders)):
        raise InvalidInput(
            f"{name} has data files beside its split folders, so they have no split.\n"
            "Move them into one, or name each split, as in --split_input train PATH."
        )
    classes = {label for folder in folders if (label := tree.label_of(folder))}
    bare = {one: "".join(w for w in words_of(one) if w not in SPLIT_NAMES) for one in classes}
    odd = [one for one in classes if _PARTS.fullmatch(bare[one])]
    if len(singular := [one for one in classes if _ONE_PART.fullmatch(bare[one])]) > 1:
        odd += singular
    if len(like_splits := [one for one in classes if not bare[one] and words_of(one)]) > 1:
        odd += like_splits
    if odd and not layout:
        own, none = ("splits/classes", "splits") if tree.splits else ("classes", "flat")
        raise InvalidInput(
            f"{name} would have the classes {listed(sorted(classes))}, which look like other "
            f"things.\nGive as --input only the folders that hold the records. If these are "
            f"classes, give --layout {own}; if they mean nothing, --layout {none}; if some "
            "hold the masks of the others, --layout masks."
        )
