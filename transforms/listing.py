"""List: finds the input files, picks their source, and cuts them into chunks.

It needs an input's shape before its files, so a large one is walked twice, and only the names of
its folders are held.
"""

import functools
import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from schemas.storage import Entry

from .errors import InvalidInput
from .findings import count_of
from .folders import SPLIT_NAMES, Folder, Tree, read_tree
from .hashing import file_fingerprint
from .inputs import Input, resolve_inputs
from .job import Job
from .metadata import NAMES, Metadata
from .sources import SOURCES, Chunk, InputFile, Source
from .sources.extras import HIVE_FOLDER, from_path
from .sources.first import first_of
from .sources.source import printable
from .stats.account import Account
from .stats.summary import Notes, Seen, merge_into, note
from .suffixes import content_suffix

_KEPT = 100_000  # files of one input that are remembered, in about 40 MB
_DEPTH = 6  # no deeper folder is a split or a class
_TABLES, _JSON, _IMAGES = (
    next(s for s in SOURCES if s.claims(n)) for n in ("a.csv", "a.jsonl", "a.png")
)
_CLUTTER = re.compile(r"(?s)/(\.|(__MACOSX|@eaDir)(/|\Z)|(?i:|readme(\.\w+)?|_success|~\$[^/]*)\Z)")
_EXPORT = "Export it as CSV."
_UNREAD = {
    **dict.fromkeys(
        (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"), f"a workbook. {_EXPORT}"
    ),
    **dict.fromkeys((".feather", ".arrow", ".orc", ".avro"), "binary. Export it as Parquet."),
    **dict.fromkeys((".xml", ".html", ".pdf", ".docx"), f"not a table. {_EXPORT}"),
    **dict.fromkeys((".db", ".sqlite", ".sav", ".dta", ".sas7bdat", ".rds"), f"binary. {_EXPORT}"),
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
    any_suffix: bool = (
        False  # no source claims the files, but the user named them, or they are JSON
    )
    metadata: Metadata = field(default_factory=Metadata)
    kept: list[tuple[Entry, Source | None]] | None = field(
        default_factory=list
    )  # while they are few

    def found(self, job: Job) -> Iterable[tuple[Entry, Source | None]]:
        if self.kept is not None:
            return self.kept
        return ((entry, self.source_of(entry.path)) for entry in self.input.entries(job))

    def add(self, entry: Entry, source: Source | None) -> None:
        self.folders.setdefault(source, set()).add(_folder(entry.path))
        self.counts[source] += not entry.path.endswith("/")
        if source not in self.examples and (self.input.file or not _is_clutter(entry.path)):
            self.examples[source] = self.input.shown(entry)

    def source_of(self, path: str) -> Source | None:
        if not self.input.file and _is_clutter(path):
            return None
        if self.any_suffix and content_suffix(path) == ".json":
            return _JSON
        if self.any_suffix:
            return _TABLES if self.input.names(path) else None
        if _IMAGES.claims(path):  # first, since they come by the million
            return _IMAGES
        return next((source for source in SOURCES if source.claims(path)), None)


def list_chunks(job: Job) -> Iterator[Chunk | Account]:
    """The chunks in the input's order, and last an account of what was found."""
    inputs = _with_own_splits(resolve_inputs(job))
    shapes = [_shape(one, job) for one in inputs]
    source = _choose_source(shapes)
    trees = [_tree(shape, source) for shape in shapes]
    notes: Notes = {}
    totals: Counter[str] = Counter()
    splits = {
        *job.settings.expected_splits,
        *(one.split for one in job.settings.each_input() if one.split),
    }
    splits -= {"train"} - job.settings.expected_splits if _is_divided("train", job) else set()
    for one, tree in zip(inputs, trees, strict=True):
        if one.by_folder or not one.split:
            splits |= {_assigned(split, job) for split in tree.splits or [one.split]} - {""}

    def files(shape: _Shape, tree: Tree) -> Iterator[InputFile]:
        metadata = shape.metadata
        for entry, found in shape.found(job):
            if entry.path.endswith("/"):
                continue
            shown = shape.input.shown(entry)
            if found is not source and entry.path not in metadata.files:
                totals["skipped"] += 1
                code = "other_data_skipped" if found else "files_skipped"
                note(notes, code, Seen(1, totals["skipped"], shown))
                continue
            totals["fingerprint"] += file_fingerprint(shown, entry.size, entry.stamp)
            if entry.path in metadata.rows and found is source:
                yield from metadata.described(_file(shape.input, tree, entry, job))
            elif found is source and entry.path not in metadata.companions:
                if metadata.files:
                    note(notes, "not_in_metadata", Seen(1, 0, shown))
                yield _file(shape.input, tree, entry, job)
        merge_into(notes, metadata.notes)
        for path in sorted(metadata.rows):  # rows whose image was not found become rejects
            yield from metadata.described(_file(shape.input, tree, Entry(path, 0, ""), job))

    streams = [files(shape, tree) for shape, tree in zip(shapes, trees, strict=True)]
    merged = heapq.merge(*streams, key=lambda file: file.path)
    if limit := job.settings.limit:
        notes["partial_dataset", None] = Seen(limit, 0, "")
        yield (first := first_of(source, merged, limit))
        splits -= {split for split, records in first.part.records.items() if not records}
    else:
        yield from source.cut(merged, job)
    flat = not any(tree.labelled for tree in trees)
    if source.noun == "image" and flat and len({one.root for one in inputs if not one.split}) > 1:
        notes["no_class_folders", None] = Seen(1, 0, inputs[0].text)
    yield Account(
        skipped=totals["skipped"],
        fingerprint=totals["fingerprint"]
        + job.supplied.fingerprint
        + file_fingerprint(" ".join(sorted(splits)), 0, ""),
        splits=frozenset(splits),
        notes=notes,
    )


def _is_clutter(path: str) -> bool:
    return bool(_CLUTTER.search(f"/{path}"))


def _folder(path: str) -> Folder:
    """Without Hive's folders, which are features."""
    return _levels(path.rpartition("/")[0])


@functools.lru_cache(maxsize=64)
def _levels(folder: str) -> Folder:
    return tuple(name for name in folder.split("/") if name and not HIVE_FOLDER.fullmatch(name))[
        :_DEPTH
    ]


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
    tables = []  # that may describe images
    for entry in one.entries(job):
        source = shape.source_of(entry.path)
        if source and entry.path.rpartition("/")[2].lower() in NAMES:
            tables.append(entry)
        else:
            shape.add(entry, source)
        if shape.kept is not None:
            shape.kept.append((entry, source))
            shape.kept = shape.kept if len(shape.kept) <= _KEPT else None
    for entry in tables:
        file, source = (
            _file(one, Tree(0, frozenset(), frozenset()), entry, job, False),
            shape.source_of(entry.path),
        )
        if not (_IMAGES in shape.folders and source and shape.metadata.add(file, source, job)):
            shape.add(entry, source)
    if any(shape.folders):
        return shape
    example = shape.examples.get(None)
    if example and content_suffix(example) in _UNREAD:
        raise InvalidInput(
            f"Shardsmith cannot read {example}: it is {_UNREAD[content_suffix(example)]}"
        )
    if (
        example
        and not any_suffix
        and (one.file or one.pattern or content_suffix(example) == ".json")
    ):
        return _shape(one, job, any_suffix=True)
    others = f"It has {count_of(shape.counts[None], 'other file')}, such as {example}. " * bool(
        example
    )
    raise InvalidInput(
        f"{one.text} matches no table, image, array or TFRecord file. {others}\nCheck the path. "
        "For tables with another suffix than .csv or .tsv, give a glob such as 'FOLDER/*.txt'."
    )


def _choose_source(shapes: Sequence[_Shape]) -> Source:
    """A build reads one format. Class folders of images or arrays may have other data about."""
    chosen: dict[Source, str] = {}
    for shape in shapes:
        found = [source for source in shape.folders if source]
        commonest = max(found, key=shape.counts.__getitem__)
        if len(found) > 1 and not commonest.is_table:
            tree = _tree(shape, commonest)
            if len({tree.label_of(folder) for folder in shape.folders[commonest]} - {None}) > 1:
                found = [commonest]
        for source in found:
            chosen.setdefault(source, shape.examples[source])
    if len(chosen) > 1:
        mixed = " and ".join(f"{source.noun}s ({example})" for source, example in chosen.items())
        raise InvalidInput(
            f"The input mixes {mixed}.\nGive one sort, by name or with a glob. If a table holds "
            "the other files' paths, give only the table; if their ids, add --path_template."
        )
    return next(iter(chosen))


def _tree(shape: _Shape, source: Source) -> Tree:
    one, idle = shape.input, shape.folders.get(None, set())
    tree = read_tree(one.text, shape.folders[source], idle, own_splits=one.split is None)
    one_class = len({tree.label_of(folder) for folder in shape.folders[source]} - {None}) < 2
    if one.settings.path_pattern or (shape.metadata.files and one_class):
        return replace(tree, labelled=frozenset())  # its folders are not classes
    return tree


def _is_divided(split: str, job: Job) -> bool:
    """Whether the settings divide an input that is named as for training."""
    settings = job.settings
    alone = all(one.split for one in settings.each_input())
    return split == "train" and settings.divides and bool(alone or settings.folds)


def _assigned(split: str | None, job: Job) -> str:
    """The split of a split folder, or "" for a training folder that the settings divide."""
    if job.settings.divides and split in (None, "train", "training"):
        return ""
    if split in job.settings.expected_splits:
        raise InvalidInput(
            f'The input has its own "{split}" folder, and --splits would fill that split too.\n'
            "Leave out --splits, or give the parts of the training folder other names."
        )
    return split or "train"


def _file(one: Input, tree: Tree, entry: Entry, job: Job, has_records: bool = True) -> InputFile:
    folder = _folder(entry.path)
    own_split = tree.split_of(folder)
    named_split = one.split and not one.by_folder and not _is_divided(one.split, job)
    shown, pattern = one.shown(entry), one.settings.path_pattern if has_records else None
    is_plain = not pattern and "=" not in f"{one.root.name}/{entry.path}"
    return InputFile(
        one.root / entry.path,
        entry.path,
        shown,
        entry.size,
        entry.stamp,
        named=one.file is not None,
        split=one.split if named_split else _assigned(own_split or one.split, job) or None,
        label=tree.label_of(folder),
        among_classes=own_split in tree.labelled,
        settings=one.settings,
        extras=None
        if is_plain
        else from_path(shown, printable(one.root.path), printable(entry.path), pattern),
    )
