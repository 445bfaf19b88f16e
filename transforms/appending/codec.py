"""Summaries to bytes and back: JSON for their structure, and NumPy's own format for arrays.

Unlike a pickle, such a file can make nothing but summaries. Only the code that wrote it reads it.
"""

import dataclasses
import enum
import functools
import io
import json
import sys
from collections import Counter
from typing import Any

import numpy as np

from schemas.storage import Location

from ..core.arrow import Array
from ..core.findings import FINDING_TYPES, Example, Finding, FindingType
from ..parsing.forms import Form
from ..stats.examples import RecordRef

_PACKAGE = __name__.rsplit(".", 2)[0]
_COLLECTIONS = {one.__name__: one for one in (tuple, list, frozenset, set)}
_MAPPINGS = {one.__name__: one for one in (dict, Counter)}


def dump(summary: Any) -> bytes:
    arrays: dict[str, Any] = {}
    text = json.dumps(_plain(summary, arrays)).encode()
    np.savez(file := io.BytesIO(), structure=np.frombuffer(text, np.uint8), **arrays)
    return file.getvalue()


def load(content: bytes) -> Any:
    with np.load(io.BytesIO(content), allow_pickle=False) as file:
        arrays = {name: file[name] for name in file.files}
    return _made(json.loads(arrays["structure"].tobytes()), arrays)


def _plain(value: Any, arrays: dict[str, Any]) -> Any:
    """A scalar as it is; anything else as a list that starts with its sort."""
    kind = type(value)
    if value is None or kind in (str, int, float, bool):
        return value
    if isinstance(value, Location):  # a staged file, which will be gone
        return None
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, FindingType):
        return ["finding", value.code]
    if isinstance(value, bytes):
        return ["bytes", value.hex()]
    if isinstance(value, enum.Enum):
        return [_name_of(kind), value.value]
    if isinstance(value, np.ndarray):
        return _array(value, arrays)
    if dataclasses.is_dataclass(value):
        parts: Any = (getattr(value, field.name) for field in dataclasses.fields(value))
    elif isinstance(value, dict):
        parts = (part for item in value.items() for part in item)
    elif isinstance(value, tuple | list | frozenset | set):
        parts = value
    else:
        raise TypeError(f"A summary holds a {kind.__name__}, which cannot be kept.")
    return [_name_of(kind), *(_plain(part, arrays) for part in parts)]


def _array(values: Array, arrays: dict[str, Any]) -> list[Any]:
    if values.dtype == object and {*map(type, items := values.tolist())} == {str}:
        return ["texts", {"all": items}]  # in a mapping, which `_made` does not look into
    if values.dtype == object or values.size < 16:  # a member of a zip costs more than that
        return ["items", values.dtype.str, *(_plain(one, arrays) for one in values.tolist())]
    arrays[name := f"array{len(arrays)}"] = values
    return ["array", name]


def _made(plain: Any, arrays: dict[str, Any]) -> Any:
    if not isinstance(plain, list):
        return plain
    sort, *parts = (_made(part, arrays) if type(part) is list else part for part in plain)
    if sort in _COLLECTIONS:
        return _COLLECTIONS[sort](parts)
    if sort in _MAPPINGS:
        return _MAPPINGS[sort](dict(zip(parts[::2], parts[1::2], strict=True)))
    if sort == "items":
        return np.array(parts[1:], parts[0])
    if sort == "texts":
        return np.array(parts[0]["all"], object)
    if sort == "array":
        return arrays[parts[0]]
    if sort == "finding":
        return FINDING_TYPES[parts[0]]
    return bytes.fromhex(parts[0]) if sort == "bytes" else _class_named(sort)(*parts)


def _name_of(kind: type) -> str:
    if kind.__module__.startswith(f"{_PACKAGE}."):
        _class_named(name := f"{kind.__module__.removeprefix(_PACKAGE)}.{kind.__name__}")
        return name
    return kind.__name__


@functools.cache
def _class_named(name: str) -> Any:
    """One of our own classes that merge, or that those hold."""
    module, _, own = name.rpartition(".")
    kind = getattr(sys.modules.get(_PACKAGE + module), own, None) if module else None
    merges = dataclasses.is_dataclass(kind) and hasattr(kind, "__add__")
    if not merges and kind not in (RecordRef, Form, Finding, Example):
        raise TypeError(f"{name} is no summary.")
    return kind
