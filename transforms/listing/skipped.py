"""Says why a file of the input is left out, and how much that should worry the user."""

import re
from collections.abc import Iterable

from schemas.storage import Entry

from ..core.archives import archive_stem, is_archive_name
from ..core.findings import FindingType
from ..core.summary import Notes, Seen, note
from ..job.job import Job
from ..sources import AUDIO, IMAGES, TEXTS, WORKBOOKS, Source, fallback_for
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
    "one, give it and the other data each as an --input. If not, move it away.",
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
    other = fallback_for(path)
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
