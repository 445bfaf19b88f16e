"""One split of one of our versions, read through its index."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from schemas import DamagedShard, Dataset, DatasetError
from schemas.drawing.glance import Glance, glance_at, objects_text, plain_text
from schemas.drawing.pictures import is_like_a_picture, objects_in
from schemas.dtypes import numpy_dtype
from schemas.errors import quoted, suggestion
from schemas.example import Example
from schemas.foreign import Fault
from schemas.kinds import Audio, Classed, Image, Kind, Mask, MultiHot, Objects, Tensor, Timestamp
from schemas.readers.partition import select
from schemas.readers.payloads import Payloads
from schemas.version import layout
from transforms.core.errors import place

from ..report.text import size_text
from . import filters
from .records import Cell, Numbered, Records, Step

_MOST_CHOICES = 2000


class StoredRecords(Records):
    def __init__(self, dataset: Dataset, split: str) -> None:
        super().__init__()
        self._folder, self._schema = dataset.folder, dataset.schema
        self._selection = select(dataset.description(), split)
        self.count, self.features = self._selection.num_records, list(dataset.schema)
        self._packed = {
            column: (pack, at)
            for pack, columns in dataset.schema.packs().items()
            for at, column in enumerate(columns)
        }
        self.features += self._packed
        self.has_pictures = any(map(_may_be_drawn, dataset.schema.features))

    def open(self, start: int, needed: int | None) -> Iterator[Numbered]:
        payloads, stop = self._payloads(), self._selection.num_records
        while start < stop:
            try:
                for payload in payloads.within(range(start, stop), needed):
                    yield start, payload
                    start += 1
            except DamagedShard as error:  # the index says where the next one starts
                yield start, Fault(error.problem, 0)
                start += 1

    def pick(self, numbers: list[int]) -> Iterator[Numbered]:
        payloads = self._payloads()
        for _, run in itertools.groupby(numbers, lambda number: self._selection.find(number)[0]):
            own = list(run)
            if self._selection.is_compressed:
                between = itertools.islice(self.open(own[0], None), own[-1] - own[0] + 1)
                yield from (one for one in between if one[0] in own)
                continue
            for number in own:
                try:
                    yield number, payloads.at(number)
                except DamagedShard as error:
                    yield number, Fault(error.problem, 0)

    def share_before(self, number: int) -> float:
        return number / self._selection.num_records

    def origin(self, number: int) -> str:
        found = self._payloads().origin(number)
        return place(found.source, found.line)

    def find_source(self, text: str, start: int, most: int, deadline: float) -> Step:
        (part, line), found = filters.source_and_line(text), list[int]()
        for first, origins in self.origins(start):
            sources = origins["source"].combine_chunks()
            names = sources.dictionary.to_pylist()
            fits = pa.array([filters.is_source(x, part, line) for x in names]).take(sources.indices)
            fits = fits if line is None else pc.and_(fits, pc.equal(origins["line"], line))
            numbers = first + np.flatnonzero(fits.fill_null(False))
            found += numbers[numbers >= start][: most - len(found)].tolist()
            at = found[-1] + 1 if len(found) == most else first + len(origins)
            if len(found) == most or time.monotonic() > deadline:
                return Step(found, at, self.share_before(at), at == self.count)
        return Step(found, start, 1, True)

    def origins(self, start: int = 0) -> Iterator[tuple[int, pa.Table]]:
        """The rank of each shard's first record, and its records' sources and lines."""
        selection = self._selection
        for name, first, stop in zip(
            selection.shards, selection.bounds, selection.bounds[1:], strict=False
        ):
            if stop > start:
                with (self._folder / layout.origins_name(name)).open() as file:
                    yield first, pq.ParquetFile(file, read_dictionary=["source"]).read()

    def glance(self, payload: bytes) -> Glance:
        return glance_at(payload, self._schema)

    def cells(self, payload: bytes, most: int | None = None) -> dict[str, Cell]:
        message, cells = Example.FromString(payload), {}
        stored, items = message.features.feature, filters.FEW_ITEMS if most else filters.ALL_ITEMS
        for kind in self._schema.features[:most]:
            own, what = kind.fields()[0], kind.describe()
            if isinstance(kind, Objects):
                cells[kind.name] = Cell(objects_text(objects_in(stored)), what)
            elif own.key not in stored:
                cells[kind.name] = Cell("missing", what, is_missing=True)
            elif own.codec in ("image", "wav"):
                size = size_text(len(stored[own.key].bytes_list.value[0]))
                cells[kind.name] = Cell(size, what, isinstance(kind, Audio))
            else:
                alone = Example()  # or a wide record would be parsed once for each feature
                for key in own.keys:
                    alone.features.feature[key].CopyFrom(stored[key])
                cells[kind.name] = Cell(plain_text(kind, alone.SerializeToString(), items), what)
        for column, (pack, at) in self._packed.items() if most is None else ():
            if (own := self._schema[pack].fields()[0]).key in stored:
                value = _numbers(stored[own.key], own.codec, own.dtype)[at]
                cells[column] = Cell(str(value), f"in {pack}")
        return cells

    def sound(self, payload: bytes, feature: str) -> bytes | None:
        stored = Example.FromString(payload).features.feature
        kind = next((one for one in self._schema.features if one.name == feature), None)
        if not isinstance(kind, Audio) or (key := kind.fields()[0].key) not in stored:
            return None
        return bytes(stored[key].bytes_list.value[0])

    def choices(self) -> dict[str, list[str]]:
        classes = self._schema.classes().items()
        return {name: list(filter(None, own))[:_MOST_CHOICES] for name, own in classes}

    def matcher(self, feature: str, text: str) -> Callable[[Any], bool]:
        if feature not in self.features:
            raise DatasetError(f"No feature {quoted(feature)}.{suggestion(feature, self.features)}")
        name, at = self._packed.get(feature, (feature, slice(None)))
        own = (kind := self._schema[name]).fields()[0]
        if not text and name == feature:
            return lambda message: own.key not in message.context.feature
        if own.codec in ("image", "wav"):
            raise DatasetError(f"{quoted(feature)} has no value to filter by. Choose another.")
        is_text = own.dtype in ("string", "bytes")
        passes = filters.text_test(text) if is_text else _number_test(kind, text or "nan")

        def matches(message: Any) -> bool:
            if own.key not in (stored := message.context.feature):
                return False
            if is_text:
                return passes(stored[own.key].bytes_list.value)
            return passes(_numbers(stored[own.key], own.codec, own.dtype)[at])

        return matches

    def _payloads(self) -> Payloads:
        """A new one each time, since it keeps each index that it has read."""
        return Payloads(self._folder, self._selection)


def _number_test(kind: Kind, text: str) -> Callable[[Any], bool]:
    if isinstance(kind, Classed):
        folded = [name.casefold() for name in kind.classes]
        if text in kind.classes:
            number = kind.classes.index(text)
        elif (plain := text.strip().casefold()) in folded:
            number = folded.index(plain)
        else:
            hint = suggestion(text, kind.classes)
            raise DatasetError(f"{quoted(kind.name)} has no class {quoted(text)}.{hint}")
        if isinstance(kind, MultiHot):
            return lambda values: bool(values[number])
        return lambda values: number + kind.first_id in values
    if isinstance(kind, Timestamp):
        return filters.time_test(text, kind.unit)
    return filters.number_test(text)


def _numbers(feature: Any, codec: str, dtype: str) -> Any:
    values = filters.values_of(feature)
    return np.frombuffer(values[0], numpy_dtype(dtype)) if codec == "raw" else values


def _may_be_drawn(kind: Kind) -> bool:
    if isinstance(kind, Tensor):
        sizes = itertools.product(*([size] if size else [3, 99] for size in kind.shape[:4]))
        return any(map(is_like_a_picture, sizes))
    return isinstance(kind, Image | Mask)
