"""Turns surveyed rows into the dicts that the user's function is called with."""

import functools
import io
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from ..core.errors import Reject
from ..core.findings import Finding, FindingType
from ..features import (
    Encoder,
    ImageEncoder,
    Intake,
    LabelEncoder,
    MaskEncoder,
    ScalarEncoder,
    TimeEncoder,
)
from ..features.encoder import by_need
from ..inference.choose import ColumnOptions, choose_encoder
from ..inference.decimal_marks import check_decimal_marks
from ..inference.hashed_columns import by_content
from ..inference.infer import InferredSchema, require_records
from ..job.job import Job
from ..media.lazy import LazyImage
from ..parsing.arrays import ARRAY, to_array
from ..parsing.paths import fetch_file
from ..stats.account import Account
from ..stats.columns import dtype_of
from .survey import Census, FunctionInput

# These say what the input is. Any other --type is about what the function returns, unless it
# returns no such column.
_INPUT_TYPES = ("string", "bytes", "image", "mask", "array")


@dataclass(frozen=True)
class InputSchema:
    """How the function's input is to be read."""

    inferred: InferredSchema
    typed: frozenset[str]  # the columns whose NumPy dtype is to be kept
    given: FunctionInput
    undecided: frozenset[str]  # the keys of those with a --type that may be for either side


def read_input(census: Census, consumed: Container[str], job: Job) -> InputSchema:
    """`consumed` are the keys of the columns that the function is known not to return."""
    require_records(census.account)
    settings, inherited = job.settings, job.inherited.input_types
    declared = {name.casefold(): kind for name, kind in settings.type.items()}
    old_names = {new: old for old, new in settings.rename.items()}
    targets = {
        one.casefold() for name in settings.target for one in (name, old_names.get(name, name))
    }
    encoders: list[Encoder] = []
    findings: list[Finding] = []
    columns, types, undecided = census.in_order(), {}, set()
    for key, column in columns.items():
        kind = declared.get(key.casefold())
        applies = kind in _INPUT_TYPES or key in consumed
        options = ColumnOptions(kind if applies else None, needs_numbers=inherited is None)
        chosen = choose_encoder(key, column, options, (inherited or {}).get(key), job)
        if chosen.inheritable:
            types[key] = chosen.inheritable
        if not applies and kind not in (None, "drop", "class", chosen.inheritable):
            undecided.add(key)
        encoder, is_target = chosen.encoder, bool(column.roles & {"label", "target"})
        if isinstance(encoder, LabelEncoder):
            encoder = ScalarEncoder(encoder.name, encoder.columns, "string")
        elif getattr(encoder, "dtype", None) == "float32" and not column.dtypes:
            encoder = replace(encoder, dtype="float64")  # type: ignore[call-arg]
        encoders.append(replace(encoder, is_target=key.casefold() in targets or is_target))
        findings += chosen.findings
    findings += check_decimal_marks(columns, encoders, census.account, job)
    dropped = [key for key in columns if declared.get(key.casefold()) == "drop"]
    hashing = by_content(columns, encoders, census.rows, dropped, job)
    account = census.account + Account(findings=tuple(findings))
    return InputSchema(
        inferred=InferredSchema(account, tuple(encoders), cased=census.cased, hashing=hashing),
        typed=frozenset(key for key, column in columns.items() if column.dtypes),
        given=FunctionInput(frozenset(map(str.casefold, columns)), types, hashing),
        undecided=frozenset(undecided),
    )


def arguments(intake: Intake, known: InputSchema) -> list[dict[str, Any]]:
    """A dict for each row, with every column. Some rows become rejects of `intake`."""
    columns = {}
    for encoder in by_need(known.inferred.encoders):
        if isinstance(encoder, ImageEncoder | MaskEncoder):
            columns[encoder.name] = _images(intake, encoder)
            continue
        intake.values[encoder.name] = values = encoder.admit(intake)
        if isinstance(encoder, TimeEncoder):
            values = values.cast(pa.timestamp(encoder.unit)).cast(pa.timestamp("us"), safe=False)
        columns[encoder.name] = _python(values, encoder.columns[0] in known.typed)
    names = [encoder.name for encoder in known.inferred.encoders]
    rows = zip(*(columns[name] for name in names), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows] or [{}] * len(intake.batch)


def image_identities(intake: Intake, known: InputSchema) -> None:
    """Puts where the split's hash looks for them the digests of the images' files."""
    for encoder in known.inferred.encoders:
        if isinstance(encoder, ImageEncoder | MaskEncoder):
            aside = Intake(intake.batch, intake.job, followed=intake.followed)  # it rejects nothing
            found = aside.load(encoder.columns[0], _identity)
            intake.values[encoder.name] = pa.array(found, pa.struct({"digest": pa.uint64()}))


def _identity(_: int, value: bytes | dict[str, Any]) -> dict[str, int]:
    return {
        "digest": xxhash.xxh3_64_intdigest(value if isinstance(value, bytes) else value["data"])
    }


def _python(values: pa.Array, typed: bool) -> list[Any]:
    plain: list[Any] = values.to_pylist()
    if pa.types.is_struct(values.type):
        return [value and to_array(value).copy() for value in plain]
    item = getattr(values.type, "value_type", values.type)
    if not typed or not (pa.types.is_integer(item) or pa.types.is_floating(item)):
        return plain
    return [v if v is None else np.array(v, dtype_of(item))[()] for v in plain]


def _images(intake: Intake, encoder: Encoder) -> list[LazyImage | None]:
    column = intake.column(encoder.columns[0])

    def read(row: int) -> bytes:
        value = column[row].as_py()
        if isinstance(value, str):
            fetched = fetch_file(value, intake.batch.base(row), intake.job.folder, None)
            intake.followed += fetched.tried
            value = fetched.content
        if isinstance(value, Reject):
            raise value.as_sentence()
        if column.type == ARRAY:
            np.save(file := io.BytesIO(), to_array(value))
            value = file.getvalue()
        return bytes(value)

    def note(row: int, code: FindingType, count: int, detail: str) -> None:
        intake.note(code, encoder.name, row, count, detail)

    is_mask = isinstance(encoder, MaskEncoder)
    present = column.is_valid().to_pylist()
    return [
        LazyImage(functools.partial(read, row), is_mask, functools.partial(note, row))
        if present[row]
        else None
        for row in range(len(column))
    ]
