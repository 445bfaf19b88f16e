"""The class lists, saved schema and transform code, loaded once by the launcher."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import xxhash

from schemas import documents
from schemas.dataset import find_version
from schemas.errors import quoted
from schemas.schema import Schema
from schemas.storage import locate
from schemas.version import layout

from ..core.errors import InvalidInput
from ..settings import Settings
from .user_code import UserCode

_READ_BYTES = 16 << 20  # a larger file, such as a model, counts by its size and stamp
_HIDDEN = re.compile(r"(^|/)(\.|__pycache__/)")


@dataclass(frozen=True)
class LoadedFiles:
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by column, as typed
    schema: Schema | None = None
    code: UserCode | None = None
    gapped: tuple[tuple[str, ...], ...] = ()  # the lists of classes that have blank lines
    dependencies: str = ""  # a digest of the files of --depends

    @classmethod
    def of(cls, settings: Settings) -> "LoadedFiles":
        lists = {name: _classes(path, settings.encoding) for name, path in settings.classes.items()}
        classes = {name: tuple(filter(None, lines)) for name, lines in lists.items()}
        return cls(
            classes,
            _schema(settings.saved_schema) if settings.saved_schema else None,
            UserCode.of(settings.transform) if settings.transform else None,
            tuple(classes[name] for name, lines in lists.items() if "" in lines),
            _digest(settings.depends) if settings.depends else "",
        )

    @property
    def fingerprint(self) -> int:
        facts = repr((self.classes, self.schema)).encode()
        return xxhash.xxh3_128_intdigest(facts) if self.classes or self.schema else 0


def _classes(path: str, encoding: str) -> tuple[str, ...]:
    """The lines of a list of classes, up to the last that is not blank."""
    try:
        text = locate(path).read().decode(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise InvalidInput(f"--classes: {path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise InvalidInput(f"--classes: {path} is not {encoding} text. Give --encoding.") from None
    lines = tuple(line.strip() for line in re.split(r"\r*\n|\r", text.rstrip()))
    if not (names := list(filter(None, lines))):
        raise InvalidInput(f"--classes: {path} is empty. Write one class on each line.")
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise InvalidInput(f"--classes: {path} lists {quoted(repeated[0])} twice. Remove one.")
    return lines


def _digest(paths: Sequence[str]) -> str:
    """Changes with any of these files. A small one counts by its content alone."""
    digest = xxhash.xxh3_64()
    for path in paths:
        root = locate(path)
        files = [(root, entry)] if (entry := root.stat()) else []
        walked = () if files else root.walk(enter=lambda folder: not _HIDDEN.search(folder))
        files += [(root / one.path, one) for one in walked if not _HIDDEN.search(one.path)]
        if not files:
            raise InvalidInput(f"--depends: there is no file at {path}. Check the path.")
        for file, one in files:
            is_small = 0 < one.size <= _READ_BYTES and not file.is_remote
            digest.update(repr((one.path, one.size, is_small or (one.size and one.stamp))).encode())
            digest.update(file.read() if is_small else b"")
    return digest.hexdigest()


def _schema(path: str) -> Schema:
    """From a file, or from a dataset's current version."""
    file = locate(path)
    if not file.stat() and not file.is_folder():
        raise InvalidInput(f"--schema: there is no {path}. Give a dataset, or its schema.json.")
    return documents.load(Schema, file if file.stat() else find_version(path) / layout.SCHEMA)
