"""Finds the file and the split of each image that a COCO file or a table of boxes names."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from schemas.errors import escaped, quoted

from ..core.errors import InvalidInput, Reject
from ..core.summary import Notes, Seen, note
from ..settings import Settings
from ..sources import InputFile
from . import splits
from .files import Roots, split_named
from .pairing import ImageIndex
from .records import NOT_ANNOTATED, not_found, without_annotations


class ListedImage(NamedTuple):
    """An image as a file lists it."""

    key: str | None  # that its objects name it by
    name: str  # of its file
    width: float | None = None
    height: float | None = None
    cells: Mapping[str, str | None] = {}
    problem: str = ""  # why it is a reject


@dataclass(frozen=True)
class CatalogFiles:
    """The whole of one set of annotation files."""

    roots: Roots
    files: tuple[tuple[InputFile, splits.GivenSplit], ...]
    images: Sequence[str]
    is_whole_folder: bool  # so each of these images should be annotated


class PlacedImage(NamedTuple):
    listed: ListedImage
    path: str  # of the image; or of the annotation file, if it is a reject
    split: str | None
    reject: Reject | None


def place_images(
    given: CatalogFiles, listed: Sequence[Sequence[ListedImage]], settings: Settings, notes: Notes
) -> list[list[PlacedImage]]:
    """For each annotation file, the images to read."""
    roots, index = given.roots, ImageIndex(given.images, given.roots)
    paths = [file.location.path for file, _ in given.files]
    words = {path: split_named(posixpath.basename(path)) or roots.split_of(path) for path in paths}
    by_file = splits.several(words)
    placed, bases = [], {}
    for number, (path, images) in enumerate(zip(paths, listed, strict=True)):
        found, base = index.named([one.name for one in images], path, words[path])
        bases[base] = number
        pairs = zip(images, found, strict=True)
        placed.append([_placed(one, own, path, by_file.get(path), roots) for one, own in pairs])
    _refuse_rivals(given, placed, by_file)

    others = _unnamed(given, placed, notes)
    if others and not settings.keep_unannotated:
        note(notes, NOT_ANNOTATED, Seen(len(others), 0, roots.shown(others[0])))
    for path in others if settings.keep_unannotated else ():
        owner = bases.get(posixpath.join(posixpath.dirname(path), ""))
        split = (owner is not None and by_file.get(paths[owner])) or roots.split_of(path)
        placed[owner or 0].append(PlacedImage(ListedImage(None, path), path, split, None))

    origin = "the images' folders"
    if by_file:
        origin = "the names of the annotation files or their folders"
    return _within_limit(_in_splits(given, placed, origin, settings, notes), settings.limit)


def _placed(
    listed: ListedImage, images: Sequence[str], file: str, split: str | None, roots: Roots
) -> PlacedImage:
    if listed.problem:
        return PlacedImage(listed, file, split, Reject("bad_annotation", listed.problem))
    if len(images) != 1:
        return PlacedImage(listed, file, split, not_found(quoted(listed.name, 200), images, roots))
    return PlacedImage(listed, images[0], split or roots.split_of(images[0]), None)


def _refuse_rivals(
    given: CatalogFiles, placed: Sequence[Sequence[PlacedImage]], by_file: Mapping[str, str | None]
) -> None:
    """Two files of one split may not annotate the same image."""
    owners: dict[tuple[str | None, str], str] = {}
    for (file, own), images in zip(given.files, placed, strict=True) if placed[1:] else ():
        path, shown = file.location.path, given.roots.shown
        split = own.split if own.is_fixed else by_file.get(path)
        for image in (one.path for one in images if not one.reject):
            if (first := owners.setdefault((split, image), path)) != path:
                raise InvalidInput(
                    f"{shown(first)} and {shown(path)} both annotate {escaped(shown(image))}.\n"
                    "Give as --input the files of one set."
                )


def _unnamed(
    given: CatalogFiles, placed: Sequence[Sequence[PlacedImage]], notes: Notes
) -> list[str]:
    named = {one.path for images in placed for one in images if not one.reject}
    folders = {posixpath.dirname(path) for path in named}
    near = (
        one for one in given.images if given.is_whole_folder or posixpath.dirname(one) in folders
    )
    return without_annotations(near, named, given.roots, notes)


def _in_splits(
    given: CatalogFiles,
    placed: Sequence[Sequence[PlacedImage]],
    origin: str,
    settings: Settings,
    notes: Notes,
) -> list[list[PlacedImage]]:
    """With the splits that they are stored in, and in order of those. A reject may go anywhere."""
    own = {*splits.several({one.split: one.split for images in placed for one in images})}
    settled = []
    for (_, asked), images in zip(given.files, placed, strict=True):
        final = splits.settle_splits(own, origin, asked, settings, notes)
        if not own:
            final |= {one.split: asked.split for one in images}
        if outside := [one.path for one in images if one.split not in final and not one.reject]:
            note(notes, splits.NOT_IN_A_SPLIT, Seen(len(outside), 0, given.roots.shown(outside[0])))
        kept = (one for one in images if one.split in final or one.reject)
        first = next(iter(final.values()))
        moved = (one._replace(split=final.get(one.split, first)) for one in kept)
        settled.append(sorted(moved, key=lambda one: one.split or ""))
    return settled


def _within_limit(placed: list[list[PlacedImage]], limit: int | None) -> list[list[PlacedImage]]:
    if not limit:
        return placed
    every = [(number, one) for number, images in enumerate(placed) for one in images]
    taken: list[list[PlacedImage]] = [[] for _ in placed]
    for number, one in (
        every[at] for at in splits.within_limit([x.split for _, x in every], limit)
    ):
        taken[number].append(one)
    return taken
