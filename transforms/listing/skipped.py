"""Says why a file of the input is left out, and how much that should worry the user."""

import re
from collections.abc import Iterable

from schemas.storage import Entry

from ..core.archives import archive_stem, is_archive_name
from ..core.errors import InvalidInput
from ..core.findings import FindingType
from ..core.summary import Notes, Seen, note
from ..job.job import Job
from ..parsing.split_names import split_word
from ..sources import AUDIO, IMAGES, TEXTS, WORKBOOKS, Source, fallback_for
from ..sources.source import printable
from .annotated import ANNOTATIONS_NOT_READ
from .clutter import is_clutter
from .detect_layout import FILES_SKIPPED, is_stray_table
from .inputs import Input
from .lay_out import LaidOut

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
    "files, give only the table as --input. If they are the records, give a glob for them.",
)
ANNOTATIONS_SKIPPED = FindingType(
    "annotations_skipped",
    "warning",
    "Skipped, though named like annotations: {some_files}. Export them as VOC, COCO, YOLO or a "
    "table. If the images alone are meant, give --layout flat or classes.",
)
ARCHIVE_SKIPPED = FindingType(
    "archive_skipped",
    "warning",
    "Skipped, because archives are opened only if nothing else is data: {some_files}. To read "
    "only them, give a glob such as 'FOLDER/*.tar'. To read both, give each archive and each of "
    "the other folders or files as an --input.",
)
LINKS_SKIPPED = FindingType(
    "links_skipped",
    "warning",
    "Skipped as a link or a device in an archive: {some_files}. To have what they lead to, pack "
    "with `tar --dereference --hard-dereference`, or with `zip` and no -y.",
)
MEMBERS_REPLACED = FindingType(
    "members_replaced",
    "warning",
    "Skipped, because a later member of the archive has the same path: {some_files}. If both are "
    "meant, pack them under different names.",
)
PARTS_SKIPPED = FindingType(
    "parts_skipped",
    "warning",
    "Skipped, though named like the file beside it: {some_files}. If the files of one name make "
    "one record, give --layout webdataset; if not, --layout flat or classes.",
)
SPLIT_LISTS_SKIPPED = FindingType(
    "split_lists_skipped",
    "warning",
    "Skipped, though named like a list of a split's files: {some_files}. To keep those splits, "
    "make a table of paths and splits, and give --split_column.",
)
_MANY_TEXTS = 10  # fewer are notes on the data


def why_skipped(
    path: str, found: Source | None, one: LaidOut, notes: Notes, job: Job
) -> FindingType:
    """`found` is the source that could read the file."""
    contents = one.contents
    if found:
        return OTHER_DATA_SKIPPED
    if _is_unread_annotation(path, one, notes, job):
        return ANNOTATIONS_SKIPPED
    if is_clutter(path):
        return FILES_SKIPPED
    if is_archive_name(path):
        unpacked = contents.input.locate(archive_stem(path))
        return FILES_SKIPPED if unpacked.stat() or unpacked.is_folder() else ARCHIVE_SKIPPED
    if is_stray_table(path, one.source):
        return TABLE_SKIPPED
    other, groups, given = fallback_for(path), contents.groups, contents.input
    if groups.grouped * 2 > groups.files and not given.settings.layout:
        return PARTS_SKIPPED
    word = split_word(path.rpartition("/")[2])
    if word.split and other is TEXTS and one.source is AUDIO and word.rest in ((), ("list",)):
        return SPLIT_LISTS_SKIPPED
    if word.split and not word.rest and other is WORKBOOKS and one.source.is_table:
        is_open = not (given.split or given.settings.layout or job.inherited.folder)
        if is_open and word not in contents.words[one.source].examples:
            raise InvalidInput(
                f"{given.text} has a workbook for a split, {printable(path)}, beside other tables."
                "\nName each split's file, as in --split_input train PATH."
            )
    are_many = contents.others[TEXTS] > max(_MANY_TEXTS, contents.counts[one.source])
    if other is AUDIO or (one.source.is_table if other is WORKBOOKS else other and are_many):
        return OTHER_DATA_SKIPPED
    return FILES_SKIPPED


def note_left_out(inputs: Iterable[Input], notes: Notes, job: Job) -> int:
    """Notes the members of archives that are no files to read, and returns their number."""
    count = 0
    for one in inputs:
        for path, is_link in one.left_out(job):
            count, shown = count + 1, one.shown(Entry(path, 0, ""))
            note(notes, LINKS_SKIPPED if is_link else MEMBERS_REPLACED, Seen(1, count, shown))
    return count


def _is_unread_annotation(path: str, one: LaidOut, notes: Notes, job: Job) -> bool:
    """Whether the user may think that this file, which is skipped, gives the images' objects."""
    is_settled = one.contents.input.settings.layout or job.inherited.is_plain or job.loaded.schema
    if one.source is not IMAGES or is_settled or (ANNOTATIONS_NOT_READ, None) in notes:
        return False
    return bool(re.search(r"(?is)annotat.*\.(txt|xml)\Z", path)) and not is_clutter(path)
