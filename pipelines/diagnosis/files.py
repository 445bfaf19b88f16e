"""From the doctor's arguments to the files that they name."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from schemas.errors import DatasetError
from schemas.foreign import Blocks, compression_of, named_like_records
from schemas.foreign.blocks import is_header
from schemas.records import HEADER
from schemas.storage import Location, locate
from schemas.storage.globs import matches, wildcard_depths


@dataclass(frozen=True)
class File:
    name: str  # as the user would type it
    location: Location
    size: int


def find_files(arguments: Sequence[str]) -> list[File]:
    """A named file is always taken. In a folder or glob, its name or first bytes must fit."""
    found: dict[Location, File] = {}
    for text in arguments:
        files = list(_named_by(text))
        if not files:
            raise DatasetError(f"There is no TFRecord file at {text}. Check the path.")
        found |= {file.location: file for file in files}
    return list(found.values())


def _named_by(text: str) -> Iterator[File]:
    location = locate(text)
    if entry := location.stat():
        yield File(text, location, entry.size)
        return
    parts = text.rstrip("/").split("/")
    magic = wildcard_depths(parts)
    depth = magic[0] if magic and not location.is_folder() else len(parts)
    prefix, pattern = "/".join([*parts[:depth], ""]), parts[depth:]
    root = locate(prefix or ".")
    for entry in root.walk() if root.is_folder() else ():
        names = entry.path.split("/")
        hidden = not names[-1] or any(name.startswith(".") for name in names)
        if not hidden and matches(names, pattern) and _holds_records(root / entry.path):
            yield File(posixpath.join(prefix, entry.path), root / entry.path, entry.size)


def _holds_records(location: Location) -> bool:
    if named_like_records(location.path):
        return True
    with location.open() as file:
        return is_header(next(Blocks(file, compression_of(file)), b"")[: HEADER.size])
