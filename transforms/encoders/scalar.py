"""Numbers, bools, text and bytes."""

from dataclasses import dataclass

import pyarrow as pa

from schemas.kinds import Scalar

from ..batch import Batch
from ..cells.forms import Spelling
from ..cells.values import convert
from ..errors import Reject, type_flag
from ..job import Job
from ..stats.columns import dtype_of
from ..stats.features import Frequencies
from .encoder import Encoder, Intake, Profile

NOUNS = {
    "int64": "an integer",
    "float32": "a float32 number",
    "float64": "a number",
    "bool": "true or false",
}
MAX_CLASSES = 100_000  # past this, an integer target is a quantity


@dataclass(frozen=True)
class ScalarEncoder(Encoder):
    dtype: str
    declared: bool = False  # so the user needs no note about lost digits

    def admit(self, intake: Intake) -> pa.Array:
        return read_scalars(
            intake, self.columns[0], self.dtype, None if self.declared else self.name
        )

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        if self.is_target and pa.types.is_integer(values.type):
            return {"values": Frequencies.of(values.drop_null(), MAX_CLASSES)}
        return {}

    def decide(self, profile: Profile, optional: bool, job: Job) -> Scalar:
        found = (profile["values"].counts if profile else None) or {}
        before = job.heritage.kinds.get(self.name)
        known = before.num_classes or 0 if isinstance(before, Scalar) and found else 0
        classes = {*found, *range(known)}  # a class that has vanished still counts
        dense = classes and min(classes) == 0 and max(classes) == len(classes) - 1
        return Scalar(self.name, self.dtype, optional, len(classes) if dense else None)


def read_scalars(intake: Intake, key: str, dtype: str, noted_as: str | None) -> pa.Array:
    """A column as values of `dtype`. Lost digits are noted under the feature `noted_as`."""
    cells, spelling = intake.column(key), intake.batch.heading.spelling
    if dtype in ("string", "bytes"):
        as_text = cells if pa.types.is_large_binary(cells.type) else cells.cast(pa.large_string())
        return as_text.cast(pa.large_string() if dtype == "string" else pa.large_binary())
    if key not in intake.batch.columns:
        return pa.nulls(len(cells), dtype)
    if cells.type != pa.string():
        if dtype_of(cells.type) == dtype:
            return cells
        if pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type):
            cells = cells.cast(pa.float64())  # prints every digit that the value has
        cells, spelling = cells.cast(pa.string()), Spelling()
    converted = convert(cells, dtype, spelling)
    flag = type_flag(intake.batch.heading.names[key])
    remedy = f"Fix the cell, or read the column as text with {flag}string."
    intake.reject_where(
        converted.unfit,
        key,
        lambda cell: Reject("wrong_type", f"{cell} is not {NOUNS[dtype]}. {remedy}"),
    )
    if converted.rounded is not None and noted_as:
        code = "precision_lost" if dtype == "float32" else "integer_rounded"
        intake.note(code, noted_as, converted.rounded, 0, cells[converted.rounded].as_py())
    return converted.values
