"""The first walk of an input, which picks its source and finds its split and class folders."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from posixpath import dirname

from schemas.storage import Entry

from ..annotations.sets import TABLES
from ..core.archives import Archived, is_archive_name, is_tar_name
from ..core.errors import InvalidInput
from ..core.findings import FindingType, count_of
from ..core.suffixes import content_suffix, suffix_of
from ..job.job import Job
from ..parsing.split_names import FileWords
from ..sources import (
    AUDIO,
    CSV,
    IMAGES,
    LINES,
    PARQUET,
    SOURCES,
    TEXTS,
    WEBDATASET,
    WORKBOOKS,
    Claim,
    Source,
    fallback_for,
)
from .clutter import is_clutter
from .first_bytes import FirstBytes
from .folders import Folder, Tree, check_tree, find_splits, with_classes
from .huggingface import NAMES, Metadata
from .input_files import InputFiles, folder_of
from .inputs import Input
from .sample_groups import SampleGroups
from .spark_logs import SparkLogs
from .table_formats import refuse_by_path, refuse_within
from .text_or_table import ask_if_prose, text_or_table
from .walked import Walked

FILES_SKIPPED = FindingType("files_skipped", "note", "Skipped as hidden or not data: {some_files}.")

_BY_LAYOUT: dict[str | None, Source] = {"text": TEXTS, "lines": LINES, "webdataset": WEBDATASET}
_SAMPLES = 12
_MAY_ANNOTATE = TABLES | {".xml", ".txt"}
_LIKE_A_MASK = re.compile(r"(?i)[-_. ](masks?|seg|segmentation|gt|labels?)\.\w+(\0|\Z)")
_FEW_TEXTS = 3  # beside archives, so many are only notes on them
_EXPORT = "Export it as CSV."
_UNREAD = {
    **dict.fromkeys((".xlsb", ".numbers"), "a workbook of another sort. Save it as .xlsx."),
    **dict.fromkeys((".feather", ".arrow", ".orc", ".avro"), "binary. Export it as Parquet."),
    **dict.fromkeys((".xml", ".html", ".pdf", ".docx"), f"not a table. {_EXPORT}"),
    **dict.fromkeys((".db", ".sqlite", ".sav", ".dta", ".sas7bdat", ".rds"), f"binary. {_EXPORT}"),
    **dict.fromkeys((".7z", ".rar", ".xz", ".txz"), "an archive of another sort. Unpack it."),
    **dict.fromkeys((".h5", ".hdf5", ".mat", ".pkl", ".pt"), "another tool's. Save it as .npz."),
}


@dataclass
class Contents:
    """Which sorts of file one input has, and in which folders."""

    input: Input
    first_bytes: FirstBytes
    folders: dict[Source | None, set[Folder]] = field(default_factory=dict)
    counts: Counter[Source | None] = field(default_factory=Counter)
    examples: dict[Source | None, str] = field(default_factory=dict)
    words: dict[Source, FileWords] = field(default_factory=dict)
    takes_guesses: bool = False  # no source is sure of any of its files
    metadata: Metadata = field(default_factory=Metadata)
    spark_logs: SparkLogs = field(default_factory=SparkLogs)
    walked: Walked = field(default_factory=Walked)
    tables: list[Entry] = field(default_factory=list)  # that may be Hugging Face's metadata
    samples: dict[str, list[Entry]] = field(default_factory=dict)  # may be annotations; by suffix
    has_mask_names: bool = False  # some image is named like `x_mask.png`
    taken: Source | None = None  # one of FALLBACKS, or another that was chosen for its files
    others: Counter[Source | None] = field(default_factory=Counter)  # by what could read them
    unclaimed: list[Entry] = field(default_factory=list)  # the first few
    has_archives: bool = False
    groups: SampleGroups = field(default_factory=SampleGroups)  # of a tar's members

    def found(self, with_images: bool = True) -> Iterator[tuple[Entry, Source | None]]:
        """Each file and its source. `with_images` is about those that `image_paths` gives."""
        for one, source in self.walked:
            if isinstance(one, Entry):
                yield one, source
            elif with_images:
                yield from ((entry, source) for entry in self.input.entries_at(one))

    def image_paths(self) -> Iterator[list[str]]:
        """Runs of one folder's images, if the input is a folder on a disk."""
        return (one for one, _ in self.walked if isinstance(one, list))

    def add_images(self, paths: list[str]) -> None:
        """As `add` for each of one folder's images."""
        self.walked.add(paths, IMAGES)
        self.has_mask_names |= bool(_LIKE_A_MASK.search("\0".join(paths)))
        for number, path in enumerate(paths, 1):
            self.add(Entry(path, 0, ""), IMAGES)
            if not self.words[IMAGES].wants_more:
                self.counts[IMAGES] += len(paths) - number
                break

    def add(self, entry: Entry, source: Source | None) -> None:
        self.folders.setdefault(source, set()).add(folder_of(entry.path, self.input))
        self.counts[source] += not entry.path.endswith("/")
        if source not in self.examples and (self.input.file or not is_clutter(entry.path)):
            self.examples[source] = self.input.shown(entry)
        if source is None and not (is_clutter(entry.path) or entry.path.endswith("/")):
            self.others[fallback_for(entry.path)] += 1
            if entry.size and len(self.unclaimed) < _SAMPLES:
                self.unclaimed.append(entry)
            self.has_archives |= is_archive_name(entry.path)
        if source:
            if source not in self.words:
                self.words[source] = FileWords(source.has_class_folders, {})
            if self.words[source].wants_more:
                self.words[source].add(self.input.shown(entry))

    def sample(self, entry: Entry) -> None:
        """Keeps the first few files of each suffix, and then the first of a few more folders."""
        suffix = content_suffix(entry.path)
        if self.input.file or (suffix in _MAY_ANNOTATE and not is_clutter(entry.path)):
            own = self.samples.setdefault(suffix, [])
            is_new = not own or dirname(own[-1].path) != dirname(entry.path)
            if len(own) < _SAMPLES * (2 if is_new else 1):
                own.append(entry)

    def source_of(self, entry: Entry) -> Source | None:
        if not self.input.file and is_clutter(entry.path):
            return None
        if self.taken and self._is_taken(entry.path):
            return self.taken
        claimant = self._claimant(entry.path)
        if claimant and claimant.is_text and self.input.settings.delimiter:
            return claimant
        return self.first_bytes.source_of(entry, claimant)

    def _is_taken(self, path: str) -> bool:
        if self.taken is WEBDATASET:
            return "." in path.rpartition("/")[2] and not is_archive_name(path)
        if self.input.records and (self.input.names(path) or not suffix_of(path)):
            return True
        return fallback_for(path) is (TEXTS if self.taken in (CSV, LINES) else self.taken)

    def _claimant(self, path: str) -> Source | None:
        if not self.takes_guesses:
            for source in SOURCES:
                if source.claim(path) is Claim.SURE:
                    return source
            return None
        claims = {source: source.claim(path, self.input.names(path)) for source in SOURCES}
        return max(claims, key=claims.__getitem__) if any(claims.values()) else None


def is_stray_table(path: str, source: Source) -> bool:
    """Whether it is like `log.jsonl.1` or `a.csv.xz`: a table's name with one more suffix."""
    stem = re.sub(r"(?i)[.-](\d[\d_-]*(\.gz)?|xz|lz4|lzma|zip|7z|br|snappy)\Z", "", path)
    return source.is_table and not is_clutter(path) and source.claim(stem) == Claim.SURE


def contents_of(
    one: Input, job: Job, takes_guesses: bool = False, taken: Source | None = None
) -> Contents:
    return as_plain_files(first_walk(one, job, takes_guesses, taken), job)


def first_walk(
    one: Input, job: Job, takes_guesses: bool = False, taken: Source | None = None
) -> Contents:
    """Archives among the files are opened only if there is no other data, which they may repeat."""
    contents = _walked(one, job, takes_guesses, taken or _BY_LAYOUT.get(one.records))
    others, counts = contents.others, contents.counts
    loose = others[TEXTS] + counts[TEXTS] + counts[LINES]
    found = set(contents.folders) - {None, TEXTS, LINES}
    has_data = found or contents.tables or others[AUDIO] or others[WORKBOOKS] or loose > _FEW_TEXTS
    if contents.has_archives and not (has_data or one.opens_archives):
        return first_walk(replace(one, opens_archives=True), job, takes_guesses, taken)
    return contents


def _walked(one: Input, job: Job, takes_guesses: bool, taken: Source | None) -> Contents:
    first_bytes = FirstBytes(one.locate, takes_guesses)
    contents = Contents(one, first_bytes, takes_guesses=takes_guesses, taken=taken)
    in_tar = isinstance(one.root, Archived) and is_tar_name(one.root.archive.path)
    for entry in one.entries(job) if taken else one.entries_or_images(job):
        if not isinstance(entry, Entry):
            contents.add_images(entry)
            continue
        source = contents.source_of(entry)
        if (in_tar or one.opens_archives) and not is_clutter(entry.path):
            contents.groups.add(entry.path, in_tar)
        if source is IMAGES:
            contents.has_mask_names |= bool(_LIKE_A_MASK.search(entry.path[-20:]))
        elif (source is None or source.is_table) and entry.size:
            contents.sample(entry)
        if source is None or source.is_text:
            refuse_by_path(one.root, entry.path)
            contents.spark_logs.add(one.locate, entry)
        if source and entry.path.rpartition("/")[2].lower() in NAMES:
            contents.tables.append(entry)
        else:
            contents.add(entry, source)
        contents.walked.add(entry, source)
    return contents


def as_plain_files(contents: Contents, job: Job) -> Contents:
    """Completes the contents of an input that has no annotations. Raises if it has no data."""
    one = contents.input
    if not contents.taken and (source := _by_its_files(contents, job)):
        return contents_of(one, job, taken=source)
    has_media = IMAGES in contents.folders or AUDIO in contents.folders
    for entry in contents.tables:
        file = InputFiles(one, Tree(), job.settings).of(entry, has_records=False)
        source = contents.source_of(entry)
        if not (has_media and source and contents.metadata.add(file, source, job)):
            contents.add(entry, source)
    for folder in sorted(contents.folders.get(PARQUET, ()))[:1] if not one.file else ():
        refuse_within(one.root / "/".join(folder) if one.pattern and folder else one.root)
    if any(contents.folders):
        return contents
    example = contents.examples.get(None)
    if example and content_suffix(example) in _UNREAD:
        raise InvalidInput(
            f"Shardsmith cannot read {example}: it is {_UNREAD[content_suffix(example)]}"
        )
    if example and not contents.takes_guesses:
        return contents_of(one, job, takes_guesses=True)
    count = count_of(contents.counts[None], "other file")
    others = f"It has {count}, such as {example}. " if example else ""
    raise InvalidInput(
        f"{one.text} matches no table, image, audio, text, array or TFRecord file. {others}\nCheck "
        "the path. For files with another suffix, give a glob such as 'FOLDER/**/*.dat'; and if "
        "they are no tables, --layout text."
    )


def _by_its_files(contents: Contents, job: Job) -> Source | None:
    """The source of an input that no source is sure of, or whose files belong together."""
    one, others, before = contents.input, contents.others, job.inherited.sources
    if not one.settings.layout and contents.groups.are_samples(before):
        return WEBDATASET
    if any(contents.folders):
        return None
    if contents.tables:
        heads = (contents.first_bytes.head(entry.path) for entry in contents.tables)
        is_new = before is None or AUDIO.noun in before
        return AUDIO if others[AUDIO] and is_new and any(b"file_name" in h for h in heads) else None
    if others[AUDIO] or (others[WORKBOOKS] and others[WORKBOOKS] * _FEW_TEXTS >= others[TEXTS]):
        return AUDIO if others[AUDIO] else WORKBOOKS
    if others[TEXTS] and (others[TEXTS] >= others[None] or contents.takes_guesses):
        samples = contents.samples.get(".txt", [])
        heads_by_file = {one.shown(e): contents.first_bytes.head(e.path) for e in samples}
        return text_or_table(
            one, heads_by_file, one.names(samples[0].path if samples else ""), before
        )
    named = [entry for entry in contents.unclaimed if one.pattern and one.names(entry.path)]
    if named and not contents.takes_guesses:
        ask_if_prose(one, {one.shown(e): contents.first_bytes.head(e.path) for e in named}, before)
    return None


def choose_source(contents: Contents) -> Source:
    """An input has one format. Class folders of images or arrays may have other data about."""
    found = [source for source in contents.folders if source]
    commonest = max(found, key=contents.counts.__getitem__)
    if contents.input.records and contents.taken:
        if contents.taken not in found:
            raise InvalidInput(
                f"{contents.input.text} has no .txt or .md file for --layout "
                f"{contents.input.records}.\nName other files, or give a glob such as "
                "'FOLDER/*.log'."
            )
        return contents.taken
    if len(found) > 1 and not (commonest.has_class_folders and _has_classes(contents, commonest)):
        mixed = " and ".join(f"{source.noun}s ({contents.examples[source]})" for source in found)
        raise InvalidInput(
            f"The input mixes {mixed}.\nGive one sort, by name or with a glob. If a table holds "
            "the other files' paths, give only the table; if their ids, add --path_template; if "
            "their labels, give it with --join TABLE stem=COLUMN; if their boxes, add "
            "--layout boxes."
        )
    return commonest


def _has_classes(contents: Contents, source: Source) -> bool:
    tree = _tree(contents, source)
    return len({tree.label_of(folder) for folder in contents.folders[source]} - {None}) > 1


def _tree(contents: Contents, source: Source) -> Tree:
    one, folders, tree = contents.input, contents.folders[source], Tree()
    if one.split is None:
        tree = find_splits(one.text, folders, contents.folders.get(None, ()), one.settings.layout)
    if not source.has_class_folders or one.settings.path_pattern:
        return tree
    return with_classes(one.text, tree, folders, one.settings.layout)


def tree_of(contents: Contents, source: Source) -> Tree:
    one, tree = contents.input, _tree(contents, source)
    if contents.metadata.files:
        # Its rows say what the files are, so odd folders only hold them.
        classes = {tree.label_of(folder) for folder in contents.folders[source]} - {None}
        if len(classes) < 2 or contents.metadata.has_companions:
            tree = replace(tree, class_levels={})
    check_tree(one.text, tree, contents.folders[source], one.settings.layout)
    return tree
