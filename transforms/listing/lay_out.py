"""Settles, for all inputs together, the source of each and where its splits come from."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..core.archives import archive_stem
from ..core.errors import InvalidInput
from ..core.findings import FindingType, some_of
from ..core.summary import Notes, Seen
from ..job.job import Job
from ..parsing.split_names import SEVERAL, are_splits, split_word, splits_of_files
from ..settings.inputs import ANNOTATED_LAYOUTS
from ..settings.splits import SPLIT_NAMES
from ..sources import TFRECORDS, Source
from .annotated import AnnotatedInput, find_annotations
from .detect_layout import Contents, as_plain_files, choose_source, first_walk, tree_of
from .folders import Tree
from .input_files import assigned_split, is_divided
from .inputs import Input, resolve_inputs

SPLITS_POOLED = FindingType(
    "splits_pooled",
    "warning",
    "The input has names for splits, such as {detail}, and its records were pooled and divided "
    "anew. To keep a split whole, give it with --split_input. If pooling is meant, give "
    "--layout flat.",
)


@dataclass(frozen=True)
class LaidOut:
    contents: Contents
    source: Source
    tree: Tree
    file_splits: frozenset[str] = frozenset()  # those that its files' names give


def lay_out(job: Job, notes: Notes) -> tuple[list[LaidOut], list[AnnotatedInput]]:
    plain, annotated = [], []
    for one in _with_own_splits(resolve_inputs(job), job):
        if found := find_annotations(contents := first_walk(one, job), job, notes):
            annotated.append(found)
        else:
            plain.append(as_plain_files(contents, job))
    return _plain_files(plain, job, notes), annotated


def _plain_files(inputs: list[Contents], job: Job, notes: Notes) -> list[LaidOut]:
    found, pooled = [], set[str]()
    for contents in inputs:
        one, source = contents.input, choose_source(contents)
        with _keeping_records(one):
            tree = tree_of(contents, source)
        is_exact = one.settings.layout or {name.lower() for name in tree.split_names} <= SPLIT_NAMES
        if job.settings.divides and not (is_exact or source.has_class_folders):
            pooled, tree = pooled | tree.splits, Tree()
        found.append(LaidOut(contents, source, tree))
    sources = {one.source for one in found}
    if TFRECORDS in sources and len(sources) > 1:
        raise InvalidInput(
            "The input mixes TFRecord files, whose values stay as they are, with other sorts.\n"
            "Build them apart."
        )

    def is_open(one: LaidOut) -> bool:
        return not (
            one.contents.input.split or one.contents.input.settings.layout or one.tree.splits
        )

    words = [one.contents.words[one.source] for one in found if is_open(one)]
    splits = splits_of_files(words, may_ask=not job.settings.divides)
    if not job.settings.divides:
        return [replace(one, file_splits=splits) if is_open(one) else one for one in found]
    if pooled := (pooled | splits) - {SEVERAL}:
        notes[SPLITS_POOLED, None] = Seen(
            1, 0, found[0].contents.input.text, None, some_of(sorted(pooled))
        )
    return found


@contextlib.contextmanager
def _keeping_records(one: Input) -> Iterator[None]:
    """A remedy that gives --layout for the folders must not undo what it says of the records."""
    try:
        yield
    except InvalidInput as error:
        if not one.records:
            raise
        raise InvalidInput(f"{error} Give both words, as in --layout {one.records}/flat.") from None


def expected_splits(laid_out: list[LaidOut], job: Job) -> set[str]:
    """Those that the settings or the inputs' names call for."""
    settings = job.settings
    splits = {*settings.expected_splits, *(one.split for one in settings.each_input() if one.split)}
    splits -= {"train"} - settings.expected_splits if is_divided("train", settings) else set()
    for one in laid_out:
        given = one.contents.input
        if given.by_folder or not given.split:
            own = one.tree.splits or one.file_splits or [given.split]
            splits |= {assigned_split(split, settings) for split in own} - {""}
    return splits


def _with_own_splits(inputs: list[Input], job: Job) -> list[Input]:
    """`--input data/train data/test` names split folders as plainly as `--input data` does."""
    if any(one.split or one.settings.layout not in (None, *ANNOTATED_LAYOUTS) for one in inputs):
        return inputs
    names = [one.file.path if one.file else archive_stem(one.root.name) for one in inputs]
    splits = [split_word(name).split for name in names]
    is_exact = {name.lower() for name in names} <= SPLIT_NAMES and not any(i.file for i in inputs)
    if len(set(splits)) < 2 or not are_splits(names) or (job.settings.divides and not is_exact):
        return inputs
    return [replace(one, split=s, by_folder=True) for one, s in zip(inputs, splits, strict=True)]
