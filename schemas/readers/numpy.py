"""Reads a split as dicts of NumPy values, with random access and without TensorFlow."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex, cast, overload

import numpy as np
import numpy.typing as npt

from ..dtypes import numpy_dtype
from ..example import Example
from ..fields import Field
from ..pixels import decode_stored, resized
from ..version.index import Origin
from ..wav import decode_wav
from .objects import SIZE_KEYS, ObjectsView
from .payloads import Payloads
from .reordered import Reordered
from .view import View

Record = dict[str, Any]


class Records(Sequence[Record]):
    """A split's records. Every read checks the record's checksums.

    Indexing a compressed shard decompresses it up to that record; iteration reads it once.
    With `ids`, each item is a pair of a record and its ids.
    """

    def __init__(self, payloads: Payloads | Reordered, view: View) -> None:
        self._payloads, self._view = payloads, view

    def __repr__(self) -> str:
        # Grain resumes from a checkpoint only if this is the same.
        splits = "+".join(self._payloads.selection.names)
        order = ", in the input's order" if isinstance(self._payloads, Reordered) else ""
        return f"<{len(self):,} records of {splits} in {self._payloads.folder}{order}>"

    def __len__(self) -> int:
        return self._payloads.selection.num_records

    @overload
    def __getitem__(self, position: SupportsIndex) -> Record: ...
    @overload
    def __getitem__(self, position: slice) -> list[Record]: ...
    def __getitem__(self, position: SupportsIndex | slice) -> Record | list[Record]:
        if not isinstance(position, slice):
            return self._decode(self._payloads.at(rank_of(position, len(self))))
        ranks = range(len(self))[position]
        if ranks.step != 1:
            return [self[rank] for rank in ranks]
        return list(map(self._decode, self._payloads.within(ranks)))

    def __iter__(self) -> Iterator[Record]:
        return self.between(0, len(self))

    def between(self, start: int, stop: int) -> Iterator[Record]:
        """As a slice, but one record at a time."""
        return map(self._decode, self._payloads.within(range(len(self))[start:stop]))

    def origin(self, position: SupportsIndex) -> Origin:
        """The input file and line that a record was made from."""
        return self._payloads.origin(rank_of(position, len(self)))

    def _decode(self, payload: bytes) -> Record:
        view = self._view
        record = view.unpack(decode_view(payload, view), list)
        return cast(Record, view.take_ids(record)) if view.ids else record


def rank_of(position: SupportsIndex, length: int) -> int:
    rank = operator.index(position)
    if not -length <= rank < length:
        raise IndexError(f"No record {rank}: there are {length:,}.")
    return rank % length


def decode(payload: bytes, fields: Sequence[Field]) -> Record:
    """One serialized Example as a dict."""
    stored = Example.FromString(payload).features.feature
    return {field.name: _value(field, stored) if field.key in stored else None for field in fields}


def decode_view(payload: bytes, view: View) -> Record:
    """Like `decode`, with each value in the form that the caller asked for. Packs stay whole."""
    stored = Example.FromString(payload).features.feature
    record = {f.name: _viewed(view, f, stored) if f.key in stored else None for f in view.fields}
    if view.objects:
        record[view.objects.name] = _objects(view.objects, stored)
    return record


def _objects(view: ObjectsView, stored: Any) -> Any:
    height, width = (stored[key].int64_list.value[0] for key in SIZE_KEYS.values())
    parts: dict[str, Any] = {}
    for part, (key, wire) in view.stored.items():
        values = getattr(stored[key], f"{wire}_list").value[:]
        if wire == "bytes":
            parts[part] = np.zeros((len(values), *(view.size or (height, width))), np.uint8)
            for mask, data in zip(parts[part], values, strict=True):
                pixels = decode_stored(data, 1)
                mask[:] = (resized(pixels, view.size, "nearest") if view.size else pixels)[..., 0]
        elif wire == "float":
            parts[part] = np.array(values, np.uint32).view(np.float32)
        else:
            parts[part] = np.array(values, np.float32 if part == "visibility" else np.int64)
    return view.assemble(parts, np.float32(height), np.float32(width), np)


def _viewed(view: View, field: Field, stored: Any) -> Any:
    if view.is_encoded(field):
        return stored[field.key].bytes_list.value[0]
    value = _value(field, stored)
    if view.size and field.resample:
        return resized(value, view.size, field.resample)
    if field.name in view.multi_hot:
        ids = view.multi_hot[field.name]
        vector = np.zeros(len(ids), np.float32)
        vector[value - ids.start] = 1
        return vector
    return value


def _value(field: Field, stored: Any) -> Any:
    values = getattr(stored[field.key], f"{field.wire}_list").value
    shape: Any = stored[field.shape_key].int64_list.value[:] if field.shape_key else field.shape
    if field.codec == "image":
        return decode_stored(values[0], shape[-1])
    if field.codec == "wav":
        return decode_wav(values[0], shape[-1])
    array: npt.NDArray[Any]
    if field.codec == "raw":
        array = np.frombuffer(values[0], numpy_dtype(field.dtype)).copy()
    elif field.wire == "bytes":
        array = np.array([v.decode() if field.dtype == "string" else v for v in values], object)
    elif field.wire == "float":
        array = np.array(values[:], np.uint32).view(np.float32)
    else:
        array = np.array(values[:], field.dtype)
    return array if field.codec == "ragged" else array.reshape(shape)[()]
