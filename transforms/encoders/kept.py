"""Features of Examples that were read from TFRecord files, which keep their keys and values.

Each comes as a list in every record. Only Decide, with all of them in view, can say that it is a
scalar, text or an image; and whatever it says, the stored bytes are the same.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from schemas.dtypes import numpy_dtype
from schemas.errors import listed, quoted, suggestion
from schemas.kinds import Image, Kind, List, Scalar, Tensor

from ..arrow import buffers, spread, to_numpy, valid
from ..batch import Batch
from ..cells.arrays import ARRAY
from ..errors import InvalidInput, Reject, type_flag
from ..images.embedded import embedded_image, may_be_images
from ..job import Job
from ..settings.tfrecords import RawArray
from ..stats.columns import ColumnTally, dtype_of
from ..stats.summary import Span
from .encoder import Encoder, Intake, Profile
from .scalar import ScalarEncoder
from .tensor import TensorEncoder, covering, profile_shapes

_LISTS = {
    "int64": pa.large_list(pa.int64()),
    "float32": pa.large_list(pa.float32()),
    "bytes": pa.large_list(pa.large_binary()),
}
_STORED_AS = {"int64": "int64", "float32": "float32"} | dict.fromkeys(
    ("bytes", "string", "image", "array"), "bytes"
)
_FACTS = pa.struct({"dtype": pa.string(), "shape": pa.list_(pa.int64()), "format": pa.string()})
_CONTROLS = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_LONGEST_IDENTITY = 256  # bytes; a longer value stands for itself by its digest


def kept_encoder(
    name: str, key: str, column: ColumnTally, declared: str | None, job: Job
) -> Encoder:
    """A feature that comes as several types takes the commonest, unless it is declared."""
    settings, schema = job.settings, job.supplied.schema
    saved = (
        schema[stored] if schema and (stored := settings.rename.get(name, name)) in schema else None
    )
    declared = saved.dtype if isinstance(saved, List) and declared == "list" else declared
    layout = settings.raw_arrays.get(name)
    if not layout and isinstance(saved, Tensor) and saved.shape.count(None) < 2:
        layout = RawArray(dtype=saved.dtype, shape=tuple(size or -1 for size in saved.shape))
    wire = _wire(name, column, declared or ("array" if layout else None))
    if (declared == "array") != bool(layout) and declared:
        raise InvalidInput(
            f"{type_flag(name)}{declared}: a raw array needs its dtype and shape, and no other "
            "type.\nLeave out the flag, and give them under raw_arrays in the config file."
        )
    if layout:
        return RawEncoder(name, (key,), layout)
    strata = settings.target if settings.stratify is True else [settings.stratify]
    single = {*settings.fill, *settings.split_at, *strata} & {name, settings.rename.get(name, name)}
    if declared != "image" and (isinstance(saved, Scalar) or (single and not job.supplied.code)):
        return SingleEncoder(name, (key,), declared or ("string" if wire == "bytes" else wire))
    if wire == "bytes":
        return BytesEncoder(name, (key,), wire, declared)
    return ListsEncoder(name, (key,), wire)


def _wire(name: str, column: ColumnTally, asked: str | None) -> str:
    seen = {wire: column.dtypes.get(dtype_of(kind)) for wire, kind in _LISTS.items()}
    wires = Counter({wire: one.count for wire, one in seen.items() if one})
    usual = wires.most_common(1)[0][0] if wires else "bytes"
    wire = _STORED_AS.get(asked) if asked else usual
    if wire is None or (wires and wire not in wires):
        raise InvalidInput(
            f"{quoted(name)} is stored as {usual} and cannot become {asked}: values from TFRecord "
            "files stay as they are.\nLeave out that setting, or change them with --transform."
        )
    return wire


@dataclass(frozen=True)
class SingleEncoder(ScalarEncoder):
    """A feature that the settings need as one value in each record."""

    def admit(self, intake: Intake) -> pa.Array:
        if intake.column(self.columns[0]).type == pa.string():  # absent, or typed after a flag
            return super().admit(intake)
        lists = _lists(intake, self, _STORED_AS[self.dtype])
        lengths = to_numpy(pc.list_value_length(lists).fill_null(1))
        for row in np.flatnonzero(lengths != 1).tolist():
            wrong = f"it has {lengths[row]:,} values, and must have one. Write it so."
            _reject(intake, self, row, Reject("wrong_type", wrong))
        fits = valid(lists) & (lengths == 1)
        if self.dtype == "string":
            fits[_reject_binary(intake, self, lists)] = False
        items = lists.filter(fits).flatten()
        return spread(items.cast(pa.large_string()) if self.dtype == "string" else items, fits)

    def identity(self, values: pa.Array) -> pa.Array:
        return spread(_texts(values.drop_null()), valid(values))


@dataclass(frozen=True)
class ListsEncoder(Encoder):
    """Numbers: a scalar if every record has just one, and otherwise a list."""

    wire: str

    def admit(self, intake: Intake) -> pa.Array:
        return _lists(intake, self, self.wire)

    def identity(self, values: pa.Array) -> pa.Array:
        lists = _lists_in(values)
        return pc.binary_join(_regrouped(lists, _texts(lists.flatten())), "\x1e")

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        low, high = pc.min_max(pc.list_value_length(values)).as_py().values()
        return {
            "length": None if low is None else Span(low, high),
            "scalar": self._scalar(self.wire).profile(values.flatten(), batch),
            "keys": frozenset([*batch.heading.names, *batch.heading.names.values()]),
        }

    def decide(self, profile: Profile, optional: bool, job: Job) -> Kind:
        return self._sized(self.wire, profile, optional, job)

    def encode(self, values: pa.Array, kind: Kind) -> pa.Array:
        return spread(values.flatten(), valid(values)) if isinstance(kind, Scalar) else values

    def _scalar(self, dtype: str) -> ScalarEncoder:
        return ScalarEncoder(self.name, self.columns, dtype, is_target=self.is_target)

    def _sized(self, dtype: str, profile: Profile, optional: bool, job: Job) -> Scalar | List:
        _require_raw_arrays(profile, job)
        span, before = profile.get("length"), job.heritage.kinds.get(self.name)
        length = 1 if span is None else span.low if span.low == span.high > 0 else None
        if isinstance(before, List) and (before.length is None or span is None):
            length = before.length
        if length == 1:
            return self._scalar(dtype).decide(profile.get("scalar", {}), optional, job)
        return List(self.name, dtype, length, optional)


@dataclass(frozen=True)
class BytesEncoder(ListsEncoder):
    """Images if every reader decodes them all alike, text if all are text, and otherwise bytes."""

    declared: str | None

    def admit(self, intake: Intake) -> pa.Array:
        lists = _lists(intake, self, "bytes")
        items, owners = lists.flatten(), to_numpy(pc.list_parent_indices(lists)).tolist()
        facts: dict[int, dict[str, Any]] = {}
        looked_at = self.declared in (None, "image")
        for item in np.flatnonzero(may_be_images(items) & looked_at).tolist():
            try:
                picture = embedded_image(items[item].as_py())
            except Reject as reject:
                remedy = f" To keep it, give {type_flag(self.name)}bytes."
                if reject.reason == "bad_image":  # a sound one that we cannot decode stays bytes
                    _reject(
                        intake, self, owners[item], Reject("bad_image", reject.message + remedy)
                    )
                continue
            if picture and picture.portable:
                facts[owners[item]] = {name: getattr(picture, name) for name in _FACTS.names}
        lengths = to_numpy(pc.list_value_length(lists).fill_null(0))
        facts = {row: one for row, one in facts.items() if lengths[row] == 1}
        if self.declared == "image":
            message = "it is not one JPEG or PNG that every reader decodes alike. Convert it."
            for row in set(np.flatnonzero(valid(lists)).tolist()) - facts.keys():
                _reject(intake, self, row, Reject("unsupported_image", message))
        elif self.declared == "string":
            _reject_binary(intake, self, lists)
        if not looked_at or intake.job.supplied.code:  # the user's function is given the lists
            return lists
        images = pa.array(map(facts.get, range(len(lists))), _FACTS).flatten()
        names = ["lists", *_FACTS.names]
        absent = images[0].is_null() if self.declared else lists.is_null()
        return pa.StructArray.from_arrays([lists, *images], names, mask=absent)

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        lists = _lists_in(values)
        items = lists.flatten()
        is_text = _is_utf8(items) and not _CONTROLS.search(buffers(items)[1].data)
        profile = super().profile(lists, batch) | {"binary": int(not is_text)}
        if pa.types.is_struct(values.type):
            is_image = pc.struct_field(values, "format").is_valid()
            profile["not images"] = is_image.false_count - values.null_count
            facts = pa.StructArray.from_arrays(
                values.flatten()[1:], _FACTS.names, mask=pc.invert(is_image)
            )
            profile["images"] = profile_shapes(facts, batch)
        return profile

    def decide(self, profile: Profile, optional: bool, job: Job) -> Kind:
        before = job.heritage.kinds.get(self.name)
        was_bytes = getattr(before, "dtype", None) == "bytes"
        binary = profile.get("binary") or was_bytes or not profile.get("length")
        dtype = self.declared or ("bytes" if binary else "string")
        kind = self._sized("string" if dtype == "string" else "bytes", profile, optional, job)
        if self.declared == "image" or not (
            self.declared or was_bytes or profile.get("not images")
        ):
            return self._image(profile.get("images", {}), optional, before) or kind
        return kind

    def encode(self, values: pa.Array, kind: Kind) -> pa.Array:
        lists = _lists_in(values)
        if isinstance(kind, Image):
            data = spread(lists.flatten(), valid(lists))
            parts, names = [data, *values.flatten()[1:]], ["data", *_FACTS.names]
            return pa.StructArray.from_arrays(parts, names, mask=values.is_null())
        if kind.fields()[0].dtype == "string":
            items = lists.flatten().cast(pa.large_string())
            lists = _regrouped(lists, items)
        return super().encode(lists, kind)

    def _image(self, found: Profile, optional: bool, before: Kind | None) -> Image | None:
        """Decoders widen grey to colour. Alpha or 16 bits in only some would need re-encoding."""
        if len(found) == 1:
            (((dtype, _), shapes),) = found.items()
            if shapes.low[-1] == shapes.high[-1] or shapes.high[-1] == 3:
                shape = (*shapes.common[:2], shapes.high[-1])
                if isinstance(before, Image):
                    channels = 3 if (shape[-1], before.shape[-1]) == (1, 3) else shape[-1]
                    shape = (*covering(shape, before.shape)[:2], channels)
                return Image(self.name, shape, dtype, optional=optional)
        if found and self.declared:
            raise InvalidInput(
                f"{type_flag(self.name)}image: only some of the images have alpha or 16 bits, and "
                "images from TFRecord files are not converted.\nLeave out the flag."
            )
        return None


@dataclass(frozen=True)
class RawEncoder(TensorEncoder):
    """Bytes whose dtype and shape the user has stated."""

    reads_files = False

    layout: RawArray

    def admit(self, intake: Intake) -> pa.Array:
        names = {name: key for key, name in intake.batch.heading.names.items()}
        sizes = {
            axis: _integers(intake.column(names.get(axis, axis)))
            for axis in self.layout.shape
            if isinstance(axis, str)
        }
        arrays: list[dict[str, Any] | None] = [None] * len(intake.batch)
        for row, values in enumerate(_lists(intake, self, "bytes").to_pylist()):
            try:
                if values is not None:
                    shape = self._shape(values, {axis: sizes[axis][row] for axis in sizes})
                    arrays[row] = {"data": values[0], "dtype": self.layout.dtype, "shape": shape}
            except Reject as reject:
                _reject(intake, self, row, reject)
        return pa.array(arrays, ARRAY)

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        keys = frozenset([*batch.heading.names, *batch.heading.names.values()])
        return {"shapes": super().profile(values, batch), "keys": keys}

    def decide(self, profile: Profile, optional: bool, job: Job) -> Tensor:
        _require_raw_arrays(profile, job)
        kind = super().decide(profile.get("shapes", {}), optional, job)
        return replace(kind, dtype=self.layout.dtype, own_key=True)

    def _shape(self, values: list[bytes], sizes: dict[str, list[int] | None]) -> list[int]:
        dtype, remedy = self.layout.dtype, "Check raw_arrays in the config file."
        if len(values) != 1:
            raise Reject("bad_array", f"it has {len(values)} values, and not one array. {remedy}")
        for axis, given in sizes.items():
            if not given or min(given) < 0:
                raise Reject("bad_array", f"{quoted(axis)} beside it gives no size. {remedy}")
        shape: list[int] = []
        for size in self.layout.shape:
            shape += [size] if isinstance(size, int) else sizes[size] or []
        known = abs(math.prod(shape)) * numpy_dtype(dtype).itemsize
        rest = len(values[0]) // max(1, known) if -1 in shape else 1
        if known * rest != len(values[0]):
            needs = f"{'a multiple of ' * (-1 in shape)}{known:,}"
            found = f"it has {len(values[0]):,} bytes, and {dtype} {shape} needs {needs}."
            raise Reject("bad_array", f"{found} {remedy}")
        if dtype == "bool" and max(values[0], default=0) > 1:
            raise Reject("bad_array", f"it has bytes other than 0 and 1, so is not bool. {remedy}")
        return [rest if size == -1 else size for size in shape]


def _require_raw_arrays(profile: Profile, job: Job) -> None:
    """A misspelt name has no encoder of its own to say so."""
    keys = sorted(profile.get("keys", ()))
    for name in job.settings.raw_arrays:
        if keys and name not in keys:
            raise InvalidInput(
                f"raw_arrays: the files have no feature {quoted(name)}.{suggestion(name, keys)}\n"
                f"Use one of: {listed(keys)}."
            )


def _lists(intake: Intake, encoder: Encoder, wire: str) -> pa.Array:
    """The column, whose records are rejects if it is of another type."""
    column = intake.column(encoder.columns[0])
    if column.type == _LISTS[wire]:
        return column
    found = next((name for name, kind in _LISTS.items() if kind == column.type), column.type)
    wrong = Reject("wrong_type", f"it is {found} here and {wire} elsewhere. Write it as one type.")
    for row in np.flatnonzero(valid(column)).tolist():
        _reject(intake, encoder, row, wrong)
    return pa.nulls(len(column), _LISTS[wire])


def _reject(intake: Intake, encoder: Encoder, row: int, reject: Reject) -> None:
    message = f"feature {quoted(encoder.name)}: {reject.message}"
    intake.reject(row, encoder.columns[0], Reject(reject.reason, message))


def _integers(column: pa.Array) -> list[list[int] | None]:
    return list(column.to_pylist()) if column.type == _LISTS["int64"] else [None] * len(column)


def _is_utf8(items: pa.Array) -> bool:
    try:
        items.cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


def _reject_binary(intake: Intake, encoder: Encoder, lists: pa.Array) -> list[int]:
    """Rejects the records whose values are not UTF-8, and returns their rows."""
    if _is_utf8(items := lists.flatten()):
        return []
    owners = to_numpy(pc.list_parent_indices(lists)).tolist()
    rows = [row for item, row in enumerate(owners) if not _is_utf8(items[item : item + 1])]
    wrong = Reject("wrong_type", f"it is not UTF-8. Give {type_flag(encoder.name)}bytes.")
    for row in rows:
        _reject(intake, encoder, row, wrong)
    return rows


def _lists_in(values: pa.Array) -> pa.Array:
    return pc.struct_field(values, "lists") if pa.types.is_struct(values.type) else values


def _texts(items: pa.Array) -> pa.Array:
    """What stands for each item in a split's hash."""
    if pa.types.is_primitive(items.type):
        return items.cast(pa.string())
    texts = (
        xxhash.xxh3_128_hexdigest(item)
        if len(item) > _LONGEST_IDENTITY
        else item.decode(errors="backslashreplace")
        for item in to_numpy(items.cast(pa.large_binary()))
    )
    return pa.array(texts, pa.string())


def _regrouped(lists: pa.Array, items: pa.Array) -> pa.Array:
    """Lists of the same lengths, with other items."""
    ends = np.append(0, np.cumsum(to_numpy(pc.list_value_length(lists).fill_null(0))))
    return pa.LargeListArray.from_arrays(ends, items, mask=lists.is_null())
