"""List: finds the input files, picks their source, and cuts them into chunks.

The split and class folders must be known before any file is cut, so a large input is walked twice,
and only the names of its folders are held.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from schemas.storage import Entry

from ..core.findings import FindingType, count_of
from ..core.hashing import file_fingerprint
from ..core.summary import Notes, Seen, merge_into, note
from ..job.job import Job
from ..settings.splits import SPLIT_NAMES
from ..sources import IMAGES, Chunk, InputFile, Source
from ..sources.limit import first_of
from ..sources.source import GROUP_BITS, SORT_BITS
from ..stats.account import Account
from .annotated import ANNOTATIONS_NOT_READ, annotated_chunks
from .detect_layout import FILES_SKIPPED, is_clutter, is_stray_table
from .huggingface import LargeMetadata
from .input_files import InputFiles
from .inputs import Input, resolve_joined
from .lay_out import LaidOut, expected_splits, lay_out

TABLE_SKIPPED = FindingType(
    "table_skipped",
    "warning",
    "Skipped for its suffix, though it is named like a table: {some_files}. Rename or unpack it, "
    "or move it away.",
)
OTHER_DATA_SKIPPED = FindingType(
    "other_data_skipped",
    "warning",
    "Skipped, because an input has one sort of file: {some_files}. If a table names the other "
    "files, give only the table as --input.",
)
ANNOTATIONS_SKIPPED = FindingType(
    "annotations_skipped",
    "warning",
    "Skipped, though named like annotations: {some_files}. Export them as VOC, COCO, YOLO or a "
    "table. If the images alone are meant, give --layout flat or classes.",
)
NO_CLASS_FOLDERS = FindingType(
    "no_class_folders",
    "warning",
    "The images have no label. If the folders that you gave are classes, give the folder above "
    "them as --input.",
)
STALE_FILES_SKIPPED = FindingType(
    "stale_files_skipped",
    "note",
    "Skipped, because Spark's log says that they were replaced or never finished: {some_files}.",
)
SPLIT_IN_FEATURE = FindingType(
    "split_in_feature",
    "warning",
    "A folder names a split for {some_files}, and is read as a feature, so the splits are mixed. "
    "Give --split_column with the name before its =; or, if that is meant, --layout flat.",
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
    notes: Notes = {}
    totals: Counter[str] = Counter()
    laid_out, annotated = lay_out(job, notes)
    inputs = [one.contents.input for one in laid_out]

    def files(one: LaidOut) -> Iterator[InputFile]:
        contents, source, metadata = one.contents, one.source, one.contents.metadata
        input_file = InputFiles(contents.input, one.tree, job.settings, bool(one.file_splits)).of
        for entry, found in contents.found(job):
            if entry.path.endswith("/"):
                continue
            shown = contents.input.shown(entry)
            if found is not source and entry.path not in metadata.files:
                totals["skipped"] += 1
                code = TABLE_SKIPPED if is_stray_table(entry.path, source) else FILES_SKIPPED
                code = OTHER_DATA_SKIPPED if found else code
                if not found and _is_unread_annotation(entry.path, one, notes, job):
                    code = ANNOTATIONS_SKIPPED
                note(notes, code, Seen(1, totals["skipped"], shown))
                continue
            if source.is_table and contents.spark_logs.is_stale(entry.path):
                totals["skipped"] += 1
                note(notes, STALE_FILES_SKIPPED, Seen(1, totals["skipped"], shown))
                continue
            if "=" in entry.path and not contents.input.split and _is_held_out(entry.path, job):
                note(notes, SPLIT_IN_FEATURE, Seen(1, 0, shown))
            totals["fingerprint"] += file_fingerprint(shown, entry.size, entry.stamp)
            if entry.path in metadata.rows and found is source:
                yield from metadata.described(input_file(entry))
            elif found is source and not metadata.is_left_to_a_table(entry.path):
                if metadata.files:
                    note(notes, NOT_IN_METADATA, Seen(1, 0, shown))
                yield input_file(entry)
        merge_into(notes, metadata.notes)
        for path in sorted(metadata.rows):  # rows whose image was not found become rejects
            yield from metadata.described(input_file(Entry(path, 0, "")))

    counts, firsts, examples = Counter[Source](), dict[Source, str](), dict[str, str]()

    def merged(source: Source) -> Iterator[InputFile]:
        streams = (files(one) for one in laid_out if one.source is source)
        for file in heapq.merge(*streams, key=lambda file: file.path):
            counts[source] += 1
            firsts.setdefault(source, file.source)
            if file.label and file.among_classes:
                examples.setdefault("class", file.source)
            yield file

    sources = list(dict.fromkeys(one.source for one in laid_out))
    for number, source in enumerate(sources):
        if limit := job.settings.limit:
            notes[PARTIAL_DATASET, None] = Seen(limit, 0, "")
            share = (limit + len(sources) - 1 - number) // len(sources)
            chunks: Iterable[Chunk] = [first_of(source, merged(source), share)]
        else:
            chunks = source.cut(merged(source), job.sources)
        yield from (replace(c, sequence=c.sequence + (number << SORT_BITS)) for c in chunks)
    large = [(one, *table) for one in laid_out for table in one.contents.metadata.large]
    for number, (one, file, table) in enumerate(large):
        reader = LargeMetadata(table, one.contents.input, one.tree, bool(one.file_splits))
        first = len(sources) << SORT_BITS >> GROUP_BITS
        yield from reader.chunks(file, first + number, job.sources)
        firsts.setdefault(IMAGES, one.contents.examples[IMAGES])
    others = Account()
    for made in annotated_chunks(annotated, job) if annotated else ():
        if isinstance(made, Account):
            others = made
        else:
            yield replace(made, sequence=made.sequence + (len(sources) + 1 << SORT_BITS))
    if annotated and job.settings.limit:
        notes[PARTIAL_DATASET, None] = Seen(job.settings.limit, 0, "")
    counts[IMAGES] += sum(one.contents.metadata.large_rows for one in laid_out)
    flat = sources == [IMAGES] and not any(one.tree.class_levels for one in laid_out)
    if flat and len({one.root for one in inputs if not one.split}) > 1 and not job.settings.join:
        notes[NO_CLASS_FOLDERS, None] = Seen(1, 0, inputs[0].text)
    by_name = (
        one.contents.input.text
        for one in laid_out
        if one.tree.splits or one.file_splits or one.contents.input.by_folder
    )
    found = (
        f"{count_of(counts[one], one.noun)}{': ' if counts[one] == 1 else ', such as '}{first}"
        for one, first in firsts.items()
    )
    described = any(one.contents.metadata.files for one in laid_out)
    splits = expected_splits(laid_out, job)
    joined = [(one.text, one.file) for one in resolve_joined(job) if one.file]
    yield replace(others, files="") + Account(
        files=", and ".join(filter(None, [*found, others.files]))
        + (", with a table of metadata" if described else ""),
        in_split_folder=next(by_name, ""),
        in_class_folder=examples.get("class", ""),
        skipped=totals["skipped"],
        fingerprint=totals["fingerprint"]
        + job.loaded.fingerprint
        + sum(file_fingerprint(f"join {path}", one.size, one.stamp) for path, one in joined)
        + file_fingerprint(" ".join(sorted(splits)), 0, "")
        + file_fingerprint(
            " ".join(_bases([*inputs, *(one.input for one in annotated)], job)), 0, ""
        ),
        splits=frozenset(splits),
        notes=notes,
    )


def _is_held_out(path: str, job: Job) -> bool:
    """Whether a Hive folder, such as `split=test/`, names a split that no setting takes up."""
    if job.settings.split_column or job.settings.layout:
        return False
    values = {part.partition("=")[2].lower() for part in path.split("/")[:-1]}
    return bool(values & SPLIT_NAMES - {"train", "training"})


def _bases(inputs: list[Input], job: Job) -> Iterator[str]:
    """The folders that paths in cells start from. The same words may mean others elsewhere."""
    for one in inputs:
        yield (job.locate(one.settings.path_root) if one.settings.path_root else one.root).path


def _is_unread_annotation(path: str, one: LaidOut, notes: Notes, job: Job) -> bool:
    """Whether the user may think that this file, which is skipped, gives the images' objects."""
    is_settled = one.contents.input.settings.layout or job.inherited.is_plain or job.loaded.schema
    if one.source is not IMAGES or is_settled or (ANNOTATIONS_NOT_READ, None) in notes:
        return False
    return bool(re.search(r"(?is)annotat.*\.(txt|xml)\Z", path)) and not is_clutter(path)
