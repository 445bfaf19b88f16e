"""Features of byte strings that the user has declared as raw arrays."""

import math
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from schemas.dtypes import numpy_dtype
from schemas.errors import quoted
from schemas.kinds import Tensor

from ...core.errors import Reject
from ...parsing.arrays import ARRAY
from ...settings.features import RawArray
from ..encoder import Intake, Previous, Profile
from ..tensor import TensorEncoder
from .wire import LISTS, lists_of, reject_record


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
        for row, values in enumerate(lists_of(intake, self, "bytes").to_pylist()):
            try:
                if values is not None:
                    shape = self._shape(values, {axis: sizes[axis][row] for axis in sizes})
                    arrays[row] = {"data": values[0], "dtype": self.layout.dtype, "shape": shape}
            except Reject as reject:
                reject_record(intake, self, row, reject)
        return pa.array(arrays, ARRAY)

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Tensor:
        kind = super().decide(profile, optional, previous)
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
            needs = f"a multiple of {known:,}" if -1 in shape else f"{known:,}"
            found = f"it has {len(values[0]):,} bytes, and {dtype} {shape} needs {needs}."
            raise Reject("bad_array", f"{found} {remedy}")
        if dtype == "bool" and max(values[0], default=0) > 1:
            raise Reject("bad_array", f"it has bytes other than 0 and 1, so is not bool. {remedy}")
        return [rest if size == -1 else size for size in shape]


def _integers(column: pa.Array) -> list[list[int] | None]:
    return list(column.to_pylist()) if column.type == LISTS["int64"] else [None] * len(column)
