"""The files of an annotated dataset. Their paths are absolute, since they may lie far apart."""

import functools
import re
from dataclasses import dataclass

from schemas.storage import Entry

from ..core.archives import locate_input
from ..core.errors import InvalidInput
from ..core.limits import MAX_ANNOTATION_BYTES
from ..core.suffixes import IMAGE_SUFFIXES, suffix_of
from ..parsing.split_names import SEVERAL, split_word
from ..settings.inputs import FileSettings
from ..sources import InputFile
from ..sources.path_features import from_path
from ..sources.source import printable
from ..sources.text import reading, whole_text

# The words in a folder's name that say what it holds, and not which records.
_OF_MASKS = (
    "masks?|gts?|groundtruths?|truth|trimaps?|segs?|segmentations?|segmentation(class|object)(aug)?"
    "|annotations?|anns?|annots?|labels?|gtfine|gtcoarse"
)
MASK_WORD = re.compile(_OF_MASKS)
ROLE_WORD = re.compile(
    f"{_OF_MASKS}|ground|xmls?|txts?|(jpeg|png)?images?|imgs?|jpe?gs?|pngs?|photos|pictures|data"
    "|leftimg8bit"
)


@dataclass(frozen=True)
class Roots:
    """Where the files lie, and how they are read."""

    places: tuple[tuple[str, str], ...]  # each folder and "/", and as typed; the images' first
    settings: FileSettings

    def relative(self, path: str) -> str:
        return next((path[len(root) :] for root, _ in self.places if path.startswith(root)), path)

    def shown(self, path: str) -> str:
        own = (typed + path[len(root) :] for root, typed in self.places if path.startswith(root))
        return printable(next(own, path))

    def folders(self, path: str) -> list[str]:
        return self.relative(path).split("/")[:-1]

    def split_of(self, path: str) -> str | None:
        """The split that the nearest folder above it is named for."""
        return _split_in(self.relative(path).rpartition("/")[0])

    def file(self, path: str, size: int = 0) -> InputFile:
        return InputFile(
            locate_input(path),
            self.relative(path),
            self.shown(path),
            size,
            named=True,
            settings=self.settings,
        )

    def record(self, path: str, split: str | None, is_image: bool) -> InputFile:
        """The file that a record is known by, with the features that its path gives."""
        file = self.file(path)._replace(split=split)
        if is_image and (self.settings.path_pattern or "=" in file.path):
            root = printable(self.places[0][0].rstrip("/"))
            cells = from_path(file.source, root, printable(file.path), self.settings.path_pattern)
            return file._replace(file_cells=cells)
        return file


@dataclass(frozen=True)
class DatasetFiles:
    roots: Roots
    entries: dict[str, Entry]  # all but the hidden ones, in order of path
    given: list[str]  # those that the input names, among which are its annotations

    @functools.cached_property
    def images(self) -> list[str]:
        return [path for path in self.entries if suffix_of(path) in IMAGE_SUFFIXES]

    def file(self, path: str) -> InputFile:
        return self.roots.file(path, self.entries[path].size)

    def head(self, path: str, size: int = 4096) -> bytes:
        try:
            return locate_input(path).read(0, size) if self.entries[path].size else b""
        except (FileNotFoundError, PermissionError) as error:
            raise InvalidInput(
                f"{self.roots.shown(path)} cannot be read: {error.strerror}."
            ) from None

    def text(self, path: str, most: int = MAX_ANNOTATION_BYTES) -> str:
        if self.entries[path].size > most:
            raise InvalidInput(
                f"{self.roots.shown(path)} is larger than {most >> 20} MiB, which no such file is."
                "\nMove it out of the dataset's folder."
            )
        with reading(file := self.file(path)):
            return whole_text(file).decode().removeprefix("\ufeff")


def stem_of(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def words_in(folder: str) -> list[str]:
    return [word for word in re.split(r"[-_. ]+", folder.casefold()) if word]


def split_named(name: str) -> str | None:
    """`trainval` is for training."""
    split = split_word(name).split
    return ("train" if "trainval" in name.lower() else None) if split == SEVERAL else split or None


@functools.lru_cache(maxsize=256)
def _split_in(folders: str) -> str | None:
    return next(filter(None, map(split_named, reversed(folders.split("/")))), None)
