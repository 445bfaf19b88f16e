"""Datasets whose annotations are in one file for many images: COCO, and tables of boxes.

One worker streams the files, and stages partitions of whole images. All workers then read those.
"""

import abc
import contextlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from schemas.storage import Location

from ..core.batch import Batch, Spelling
from ..core.errors import Reject
from ..core.summary import Notes, merge_into
from ..parsing.annotations import Object
from ..sources import Chunk, InputFile
from ..sources.source import SourceContext
from .files import Roots
from .listed_images import CatalogFiles, ListedImage, PlacedImage, place_images
from .records import AnnotatedImage, AnnotatedSource, batches_of
from .regrouping import ObjectsByImage


@dataclass
class Catalog:
    """What one file says, but for its objects."""

    claim: str
    images: list[ListedImage] = field(default_factory=list)
    categories: dict[str, tuple[str, str]] = field(default_factory=dict)  # name and parent, by id
    used: set[str] = field(default_factory=set)  # the ids of those that have objects
    varying: set[str] = field(default_factory=set)  # the cells that differ within an image
    spelling: Spelling | None = None


@dataclass(frozen=True)
class StagedImages:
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

    @abc.abstractmethod
    def classes(
        self, catalog: Catalog, every: Sequence[Catalog]
    ) -> tuple[dict[str, str], tuple[str, ...]]:
        """The names of one file's classes by its own ids; and in the order of the ids to store."""

    @abc.abstractmethod
    def object_of(self, value: Any, names: Mapping[str, str]) -> Object:
        """`value` is the JSON that `stream` added."""

    def divide(self, chunk: Chunk, context: SourceContext) -> list[Chunk]:
        given: CatalogFiles = chunk.part
        roots, notes, chunks = given.roots, Notes(), list[Chunk]()
        files, sequence = [file for file, _ in given.files], chunk.sequence
        budget = context.settings.chunk_bytes // 4  # in Python, JSON takes ten times its size
        with contextlib.ExitStack() as stack:
            spools = [stack.enter_context(ObjectsByImage()) for _ in files]
            catalogs = [
                self.stream(file, spools[n], sequence + n, context, notes)
                for n, file in enumerate(files)
            ]
            varying = {name for one in catalogs for name in one.varying}
            placed = place_images(given, [one.images for one in catalogs], context.settings, notes)
            for file, catalog, objects, images in zip(files, catalogs, spools, placed, strict=True):
                names, classes = self.classes(catalog, catalogs)
                part = StagedImages(
                    None, roots, file.source, catalog.claim, names, classes, catalog.spelling
                )
                facts = ((one.listed.key, _facts(one, varying)) for one in images)
                for count, lines in objects.partitions(facts, budget):
                    (staged := context.staged("regrouped", sequence)).write(lines, durable=False)
                    chunks.append(Chunk(self, (), sequence, len(lines), replace(part, file=staged)))
                    sequence += count
        return [*chunks, Chunk(self, (), sequence, 1, StagedImages(None, roots, notes=notes))]

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        part: StagedImages = chunk.part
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


def _facts(image: PlacedImage, varying: Collection[str]) -> list[Any]:
    """What `read` needs of an image, as JSON."""
    listed, path, split, reject = image
    cells = {name: cell for name, cell in listed.cells.items() if name not in varying}
    return [
        path,
        split,
        listed.width,
        listed.height,
        cells,
        reject and [reject.reason, reject.message],
    ]
