"""Datasets that have an annotation file, or several, for each image: VOC, YOLO and masks."""

import codecs
import contextlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from schemas.errors import escaped, quoted
from schemas.storage import locate, overlapped

from ..core.batch import Batch
from ..core.errors import InvalidInput, Reject
from ..core.findings import FindingType
from ..core.limits import MAX_ANNOTATION_BYTES
from ..core.suffixes import IMAGE_SUFFIXES, suffix_of
from ..core.summary import Notes, Seen, note
from ..features.object_classes import by_id
from ..parsing.annotations import ONE_CLASS
from ..settings import Settings
from ..settings.splits import SPLIT_NAMES
from ..sources import Chunk
from ..sources.source import GROUP_BITS, SourceContext, printable
from . import splits, voc
from .class_lists import class_names, configs
from .files import DatasetFiles, Roots, stem_of
from .pairing import ImageIndex, folder_key, holds_masks
from .records import NOT_ANNOTATED, AnnotatedImage, AnnotatedSource, batches_of, not_found
from .yolo import YoloReader

NO_CLASS_NAMES = FindingType(
    "no_class_names",
    "warning",
    "No data.yaml or classes.txt names the classes of {source}, so their numbers are their names. "
    "Add one, or give --classes objects=FILE.",
)

MASK_NAME = re.compile(r"(?is)(.+)[-_. ](masks?|seg|segmentation|gt|labels?)")
_IN_MASK_FOLDER = re.compile(r"(?is)(.+)[-_. ](l|m|labelids|color)")
_GROUP = 1024  # images in a chunk


class Pair(NamedTuple):
    images: Sequence[str]  # one, unless it is lost or in doubt
    annotations: Sequence[str]
    split: str | None = None


@dataclass(frozen=True)
class SidecarFiles:
    roots: Roots
    layout: str  # "voc", "yolo", "masks" or "object masks"
    classes: tuple[str, ...]
    read: Callable[[bytes | str], dict[str, Any]]
    pairs: Sequence[Pair] = ()


class Sidecars(AnnotatedSource):
    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        part: SidecarFiles = chunk.part
        is_remote = locate(part.roots.places[0][0]).is_remote
        if part.layout in ("voc", "yolo"):
            for path in (path for pair in part.pairs for path in pair.annotations):
                locate(path).read_ahead()
        images = list(overlapped(lambda pair: _image(pair, part), part.pairs, is_remote))
        feature = "mask" if part.layout == "masks" else "objects"
        return batches_of(images, feature, part.classes, part.roots, chunk.sequence, context)  # type: ignore[arg-type]


def _image(pair: Pair, part: SidecarFiles) -> AnnotatedImage:
    roots, reject = part.roots, None
    path = next(iter(pair.annotations), None)
    value: Any = {"claim": "yolo" if part.layout == "yolo" else "corners", "objects": []}
    if part.layout == "masks":
        value = path and printable(path)
    elif part.layout == "object masks":
        value["objects"] = [
            {
                "name": ONE_CLASS,
                "mask_file": printable(one),
                "id": printable(posixpath.basename(one)),
            }
            for one in pair.annotations
        ]
    elif path:
        try:
            value = {**part.read(_content(path, roots)), "source": roots.shown(path)}
        except Reject as error:
            reject = Reject(error.reason, f"{escaped(roots.shown(path))}: {error.message}")
    if len(pair.images) == 1:
        return AnnotatedImage(pair.images[0], pair.split, value, reject)
    lost = not_found(quoted(printable(posixpath.basename(pair.annotations[0]))), pair.images, roots)
    return AnnotatedImage(pair.annotations[0], pair.split, value, lost, is_lost=True)


def _content(path: str, roots: Roots) -> bytes | str:
    """Text if --encoding is given. Otherwise XML may name its own."""
    try:
        data, encoding = locate(path).read(0, MAX_ANNOTATION_BYTES + 1), roots.settings.encoding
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


def is_mask(path: str, roots: Roots) -> bool:
    folders = roots.relative(path).rpartition("/")[0]
    return holds_masks(folders) or bool(MASK_NAME.fullmatch(stem_of(path)))


def stems_of(path: str, layout: str, roots: Roots) -> list[str]:
    """The stems that the image of this annotation file may have."""
    stem = stem_of(path)
    if layout != "masks":
        return [stem, stem_of(stem)] if suffix_of(stem) in IMAGE_SUFFIXES else [stem]
    found = MASK_NAME.fullmatch(stem) or _IN_MASK_FOLDER.fullmatch(stem)
    return [stem, found[1]] if found else [stem]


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
            name = voc.stated_name(_content(path, roots)).replace("\\", "/").rpartition("/")[2]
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


def sidecar_chunks(
    layout: str,
    pairs: Sequence[Pair],
    index: ImageIndex,
    files: DatasetFiles,
    given: splits.GivenSplit,
    context: SourceContext,
    notes: Notes,
) -> tuple[list[Chunk], list[str]]:
    """The chunks, and the other files that were read for them."""
    roots, settings = files.roots, context.settings
    _refuse_rivals(pairs, roots)
    found = configs(files) if layout in ("yolo", "masks") else {}
    names, used = class_names(files, found) if layout in ("yolo", "masks") else ({}, [])
    classes = tuple(names.get(n, "") for n in range(max(names, default=-1) + 1))
    part = SidecarFiles(roots, layout, classes, voc.read_voc)
    listed: Mapping[str, str | None] = {}
    origin = ""
    if layout == "yolo":
        path, config = _config(found, roots)
        listed, origin = splits.from_config(path, config, files, index, notes), roots.shown(path)
        part = replace(part, classes=by_id(names), read=YoloReader.of(names, config, origin))
        if not names and not settings.classes:
            notes[NO_CLASS_NAMES, None] = Seen(1, 0, roots.shown(pairs[0].annotations[0]))
    if not listed and not given.is_fixed:
        folder = "Main" if layout == "voc" else "Segmentation"
        listed, lists = splits.from_lists(files, index, folder, notes)
        used, origin = used + lists, f"lists such as {roots.shown(lists[0])}" if lists else ""

    kept, skipped = _without_annotations(layout, pairs, index, listed, settings)
    _skip(NOT_ANNOTATED, skipped, roots, notes)
    pairs = sorted([*pairs, *(Pair([path], ()) for path in kept)], key=lambda pair: _paths(pair)[0])
    if not listed:
        paths = (_paths(pair)[0] for pair in pairs)
        listed = splits.several({path: roots.split_of(path) for path in paths})
        origin = "the folders' names"
    final = splits.settle_splits({*listed.values()}, origin, given, settings, notes)
    pairs, outside = _in_splits(pairs, listed, final, settings.limit)
    _skip(splits.NOT_IN_A_SPLIT, outside, roots, notes)
    groups = (pairs[start : start + _GROUP] for start in range(0, len(pairs), _GROUP))
    return [
        Chunk(SIDECARS, (), number << GROUP_BITS, len(group) << 10, replace(part, pairs=group))
        for number, group in enumerate(groups)
    ], used


def _without_annotations(
    layout: str,
    pairs: Sequence[Pair],
    index: ImageIndex,
    listed: Container[str],
    settings: Settings,
) -> tuple[list[str], list[str]]:
    """Those to keep, and those to skip. To YOLO, an image with no label file shows no objects."""
    named = {image for pair in pairs for image in pair.images}
    folders = {posixpath.dirname(path) for path in named}
    kept, skipped = list[str](), list[str]()
    for path in (path for path in index.images if path not in named):
        is_empty = layout == "yolo" and (path in listed or posixpath.dirname(path) in folders)
        (kept if is_empty or settings.keep_unannotated else skipped).append(path)
    return kept, skipped


def _in_splits(
    pairs: Sequence[Pair],
    listed: Mapping[str, str | None],
    final: Mapping[str | None, str | None],
    limit: int | None,
) -> tuple[list[Pair], list[str]]:
    """The pairs with their splits, and the images that are in none. A reject may go anywhere."""
    placed, outside = [], []
    for pair in pairs:
        if (split := listed.get(_paths(pair)[0])) in final or len(pair.images) != 1:
            placed.append(pair._replace(split=final.get(split, next(iter(final.values())))))
        else:
            outside.append(pair.images[0])
    placed.sort(key=lambda pair: pair.split or "")  # since each change of split starts a batch
    return [placed[at] for at in splits.within_limit([p.split for p in placed], limit)], outside


def _paths(pair: Pair) -> Sequence[str]:
    return pair.images if len(pair.images) == 1 else pair.annotations


def _skip(finding: FindingType, paths: Sequence[str], roots: Roots, notes: Notes) -> None:
    if paths:
        note(notes, finding, Seen(len(paths), 0, roots.shown(paths[0])))


def _config(found: dict[str, dict[str, Any]], roots: Roots) -> tuple[str, dict[str, Any]]:
    def meaning(config: dict[str, Any]) -> object:
        return [yaml_text(config.get(key)) for key in ("kpt_shape", *sorted(SPLIT_NAMES))]

    def yaml_text(value: Any) -> object:
        return (
            [one for one in value if isinstance(one, str)]
            if isinstance(value, list)
            else isinstance(value, str) and value
        )

    path, config = next(iter(found.items()), (roots.places[0][0], {}))
    for other in (other for other in found if meaning(found[other]) != meaning(config)):
        raise InvalidInput(
            f"{roots.shown(path)} and {roots.shown(other)} describe the dataset differently.\n"
            "Give one of them as --input."
        )
    return path, config


def _refuse_rivals(pairs: Sequence[Pair], roots: Roots) -> None:
    firsts: dict[str, str] = {}
    for (image, *others), (path, *_), _ in (pair for pair in pairs if pair.images):
        if not others and (first := firsts.setdefault(image, path)) != path:
            raise InvalidInput(
                f"{roots.shown(first)} and {roots.shown(path)} both annotate {roots.shown(image)}."
                "\nGive as --input the folder of the set that you want, or a glob of its files; "
                "for masks, also --layout masks."
            )


SIDECARS = Sidecars()
