"""The class lists, saved schema and transform code, loaded once by the launcher."""

from collections import Counter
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


@dataclass(frozen=True)
class LoadedFiles:
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by column, as typed
    schema: Schema | None = None
    code: UserCode | None = None

    @classmethod
    def of(cls, settings: Settings) -> "LoadedFiles":
        return cls(
            {name: _classes(path, settings.encoding) for name, path in settings.classes.items()},
            _schema(settings.saved_schema) if settings.saved_schema else None,
            UserCode.of(settings.transform) if settings.transform else None,
        )

    @property
    def fingerprint(self) -> int:
        facts = repr((self.classes, self.schema)).encode()
        return xxhash.xxh3_128_intdigest(facts) if self.classes or self.schema else 0


def _classes(path: str, encoding: str) -> tuple[str, ...]:
    try:
        text = locate(path).read().decode(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise InvalidInput(f"--classes: {path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise InvalidInput(f"--classes: {path} is not {encoding} text. Give --encoding.") from None
    names = [line.strip() for line in text.replace("\r", "\n").split("\n") if line.strip()]
    if not names:
        raise InvalidInput(f"--classes: {path} is empty. Write one class on each line.")
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise InvalidInput(f"--classes: {path} lists {quoted(repeated[0])} twice. Remove one.")
    return tuple(names)


def _schema(path: str) -> Schema:
    """From a file, or from a dataset's current version."""
    file = locate(path)
    if not file.stat() and not file.is_folder():
        raise InvalidInput(f"--schema: there is no {path}. Give a dataset, or its schema.json.")
    return documents.load(Schema, file if file.stat() else find_version(path) / layout.SCHEMA)
