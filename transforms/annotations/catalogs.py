"""Datasets whose annotations are in one file for many images: COCO, and tables of boxes.

One worker streams the files, and stages partitions of whole images. All workers then read those.
"""

import abc
import contextlib
import json
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from schemas.errors import escaped, quoted
from schemas.storage import Location

from ..core.batch import Batch, Spelling
from ..core.errors import InvalidInput, Reject
from ..core.summary import Notes, Seen, merge_into, note
from ..parsing.annotations import Object
from ..sources import Chunk, InputFile
from ..sources.source import SourceContext
from . import splits
from .files import Roots, split_named
from .pairing import ImageIndex
from .records import NOT_ANNOTATED, AnnotatedImage, AnnotatedSource, batches_of, not_found
from .regrouping import ObjectsByImage


class Listed(NamedTuple):
    """An image as a file lists it."""

    key: str | None  # that its objects name it by
    name: str  # of its file
    width: float | None = None
    height: float | None = None
    cells: Mapping[str, str | None] = {}
    problem: str = ""  # why it is a reject


@dataclass
class Catalog:
    """What one file says, but for its objects."""

    claim: str
    images: list[Listed] = field(default_factory=list)
    categories: dict[str, tuple[str, str]] = field(default_factory=dict)  # name and parent, by id
    used: set[str] = field(default_factory=set)  # the ids of those that have objects
    varying: set[str] = field(default_factory=set)  # the cells that differ within an image
    spelling: Spelling | None = None


@dataclass(frozen=True)
class Unread:
    """The whole of one set of annotation files."""

    roots: Roots
    files: tuple[tuple[InputFile, splits.GivenSplit], ...]
    images: Sequence[str]
    is_whole_folder: bool  # so each of these images should be annotated


@dataclass(frozen=True)
class Staged:
    file: Location | None
    roots: Roots
    source: str = ""
    claim: str = "corners"
    names: Mapping[str, str] = field(default_factory=dict)  # of the classes, by the file's ids
    classes: tuple[str, ...] = ()
    spelling: Spelling | None = None
    notes: Notes = field(default_factory=dict)


class CatalogSource(AnnotatedSource):
    @abc.abstractmethod
    def stream(
        self,
        file: InputFile,
        objects: ObjectsByImage,
        sequence: int,
        context: SourceContext,
        notes: Notes,
    ) -> Catalog:
        """Reads a file once, and adds each object's JSON to `objects`."""

    def classes(
        self, catalog: Catalog, every: Sequence[Catalog]
    ) -> tuple[dict[str, str], tuple[str, ...]]:
        """The names of one file's classes by its own ids; and in the order of the ids to store."""
        return {}, ()

    def object_of(self, value: Any, names: Mapping[str, str]) -> Object:
        """`value` is the JSON that `stream` added."""
        return dict(value)

    def divide(self, chunk: Chunk, context: SourceContext) -> list[Chunk]:
        unread: Unread = chunk.part
        roots, notes, chunks = unread.roots, Notes(), list[Chunk]()
        with contextlib.ExitStack() as stack:
            spools = [stack.enter_context(ObjectsByImage()) for _ in unread.files]
            catalogs = [
                self.stream(file, objects, chunk.sequence + number, context, notes)
                for number, ((file, _), objects) in enumerate(
                    zip(unread.files, spools, strict=True)
                )
            ]
            sequence, varying = chunk.sequence, {name for one in catalogs for name in one.varying}
            for number, images in enumerate(_placed(unread, catalogs, context, notes)):
                catalog, (file, _) = catalogs[number], unread.files[number]
                part = Staged(
                    None,
                    roots,
                    file.source,
                    catalog.claim,
                    *self.classes(catalog, catalogs),
                    catalog.spelling,
                )
                facts = [
                    (
                        one.key,
                        [
                            path,
                            split,
                            one.width,
                            one.height,
                            {k: v for k, v in one.cells.items() if k not in varying},
                            reject and [reject.reason, reject.message],
                        ],
                    )
                    for one, path, split, reject in images
                ]
                for count, lines in spools[number].partitions(facts, context.settings.chunk_bytes):
                    (staged := context.staged("regrouped", sequence)).write(lines, durable=False)
                    chunks.append(Chunk(self, (), sequence, len(lines), replace(part, file=staged)))
                    sequence += count
        return [*chunks, Chunk(self, (), sequence, 1, Staged(None, roots, notes=notes))]

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        part: Staged = chunk.part
        merge_into(notes, part.notes)
        images = []
        for line in part.file.read().split(b"\n")[:-1] if part.file else ():
            (path, split, width, height, cells, reject), objects = json.loads(line)
            value = {"source": part.source, "claim": part.claim, "width": width, "height": height}
            value["objects"] = [self.object_of(one, part.names) for one in objects]
            images.append(
                AnnotatedImage(path, split, value, reject and Reject(*reject), bool(reject), cells)
            )
        return batches_of(
            images, "objects", part.classes, part.roots, chunk.sequence, context, part.spelling
        )


class _Placed(NamedTuple):
    listed: Listed
    path: str  # of the image; or of the annotation file, if it is a reject
    split: str | None
    reject: Reject | None


def _placed(
    unread: Unread, catalogs: Sequence[Catalog], context: SourceContext, notes: Notes
) -> list[list[_Placed]]:
    """Each file's images, with their paths and splits."""
    roots, settings, index = unread.roots, context.settings, ImageIndex(unread.images, unread.roots)
    paths = [file.location.path for file, _ in unread.files]
    words = {path: split_named(posixpath.basename(path)) or roots.split_of(path) for path in paths}
    placed: list[list[_Placed]] = []
    owners: dict[tuple[str | None, str], str] = {}
    bases, by_file = {}, splits.several(words)
    for path, catalog, (_, given) in zip(paths, catalogs, unread.files, strict=True):
        found, base = index.named([one.name for one in catalog.images], path, words[path])
        bases[base] = len(placed)
        placed.append([])
        for one, images in zip(catalog.images, found, strict=True):
            reject = Reject("bad_annotation", one.problem) if one.problem else None
            if not reject and len(images) != 1:
                reject = not_found(quoted(one.name, 200), images, roots)
            split = by_file.get(path) or (None if reject else roots.split_of(images[0]))
            placed[-1].append(_Placed(one, path if reject else images[0], split, reject))
            key = given.split if given.is_fixed else by_file.get(path)
            if not reject and (first := owners.setdefault((key, images[0]), path)) != path:
                raise InvalidInput(
                    f"{roots.shown(first)} and {roots.shown(path)} both annotate "
                    f"{escaped(roots.shown(images[0]))}.\nGive as --input the files of one set."
                )
    named = {path for _, path in owners}
    folders = {posixpath.dirname(path) for path in named}
    others = [
        path
        for path in unread.images
        if path not in named and (unread.is_whole_folder or posixpath.dirname(path) in folders)
    ]
    for path in others if settings.keep_unannotated else ():
        number = bases.get(posixpath.join(posixpath.dirname(path), ""))
        split = (number is not None and by_file.get(paths[number])) or roots.split_of(path)
        placed[number or 0].append(_Placed(Listed(None, path), path, split, None))
    if others and not settings.keep_unannotated:
        note(notes, NOT_ANNOTATED, Seen(len(others), 0, roots.shown(others[0])))

    own = {*splits.several({one.split: one.split for some in placed for one in some})}
    origin = (
        "the names of the annotation files or their folders" if by_file else "the images' folders"
    )
    for number, (_, given) in enumerate(unread.files):
        final = splits.settle_splits(own, origin, given, settings, notes)
        if not own:
            final |= {one.split: given.split for one in placed[number]}
        if outside := [
            one.path for one in placed[number] if one.split not in final and not one.reject
        ]:
            note(notes, splits.NOT_IN_A_SPLIT, Seen(len(outside), 0, roots.shown(outside[0])))
        kept = [
            one._replace(split=final.get(one.split, next(iter(final.values()))))
            for one in placed[number]
            if one.split in final or one.reject
        ]
        placed[number] = sorted(kept, key=lambda one: one.split or "")
    every = [(number, one) for number, some in enumerate(placed) for one in some]
    placed = [[] for _ in placed]
    for at in splits.within_limit([one.split for _, one in every], settings.limit):
        placed[every[at][0]].append(every[at][1])
    return placed
