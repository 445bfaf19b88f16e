"""Turns surveyed rows into the dicts that the user's function is called with."""

import functools
import io
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from ..cells.arrays import ARRAY, to_array
from ..cells.paths import fetch_file
from ..choose import Wishes, choose_encoder
from ..encoders import (
    Encoder,
    ImageEncoder,
    Intake,
    LabelEncoder,
    MaskEncoder,
    ScalarEncoder,
    TimeEncoder,
)
from ..encoders.encoder import by_need
from ..errors import Reject
from ..findings import Finding
from ..infer import Reading, require_records
from ..job import Job
from ..stats.account import Account
from ..survey import Census
from .lazy import LazyImage

# These say what the input is. Any other --type is about what the function returns.
_INPUT_TYPES = ("string", "bytes", "image", "mask", "array")


@dataclass(frozen=True)
class InputReading:
    """How the function's input is to be read."""

    reading: Reading
    typed: frozenset[str]  # the columns whose NumPy dtype is to be kept


def infer_input(census: Census, job: Job) -> InputReading:
    require_records(census.account)
    settings = job.settings
    declared = {n.casefold(): kind for n, kind in settings.type.items() if kind in _INPUT_TYPES}
    targets = {name.casefold() for name in settings.target}
    encoders: list[Encoder] = []
    findings: list[Finding] = []
    columns = census.in_order()
    for key, column in columns.items():
        chosen = choose_encoder(key, column, Wishes(declared.get(key.casefold())), None, job)
        encoder, is_target = chosen.encoder, bool(column.roles & {"label", "target"})
        if isinstance(encoder, LabelEncoder):
            encoder = ScalarEncoder(encoder.name, encoder.columns, "string")
        elif getattr(encoder, "dtype", None) == "float32" and not column.dtypes:
            encoder = replace(encoder, dtype="float64")  # type: ignore[call-arg]
        encoders.append(replace(encoder, is_target=key.casefold() in targets or is_target))
        findings += chosen.findings
    account = census.account + Account(findings=tuple(findings))
    typed = frozenset(key for key, column in columns.items() if column.dtypes)
    return InputReading(Reading(account, tuple(encoders)), typed)


def arguments(intake: Intake, known: InputReading) -> list[dict[str, Any]]:
    """A dict for each row, with every column. Some rows become rejects of `intake`."""
    columns = {}
    for encoder in by_need(known.reading.encoders):
        if isinstance(encoder, ImageEncoder | MaskEncoder):
            columns[encoder.name] = _images(intake, encoder)
            continue
        intake.values[encoder.name] = values = encoder.admit(intake)
        if isinstance(encoder, TimeEncoder):
            values = values.cast(pa.timestamp(encoder.unit)).cast(pa.timestamp("us"), safe=False)
        columns[encoder.name] = _python(values, encoder.columns[0] in known.typed)
    names = [encoder.name for encoder in known.reading.encoders]
    rows = zip(*(columns[name] for name in names), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows] or [{}] * len(intake.batch)


def image_identities(intake: Intake, known: InputReading) -> None:
    """Puts where the split's hash looks for them the digests of the images' files."""
    for encoder in known.reading.encoders:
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
    return [v if v is None else np.array(v, item.to_pandas_dtype())[()] for v in plain]


def _images(intake: Intake, encoder: Encoder) -> list[LazyImage | None]:
    column = intake.column(encoder.columns[0])

    def read(row: int) -> bytes:
        value = column[row].as_py()
        if isinstance(value, str):
            fetched = fetch_file(value, intake.batch.base(row), intake.job, None)
            intake.followed += fetched.tried
            value = fetched.content
        if isinstance(value, Reject):
            raise value.as_sentence()
        if column.type == ARRAY:
            np.save(file := io.BytesIO(), to_array(value))
            value = file.getvalue()
        return bytes(value)

    is_mask = isinstance(encoder, MaskEncoder)
    present = column.is_valid().to_pylist()
    return [
        LazyImage(functools.partial(read, row), is_mask) if present[row] else None
        for row in range(len(column))
    ]
