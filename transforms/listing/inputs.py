"""From the input arguments to the files that they name."""

import fnmatch
import functools
import itertools
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from schemas.storage import Entry, Location
from schemas.storage.globs import matches, wildcard_depths

from ..core.errors import InvalidInput
from ..job.job import Job
from ..settings.inputs import FileSettings
from ..sources.source import printable


@dataclass(frozen=True)
class Input:
    """One argument: a file, a folder, or a glob below a folder."""

    text: str
    split: str | None
    root: Location  # the folder that its files' paths are relative to
    prefix: str  # the root as the user typed it
    file: Entry | None = None
    pattern: tuple[str, ...] = ()
    by_folder: bool = False  # its split is its folder's name, not from --split_input
    settings: FileSettings = field(default_factory=FileSettings)

    def entries(self, job: Job) -> Iterator[Entry]:
        """Its files in order of path. Neither the output nor a joined table is among them."""
        if self.file:
            yield self.file
            return
        above = posixpath.join(self.root.path, "")
        joined = {job.locate(one.path).path.removeprefix(above) for one in job.settings.join}
        try:
            for entry in self.root.walk(job.layout.root, self._may_hold_matches):
                if entry.path in joined:
                    continue
                if not self.pattern or matches(entry.path.rstrip("/").split("/"), self.pattern):
                    yield entry
        except PermissionError as error:
            raise InvalidInput(
                f"{error.filename} may not be listed. Allow it, or move it."
            ) from None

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

    def _may_hold_matches(self, folder: str) -> bool:
        return matches(folder.rstrip("/").split("/"), self.pattern, or_below=True)


def resolve_inputs(job: Job) -> list[Input]:
    given = job.settings.each_input()
    inputs = [replace(_resolve(one.path, one.split, job), settings=one) for one in given]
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
        if not (entry := (location := job.locate(one.path)).stat()):
            raise InvalidInput(
                f"--join: there is no file {one.path} (looked for {location}).\nCheck the path. A "
                "joined table is one file."
            )
        found.append(Input(one.path, None, location.parent, posixpath.dirname(one.path), entry))
    return found


def _reach(one: Input) -> str:
    """The whole path or glob. That of any input within it starts with this."""
    location = one.root / "/".join([one.file.path] if one.file else one.pattern)
    return f"{location}".rstrip("/") + "/"


def _resolve(text: str, split: str | None, job: Job) -> Input:
    location = job.locate(text)
    if entry := location.stat():
        return Input(text, split, location.parent, posixpath.dirname(text), entry)
    if location.is_folder():  # first, since a real name may hold brackets
        return Input(text, split, location, text)
    parts = text.rstrip("/").split("/")
    for first in wildcard_depths(parts):
        if not job.locate("/".join(parts[: first + 1])).is_folder():
            prefix = "/".join([*parts[:first], ""])
            return Input(text, split, job.locate(prefix or "."), prefix, None, tuple(parts[first:]))
    raise InvalidInput(
        f"There is no file or folder {text} (looked for {location}).\nCheck the path in --input."
    )
