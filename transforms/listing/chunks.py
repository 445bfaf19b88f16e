"""List: finds the input files, picks their source, and cuts them into chunks.

The split and class folders must be known before any file is cut, so the files are gone through
twice: as the storage lists them, and then from memory.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from schemas.storage import Entry, locate

from ..core.archives import Archived, outermost_archive, unpacked_path
from ..core.errors import InvalidInput
from ..core.findings import FindingType, count_of
from ..core.hashing import file_fingerprint
from ..core.summary import Notes, Seen, merge_into, note
from ..job.job import Job
from ..settings.splits import SPLIT_NAMES
from ..sources import AUDIO, IMAGES, TEXTS, Chunk, InputFile, Source
from ..sources.limit import first_of
from ..sources.source import GROUP_BITS, SORT_BITS
from ..stats.account import Account
from .annotated import AnnotatedInput, annotated_chunks
from .huggingface import LargeMetadata
from .image_paths import ImagePaths, cut_paths, paths_suffice
from .input_files import InputFiles
from .inputs import Input, resolve_joined
from .inventory import Inventory
from .lay_out import LaidOut, expected_splits, lay_out
from .outer_fingerprint import outer_fingerprint
from .skipped import note_left_out, why_skipped

NO_CLASS_FOLDERS = FindingType(
    "no_class_folders",
    "warning",
    "The files have no label. If the folders that you gave are classes, give the folder above "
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


def list_chunks(job: Job, inventory: Inventory | None = None) -> Iterator[Chunk | Account]:
    """The chunks in the input's order, and last an account of what was found."""
    notes: Notes = {}
    totals: Counter[str] = Counter()
    laid_out, annotated = lay_out(job, notes)
    inputs = [one.contents.input for one in laid_out]
    every_input = [*inputs, *(one.input for one in annotated)]
    outside = outer_fingerprint(job) if _lie_in_archives(every_input, annotated) else 0
    totals["skipped"] = note_left_out(every_input, notes, job)

    def files(one: LaidOut) -> Iterator[InputFile]:
        contents, source, metadata = one.contents, one.source, one.contents.metadata
        input_file = _describer(one, job).of
        root = contents.input.root.path
        rivals = [
            other
            for other in inputs
            if other.pattern and other is not contents.input
            if other.root.path.startswith(root) or root.startswith(other.root.path)
        ]
        for entry, found in contents.found(with_images=not by_path):
            if entry.path.endswith("/"):
                continue
            shown = contents.input.shown(entry)
            if found is not source and entry.path not in metadata.files:
                totals["skipped"] += 1
                code = why_skipped(entry.path, found, one, notes, job)
                note(notes, code, Seen(1, totals["skipped"], shown))
                continue
            if source.is_table and contents.spark_logs.is_stale(entry.path):
                totals["skipped"] += 1
                note(notes, STALE_FILES_SKIPPED, Seen(1, totals["skipped"], shown))
                continue
            if "=" in entry.path and not contents.input.split and _is_held_out(entry.path, job):
                note(notes, SPLIT_IN_FEATURE, Seen(1, 0, shown))
            for other in rivals:
                if other.covers(contents.input.root / entry.path):
                    raise InvalidInput(
                        f"{shown} is part of both {contents.input.text} and {other.text}, so its "
                        "records would be written twice.\nGive inputs that do not overlap."
                    )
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
        streams = (
            _as_unpacked(one, source.records(files(one)))
            for one in laid_out
            if one.source is source
        )
        for file in heapq.merge(*streams, key=lambda file: file.path):
            count(source, file)
            yield file

    def count(source: Source, first: InputFile, number: int = 1) -> None:
        counts[source] += number
        firsts.setdefault(source, first.source)
        if first.label and first.among_classes:
            examples.setdefault("class", first.source)

    def runs(one: LaidOut, describer: InputFiles) -> Iterator[list[str]]:
        for paths in one.contents.image_paths():
            count(IMAGES, describer.of(Entry(paths[0], 0, "")), len(paths))
            yield paths

    sources = list(dict.fromkeys(one.source for one in laid_out))
    large = [(one, *table) for one in laid_out for table in one.contents.metadata.large]
    if inventory:
        inventory.begin(sources, inputs, is_complete=not annotated and not large)
    by_path = len(every_input) == len(laid_out) == 1 and paths_suffice(laid_out[0], inventory, job)
    if by_path:
        describer = _describer(laid_out[0], job)
        yield from cut_paths(runs(laid_out[0], describer), describer)
    for number, source in enumerate(sources):
        wanted = inventory.to_read(merged(source)) if inventory else merged(source)
        if limit := job.settings.limit:
            notes[PARTIAL_DATASET, None] = Seen(limit, 0, "")
            share = (limit + len(sources) - 1 - number) // len(sources)
            chunks: Iterable[Chunk] = [first_of(source, wanted, share)]
        else:
            chunks = source.cut(wanted, job.sources)
        yield from (replace(c, sequence=c.sequence + (number << SORT_BITS)) for c in chunks)
    for number, (one, file, table) in enumerate(large):
        reader = LargeMetadata(
            table, one.source, one.contents.input, one.tree, bool(one.file_splits)
        )
        first = len(sources) << SORT_BITS >> GROUP_BITS
        yield from reader.chunks(file, first + number, job.sources)
        firsts.setdefault(one.source, one.contents.examples[one.source])
    others = Account()
    for made in annotated_chunks(annotated, job) if annotated else ():
        if isinstance(made, Account):
            others = made
        else:
            yield replace(made, sequence=made.sequence + (len(sources) + 1 << SORT_BITS))
    if annotated and job.settings.limit:
        notes[PARTIAL_DATASET, None] = Seen(job.settings.limit, 0, "")
    for one in laid_out:
        counts[one.source] += one.contents.metadata.large_rows
    flat = sources in ([IMAGES], [AUDIO], [TEXTS]) and not any(
        one.tree.class_levels for one in laid_out
    )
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
    others += inventory.finish() if inventory else Account()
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
        + file_fingerprint(" ".join(_bases(every_input, job)), 0, ""),
        outer_fingerprint=outside,
        sources=frozenset(source.noun for source in sources),
        splits=frozenset(splits),
        notes=notes,
    )


def input_fingerprint(job: Job) -> int:
    """What a build's account would hold, once Survey has added its share."""
    total = 0
    for one in list_chunks(job):
        if isinstance(one, Account):
            total += one.fingerprint
        elif isinstance(one.part, ImagePaths):
            total += one.part.fingerprint(one.part.entries())
    return total


def _describer(one: LaidOut, job: Job) -> InputFiles:
    return InputFiles(one.contents.input, one.tree, job.settings, bool(one.file_splits))


def _as_unpacked(one: LaidOut, files: Iterable[InputFile]) -> Iterable[InputFile]:
    if not one.contents.input.opens_archives:
        return files
    return (file._replace(path=unpacked_path(file.path)) for file in files)


def _lie_in_archives(inputs: list[Input], annotated: list[AnnotatedInput]) -> bool:
    """Whether an archive is read, and `outer_fingerprint` covers every file that is."""
    if not any(one.opens_archives or isinstance(one.root, Archived) for one in inputs):
        return False
    for one in annotated:
        given = one.input
        is_folder = not (given.file or given.pattern)
        images = locate(one.chosen.files.roots.places[0][0])
        archive = outermost_archive(images)
        is_covered = archive and archive == outermost_archive(locate(given.root.path))
        if not (is_covered or given.settings.path_root or (is_folder and images == given.root)):
            return False
    return True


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
