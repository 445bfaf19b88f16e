"""Datasets that have an annotation file, or several, for each image: VOC, YOLO and masks."""

import contextlib
import math
import posixpath
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from schemas.errors import escaped, quoted
from schemas.storage import overlapped

from ..core.archives import locate_input
from ..core.batch import Batch
from ..core.errors import InvalidInput, Reject
from ..core.findings import FindingType
from ..core.summary import Notes, Seen, note
from ..features.object_classes import by_id
from ..parsing.annotations import ONE_CLASS, Object
from ..settings import Settings
from ..settings.splits import SPLIT_NAMES
from ..sources import Chunk
from ..sources.source import GROUP_BITS, MAX_GROUP_FILES, SourceContext, printable
from . import splits, voc
from .class_lists import class_names, configs
from .files import DatasetFiles, Roots
from .pairing import ImageIndex
from .records import (
    NOT_ANNOTATED,
    AnnotatedImage,
    AnnotatedSource,
    batches_of,
    not_found,
    without_annotations,
)
from .sidecar_pairs import Pair, content_of, is_renamed, refuse_rivals
from .yolo import YoloReader, check_for_keypoints

NO_CLASS_NAMES = FindingType(
    "no_class_names",
    "warning",
    "No data.yaml or classes.txt names the classes of {source}, so their numbers are their names. "
    "Give the folder that holds one, or --classes objects=FILE.",
)
PAIRED_BY_FILENAME = FindingType(
    "paired_by_filename",
    "warning",
    "Most XML files are named like their images, but not {some_files}. Each got the image that its "
    "<filename> names, which may be stale. Check them, and rename or remove them.",
)

_SAMPLED = 20  # label files, to see whether they have keypoints
_GROUPS, _LEAST_GROUP = 8, 256  # chunks, to keep cores busy; images, to hide a chunk's own cost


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
        is_remote = locate_input(part.roots.places[0][0]).is_remote
        if part.layout in ("voc", "yolo"):
            for path in (path for pair in part.pairs for path in pair.annotations):
                locate_input(path).read_ahead()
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
            value = {**part.read(content_of(path, roots)), "source": roots.shown(path)}
        except Reject as error:
            reject = Reject(error.reason, f"{escaped(roots.shown(path))}: {error.message}")
    if len(pair.images) == 1:
        return AnnotatedImage(pair.images[0], pair.split, value, reject)
    lost = not_found(quoted(printable(posixpath.basename(pair.annotations[0]))), pair.images, roots)
    return AnnotatedImage(pair.annotations[0], pair.split, value, lost, is_lost=True)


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
    refuse_rivals(pairs, roots)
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
        if "kpt_shape" not in config:
            check_for_keypoints(
                _first_objects(pairs, roots), roots.shown(pairs[0].annotations[0]), notes
            )
    if layout == "voc":
        renamed = [one.annotations[0] for one in pairs if is_renamed(one, roots)]
        _note(PAIRED_BY_FILENAME, renamed if len(renamed) * 2 <= len(pairs) else [], roots, notes)
    if not listed and not given.is_fixed:
        folder = "Main" if layout == "voc" else "Segmentation"
        listed, lists = splits.from_lists(files, index, folder, notes)
        used, origin = used + lists, f"lists such as {roots.shown(lists[0])}" if lists else ""

    named = {image for pair in pairs for image in pair.images}
    others = without_annotations(index.images, named, roots, notes)
    kept, skipped = _kept_and_skipped(layout, others, named, listed, settings)
    _note(NOT_ANNOTATED, skipped, roots, notes)
    pairs = sorted([*pairs, *(Pair([path], ()) for path in kept)], key=lambda pair: _paths(pair)[0])
    if not listed:
        paths = (_paths(pair)[0] for pair in pairs)
        listed = splits.several({path: roots.split_of(path) for path in paths})
        origin = "the folders' names"
    final = splits.settle_splits({*listed.values()}, origin, given, settings, notes)
    pairs, outside = _in_splits(pairs, listed, final, settings.limit)
    _note(splits.NOT_IN_A_SPLIT, outside, roots, notes)
    size = max(_LEAST_GROUP, math.ceil(len(pairs) / max(_GROUPS, len(pairs) / MAX_GROUP_FILES)))
    groups = (pairs[start : start + size] for start in range(0, len(pairs), size))
    return [
        Chunk(SIDECARS, (), number << GROUP_BITS, len(group) << 10, replace(part, pairs=group))
        for number, group in enumerate(groups)
    ], used


def _kept_and_skipped(
    layout: str, images: Sequence[str], named: set[str], listed: Container[str], settings: Settings
) -> tuple[list[str], list[str]]:
    """Of images with no annotation. To YOLO, one with no label file shows no objects."""
    folders = {posixpath.dirname(path) for path in named}
    kept, skipped = list[str](), list[str]()
    for path in images:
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
    placed, outside, first = [], [], next(iter(final.values()))
    for pair in pairs:
        if (split := listed.get(_paths(pair)[0])) in final or len(pair.images) != 1:
            placed.append(Pair(pair.images, pair.annotations, final.get(split, first)))
        else:
            outside.append(pair.images[0])
    placed.sort(key=lambda pair: pair.split or "")  # since each change of split starts a batch
    return [placed[at] for at in splits.within_limit([p.split for p in placed], limit)], outside


def _first_objects(pairs: Sequence[Pair], roots: Roots) -> Iterator[Object]:
    for pair in pairs[:_SAMPLED]:
        with contextlib.suppress(Reject):
            yield from YoloReader({})(content_of(pair.annotations[0], roots))["objects"]


def _paths(pair: Pair) -> Sequence[str]:
    return pair.images if len(pair.images) == 1 else pair.annotations


def _note(finding: FindingType, paths: Sequence[str], roots: Roots, notes: Notes) -> None:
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


SIDECARS = Sidecars()
