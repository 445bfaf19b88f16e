"""From the input arguments to the files that they name."""

import contextlib
import fnmatch
import functools
import itertools
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from schemas.storage import DiskLocation, Entry, Location
from schemas.storage.globs import matches, wildcard_depths

from ..core.archives import Archived, archive_stem, as_folder, is_archive_name, locate_input
from ..core.errors import InvalidInput
from ..core.suffixes import IMAGE_SUFFIXES
from ..job.job import Job
from ..settings.inputs import RECORD_LAYOUTS, FileSettings, InputSettings
from ..sources.source import printable
from .clutter import has_clutter, is_clutter

_IMAGE_SUFFIXES = tuple(IMAGE_SUFFIXES)


@dataclass(frozen=True)
class Input:
    """One argument: a file, a folder, or a glob below a folder. An archive is a folder."""

    text: str
    split: str | None
    root: Location  # the folder that its files' paths are relative to
    prefix: str  # the root as the user typed it
    file: Entry | None = None
    pattern: tuple[str, ...] = ()
    by_folder: bool = False  # its split is its folder's name, not from --split_input
    settings: FileSettings = field(default_factory=FileSettings)  # its layout is of folders alone
    records: str | None = None  # what --layout says that they are: text, lines or webdataset
    opens_archives: bool = False  # those among its files count as folders

    def entries(self, job: Job) -> Iterator[Entry]:
        """Its files in order of path. Neither the output nor a joined table is among them."""
        if not self.opens_archives:
            return self._own_entries(job)
        joined = self._joined(job)
        every = (one for entry in self._own_entries(job) for one in self._unpacked(entry))
        return (entry for entry in every if entry.path not in joined)

    def entries_or_images(self, job: Job) -> Iterator[Entry | list[str]]:
        """As `entries`, but the images in a disk's folder come as lists of their paths."""
        if self.file or self.opens_archives or not isinstance(self.root, DiskLocation):
            yield from self.entries(job)
            return
        joined, enter = self._joined(job), self._may_hold_matches if self.pattern else None
        last = ""
        with _listing():
            for paths in self.root.walk_paths(job.layout.root, enter):
                for path in paths:
                    if path <= last:
                        raise self._listed_twice(Entry(path, 0, ""))
                    last = path
                if joined or self.pattern:
                    paths = [one for one in paths if one not in joined and self._matches(one)]
                for are_images, run in _by_being_images(paths):
                    yield from [list(run)] if are_images else self.root.entries_at(run)

    def entries_at(self, paths: list[str]) -> list[Entry]:
        """Those of one of the lists that `entries_or_images` gave."""
        assert isinstance(self.root, DiskLocation)
        with _listing():
            return list(self.root.entries_at(paths))

    def locate(self, path: str) -> Location:
        return locate_input(self.root / path) if self.opens_archives else self.root / path

    def left_out(self, job: Job) -> Iterator[tuple[str, bool]]:
        """The members of its archives that are no entries, and whether each is a link."""
        if isinstance(self.root, Archived) and not self.file:
            yield from (one for one in self.root.left_out() if self._matches(one[0]))
        for entry in self._own_entries(job) if self.opens_archives else ():
            if top := self._top_of(entry):
                yield from ((f"{entry.path}/{path}", is_link) for path, is_link in top.left_out())

    def _top_of(self, entry: Entry) -> Archived | None:
        if not is_archive_name(entry.path) or is_clutter(entry.path):
            return None
        top = locate_input(self.root / entry.path / "-").parent
        return top if isinstance(top, Archived) else None

    def _unpacked(self, entry: Entry) -> Iterable[Entry]:
        if (top := self._top_of(entry)) is None:
            return [entry]
        return (replace(one, path=f"{entry.path}/{one.path}") for one in top.walk())

    def _joined(self, job: Job) -> set[str]:
        above = posixpath.join(self.root.path, "")
        return {job.locate(one.path).path.removeprefix(above) for one in job.settings.join}

    def _matches(self, path: str) -> bool:
        return not self.pattern or matches(path.rstrip("/").split("/"), self.pattern)

    def _own_entries(self, job: Job) -> Iterator[Entry]:
        if self.file:
            yield self.file
            return
        joined = self._joined(job)
        with _listing():
            enter, last = self._may_hold_matches if self.pattern else None, ""
            for entry in self.root.walk(job.layout.root, enter):
                if entry.size and entry.path <= last:
                    raise self._listed_twice(entry)
                last = entry.path if entry.size else last
                if entry.path not in joined and (not self.pattern or self._matches(entry.path)):
                    yield entry

    def _listed_twice(self, entry: Entry) -> InvalidInput:
        return InvalidInput(
            f"The storage listed {self.shown(entry)} twice, or out of order.\nBuild "
            "again. If that does not help, copy the input to other storage."
        )

    def shown(self, entry: Entry) -> str:
        """A file's path as the user would type it."""
        return printable(self._shown_root + entry.path)

    @functools.cached_property
    def _shown_root(self) -> str:
        return posixpath.join(self.prefix, "")

    def names(self, path: str) -> bool:
        """Whether the user pointed at this very file, and not just at a folder above it."""
        if self.file or not self.pattern:
            return bool(self.file)
        return fnmatch.fnmatchcase(posixpath.basename(path), self.pattern[-1])

    def covers(self, file: Location) -> bool:
        """Whether it has this file, which another input has."""
        above = posixpath.join(self.root.path, "")
        path = file.path.removeprefix(above)
        if not file.path.startswith(above) or self.file:
            return bool(self.file and path == self.file.path)
        return self._matches(path) and not is_clutter(path)

    def _may_hold_matches(self, folder: str) -> bool:
        return matches(folder.rstrip("/").split("/"), self.pattern, or_below=True)


@contextlib.contextmanager
def _listing() -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise InvalidInput(f"{error.filename} may not be listed. Allow it, or move it.") from None


def _by_being_images(paths: list[str]) -> Iterable[tuple[bool, Iterable[str]]]:
    """Runs of the paths. Mostly all are images, which is far quicker to see at once."""
    if paths and _are_images(paths):
        return [(True, paths)]
    return itertools.groupby(paths, lambda path: _are_images([path]))


def _are_images(paths: list[str]) -> bool:
    suffixes = itertools.repeat(_IMAGE_SUFFIXES)
    return all(map(str.endswith, map(str.lower, paths), suffixes)) and not has_clutter(paths)


def resolve_inputs(job: Job) -> list[Input]:
    given = job.settings.each_input()
    inputs = [_with_settings(resolve(one.path, one.split, job), one) for one in given]
    covered = sorted((_reach(one), n) for n, one in enumerate(inputs))
    for (outer, first), (inner, second) in itertools.pairwise(covered):
        if inner.startswith(outer):
            raise InvalidInput(
                f"{inputs[second].text} is already part of the input {inputs[first].text}, so its "
                "records would be written twice. Give only one of them."
            )
    return inputs


def resolve_joined(job: Job) -> list[Input]:
    """The table of each --join."""
    found = []
    for one in job.settings.join:
        if not (entry := (location := job.locate_input(one.path)).stat()):
            raise InvalidInput(
                f"--join: there is no file {one.path} (looked for {location}).\nCheck the path. A "
                "joined table is one file."
            )
        if (top := as_folder(location)) is location:
            found.append(Input(one.path, None, location.parent, posixpath.dirname(one.path), entry))
        elif len(files := list(itertools.islice(_files_in(top), 2))) == 1:
            found.append(Input(one.path, None, top, one.path, files[0]))
        else:
            member = files[0].path if files else "TABLE.csv"
            raise InvalidInput(
                f"--join: {one.path} does not hold just one file.\nName the table in it, as in "
                f"{printable(posixpath.join(one.path, member))}."
            )
    return found


def _with_settings(one: Input, settings: InputSettings) -> Input:
    records, _, folders = (settings.layout or "").partition("/")
    if records in RECORD_LAYOUTS:
        one, settings = (
            replace(one, records=records),
            settings.model_copy(update={"layout": folders or None}),
        )
    if one.file and one.prefix == one.text and not settings.path_root:  # as in train.csv.zip
        settings = settings.model_copy(update={"path_root": posixpath.dirname(one.text) or "."})
    return replace(one, settings=settings)


def _reach(one: Input) -> str:
    """The whole path or glob. That of any input within it starts with this."""
    location = one.root / "/".join([one.file.path] if one.file else one.pattern)
    return f"{location}".rstrip("/") + "/"


def resolve(text: str, split: str | None, job: Job) -> Input:
    location = job.locate_input(text)
    if (top := as_folder(location)) is not location:
        return _unwrapped(Input(text, split, top, text))
    if entry := location.stat():
        return Input(text, split, location.parent, posixpath.dirname(text), entry)
    if location.is_folder():  # first, since a real name may hold brackets
        return Input(text, split, location, text)
    parts = text.rstrip("/").split("/")
    for first in wildcard_depths(parts):
        if not as_folder(job.locate_input("/".join(parts[: first + 1]))).is_folder():
            prefix = "/".join([*parts[:first], ""])
            root = as_folder(job.locate_input(prefix or "."))
            return Input(text, split, root, prefix, None, tuple(parts[first:]))
    raise InvalidInput(
        f"There is no file or folder {text} (looked for {location}).\nCheck the path in --input."
    )


def _unwrapped(one: Input) -> Input:
    """`photos.zip` is its folder `photos`, if it has nothing else; and `a.csv.zip` its file."""
    stem = archive_stem(one.root.name)
    entry = None
    for entry in _files_in(one.root):
        if entry.path.partition("/")[0] != stem:
            return one
    if entry is None or entry.path == stem:
        return replace(one, file=entry)
    return replace(one, root=one.root / stem, prefix=posixpath.join(one.text, stem))


def _files_in(top: Location) -> Iterator[Entry]:
    """Without what macOS adds as it packs."""
    added = "__MACOSX/", "._", ".DS_Store"
    return (one for one in top.walk() if not (one.path.startswith(added) or one.path[-1] == "/"))
