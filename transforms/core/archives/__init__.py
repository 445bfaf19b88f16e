"""Zip and tar archives as folders, so that `photos.zip/cat/1.jpg` is a path like any other."""

from .archive import keep_copies_in
from .location import Archived, as_folder, locate_input, outermost_archive
from .names import (
    archive_stem,
    folder_name,
    is_archive_name,
    is_tar_name,
    may_be_member,
    unpacked_path,
)

__all__ = [
    "Archived",
    "archive_stem",
    "as_folder",
    "folder_name",
    "is_archive_name",
    "is_tar_name",
    "keep_copies_in",
    "locate_input",
    "may_be_member",
    "outermost_archive",
    "unpacked_path",
]
