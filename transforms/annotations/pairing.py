"""Finds the image that an annotation file belongs to, or that a name in one stands for."""

import functools
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from schemas.errors import escaped, quoted

from ..core.errors import InvalidInput
from ..core.suffixes import IMAGE_SUFFIXES, suffix_of
from .files import MASK_WORD, ROLE_WORD, Roots, stem_of, words_in

T = TypeVar("T")

_VOTERS, _MOST_CANDIDATES = 100, 2000  # names that settle a file's folder; files with one name


@functools.lru_cache(maxsize=1024)
def folder_key(folders: str) -> tuple[str, ...]:
    """What `train/images`, `train_labels` and `masks/train` have in common."""
    words = (word for folder in folders.split("/") for word in words_in(folder))
    return tuple(word for word in words if not ROLE_WORD.fullmatch(word))


@functools.lru_cache(maxsize=1024)
def holds_masks(folders: str) -> bool:
    return any(MASK_WORD.fullmatch(word) for word in words_in(folders.replace("/", " ")))


class ImageIndex:
    """A lookup gives every image that fits equally well. Letter case and suffixes may differ."""

    def __init__(self, images: Sequence[str], roots: Roots) -> None:
        self.images, self._roots = images, roots
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for path in images:
            self._by_stem[stem_of(path).casefold()].append(path)

    def key_of(self, path: str) -> tuple[str, ...]:
        return folder_key(self._roots.relative(path).rpartition("/")[0])

    def has_stem(self, name: str) -> bool:
        return bool(self._with_stem(name.replace("\\", "/").rpartition("/")[2].strip()))

    def beside(self, path: str, stem: str) -> list[str]:
        """The images with this stem in the file's own folder, or in one that is named alike."""
        found = self._by_key.get((*self.key_of(path), stem.casefold()), [])
        if len(found) > 1:
            folder = posixpath.dirname(path)
            found = _best(
                found,
                lambda one: (
                    posixpath.dirname(one) == folder,
                    self._is_photo(one),
                    stem_of(one) == stem,
                ),
            )
        return found

    def anywhere(self, path: str, stem: str) -> list[str]:
        """The images with this stem, but for those in another split's folder than the file."""
        found = self._by_stem.get(stem.casefold(), [])[:_MOST_CANDIDATES]
        split = self._roots.split_of(path)
        found = [one for one in found if _agreement(self._roots.split_of(one), split) >= 0]
        return _best(found, self._is_photo)

    def named(
        self, names: Sequence[str], file: str, split: str | None
    ) -> tuple[list[list[str]], str]:
        """The images for each name in one file, and the folder that most of them start from."""
        parts = [[p for p in name.replace("\\", "/").split("/") if p.strip(".")] for name in names]
        skipped, base = self._start(parts, file, split)

        def find(own: list[str]) -> list[str]:
            if not own:
                return []
            if found := self._at(base + "/".join(own[min(skipped, len(own) - 1) :])):
                return found
            folders = "/" + "".join(f"{part}/" for part in own[:-1]).casefold()
            found = [
                one
                for one in self._with_stem(own[-1])
                if one[: one.rindex("/") + 1].casefold().endswith(folders)
                and _agreement(self._roots.split_of(one), split) >= 0
                and (self._is_photo(one) or one.endswith(f"/{own[-1]}"))
            ]
            return _best(found, lambda one: one.endswith(f"/{own[-1]}"))

        return list(map(find, parts)), base

    @functools.cached_property
    def _by_key(self) -> dict[tuple[str, ...], list[str]]:
        found = defaultdict(list)
        for stem, paths in self._by_stem.items():
            for path in paths:
                found[*self.key_of(path), stem].append(path)
        return found

    @functools.cached_property
    def _by_path(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in (path for paths in self._by_stem.values() for path in paths):
            found[posixpath.splitext(path)[0].casefold()].append(path)
        return found

    def _is_photo(self, path: str) -> bool:
        return not holds_masks(self._roots.relative(path).rpartition("/")[0])

    def _with_stem(self, name: str) -> list[str]:
        return self._by_stem.get(_bare(name).casefold(), [])[:_MOST_CANDIDATES]

    def _at(self, path: str) -> list[str]:
        found = self._by_path.get(_bare(path).casefold(), [])
        return _best(
            found, lambda one: (one == path, one.casefold() == path.casefold(), _bare(one) == path)
        )

    def _start(self, names: list[list[str]], file: str, split: str | None) -> tuple[int, str]:
        """How many of a name's first folders are another machine's, and what takes their place."""
        votes = Counter[tuple[int, str]]()
        for own in filter(None, names[:: len(names) // _VOTERS + 1]):
            ours = [part.casefold() for part in own[-2::-1]]
            for path in self._with_stem(own[-1]):
                theirs = path.split("/")[:-1]
                shared = len(
                    posixpath.commonprefix([ours, [part.casefold() for part in theirs[::-1]]])
                )
                votes[len(ours) - shared, "/".join(theirs[: len(theirs) - shared]) + "/"] += 1
        near = set(self._roots.folders(file))

        def rank(rule: tuple[int, str]) -> tuple[int, ...]:
            skipped, base = rule
            folders = self._roots.folders(base)
            agreement = _agreement(self._roots.split_of(base), split)
            is_own = base == posixpath.join(posixpath.dirname(file), "")
            return (
                -skipped,
                self._is_photo(base),
                agreement,
                is_own,
                len(near & {*folders}),
                votes[rule],
            )

        best = sorted(_best(list(votes), rank))
        if len(best) > 1 and sum(votes.values()) > len(names[:: len(names) // _VOTERS + 1]):
            first, second = (escaped(self._roots.shown(base)) for _, base in best[:2])
            raise InvalidInput(
                f"{self._roots.shown(file)} names images such as {quoted('/'.join(names[0]))}, "
                f"which could be in {first} or in {second}.\nGive their folder with --path_root."
            )
        return best[0] if best else (0, self._roots.places[0][0])


def _bare(name: str) -> str:
    """The name without an image's suffix."""
    return name.rpartition(".")[0] if suffix_of(name) in IMAGE_SUFFIXES else name


def _agreement(one: str | None, other: str | None) -> int:
    """1 for the same split, however it is spelt; -1 for another; 0 if either is unknown."""
    return 0 if not one or not other else 1 if one[:3] == other[:3] else -1


def _best(items: list[T], rank: Callable[[T], Any]) -> list[T]:
    if len(items) < 2:
        return items
    top = max(map(rank, items))
    return [item for item in items if rank(item) == top]
