"""List: finds the input files, picks their source, and cuts them into chunks.

The split and class folders must be known before any file is cut, so a large input is walked twice,
and only the names of its folders are held.
"""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from schemas.storage import Entry

from ..core.findings import FindingType, count_of
from ..core.hashing import file_fingerprint
from ..core.summary import Notes, Seen, merge_into, note
from ..job.job import Job
from ..settings.splits import SPLIT_NAMES
from ..sources import IMAGES, Chunk, InputFile
from ..sources.limit import first_of
from ..stats.account import Account
from .detect_layout import Contents, choose_source, contents_of, is_stray_table, tree_of
from .folders import Tree
from .input_files import InputFiles, assigned_split, is_divided
from .inputs import Input, resolve_inputs

FILES_SKIPPED = FindingType("files_skipped", "note", "Skipped as hidden or not data: {some_files}.")
TABLE_SKIPPED = FindingType(
    "table_skipped",
    "warning",
    "Skipped for its suffix, though it is named like a table: {some_files}. Rename or unpack it, "
    "or move it away.",
)
OTHER_DATA_SKIPPED = FindingType(
    "other_data_skipped",
    "warning",
    "Skipped, because a build reads one sort of input: {some_files}. If a table names the other "
    "files, give only the table as --input.",
)
NO_CLASS_FOLDERS = FindingType(
    "no_class_folders",
    "warning",
    "The images have no label. If the folders that you gave are classes, give the folder above "
    "them as --input.",
)
PARTIAL_DATASET = FindingType(
    "partial_dataset",
    "note",
    "This dataset is partial: --limit took at most {inputs}. A full build inherits nothing from "
    "it.",
)
NOT_IN_METADATA = FindingType(
    "not_in_metadata",
    "warning",
    "The metadata has no row for {some_files}, so their values are missing. Add the rows.",
)


def list_chunks(job: Job) -> Iterator[Chunk | Account]:
    """The chunks in the input's order, and last an account of what was found."""
    inputs = _with_own_splits(resolve_inputs(job))
    all_contents = [contents_of(one, job) for one in inputs]
    source = choose_source(all_contents)
    trees = [tree_of(contents, source) for contents in all_contents]
    notes: Notes = {}
    totals: Counter[str] = Counter()
    splits = {
        *job.settings.expected_splits,
        *(one.split for one in job.settings.each_input() if one.split),
    }
    splits -= {"train"} - job.settings.expected_splits if is_divided("train", job) else set()
    for one, tree in zip(inputs, trees, strict=True):
        if one.by_folder or not one.split:
            splits |= {assigned_split(split, job) for split in tree.splits or [one.split]} - {""}

    def files(contents: Contents, tree: Tree) -> Iterator[InputFile]:
        metadata, input_file = contents.metadata, InputFiles(contents.input, tree, job).of
        for entry, found in contents.found(job):
            if entry.path.endswith("/"):
                continue
            shown = contents.input.shown(entry)
            if found is not source and entry.path not in metadata.files:
                totals["skipped"] += 1
                code = TABLE_SKIPPED if is_stray_table(entry.path, source) else FILES_SKIPPED
                code = OTHER_DATA_SKIPPED if found else code
                note(notes, code, Seen(1, totals["skipped"], shown))
                continue
            totals["fingerprint"] += file_fingerprint(shown, entry.size, entry.stamp)
            if entry.path in metadata.rows and found is source:
                yield from metadata.described(input_file(entry))
            elif found is source and entry.path not in metadata.companions:
                if metadata.files:
                    note(notes, NOT_IN_METADATA, Seen(1, 0, shown))
                yield input_file(entry)
        merge_into(notes, metadata.notes)
        for path in sorted(metadata.rows):  # rows whose image was not found become rejects
            yield from metadata.described(input_file(Entry(path, 0, "")))

    streams = [files(contents, tree) for contents, tree in zip(all_contents, trees, strict=True)]
    examples: dict[str, str] = {}

    def noted(file: InputFile) -> InputFile:
        totals["files"] += 1
        examples.setdefault("file", file.source)
        if file.label and file.among_classes and not source.is_table:
            examples.setdefault("class", file.source)
        return file

    merged = map(noted, heapq.merge(*streams, key=lambda file: file.path))
    if limit := job.settings.limit:
        notes[PARTIAL_DATASET, None] = Seen(limit, 0, "")
        yield first_of(source, merged, limit)
    else:
        yield from source.cut(merged, job.sources)
    flat = not any(tree.labelled for tree in trees)
    if source is IMAGES and flat and len({one.root for one in inputs if not one.split}) > 1:
        notes[NO_CLASS_FOLDERS, None] = Seen(1, 0, inputs[0].text)
    by_folder = (
        one.text for one, tree in zip(inputs, trees, strict=True) if tree.splits or one.by_folder
    )
    such_as = ": " if totals["files"] == 1 else ", such as "
    described = any(contents.metadata.files for contents in all_contents)
    yield Account(
        files=f"{count_of(totals['files'], source.noun)}{such_as}{examples.get('file')}"
        + (", with a table of metadata" if described else ""),
        in_split_folder=next(by_folder, ""),
        in_class_folder=examples.get("class", ""),
        skipped=totals["skipped"],
        fingerprint=totals["fingerprint"]
        + job.loaded.fingerprint
        + file_fingerprint(" ".join(sorted(splits)), 0, "")
        + file_fingerprint(" ".join(_bases(inputs, job)), 0, ""),
        splits=frozenset(splits),
        notes=notes,
    )


def _bases(inputs: list[Input], job: Job) -> Iterator[str]:
    """The folders that paths in cells start from. The same words may mean others elsewhere."""
    for one in inputs:
        yield (job.locate(one.settings.path_root) if one.settings.path_root else one.root).path


def _with_own_splits(inputs: list[Input]) -> list[Input]:
    """`--input data/train data/test` names split folders as plainly as `--input data` does."""
    names = [one.root.name.lower() for one in inputs if not (one.file or one.split)]
    if len(names) == len(inputs) and len(set(names)) > 1 and SPLIT_NAMES.issuperset(names):
        return [
            replace(one, split=name, by_folder=True)
            for one, name in zip(inputs, names, strict=True)
        ]
    return inputs
