"""Numbers, bools, text and bytes."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted
from schemas.kinds import Scalar

from ..core.arrow import to_numpy
from ..core.batch import Batch, Spelling
from ..core.errors import Reject, type_flag
from ..core.findings import FindingType
from ..core.summary import Seen
from ..parsing.values import Converted, convert
from ..settings.features import ImageSettings
from ..stats.columns import ColumnTally, dtype_of
from ..stats.features import Frequencies
from ..stats.measure import Measurer
from .encoder import Encoder, Intake, Previous, Profile
from .feature_type import ColumnOptions, FeatureType, InferredType, TypedColumn
from .file_bytes import FileEncoder

KEPT_AS_TEXT = FindingType("kept_as_text", "warning")
PRECISION_LOST = FindingType(
    "precision_lost",
    "note",
    "float32 rounds some values, such as {text} at {place}. To keep them, give {flag}float64.",
)
INTEGER_ROUNDED = FindingType(
    "integer_rounded",
    "warning",
    "float64 rounds some integers, such as {text} at {place}. To keep them, give {flag}string.",
)

NOUNS = {
    "int64": "an integer",
    "float32": "a float32 number",
    "float64": "a number",
    "bool": "true or false",
    "string": "UTF-8 text",
}
_TEXT_TYPES = {"string": pa.large_string(), "bytes": pa.large_binary()}
_MARK = re.compile(r"(?i)[^\w\s]{1,20}|_+|xx+|missing|unknown|n[./]?[ad]\.?|nil|#[a-z/0]+[!?]?")
_MOST_REJECTED = 0.1  # we advise nobody to throw away a greater share of their rows
MAX_CLASSES = 100_000  # past this, an integer target is a quantity


@dataclass(frozen=True)
class ScalarEncoder(Encoder):
    dtype: str
    declared: bool = False  # so the user needs no note about lost digits

    @property
    def is_ordered(self) -> bool:
        return self.dtype not in ("string", "bytes", "bool")

    def admit(self, intake: Intake) -> pa.Array:
        return read_scalars(
            intake, self.columns[0], self.dtype, None if self.declared else self.name
        )

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        if self.is_target and pa.types.is_integer(values.type):
            return {"values": Frequencies.of(values.drop_null(), MAX_CLASSES)}
        return {}

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Scalar:
        found = (profile["values"].counts if profile else None) or {}
        before = previous.kind
        known = before.num_classes or 0 if isinstance(before, Scalar) and found else 0
        classes = {*found, *range(known)}  # a class that has vanished still counts
        dense = classes and min(classes) == 0 and max(classes) == len(classes) - 1
        return Scalar(self.name, self.dtype, optional, len(classes) if dense else None)


class ScalarType(FeatureType):
    kinds = (Scalar,)
    takes_lists = True

    def encoder(self, column: TypedColumn) -> Encoder:
        if column.type.type == "file":
            return FileEncoder(column.tally.name, (column.key,))
        return ScalarEncoder(column.tally.name, (column.key,), column.type.type, column.is_declared)

    def options_for(self, kind: Scalar, own: ColumnOptions, images: ImageSettings) -> ColumnOptions:
        return ColumnOptions("file" if (kind.dtype, own.type) == ("bytes", "file") else kind.dtype)

    def misfits(self, values: pa.Array, kind: Scalar) -> Mapping[int, str]:
        if not kind.num_classes:
            return {}
        ids = to_numpy(values)
        unfit = np.flatnonzero((ids < 0) | (ids >= kind.num_classes))
        return {row: str(ids[row]) for row in unfit.tolist()}

    def measure(self, measurer: Measurer, values: pa.Array, kind: Scalar) -> None:
        if kind.num_classes:
            measurer.classes(values, kind)
        else:
            measurer.scalars(values)


def read_scalars(intake: Intake, key: str, dtype: str, noted_as: str | None) -> pa.Array:
    """A column as values of `dtype`. Lost digits are noted under the feature `noted_as`."""
    cells = intake.column(key)
    if key not in intake.batch.columns:
        return pa.nulls(len(cells), _TEXT_TYPES.get(dtype, dtype))
    converted = as_dtype(cells, dtype, intake.spelling(key), intake.batch.parsed.get(key))
    flag = type_flag(intake.batch.heading.names[key])
    remedy = f"Fix the cell, or read the column as text with {flag}string."
    remedy = f"Keep the column as it is with {flag}bytes." if dtype == "string" else remedy
    noun = NOUNS.get(dtype, dtype)

    def reject(cell: str) -> Reject:
        return Reject("wrong_type", f"{cell} is not {noun}. {null_remedy(cell[1:-1])}{remedy}")

    intake.reject_where(converted.unfit, key, reject)
    if converted.rounded is not None and noted_as:
        cell = str(cells[converted.rounded].as_py())
        intake.note(rounding_code(dtype), noted_as, converted.rounded, 0, cell, key)
    return converted.values


def rounding_code(dtype: str) -> FindingType:
    return PRECISION_LOST if dtype == "float32" else INTEGER_ROUNDED


def as_dtype(
    values: pa.Array, dtype: str, spelling: Spelling, parsed: pa.Array | None = None
) -> Converted:
    """Cells, or values that came typed. Those change type only by way of their exact spelling."""
    fits = np.zeros(len(values), bool)
    if dtype_of(values.type) == dtype and values.type != pa.string():
        return Converted(values, fits)
    if dtype == "string" and pa.types.is_large_binary(values.type):
        found = values.to_pylist()
        unfit = np.array(
            [bool(v) and v.decode(errors="replace").encode() != v for v in found], bool
        )
        return Converted(pc.if_else(unfit, None, values).cast(pa.large_string()), unfit)
    if dtype in _TEXT_TYPES:
        return Converted(values.cast(pa.large_string()).cast(_TEXT_TYPES[dtype]), fits)
    if values.type == pa.string():
        return convert(values, dtype, spelling, parsed)
    if pa.types.is_floating(values.type) or pa.types.is_boolean(values.type):
        values = values.cast(pa.float64())  # prints every digit that the value has
    elif pa.types.is_temporal(values.type):
        values = values.cast(pa.int64())
    return convert(values.cast(pa.string()), dtype, Spelling())


def kept_as_text(column: ColumnTally, sort: str, odd: Seen, wanted: str) -> InferredType:
    """The type of a column of which most cells, but too few, are of this sort."""
    message = (
        f"The column is text, because not all of it is {sort}s of one regular sort; see "
        f"{quoted(odd.text)} at {odd.place}. {text_remedy(column, odd, wanted)}"
    )
    return InferredType("string", finding=KEPT_AS_TEXT(column.name, message))


def text_remedy(column: ColumnTally, odd: Seen, wanted: str) -> str:
    """What to do about the odd cells that keep a column from being of the type `wanted`."""
    flag, share = type_flag(column.name), odd.count / column.rows
    remedy = f"{null_remedy(odd.text)}If text is right, give {flag}string. If not, fix them"
    if share > _MOST_REJECTED and odd.count > 1:
        return f"{remedy}."
    # The build would be refused for them, unless it is told that they may go.
    allowed = "" if odd.count <= max(1, column.rows // 100) else f" --max_rejects {_MOST_REJECTED}"
    return f"{remedy}, or reject their rows with {flag}{wanted}{allowed}."


def null_remedy(cell: str) -> str:
    """A sentence that names --null, if the cell is like a mark for a missing value; or ""."""
    if not (_MARK.fullmatch(cell) and cell.isprintable()):
        return ""
    return f"If it marks a missing value, give --null={shlex.quote(cell)} to say so. "
