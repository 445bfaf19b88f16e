"""What images and masks have in common."""

import abc
import functools
import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from ..core.errors import Reject
from ..core.findings import FindingType
from ..media.lazy import LazyImage
from ..media.picture import Picture
from ..parsing.arrays import ARRAY, to_array
from ..parsing.paths import fetch_file
from .encoder import Encoder, Intake
from .tensor import shape_misfits


@dataclass(frozen=True)
class PictureEncoder(Encoder):
    """Its values have a `digest` of the file or the pixels that they came from."""

    reads_files = True

    @abc.abstractmethod
    def decode(self, data: bytes) -> Picture:
        """A file's pixels at full size."""

    def identity(self, values: pa.Array) -> pa.Array:
        return pc.struct_field(values, "digest").cast(pa.string())

    def arguments(self, intake: Intake, came_typed: bool) -> list[Any]:
        column = intake.column(self.columns[0])

        def read(row: int) -> bytes:
            value = column[row].as_py()
            if isinstance(value, str):
                base = intake.batch.base(row, self.columns[0])
                fetched = fetch_file(value, base, intake.folder, None)
                intake.followed += fetched.tried
                value = fetched.content
            if isinstance(value, Reject):
                raise value.as_sentence()
            if column.type == ARRAY:
                np.save(file := io.BytesIO(), to_array(value))
                value = file.getvalue()
            return bytes(value)

        def note(row: int, what: FindingType, count: int, detail: str) -> None:
            intake.note(what, self.name, row, count, detail)

        return [
            LazyImage(functools.partial(read, row), self.decode, functools.partial(note, row))
            if is_present
            else None
            for row, is_present in enumerate(column.is_valid().to_pylist())
        ]

    def digests(self, intake: Intake) -> pa.Array:
        """Values that have only what `identity` needs. No record is decoded, or rejected."""
        aside = Intake(intake.batch, intake.folder, followed=intake.followed)
        found = aside.load(self.columns[0], lambda _, value: {"digest": digest_of(value)})
        return pa.array(found, pa.struct({"digest": pa.uint64()}))


def digest_of(value: bytes | dict[str, Any]) -> int:
    return xxhash.xxh3_64_intdigest(value if isinstance(value, bytes) else value["data"])


def picture_misfits(values: pa.Array, kind: Any, widest: str) -> dict[int, str]:
    """Finds pictures that do not fit a saved kind. Any can become colour, or the dtype `widest`."""

    def stored(dtype: str, shape: list[int]) -> tuple[str, list[int]]:
        channels = 3 if kind.shape[-1] == 3 else shape[-1]
        return widest if kind.dtype == widest else dtype, [*shape[:2], channels]

    return shape_misfits(values, kind, stored)
