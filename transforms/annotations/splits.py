"""Each annotated image's split: by the dataset's lists, its YAML file or its folders."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from schemas.errors import listed, quoted

from ..core.findings import FindingType, count_of
from ..core.summary import Notes, Seen, note
from ..settings import Settings
from ..settings.splits import SPLIT_NAMES
from .files import DatasetFiles, split_named, stem_of
from .pairing import ImageIndex

T = TypeVar("T")

SPLITS_FOUND = FindingType("splits_found", "note", "The splits come from {detail}.")
OWN_SPLITS_POOLED = FindingType(
    "own_splits_pooled",
    "warning",
    "The input has the splits {detail}, and --splits fills one of those. So all its images were "
    "pooled and divided anew. To keep a split whole, leave it out of --splits.",
)
NOT_IN_A_SPLIT = FindingType(
    "not_in_a_split",
    "warning",
    "Skipped, because no split's list or folder has them: {some_files}. Add them to one.",
)
IN_TWO_SPLITS = FindingType(
    "in_two_splits",
    "warning",
    "Two splits list {some_files}. {detail} Correct the lists.",
)
SPLIT_LIST_UNMET = FindingType(
    "split_list_unmet",
    "warning",
    "{source} names {detail}. Restore what is missing, or correct the file.",
)
_LIST_BYTES = 256 << 20


@dataclass(frozen=True)
class GivenSplit:
    """What the arguments say of an input's split."""

    split: str | None  # of a record that has none of its own; None leaves it to --splits
    is_fixed: bool  # so no record has its own


def settle_splits(
    own: Collection[str | None], origin: str, given: GivenSplit, settings: Settings, notes: Notes
) -> dict[str | None, str | None]:
    """The split for each of the input's own. Records of one that is left out are skipped."""
    named = sorted(filter(None, own))
    if given.is_fixed or not named:
        return dict.fromkeys([None, *named], given.split)
    held_out = [split for split in named if not split.startswith("train")]
    if settings.split_column or {s[:3] for s in settings.expected_splits} & {
        s[:3] for s in held_out
    }:
        if not settings.split_column:
            notes[OWN_SPLITS_POOLED, None] = Seen(1, 0, origin, None, listed(named))
        return dict.fromkeys([None, *named])
    notes[SPLITS_FOUND, None] = Seen(1, 0, origin, None, origin)
    return {one: None if settings.divides and one not in held_out else one for one in named}


def several(splits: Mapping[T, str | None]) -> Mapping[T, str | None]:
    """One folder or file alone says nothing by its name, whatever that is."""
    return splits if len({*splits.values()} - {None}) > 1 else {}


def from_lists(
    files: DatasetFiles, index: ImageIndex, folder: str, notes: Notes
) -> tuple[dict[str, str], list[str]]:
    """The splits by image from files such as `train.txt`, and those files.

    Lists in `folder`, such as "Main", hide all others.
    """
    found = [
        p
        for p in files.entries
        if p.lower().endswith(".txt") and stem_of(p).lower() in {*SPLIT_NAMES, "trainval"}
    ]
    found = [p for p in found if p.lower().split("/")[-2] == folder.lower()] or [
        p for p in found if p.split("/")[-2] not in ("Action", "Layout")
    ]
    names = {posixpath.splitext(path)[0].lower() for path in found}
    members, used = defaultdict[str, set[str]](set), []
    for path in found:
        split, beside = stem_of(path).lower(), posixpath.dirname(path).lower()
        if split == "trainval" and f"{beside}/train" in names:
            continue
        if images := _listed_in(path, None, files, index, notes):
            members["train" if split == "trainval" else split] |= images
            used.append(path)
    return _by_image(members, files, notes), used


def from_config(
    path: str, config: Mapping[str, Any], files: DatasetFiles, index: ImageIndex, notes: Notes
) -> dict[str, str]:
    """The splits by image from YOLO's YAML file, whose paths may be another machine's."""
    members = defaultdict[str, set[str]](set)
    for split in (key for key in config if key in SPLIT_NAMES):
        places = config[split] if isinstance(config[split], list) else [config[split]]
        for place in places:
            if not isinstance(place, str) or place.strip() in ("", "null", "~"):
                continue
            if images := _at(place, path, split, files, index, notes):
                members[split] |= images
            else:
                text = f"{quoted(place)} for {split}, where there is no image"
                note(notes, SPLIT_LIST_UNMET, Seen(1, 0, files.roots.shown(path), None, text))
    return _by_image(members, files, notes)


def _at(
    place: str, config: str, split: str, files: DatasetFiles, index: ImageIndex, notes: Notes
) -> set[str]:
    """The images in a folder or a list. It is sought by ever shorter ends of its path."""
    parts = [part for part in place.replace("\\", "/").split("/") if part.strip(".")]
    starts = dict.fromkeys(
        [posixpath.join(posixpath.dirname(config), ""), files.roots.places[0][0]]
    )
    own = split_named(place)
    for first in range(max(1, len(parts))):
        if first and own and not split_named("/".join(parts[first:])):
            break  # what is left would fit every split
        for path in (start + "/".join(parts[first:]) for start in starts):
            if path in files.entries:
                return _listed_in(path, split, files, index, notes)
            if images := {one for one in files.images if one.startswith(posixpath.join(path, ""))}:
                return images
    return set()


def _listed_in(
    path: str, split: str | None, files: DatasetFiles, index: ImageIndex, notes: Notes
) -> set[str]:
    """A line is a name, perhaps with more after a space."""
    lines = [line.strip() for line in files.text(path, _LIST_BYTES).splitlines() if line.strip()]
    split = split or split_named(stem_of(path))
    whole, firsts = (
        index.named(names, path, split)[0] for names in (lines, [x.split()[0] for x in lines])
    )
    found = [one or other for one, other in zip(whole, firsts, strict=True)]
    if any(found) and (
        lost := [line for line, one in zip(lines, found, strict=True) if len(one) != 1]
    ):
        text = f"{count_of(len(lost), 'image')} that cannot be found, such as {quoted(lost[0])}"
        note(notes, SPLIT_LIST_UNMET, Seen(1, 0, files.roots.shown(path), None, text))
    return {one[0] for one in found if len(one) == 1}


def _by_image(members: Mapping[str, set[str]], files: DatasetFiles, notes: Notes) -> dict[str, str]:
    """An image that two lists have is held out of training, unless that would leave none."""
    splits: dict[str, str] = {}
    for split in sorted(members, key=lambda name: (not name.startswith("train"), name)):
        images, has_all = members[split], bool(splits) and members[split] >= splits.keys()
        if again := images & splits.keys():
            winner = splits[min(again)] if has_all else split
            seen = Seen(
                len(again), 0, files.roots.shown(min(again)), None, f'They go to "{winner}".'
            )
            note(notes, IN_TWO_SPLITS, seen)
        splits |= dict.fromkeys(images - again if has_all else images, split)
    return splits


def within_limit(splits: Sequence[str | None], limit: int | None) -> Iterable[int]:
    """The places of the records that --limit takes, which the splits share evenly."""
    ranks, seen = [], defaultdict[str | None, int](int)
    for place, split in enumerate(splits if limit else ()):
        seen[split] += 1
        ranks.append((seen[split], split not in (None, "train"), place))
    return sorted(place for *_, place in sorted(ranks)[:limit]) if limit else range(len(splits))
