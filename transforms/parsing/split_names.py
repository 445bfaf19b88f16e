"""Finds the word for a split in a name, such as `seg_train` or `test-00000-of-00002.parquet`."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from schemas.errors import listed

from ..core.errors import InvalidInput
from ..settings.splits import SPLIT_NAMES

SEVERAL = "?"  # stands for the split of a name such as `train_test` or `trainval`
# These say nothing of what sets a folder or file apart from its neighbours.
GENERIC = frozenset(
    [
        "all",
        "data",
        "dataset",
        "datasets",
        "file",
        "files",
        "image",
        "images",
        "img",
        "imgs",
        "jpeg",
        "jpg",
        "of",
        "part",
        "photos",
        "pics",
        "pictures",
        "png",
        "samples",
        "set",
        "sets",
        "shard",
        "split",
        "v",
    ]
)
_SUFFIXES = re.compile(
    r"(?i)(\.(csv|[tp]sv|tab|txt|dat|jsonl?|ndjson|parq\w*|pq|tfr\w*|records?|np[yz]|gz|bz2|zst"
    r"|snappy|zstd|xls[xm]?|ods|md|zip|tar|tgz))+\Z"
)
_HASH = re.compile(r"(?<![a-z])(?=[a-f]*[0-9])[0-9a-f]{8}[-0-9a-f]*")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_JOINED = {f"{name}{noun}": name for name in SPLIT_NAMES for noun in ("", "set", "data")}
_JOINED["trainval"] = SEVERAL
_KEPT = 1000  # different names, which is ample to show a doubt


class SplitWord(NamedTuple):
    split: str  # "" if the name has none
    rest: tuple[str, ...]  # its other words, but for the generic ones


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(_HASH.sub(" ", _SUFFIXES.sub("", name)))]


def split_word(name: str) -> SplitWord:
    words = words_of(name)
    splits = {_JOINED[word] for word in words if word in _JOINED}
    rest = tuple(word for word in words if word not in _JOINED and word not in GENERIC)
    return SplitWord(SEVERAL if len(splits) > 1 else min(splits, default=""), rest)


def are_splits(names: Iterable[str]) -> bool:
    """Whether each name has a split's word, and they differ in little else."""
    found = set(map(split_word, names))
    return len({one.rest for one in found}) == 1 and not {"", SEVERAL} & {s for s, _ in found}


def unclear_splits(where: str, names: Collection[str], other: str) -> InvalidInput:
    """`other` is the remedy if the names mean no splits."""
    return InvalidInput(
        f"{where} has {listed(sorted(names))}, whose names do not show clearly which split each "
        f"belongs to.\nName each split, as in --split_input train PATH. {other}"
    )


@dataclass
class FileWords:
    """The split words in the names of some files of one sort, each with an example."""

    are_records: bool  # each file is one record, so its name is as likely to describe that
    examples: dict[SplitWord, str]

    @property
    def wants_more(self) -> bool:
        """One record that is named for no split shows that the names say nothing."""
        return not (self.are_records and _NONE in self.examples)

    def add(self, path: str) -> None:
        found = split_word(path.rpartition("/")[2])
        if self.are_records or len(self.examples) >= _KEPT:
            found = SplitWord(found.split, ())
        self.examples.setdefault(found, path)


_NONE = SplitWord("", ())


def splits_of_files(all_words: Collection[FileWords], may_ask: bool) -> frozenset[str]:
    """The splits that the files' names give; none if they all belong together.

    Where that is doubtful it raises, or without `may_ask` gives those that the names suggest.
    """
    examples = {word: path for one in all_words for word, path in one.examples.items()}
    splits = frozenset(word.split for word in examples) - {""}
    worded = [word for word in examples if word.split]
    is_complete = len(worded) == len(examples) and SEVERAL not in splits
    if len(splits) > 1 and is_complete and len(worded) == len(splits):
        return splits
    if all(one.are_records for one in all_words):
        return frozenset()
    plain = {(), *(word.rest for word in examples if not word.split)}
    aside = [w for w in worded if w.rest in plain and not w.split.startswith("train")]
    if len(splits) < 2 and not (aside and len(worded) < len(examples)):
        return frozenset()
    if may_ask:
        names = [examples[word] for word in sorted(examples, key=lambda word: not word.split)[:6]]
        raise unclear_splits("The input", names, "To put them all together, give --layout flat.")
    return splits
