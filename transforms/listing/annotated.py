"""Sees whether an input has annotations, and lists it as a detection or segmentation dataset."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from schemas.storage import Entry, Location

from ..annotations.box_tables import may_list_boxes
from ..annotations.coco import looks_like_coco
from ..annotations.files import ROLE_WORD, DatasetFiles, Roots, words_in
from ..annotations.listed_images import CatalogFiles
from ..annotations.pairing import holds_masks
from ..annotations.records import count_skipped
from ..annotations.sets import TABLES, AnnotationSet, choose_set, find_sets
from ..annotations.sidecar_pairs import is_mask
from ..annotations.splits import SPLITS_FOUND, GivenSplit
from ..annotations.voc import looks_like_voc
from ..annotations.yolo import looks_like_yolo
from ..core.archives import as_folder
from ..core.errors import InvalidInput
from ..core.findings import FindingType
from ..core.hashing import file_fingerprint
from ..core.suffixes import IMAGE_SUFFIXES, suffix_of
from ..core.summary import Notes, Seen, merge_into, note
from ..features.source_id import SOURCE_ID
from ..job.job import Job
from ..parsing.split_names import split_word
from ..settings.inputs import ANNOTATED_LAYOUTS
from ..sources import IMAGES, PARQUET, Chunk
from ..sources.source import GROUP_BITS
from ..stats.account import Account
from .clutter import is_clutter
from .detect_layout import FILES_SKIPPED, Contents
from .folders import Folder, Tree
from .input_files import InputFiles
from .inputs import Input

ANNOTATIONS_NOT_READ = FindingType(
    "annotations_not_read",
    "note",
    "The input has {detail}, and these are not read as annotations, because of {source}. To read "
    "them so, give --layout voc, coco, yolo, boxes or masks; if not, --layout flat or classes.",
)


@dataclass(frozen=True)
class AnnotatedInput:
    input: Input
    chosen: AnnotationSet
    is_whole_folder: bool


def find_annotations(contents: Contents, job: Job, notes: Notes) -> AnnotatedInput | None:
    one, settings = contents.input, job.settings
    layout = one.settings.layout
    if layout not in ANNOTATED_LAYOUTS and (layout or one.records or not _is_suspect(contents)):
        return None
    is_config = bool(one.file and suffix_of(one.file.path) in (".yaml", ".yml"))
    is_folder = not (one.file or one.pattern)
    files = _files(contents, job, is_config)
    sets = find_sets(files, layout, is_folder, settings) if files.images or layout else []
    if not sets and (layout or (not files.images and _is_certain(contents))):
        what = (
            f"annotations for --layout {layout}" if files.images else "images for its annotations"
        )
        raise InvalidInput(
            f"{one.text}: there are no {what} in {files.roots.places[0][1] or './'}.\nCheck the "
            "path, or give the images' folder with --path_root."
        )
    if sets and not layout and (cause := _cause_to_pass_over(sets, one, job)):
        notes[ANNOTATIONS_NOT_READ, None] = Seen(1, 0, cause, None, sets[0].description)
        return None
    if not sets:
        return None
    if not (layout or job.inherited.folder or job.loaded.schema or settings.keep_unannotated):
        _ask_if_classes(sets, contents)
    is_whole = is_folder and IMAGES in contents.folders
    return AnnotatedInput(one, choose_set(sets, one.text, settings, notes), is_whole)


def _ask_if_classes(sets: Sequence[AnnotationSet], contents: Contents) -> None:
    """In class folders, a few names like `1_mask.png` do not show that the dataset is of masks."""
    masks, folders = sets[0], contents.folders.get(IMAGES, ())
    if masks.layout != "masks" or len(masks.paths) * 2 >= len(masks.index.images):
        return
    names = {folder[-1] for folder in folders if folder and not split_word(folder[-1]).split}
    if len(names) > 1 and not any(holds_masks("/".join(folder)) for folder in folders):
        raise InvalidInput(
            f"{contents.input.text} has {len(masks.index.images):,} images in folders that may be "
            f"classes, and only {masks.description}.\nIf the folders are classes, give --layout "
            f"{'splits/' * _has_splits(folders)}classes, which takes masks as images too. To build "
            "the images that have masks, give --layout masks."
        )


def _has_splits(folders: Iterable[Folder]) -> bool:
    return any(split_word(name).split for folder in folders for name in folder[:-1])


def _cause_to_pass_over(sets: Sequence[AnnotationSet], one: Input, job: Job) -> str:
    """Why a build that was set up for plain images or rows gets those."""
    schema, settings = job.loaded.schema, job.settings
    if schema and SOURCE_ID not in schema:
        return "--schema"
    if not schema and job.inherited.is_plain:
        return "the previous version, which did not read them"
    if all(found.layout == "boxes" for found in sets) and not job.inherited.folder:
        if settings.transform or one.settings.path_template:
            return "--transform" if settings.transform else "--path_template"
        if settings.names_any(column for found in sets for column in found.columns):
            return "the options that name its columns"
    return ""


def _is_suspect(contents: Contents) -> bool:
    """A quick look, from what the first walk has seen, that spares other inputs a second."""
    if contents.has_mask_names or any(
        holds_masks("/".join(f)) for f in contents.folders.get(IMAGES, ())
    ):
        return True
    one, has_images = contents.input, IMAGES in contents.folders
    for suffix, entries in contents.samples.items():
        for entry in entries if has_images or suffix in (".json", ".txt", ".xml") else entries[:1]:
            if suffix in (".yaml", ".yml") and one.file:
                return True
            if PARQUET.claim(entry.path):
                if may_list_boxes(contents.first_bytes.parquet_names(entry)):
                    return True
            elif _looks_annotated(suffix, contents.first_bytes.head(entry.path), one):
                return True
            if suffix == ".json" and not has_images and len(entries) > 10:
                break  # the parts of one table
    return False


def _looks_annotated(suffix: str, head: bytes, one: Input) -> bool:
    if suffix == ".xml":
        return looks_like_voc(head)
    if suffix == ".json" and looks_like_coco(head, lambda: b'"category_id" "image_id"'):
        return True
    if suffix == ".txt" and looks_like_yolo(head):
        return True
    names = " ".join(one.settings.column_names).encode()
    return (suffix in TABLES or bool(one.file)) and may_list_boxes(names or head[:2048])


def _is_certain(contents: Contents) -> bool:
    """Whether the input is annotations, though it has no images."""
    heads = {
        suffix: contents.first_bytes.head(own[0].path)
        for suffix, own in contents.samples.items()
        if suffix in (".xml", ".json")
    }
    is_coco = looks_like_coco(head := heads.get(".json", b""), lambda: b"") and b'"bbox"' in head
    return looks_like_voc(heads.get(".xml", b"")) or (is_coco and b'"images"' in head)


def _files(contents: Contents, job: Job, is_config: bool) -> DatasetFiles:
    """The images are in --path_root; or in the input's folder, or in the nearest one around it."""
    one = contents.input
    own = _absolute(one.root, (entry for entry, _ in contents.found()), bool(one.file))
    place = posixpath.join(one.root.path, ""), posixpath.join(one.prefix, "")
    settings = one.settings.model_copy(update={"path_template": {}, "path_root": None})
    is_folder = not (one.file or one.pattern)
    are_masks = one.settings.layout == "masks" and _are_masks(one, own, Roots((place,), settings))
    for root, typed in _roots(one, are_masks, job):
        places = (posixpath.join(root.path, ""), posixpath.join(typed, "")), place
        is_own = is_folder and root == one.root
        entries = (
            own
            if is_own
            else _absolute(root, replace(one, root=root, file=None, pattern=()).entries(job))
        )
        images = (path for path in entries if suffix_of(path) in IMAGE_SUFFIXES)
        if any(is_own or path not in own for path in images):
            break
    entries = entries if is_own else dict(sorted((entries | own).items()))
    if is_config:  # it stands for its labels
        own |= {path: entry for path, entry in entries.items() if suffix_of(path) == ".txt"}
    return DatasetFiles(Roots(places, settings), entries, list(own))


def _are_masks(one: Input, paths: Iterable[str], roots: Roots) -> bool:
    """Whether the input is a folder of masks, or lies in one and has no images beside its masks."""
    sorts = {is_mask(path, roots) for path in paths if suffix_of(path) in IMAGE_SUFFIXES}
    is_within = len(sorts) == 1 and holds_masks(one.root.parent.name)
    return bool(sorts) and (holds_masks(one.root.name) or is_within)


def _roots(one: Input, are_masks: bool, job: Job) -> Iterator[tuple[Location, str]]:
    """The folders to look for images in, each also as the user would type it."""
    if one.settings.path_root:
        yield as_folder(job.locate_input(one.settings.path_root)), one.settings.path_root
        return
    above = [one.root, one.root.parent, one.root.parent.parent]
    named = [any(map(ROLE_WORD.fullmatch, words_in(folder.name))) for folder in above[:2]]
    if not are_masks:
        yield one.root, one.prefix
    for steps in range(1, 3 if named[1] else 2 if named[0] else 1):
        if steps == 2 or named[0]:
            typed = posixpath.normpath(posixpath.join(one.prefix, *[".."] * steps))
            yield (
                above[steps],
                above[steps].path if one.root.is_remote else "" if typed == "." else typed,
            )


def _absolute(root: Location, entries: Iterator[Entry], is_named: bool = False) -> dict[str, Entry]:
    start = posixpath.join(root.path, "")
    return {
        start + entry.path: entry
        for entry in entries
        if not entry.path.endswith("/") and (is_named or not is_clutter(entry.path))
    }


def annotated_chunks(inputs: Sequence[AnnotatedInput], job: Job) -> Iterator[Chunk | Account]:
    """The chunks, and last an account of the files."""
    chunks, notes, fingerprint, skipped = list[Chunk](), Notes(), 0, 0
    for one in inputs:
        files, own = one.chosen.files, Notes()
        split = InputFiles(one.input, Tree(), job.settings).of(Entry("", 0, ""), False).split
        made, used = one.chosen.chunks(
            GivenSplit(split, bool(one.input.split)), one.is_whole_folder, job.sources, own
        )
        if one.input.by_folder:
            own[SPLITS_FOUND, None] = Seen(1, 0, one.input.text, None, "the inputs' names")
        for chunk in made:
            _add(chunks, chunk)
        read = {*one.chosen.paths, *used, *files.images}
        for path in read:
            entry = files.entries[path]
            fingerprint += file_fingerprint(files.roots.shown(path), entry.size, entry.stamp)
        taken = {*one.chosen.paths, *used, *one.chosen.index.images}
        if others := [path for path in files.given if path not in taken]:
            note(own, FILES_SKIPPED, Seen(len(others), 0, files.roots.shown(others[0])))
        skipped += len(others) + count_skipped(own)
        merge_into(notes, own)
    yield from (
        replace(chunk, sequence=number << GROUP_BITS) for number, chunk in enumerate(chunks)
    )
    described = ", and ".join(one.chosen.description for one in inputs[:3])
    yield Account(
        files=f"images with {described}", skipped=skipped, fingerprint=fingerprint, notes=notes
    )


def _add(chunks: list[Chunk], chunk: Chunk) -> None:
    """Annotation files over the same images go together, to see which images none of them names."""
    for at, other in enumerate(chunks if isinstance(chunk.part, CatalogFiles) else ()):
        if other.source is chunk.source and _place(other.part) == _place(chunk.part):
            roots = replace(
                other.part.roots, places=other.part.roots.places + chunk.part.roots.places
            )
            part = replace(other.part, roots=roots, files=other.part.files + chunk.part.files)
            chunks[at] = replace(other, cost=other.cost + chunk.cost, part=part)
            return
    chunks.append(chunk)


def _place(part: CatalogFiles) -> object:
    return part.roots.places[0][0], part.roots.settings.path_pattern
