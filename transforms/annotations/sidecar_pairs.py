"""Pairs each of VOC's or YOLO's files, and each mask, with its image."""

import codecs
import contextlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..core.archives import locate_input
from ..core.errors import InvalidInput, Reject
from ..core.limits import MAX_ANNOTATION_BYTES
from ..core.suffixes import IMAGE_SUFFIXES, suffix_of
from . import voc
from .files import DatasetFiles, Roots, stem_of
from .pairing import ImageIndex, folder_key, holds_masks

_MASK_NAME = re.compile(r"(?is)(.+)[-_. ](mask[-_ ]?[0-9]?|masks|seg|segmentation|gt|labels?)")
_IN_MASK_FOLDER = re.compile(r"(?is)(.+?)[-_. ](l|m|labelids|color|gt(fine|coarse)_\w+)")
_IMAGE_ENDINGS = ("", "_img", "_image", "_rgb", "_sat", "_leftImg8bit")  # in place of a mask's


class Pair(NamedTuple):
    images: Sequence[str]  # one, unless it is lost or in doubt
    annotations: Sequence[str]
    split: str | None = None


def is_mask(path: str, roots: Roots) -> bool:
    folders = roots.relative(path).rpartition("/")[0]
    return holds_masks(folders) or bool(_MASK_NAME.fullmatch(stem_of(path)))


def stems_of(path: str, layout: str, roots: Roots) -> list[str]:
    """The stems that the image of this annotation file may have."""
    stem = stem_of(path)
    if layout != "masks":
        return [stem, stem_of(stem)] if suffix_of(stem) in IMAGE_SUFFIXES else [stem]
    found = _MASK_NAME.fullmatch(stem) or _IN_MASK_FOLDER.fullmatch(stem)
    return [stem, *(found[1] + ending for ending in _IMAGE_ENDINGS)] if found else [stem]


def pair_up(
    paths: Sequence[str], layout: str, index: ImageIndex, files: DatasetFiles
) -> list[Pair]:
    """Looks further only for a folder that has no image beside it, and last by VOC's <filename>."""
    roots = files.roots
    stems = {path: stems_of(path, layout, roots) for path in paths}
    found = {path: _first(index.beside, path, stems[path]) for path in paths}
    near = {posixpath.dirname(path) for path in paths if found[path]}
    for path in (path for path in paths if not found[path]):
        find = index.beside if posixpath.dirname(path) in near else index.anywhere
        found[path] = _first(find, path, stems[path])
    taken = {images[0] for images in found.values() if len(images) == 1}
    for path in (path for path in paths if len(found[path]) != 1 and layout == "voc"):
        with contextlib.suppress(Reject):
            name = voc.stated_name(content_of(path, roots)).replace("\\", "/").rpartition("/")[2]
            find = index.beside if posixpath.dirname(path) in near else index.anywhere
            named = found[path] or _first(find, path, [name, stem_of(name)])
            named = [one for one in named if one.endswith(f"/{name}")] or named
            found[path] = named if len(named) == 1 and named[0] not in taken else found[path]
            taken.update(found[path])
    return [Pair(images, (path,)) for path, images in found.items()]


def pair_object_masks(paths: Sequence[str], images: Sequence[str], index: ImageIndex) -> list[Pair]:
    """Each image has its own folder of masks: beside its own folder, or named after it."""
    owners, masks = defaultdict(list), defaultdict(list)
    for path in images:
        owners[key := index.key_of(path)].append(path)
        owners[*key, *folder_key(stem_of(path))].append(path)
    for path in paths:
        masks[index.key_of(path)].append(path)
    return [Pair(list(dict.fromkeys(owners.get(key, ()))), own) for key, own in masks.items()]


def _first(find: Callable[[str, str], list[str]], path: str, stems: Sequence[str]) -> list[str]:
    return next(filter(None, (find(path, stem) for stem in stems)), [])


def is_renamed(pair: Pair, roots: Roots) -> bool:
    if len(pair.images) != 1 or (stem := stem_of(pair.images[0])) == stem_of(pair.annotations[0]):
        return False
    return stem.casefold() not in map(str.casefold, stems_of(pair.annotations[0], "voc", roots))


def refuse_rivals(pairs: Sequence[Pair], roots: Roots) -> None:
    firsts: dict[str, str] = {}
    for (image, *others), (path, *_), _ in (pair for pair in pairs if pair.images):
        if not others and (first := firsts.setdefault(image, path)) != path:
            raise InvalidInput(
                f"{roots.shown(first)} and {roots.shown(path)} both annotate {roots.shown(image)}."
                "\nGive as --input the folder of the set that you want, or a glob of its files; "
                "for masks, also --layout masks. If both are needed, merge them."
            )


def content_of(path: str, roots: Roots) -> bytes | str:
    """Text if --encoding is given. Otherwise XML may name its own."""
    try:
        data, encoding = (
            locate_input(path).read(0, MAX_ANNOTATION_BYTES + 1),
            roots.settings.encoding,
        )
        if len(data) > MAX_ANNOTATION_BYTES:
            message = (
                f"it is larger than {MAX_ANNOTATION_BYTES >> 20} MiB. Cut the image into tiles."
            )
            raise Reject("bad_annotation", message)
        is_default = codecs.lookup(encoding).name == "utf-8"
        return data if is_default else data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise Reject("bad_annotation", f"it is not {encoding} text. Check --encoding.") from None
    except (FileNotFoundError, PermissionError) as error:
        raise Reject("unreadable_file", f"it cannot be read: {error.strerror}.") from None
