"""Anyone's TFRecord files, as one run of records. They have no index, so places are remembered."""

import bisect
import contextlib
import io
import itertools
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from schemas import DatasetError, foreign
from schemas.drawing.glance import Glance, objects_text
from schemas.drawing.pictures import Stored, is_like_a_picture, objects_in, trouble_with_objects
from schemas.dtypes import numpy_dtype
from schemas.errors import quoted
from schemas.example import TensorProto, parse_foreign

from ..commands.progress import Silent
from ..diagnosis.contents import content_of
from ..diagnosis.examine import File, examine
from ..diagnosis.features import Feature, axes_text, features_of
from ..report.text import size_text
from . import filters
from .records import Cell, Numbered, Records, Step

_SAMPLE = 100  # records, from which the features are learnt
_MARK_BYTES = 4 << 20  # between remembered places; so 1 TB takes some 30 MB
_LABEL = re.compile(r"(?i)(^|[/_])(labels?|class|class/(text|label)|target|y)$")
_MASK = re.compile(r"(?i)mask|segmentation")


class _Mark(NamedTuple):
    number: int
    file: int
    offset: int
    place: int  # the record's number in its file


class ForeignRecords(Records):
    def __init__(self, files: Sequence[File]) -> None:
        super().__init__()
        self._files, self._marks, self.count = files, [_Mark(0, 0, 0, 0)], None
        self._before = [0, *itertools.accumulate(file.size for file in files)]
        self._share = 0.0
        found = examine(files, _SAMPLE, Silent())
        if not found.records:
            raise DatasetError(
                f"{files[0].name} has no record that can be read. `shardsmith doctor` says why."
            )
        self.skips = math.inf if found.files[0].compression != "none" else 0
        known = features_of(found)
        self.features = list(dict.fromkeys(feature.key for feature in known))
        self._raw = {x.key: guess for x in known if x.holds == "raw" and (guess := _as_pixels(x))}
        self.notes = tuple(
            f"{quoted(key)} is raw bytes, and is drawn as {dtype} {axes_text(shape)}. That is a "
            "guess; `shardsmith doctor` gives others."
            for key, (dtype, shape) in self._raw.items()
        )
        self.has_pictures = bool(self._raw) or any(
            one.holds == "image" or any(is_like_a_picture(x.shape) for x in one.contents)
            for one in known
        )

    def open(self, start: int, needed: int | None) -> Iterator[Numbered]:
        mark = self._mark_before(start)
        number = mark.number
        for index in range(mark.file, len(self._files)):
            if index > mark.file:
                self._remember(mark := _Mark(number, index, 0, 0))
            with self._files[index].location.open() as stream:
                compression, last = foreign.compression_of(stream), mark.offset
                blocks = foreign.Blocks(stream, compression, mark.offset)
                for place, (offset, payload) in enumerate(
                    foreign.salvage(blocks, mark.offset), mark.place
                ):
                    if compression == "none" and offset - last >= _MARK_BYTES:
                        self._remember(_Mark(number, index, last := offset, place))
                    if number >= start:
                        self._share = (self._before[index] + blocks.position) / self._before[-1]
                        yield number, payload
                    number += 1
        self.count = number

    def share_before(self, number: int) -> float:
        return self._share

    def origin(self, number: int) -> str:
        mark = self._mark_before(number)
        return f"{self._files[mark.file].name}, record {mark.place + number - mark.number}"

    def find_source(self, text: str, start: int, most: int, deadline: float) -> Step:
        (part, wanted), found = filters.source_and_line(text), list[int]()
        with contextlib.closing(self.read(start)) as rest:
            for number, _ in rest:
                mark = self._mark_before(number)
                place = mark.place + number - mark.number
                if filters.is_source(self._files[mark.file].name, part, wanted) and wanted in (
                    None,
                    place,
                ):
                    found.append(number)
                if len(found) == most or time.monotonic() > deadline:
                    return Step(found, number + 1, self._share)
        return Step(found, start, 1, True)

    def glance(self, payload: bytes) -> Glance:
        if (message := parse_foreign(payload)) is None:
            return Glance("not an Example")
        stored, pictures, masks = message.context.feature, dict[str, Stored](), dict[str, Stored]()
        for key in sorted(stored):
            values = stored[key].bytes_list.value
            if (
                values
                and "/object/" not in key
                and (found := self._picture(key, values[0], stored)) is not None
            ):
                (masks if _MASK.search(key) else pictures)[key] = found
        objects, problem = objects_in(stored), trouble_with_objects(stored)
        labels = (_text(stored[key]) for key in sorted(stored, reverse=True) if _LABEL.search(key))
        label = objects_text(objects) if objects else ", ".join(labels)
        return Glance(label, pictures, masks, [] if problem else objects, problem)

    def cells(self, payload: bytes, most: int | None = None) -> dict[str, Cell]:
        if (message := parse_foreign(payload)) is None:
            return {"": Cell(_bytes_text(payload), "not an Example")}
        stored, lists = message.context.feature, message.feature_lists.feature_list
        cells, items = {}, filters.FEW_ITEMS if most else filters.ALL_ITEMS
        for key in [*dict.fromkeys([*self.features, *sorted(stored), *sorted(lists)])][:most]:
            parts = []
            if key in stored and (count := len(filters.values_of(stored[key]))):
                kind = stored[key].WhichOneof("kind").removesuffix("_list")
                parts.append((_text(stored[key], items), f"{kind} [{count}]"))
            if key in lists:
                steps = lists[key].feature
                text = "; ".join(map(_text, steps[:items])) + ("; …" if len(steps) > items else "")
                parts.append((text, f"{len(steps):,} steps"))
            if parts:
                text, what = (" | ".join(own) for own in zip(*parts, strict=True))
                cells[key] = Cell(text, what, self.sound(payload, key, stored) is not None)
            else:
                cells[key] = Cell("empty" if key in stored else "missing", is_missing=True)
        return cells

    def sound(self, payload: bytes, feature: str, stored: Any = None) -> bytes | None:
        if stored is None:
            stored = message.context.feature if (message := parse_foreign(payload)) else {}
        values = stored[feature].bytes_list.value if feature in stored else ()
        return bytes(values[0]) if values and _is_wav(values[0]) else None

    def matcher(self, feature: str, text: str) -> Callable[[Any], bool]:
        has_text, has_number = filters.text_test(text), None
        with contextlib.suppress(DatasetError):  # then no number passes
            has_number = filters.number_test(text)

        def passes(values: Any) -> bool:
            is_number = isinstance(values, np.ndarray)
            return bool(has_number and has_number(values)) if is_number else has_text(values)

        def matches(message: Any) -> bool:
            stored, lists = message.context.feature, message.feature_lists.feature_list
            own = [stored[feature]] if feature in stored else []
            own += lists[feature].feature if feature in lists else []
            each = [values for values in map(filters.values_of, own) if len(values)]
            return any(map(passes, each)) if text else not each

        return matches

    def _picture(self, key: str, data: bytes, stored: Any) -> Stored | None:
        content = content_of(data)
        if content.sort in ("image", "broken image"):
            return data
        try:
            if key in self._raw:
                dtype, axes = self._raw[key]
                sizes = (stored[x].int64_list.value if isinstance(x, str) else [x] for x in axes)
                pixels = np.frombuffer(data, numpy_dtype(dtype)).reshape([*itertools.chain(*sizes)])
            elif content.sort == "tensor" and content.dtype != "string":
                values = TensorProto.FromString(data).tensor_content
                pixels = np.frombuffer(values, numpy_dtype(content.dtype)).reshape(content.shape)
            elif content.sort == "npy":
                pixels = np.load(io.BytesIO(data), allow_pickle=False)
            else:
                return None
        except ValueError:  # this record is unlike those that the guess came from
            return None
        return pixels if is_like_a_picture(pixels.shape) else None

    def _mark_before(self, number: int) -> _Mark:
        return self._marks[bisect.bisect_right(self._marks, number, key=lambda x: x.number) - 1]

    def _remember(self, mark: _Mark) -> None:
        with self._lock:
            if mark > self._marks[-1]:
                self._marks.append(mark)


def _as_pixels(feature: Feature) -> tuple[str, tuple[int | str, ...]] | None:
    """The doctor's best guess of a raw array, if that has rows."""
    best = feature.raw.guesses[0]
    return (
        (best.dtype, best.shape) if len(best.shape) > 1 or isinstance(best.shape[0], str) else None
    )


def _is_wav(data: bytes) -> bool:
    return data.startswith(b"RIFF") and data[8:12] == b"WAVE"


def _text(feature: Any, items: int = filters.FEW_ITEMS) -> str:
    values = filters.values_of(feature)
    shown = map(str if isinstance(values, np.ndarray) else _bytes_text, values[:items])
    return ", ".join(shown) + (", …" if len(values) > items else "")


def _bytes_text(data: bytes) -> str:
    content = content_of(data)
    if content.sort in ("text", "empty"):
        return data.decode()
    what = "WAV" if _is_wav(data) else content.format.upper() or content.sort
    shape = f" {content.dtype} {list(content.shape)}" if content.dtype else ""
    return f"{what}{shape}, {size_text(len(data))}"
