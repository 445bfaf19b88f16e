"""List: finds the input files, picks their source, and cuts them into chunks.

It walks the inputs twice, first for their shape and then for their files, and holds only the
names of folders.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from schemas.storage import Entry

from .errors import InvalidInput
from .findings import count_of
from .folders import SPLIT_NAMES, Folder, Tree, read_tree
from .hashing import file_fingerprint
from .inputs import Input, resolve_inputs
from .job import Job
from .sources import SOURCES, Chunk, InputFile, Source
from .stats.account import Account
from .stats.summary import Notes, Seen, note
from .suffixes import content_suffix

_DEPTH = 6  # no deeper folder is a split or a class
_TABLES = SOURCES[0]
_EXPORT = "Export it as CSV."
_UNREAD = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods", ".numbers"), f"a workbook. {_EXPORT}"),
    **dict.fromkeys((".parquet", ".feather", ".arrow", ".orc", ".avro"), f"binary. {_EXPORT}"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".xml"), f"not delimited text. {_EXPORT}"),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".rar", ".xz"), "an archive. Unpack it."),
    **dict.fromkeys((".h5", ".hdf5", ".mat", ".pkl", ".pt"), "another tool's. Save it as .npz."),
}


@dataclass
class _Shape:
    """The shape of one input."""

    input: Input
    folders: dict[Source | None, set[Folder]] = field(default_factory=dict)
    counts: Counter[Source | None] = field(default_factory=Counter)
    examples: dict[Source | None, str] = field(default_factory=dict)
    any_suffix: bool = False  # the user named files that no source claims: they are tables

    def source_of(self, path: str) -> Source | None:
        if not self.input.file and _is_clutter(path):
            return None
        if self.any_suffix:
            return _TABLES if self.input.names(path) else None
        return next((source for source in SOURCES if source.claims(path)), None)


def list_chunks(job: Job) -> Iterator[Chunk | Account]:
    """The chunks in the input's order, and last an account of what was found."""
    inputs = _with_own_splits(resolve_inputs(job))
    shapes = [_shape(one, job) for one in inputs]
    source = _choose_source(shapes)
    trees = [_tree(shape, source) for shape in shapes]
    notes: Notes = {}
    totals: Counter[str] = Counter()
    splits = {*job.settings.splits, *job.settings.split_input}
    for one, tree in zip(inputs, trees, strict=True):
        if one.by_folder or not one.split:
            splits |= {_assigned(split, job) for split in tree.splits or [one.split]} - {""}

    def files(shape: _Shape, tree: Tree) -> Iterator[InputFile]:
        for entry in shape.input.entries(job):
            if entry.path.endswith("/"):
                continue
            if (found := shape.source_of(entry.path)) is source:
                file = _file(shape.input, tree, entry, job)
                totals["fingerprint"] += file_fingerprint(file.source, entry.size, entry.stamp)
                yield file
            else:
                totals["skipped"] += 1
                code = "other_data_skipped" if found else "files_skipped"
                note(notes, code, Seen(1, totals["skipped"], shape.input.shown(entry)))

    streams = [files(shape, tree) for shape, tree in zip(shapes, trees, strict=True)]
    yield from source.cut(heapq.merge(*streams, key=lambda file: file.path), job)
    flat = not any(tree.labelled for tree in trees)
    if source.noun == "image" and flat and len({one.root for one in inputs if not one.split}) > 1:
        notes["no_class_folders", None] = Seen(1, 0, inputs[0].text)
    yield Account(
        skipped=totals["skipped"],
        fingerprint=totals["fingerprint"] + file_fingerprint(" ".join(sorted(splits)), 0, ""),
        splits=frozenset(splits),
        notes=notes,
    )


def _is_clutter(path: str) -> bool:
    parts = path.split("/")
    hidden = any(part.startswith(".") or part in ("__MACOSX", "@eaDir") for part in parts)
    return hidden or bool(re.fullmatch(r"(?is)|readme(\.\w+)?|_success|~\$.*", parts[-1]))


def _folder(path: str) -> Folder:
    return tuple(path.split("/")[:-1][:_DEPTH])


def _with_own_splits(inputs: list[Input]) -> list[Input]:
    """`--input data/train data/test` names split folders as plainly as `--input data` does."""
    names = [one.root.name.lower() for one in inputs if not (one.file or one.split)]
    if len(names) == len(inputs) and len(set(names)) > 1 and SPLIT_NAMES.issuperset(names):
        return [
            replace(one, split=name, by_folder=True)
            for one, name in zip(inputs, names, strict=True)
        ]
    return inputs


def _shape(one: Input, job: Job, any_suffix: bool = False) -> _Shape:
    shape = _Shape(one, any_suffix=any_suffix)
    for entry in one.entries(job):
        source = shape.source_of(entry.path)
        shape.folders.setdefault(source, set()).add(_folder(entry.path))
        shape.counts[source] += not entry.path.endswith("/")
        if one.file or not _is_clutter(entry.path):
            shape.examples.setdefault(source, one.shown(entry))
    if any(shape.folders):
        return shape
    example = shape.examples.get(None)
    if example and content_suffix(example) in _UNREAD:
        raise InvalidInput(
            f"Shardsmith cannot read {example}: it is {_UNREAD[content_suffix(example)]}"
        )
    if example and not any_suffix and (one.file or one.pattern):
        return _shape(one, job, any_suffix=True)
    others = f"It has {count_of(shape.counts[None], 'other file')}, such as {example}. " * bool(
        example
    )
    raise InvalidInput(
        f"{one.text} matches no table, image or array. {others}\nCheck the path. For tables with "
        "another suffix than .csv or .tsv, give a glob such as 'FOLDER/*.txt'."
    )


def _choose_source(shapes: Sequence[_Shape]) -> Source:
    """A build reads one format. Class folders of images or arrays may have other data about."""
    chosen: dict[Source, str] = {}
    for shape in shapes:
        found = [source for source in shape.folders if source]
        commonest = max(found, key=shape.counts.__getitem__)
        if len(found) > 1 and commonest is not _TABLES:
            tree = _tree(shape, commonest)
            if len({tree.label_of(folder) for folder in shape.folders[commonest]} - {None}) > 1:
                found = [commonest]
        for source in found:
            chosen.setdefault(source, shape.examples[source])
    if len(chosen) > 1:
        mixed = " and ".join(f"{source.noun}s ({example})" for source, example in chosen.items())
        raise InvalidInput(
            f"The input mixes {mixed}.\nGive one sort, by name or with a glob. If a table holds "
            "the paths of the other files, give only the table."
        )
    return next(iter(chosen))


def _tree(shape: _Shape, source: Source) -> Tree:
    one, idle = shape.input, shape.folders.get(None, set())
    return read_tree(one.text, shape.folders[source], idle, own_splits=one.split is None)


def _assigned(split: str | None, job: Job) -> str:
    """The split of a split folder, or "" if --splits decides: it divides the training folder."""
    shares = job.settings.splits
    if shares and split in (None, "train", "training"):
        return ""
    if split in shares:
        raise InvalidInput(
            f'The input has its own "{split}" folder, and --splits would fill that split too.\n'
            "Leave out --splits, or give the parts of the training folder other names."
        )
    return split or "train"


def _file(one: Input, tree: Tree, entry: Entry, job: Job) -> InputFile:
    folder = _folder(entry.path)
    own_split = tree.split_of(folder)
    named_split = one.split and not one.by_folder
    return InputFile(
        one.root / entry.path,
        entry.path,
        one.shown(entry),
        entry.size,
        entry.stamp,
        named=one.file is not None,
        split=one.split if named_split else _assigned(own_split or one.split, job) or None,
        label=tree.label_of(folder),
        among_classes=own_split in tree.labelled,
    )
