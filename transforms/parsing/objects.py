"""Flattens a dict of Python values, as JSON or a user's function gives it."""

import datetime
import decimal
import io
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from schemas.errors import quoted
from schemas.fields import NUMBER_DTYPES

from ..core.errors import Reject
from ..core.limits import MAX_NESTING, check_record_size
from .arrays import array_value
from .clips import Clip

_LOSSLESS_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


class Unstorable(TypeError):
    """A value is of a type that no feature can hold."""


@dataclass(frozen=True)
class Typed:
    dtype: str  # or "bytes", "image", "audio" or "array"
    value: Any

    def content(self) -> bytes:
        if self.dtype == "array":
            return f"{self.value['dtype']}{self.value['shape']}".encode() + bytes(
                self.value["data"]
            )
        return self.dtype.encode() + bytes(memoryview(self.value))


@dataclass(frozen=True)
class AsCell:
    """A bool, date or list, written as a table's cell would have it."""

    cell: str


def flatten(record: Mapping[Any, Any]) -> dict[str, Any]:
    """`{"a": {"b": 1}}` gives `a.b`, and a list of dicts gives a list for each of their keys."""
    flat = dict(pairs := list(_leaves(record, "", 0)))
    if len(flat) < len(pairs):
        names = [name for name, _ in pairs]
        twice = next(name for n, name in enumerate(names) if name in names[:n])
        raise Reject("repeated_key", f"Two values are named {quoted(twice)}. Rename one of them.")
    return flat


def _leaves(record: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > MAX_NESTING:
        raise too_deep()
    for key, value in record.items():
        name, sort = f"{prefix}{key}" or "unnamed", type(value)
        if sort is str or sort is float or sort is int or value is None:
            yield name, value
        elif isinstance(value, Mapping):
            yield from _leaves(value, f"{name}.", depth + 1)
        elif isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
            yield from _parallel(name, value, depth + 1)
        else:
            try:
                yield name, _value(value)
            except Unstorable as error:
                raise Unstorable(f"{quoted(name)} is {error}") from None


def _parallel(name: str, items: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if not all(isinstance(item, Mapping) for item in items):
        yield name, _value(items)
        return
    keys = dict.fromkeys(key for item in items for key in item)
    lists = {key: [item.get(key) for item in items] for key in keys}
    yield from _leaves(lists, f"{name}.", depth)


def too_deep() -> Reject:
    return Reject("too_deep", f"The record is nested over {MAX_NESTING} deep. Flatten it.")


def _value(value: Any) -> Any:
    if isinstance(value, bool):
        return AsCell("true" if value else "false")
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, bytes | bytearray):
        return Typed("bytes", bytes(value))
    if isinstance(value, Image.Image):
        return Typed("image", _image_file(value))
    if isinstance(value, Clip):
        return Typed("audio", value.as_file())
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "__array__"):
        return _from_numpy(np.asarray(value))
    if isinstance(value, datetime.date):  # pandas' NaT is one, and differs from itself
        return AsCell(value.isoformat()) if value == value else None
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, decimal.Decimal):
        return AsCell(f"{value:f}")
    if isinstance(value, list | tuple | range):
        return _from_list(list(value))
    if type(value).__name__ == "NAType":
        return None
    raise Unstorable(f"a {type(value).__name__}")


def _from_list(items: list[Any]) -> Any:
    if items and all(isinstance(item, np.ndarray | np.number | np.bool_) for item in items):
        try:
            return _from_numpy(np.array(items))
        except ValueError:
            raise Unstorable("a list of arrays that differ in shape") from None
    try:
        return AsCell(json.dumps(items, ensure_ascii=False, default=_in_list))
    except RecursionError:
        raise too_deep() from None


def _in_list(item: Any) -> Any:
    if isinstance(item, np.ndarray | np.generic):
        return item.tolist()
    raise Unstorable(f"a list with a {type(item).__name__} in it")


def _from_numpy(array: np.ndarray) -> Any:
    kind, dtype = array.dtype.kind, array.dtype.name
    if kind == "M" and not array.ndim:
        return None if np.isnat(array) else AsCell(str(array.astype("datetime64[us]")))
    if kind in "USO":
        return _value(array.tolist()) if array.ndim or kind != "O" else _not_array(array.item())
    if dtype not in NUMBER_DTYPES:
        raise Unstorable(f"an array of {array.dtype}")
    if not array.ndim and (kind in "biu" or dtype in ("float32", "float64")):
        return Typed(dtype, array[()])
    check_record_size(array.nbytes)
    return Typed("array", array_value(array))


def _not_array(value: Any) -> Any:
    raise Unstorable(f"a {type(value).__name__}")


def _image_file(image: Image.Image) -> bytes:
    """The file that it came from if it is as it was, and otherwise a lossless one."""
    if (original := getattr(image, "unchanged_file", lambda: None)()) is not None:
        return bytes(original)
    file = io.BytesIO()
    if image.mode in ("I", "F"):  # the encoder will say if the values are no pixels
        image.save(file, "TIFF")
    else:
        kept = image if image.mode in _LOSSLESS_MODES else image.convert("RGB")
        kept.save(file, "PNG", compress_level=3)
    return file.getvalue()
