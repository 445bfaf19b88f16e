"""Finds the sets of annotations among a dataset's files, and picks one or asks."""

import contextlib
import itertools
import posixpath
import shlex
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from schemas.errors import escaped
from schemas.storage import locate

from ..core.errors import InvalidInput
from ..core.findings import FindingType, count_of
from ..core.suffixes import IMAGE_SUFFIXES, TABLE_SUFFIXES, content_suffix, suffix_of
from ..core.summary import Notes, Seen
from ..parsing.split_names import SEVERAL, split_word
from ..settings import Settings
from ..sources import PARQUET, Chunk
from ..sources.source import SourceContext
from ..sources.text import text_blocks
from . import coco, sidecars
from .agreement import have_same_boxes
from .box_tables import BOX_TABLES, BoxTable, may_list_boxes, table_batches
from .class_lists import is_class_list
from .files import DatasetFiles, split_named, stem_of
from .listed_images import CatalogFiles
from .pairing import ImageIndex
from .sidecar_pairs import Pair, is_mask, pair_object_masks, pair_up, stems_of
from .splits import GivenSplit
from .voc import looks_like_voc
from .yolo import looks_like_yolo

SAME_ANNOTATIONS = FindingType(
    "same_annotations", "note", "{source} has the same boxes as {detail}, which were read."
)

TABLES = TABLE_SUFFIXES | {".jsonl", ".ndjson", ".json", ".parquet", ".parq", ".pq"}
_NOUNS = {
    "voc": "Pascal VOC file",
    "coco": "COCO file",
    "yolo": "YOLO label file",
    "boxes": "table of boxes",
    "masks": "mask",
    "object masks": "mask of an object",
}
_LOOKED_AT = 20  # files in a folder, or tables in a dataset, that are opened to see what they are
_ROWS_LOOKED_AT = 500
_COMPARED_BYTES = 64 << 20  # of two sets together; larger ones are not compared, but asked about


@dataclass(frozen=True)
class AnnotationSet:
    layout: str  # a key of _NOUNS
    paths: Sequence[str]
    files: DatasetFiles
    index: ImageIndex
    pairs: Sequence[Pair] = ()  # if each image has files of its own
    columns: Sequence[str] = ()  # of a table, those of the image and the box

    @property
    def description(self) -> str:
        count, first = len(self.paths), escaped(self.files.roots.shown(self.paths[0]))
        head, of, rest = _NOUNS[self.layout].partition(" of ")
        return f"{count_of(count, head)}{of}{rest}{': ' if count == 1 else ', such as '}{first}"

    def chunks(
        self, given: GivenSplit, is_whole_folder: bool, context: SourceContext, notes: Notes
    ) -> tuple[list[Chunk], list[str]]:
        """The chunks, and any other files that were read for them."""
        if self.pairs:
            return sidecars.sidecar_chunks(
                self.layout, self.pairs, self.index, self.files, given, context, notes
            )
        files = tuple((self.files.file(path), given) for path in self.paths)
        part = CatalogFiles(self.files.roots, files, self.index.images, is_whole_folder)
        source = coco.COCO if self.layout == "coco" else BOX_TABLES
        return [Chunk(source, (), 0, sum(file.size for file, _ in files), part)], []


def find_sets(
    files: DatasetFiles, layout: str | None, is_folder: bool, settings: Settings
) -> list[AnnotationSet]:
    """Those of this layout, or of any, in order of preference. Files that are named are one set."""
    index, found = ImageIndex(files.images, files.roots), []
    for own, find in ("voc", _voc), ("coco", _coco), ("yolo", _yolo), ("masks", _masks):
        found += find(files, index, layout is not None) if layout in (None, own) else []
    if layout in (None, "boxes"):
        taken = {path for one in found for path in one.paths}
        found += _tables(files, index, taken, layout is not None, settings)
    return [one for whole in found for one in (_by_name(whole) if is_folder else [whole])]


def choose_set(
    sets: Sequence[AnnotationSet], name: str, settings: Settings, notes: Notes
) -> AnnotationSet:
    """The first, if all the others have the same boxes."""
    first, *others = sets

    def chunks(one: AnnotationSet, context: SourceContext) -> list[Chunk]:
        return one.chunks(GivenSplit("train", True), False, context, {})[0]

    for other in others:
        size = sum(first.files.entries[path].size for path in (*first.paths, *other.paths))
        is_same = False
        if size <= _COMPARED_BYTES and not {"masks", "object masks"} & {first.layout, other.layout}:
            with _scratch(settings) as context, contextlib.suppress(InvalidInput):
                is_same = have_same_boxes(chunks(first, context), chunks(other, context), context)
        if not is_same:
            choices = "".join(f"\n  {_choice(one, sets)}    ({one.description})" for one in sets)
            raise InvalidInput(f"{name} has sets of annotations that differ. Give one of:{choices}")
        shown = other.files.roots.shown(other.paths[0])
        notes[SAME_ANNOTATIONS, None] = Seen(1, 0, shown, None, f"the {first.description}")
    return first


def _choice(one: AnnotationSet, sets: Sequence[AnnotationSet]) -> str:
    """The flags that pick this set."""
    layout = one.layout.removeprefix("object ")
    if one.pairs or sum(other.layout == one.layout for other in sets) == 1:
        return f"--layout {layout}"
    return "--input " + " ".join(
        shlex.quote(escaped(one.files.roots.shown(path))) for path in one.paths
    )


@contextlib.contextmanager
def _scratch(settings: Settings) -> Iterator[SourceContext]:
    """List may run only to see whether anything changed, when the build has no staging yet."""
    with tempfile.TemporaryDirectory() as folder:
        yield SourceContext(settings.model_copy(update={"limit": None}), locate(folder))


def _in_folders_of(
    looks: Callable[[bytes], bool], suffix: str, files: DatasetFiles, is_asked: bool
) -> list[str]:
    """The files with this suffix in each folder where some of the first look right."""
    folders = defaultdict(list)
    for path in files.given:
        if suffix_of(path) == suffix and not is_class_list(path):
            folders[posixpath.dirname(path)].append(path)

    def holds(paths: list[str]) -> bool:
        filled = list(itertools.islice((p for p in paths if files.entries[p].size > 2), _LOOKED_AT))
        return not filled or any(looks(files.head(path)) for path in filled)

    chosen = [path for paths in folders.values() if holds(paths) for path in paths]
    is_shown = any(files.entries[path].size > 2 for path in chosen)
    return (
        chosen if is_shown else [p for paths in folders.values() for p in paths] if is_asked else []
    )


def _paired(
    layout: str, pairs: Sequence[Pair], files: DatasetFiles, index: ImageIndex
) -> list[AnnotationSet]:
    paths = [path for pair in pairs for path in pair.annotations]
    return [AnnotationSet(layout, paths, files, index, pairs)] if pairs else []


def _voc(files: DatasetFiles, index: ImageIndex, is_asked: bool) -> list[AnnotationSet]:
    paths = _in_folders_of(looks_like_voc, ".xml", files, is_asked)
    return _paired("voc", pair_up(paths, "voc", index, files), files, index)


def _yolo(files: DatasetFiles, index: ImageIndex, is_asked: bool) -> list[AnnotationSet]:
    pairs = pair_up(_in_folders_of(looks_like_yolo, ".txt", files, is_asked), "yolo", index, files)
    pairs = [one for one in pairs if one.images or looks_like_yolo(files.head(one.annotations[0]))]
    return _paired(
        "yolo", pairs if is_asked or any(one.images for one in pairs) else (), files, index
    )


def _masks(files: DatasetFiles, _: ImageIndex, is_asked: bool) -> list[AnnotationSet]:
    given = [path for path in files.given if suffix_of(path) in IMAGE_SUFFIXES]
    masks = [path for path in given if is_mask(path, files.roots)]
    if is_asked and len(given) < len(files.images):  # the input names the masks themselves
        masks = masks or given
    if any("/SegmentationClass/" in path for path in masks):  # VOC's other masks number objects
        masks = [path for path in masks if "/SegmentationObject/" not in path]
    aside = {
        *masks,
        *(path for path in files.images if masks and is_mask(path, files.roots)),
    }
    index = ImageIndex([path for path in files.images if path not in aside], files.roots)
    beside = sum(any(index.beside(p, s) for s in stems_of(p, "masks", files.roots)) for p in masks)
    of_objects = pair_object_masks(masks, index.images, index) if beside * 2 < len(masks) else []
    owned = [len(one.annotations) for one in of_objects if len(one.images) == 1]
    if sum(owned) * 2 > len(masks) and (is_asked or len(owned) > 1):
        return _paired("object masks", of_objects, files, index)
    if is_asked or beside * 2 >= len(masks):
        return _paired("masks", pair_up(masks, "masks", index, files), files, index)
    return []


def _coco(files: DatasetFiles, index: ImageIndex, is_asked: bool) -> list[AnnotationSet]:
    def looks_right(path: str) -> bool:
        file = files.file(path)
        if suffix_of(path) != ".json":  # it is compressed
            with contextlib.closing(text_blocks(file)) as blocks:  # type: ignore[type-var]
                return coco.looks_like_coco(next(blocks, "").encode(), lambda: b'"category_id"')
        tail = max(0, file.size - coco.SEEN_BYTES)
        return coco.looks_like_coco(
            files.head(path, coco.SEEN_BYTES), lambda: file.location.read(tail)
        )

    every = [path for path in files.given if content_suffix(path) == ".json"]
    paths = _those(every, looks_right) or (every if is_asked else [])
    return [AnnotationSet("coco", paths, files, index)] if paths else []


def _tables(
    files: DatasetFiles, index: ImageIndex, taken: set[str], is_asked: bool, settings: Settings
) -> list[AnnotationSet]:
    columns: list[str] = []

    def looks_right(path: str) -> bool:
        is_quick = not PARQUET.claim(path) and suffix_of(path) == content_suffix(path)
        if is_quick and not settings.column_names and not may_list_boxes(files.head(path)):
            return False
        with _scratch(settings) as context, contextlib.suppress(InvalidInput):
            for batch in table_batches(files.file(path), 0, _LOOKED_AT, context, {}):
                if table := BoxTable.of(batch, settings):
                    columns.extend((*table.boxes.box, table.image["image"]))
                    return is_asked or table.fits(batch.slice(0, _ROWS_LOOKED_AT), index)
                break
        return False

    every = [
        p
        for p in files.given
        if (content_suffix(p) in TABLES or [p] == files.given) and p not in taken
    ]
    every = [path for path in every if not is_class_list(path)]
    paths = _those(every, looks_right) or (every if is_asked else [])
    return [AnnotationSet("boxes", paths, files, index, columns=columns)] if paths else []


def _those(paths: Sequence[str], looks_right: Callable[[str], bool]) -> list[str]:
    """It gives up after so many in a row that do not look right."""
    found, misses = [], 0
    for path in paths:
        if misses < _LOOKED_AT * 5:
            misses = 0 if (is_right := looks_right(path)) else misses + 1
            found += [path] if is_right else []
    return found


def _by_name(whole: AnnotationSet) -> list[AnnotationSet]:
    """`instances_train.json` goes with `instances_val.json`, and not with `keypoints_val.json`."""
    if whole.pairs:
        return [whole]
    groups = defaultdict(list)
    for path in whole.paths:
        groups[split_word(posixpath.basename(path)).rest].append(path)
    sets = []
    for paths in groups.values():
        single = [path for path in paths if split_word(stem_of(path)).split != SEVERAL]
        has_train = any(split_named(stem_of(path)) == "train" for path in single)
        sets.append(replace(whole, paths=single if has_train else paths))  # without `trainval`
    return sets
