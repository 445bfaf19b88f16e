"""Makes batches of annotated images."""

import itertools
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from schemas.errors import escaped

from ..core.batch import Batch, Role, Spelling
from ..core.errors import Reject
from ..core.findings import FindingType
from ..core.summary import Notes, Seen, note
from ..parsing.annotations import ANNOTATION
from ..sources import IMAGES, Chunk, Source
from ..sources.source import SourceContext, file_records, printable
from .files import Roots
from .pairing import holds_masks
from .splits import NOT_IN_A_SPLIT

NOT_ANNOTATED = FindingType(
    "not_annotated",
    "warning",
    "Skipped, because no annotation names them: {some_files}. If they show no objects, give "
    "--keep_unannotated.",
)
MASKS_SKIPPED = FindingType(
    "masks_skipped", "note", "Skipped, because they lie in a folder of masks: {some_files}."
)


@dataclass(frozen=True)
class AnnotatedImage:
    path: str  # of the image; or, if that is lost, of its annotation
    split: str | None
    value: Any  # an ANNOTATION, or the path of a mask
    reject: Reject | None = None
    is_lost: bool = False
    cells: Mapping[str, str | None] = field(default_factory=dict)


class AnnotatedSource(Source):
    """List makes its chunks, from a set of annotations."""

    noun = "annotated image"
    reads_files = False

    def complete(self, batch: Batch, chunk: Chunk, context: SourceContext) -> Iterator[Batch]:
        yield batch

    def skipped(self, notes: Notes) -> int:
        return count_skipped(notes)


def count_skipped(notes: Notes) -> int:
    found = (notes.get((one, None)) for one in (NOT_ANNOTATED, NOT_IN_A_SPLIT, MASKS_SKIPPED))
    return sum(seen.count for seen in found if seen)


def without_annotations(
    images: Iterable[str], named: set[str], roots: Roots, notes: Notes
) -> list[str]:
    """Those that are not named, but for any in a folder that holds only masks."""
    folders, others = {posixpath.dirname(path) for path in named}, []
    are_apart = not any(holds_masks(roots.relative(f"{folder}/")) for folder in folders)
    for path in (path for path in images if path not in named):
        if are_apart and holds_masks(posixpath.dirname(roots.relative(path))):
            note(notes, MASKS_SKIPPED, Seen(1, 0, roots.shown(path)))
        else:
            others.append(path)
    return others


def not_found(name: str, images: Sequence[str], roots: Roots) -> Reject:
    """Why an annotation has no image. `images` are those that fit its name."""
    if images:
        first, second = (escaped(roots.shown(path)) for path in images[:2])
        return Reject(
            "bad_annotation", f"Both {first} and {second} fit {name}. Rename one of them."
        )
    return Reject(
        "missing_file",
        f"There is no image for {name}. Restore or rename it, or remove its annotation; or give "
        "the images' folder with --path_root.",
    )


def batches_of(
    images: Sequence[AnnotatedImage],
    feature: Role,
    classes: Sequence[str],
    roots: Roots,
    sequence: int,
    context: SourceContext,
    spelling: Spelling | None = None,
) -> Iterator[Batch]:
    """`feature` is "objects" or "mask". The cells are a table's, if its `spelling` is given."""
    for _, group in itertools.groupby(images, lambda one: one.split):
        run = list(group)
        files = [roots.record(one.path, one.split, not one.is_lost) for one in run]
        columns: dict[str, pa.Array] = {
            "image": pa.array([printable(one.path) for one in run], pa.string()),
            feature: pa.array(
                [one.value for one in run], ANNOTATION if feature == "objects" else pa.string()
            ),
        }
        for name in dict.fromkeys(name for one in run for name in one.cells):
            cells = [one.cells.get(name) for one in run]
            columns[name] = pa.array(cells, pa.string() if spelling else pa.large_string())
        rejects = {row: one.reject for row, one in enumerate(run) if one.reject}
        batch = file_records(
            files, sequence, columns, context, rejects, {"image": "image", feature: feature}
        )
        categories: dict[str, list[str]] = {feature: list(classes)} if classes else {}
        heading = replace(batch.heading, categories=categories, spelling=spelling or Spelling())
        yield from IMAGES.complete(
            replace(batch, heading=heading), Chunk(IMAGES, files, sequence, 0), context
        )
        sequence += len(run)
