"""Frozen dataclasses to and from the JSON files of a dataset."""

import functools
import json
from collections.abc import Callable
from typing import Any, TypeVar

import pydantic

from .errors import DamagedFile, DatasetError
from .storage import Location

FORMAT_VERSION = 1

T = TypeVar("T")


_adapter: Callable[[type], pydantic.TypeAdapter[Any]] = functools.cache(pydantic.TypeAdapter)


def plain(value: object) -> Any:
    """The value as dicts, lists and scalars."""
    return _adapter(type(value)).dump_python(value, mode="json")


def from_plain(cls: type[T], value: Any) -> T:
    """Undoes `plain`."""
    made: T = _adapter(cls).validate_python(value)
    return made


def dump(value: object, **extra: object) -> bytes:
    """The value as a JSON document that states its format version."""
    document = {"format_version": FORMAT_VERSION, **plain(value), **extra}
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def load(cls: type[T], file: Location) -> T:
    """Reads and checks a document. Keys that this release does not know are passed over."""
    try:
        document = json.loads(file.read())
        newer = document["format_version"] > FORMAT_VERSION
        if not newer:
            return from_plain(cls, document)
    except FileNotFoundError:
        raise DamagedFile(file.path, "the file is missing") from None
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFile(file.path, f"the file is damaged ({error})") from error
    raise DatasetError(
        f"{file} has format version {document['format_version']}, and this Shardsmith reads "
        f"up to {FORMAT_VERSION}. Upgrade Shardsmith."
    )
