"""Reads a split as dicts of NumPy values, with random access and without TensorFlow."""

import bisect
import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, SupportsIndex, overload

import numpy as np
import numpy.typing as npt

from .. import index, records
from ..dtypes import numpy_dtype
from ..errors import DamagedShard
from ..example import Example
from ..fields import Field
from ..manifest import Shard
from ..pixels import decode_stored
from ..storage import Location

Record = dict[str, Any]


class Records(Sequence[Record]):
    """A split's records in stored order. Every read checks the record's checksums.

    Indexing a gzip shard decompresses it up to that record; iteration reads it once.
    """

    def __init__(
        self,
        folder: Location,
        shards: Sequence[Shard],
        compression: str,
        fields: Sequence[Field],
        packs: Mapping[str, Sequence[str]],
    ) -> None:
        self._folder, self._shards, self._compression = folder, shards, compression
        self._fields, self._packs = fields, packs
        self._starts = [0, *itertools.accumulate(shard.num_records for shard in shards)]
        self._offsets: dict[str, npt.NDArray[np.int64]] = {}

    def __repr__(self) -> str:
        return f"<{len(self):,} records of {self._folder}>"

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, position: SupportsIndex) -> Record: ...
    @overload
    def __getitem__(self, position: slice) -> list[Record]: ...
    def __getitem__(self, position: SupportsIndex | slice) -> Record | list[Record]:
        if isinstance(position, slice):
            return [self[one] for one in range(len(self))[position]]
        shard, place = self._find(position)
        if shard not in self._offsets:
            self._offsets[shard] = index.read_offsets(self._folder, shard)
        offset = int(self._offsets[shard][place, 0])
        with records.open_shard(self._folder / shard, self._compression) as stream:
            stream.seek(offset)
            return self._decode(
                _expected(records.read_record(stream, shard, offset), shard, offset)
            )

    def __iter__(self) -> Iterator[Record]:
        for shard in self._shards:
            payloads, offset = records.read_shard(self._folder / shard.name, self._compression), 0
            for _ in range(shard.num_records):
                payload = _expected(next(payloads, None), shard.name, offset)
                offset += len(payload) + records.FRAME_BYTES
                yield self._decode(payload)

    def origin(self, position: SupportsIndex) -> index.Origin:
        """The input file and line that a record was made from."""
        shard, place = self._find(position)
        return index.read_origins(self._folder, shard, [place])[0]

    def _find(self, position: SupportsIndex) -> tuple[str, int]:
        rank = operator.index(position)
        if not -len(self) <= rank < len(self):
            raise IndexError(f"No record {rank}: the split has {len(self):,}.")
        rank %= len(self)
        shard = bisect.bisect_right(self._starts, rank) - 1
        return self._shards[shard].name, rank - self._starts[shard]

    def _decode(self, payload: bytes) -> Record:
        record = decode(payload, self._fields)
        for name, columns in self._packs.items():
            record.update(zip(columns, record.pop(name), strict=True))
        return record


def decode(payload: bytes, fields: Sequence[Field]) -> Record:
    """One serialized Example as a dict."""
    stored = Example.FromString(payload).features.feature
    return {field.name: _value(field, stored) if field.key in stored else None for field in fields}


def _value(field: Field, stored: Any) -> Any:
    values = getattr(stored[field.key], f"{field.wire}_list").value
    shape: Any = stored[field.shape_key].int64_list.value[:] if field.shape_key else field.shape
    if field.codec == "image":
        return decode_stored(values[0], shape[-1])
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


def _expected(payload: bytes | None, shard: str, offset: int) -> bytes:
    if payload is None:
        raise DamagedShard(shard, offset, "the file ends before its last record")
    return payload
