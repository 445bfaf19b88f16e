"""Arrays of numbers, from a column of arrays or of paths to `.npy` files."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted
from schemas.fields import Shape
from schemas.kinds import Tensor

from ..core.arrow import Array, spread, to_numpy, valid
from ..core.batch import Batch
from ..core.errors import InvalidInput, Reject
from ..core.hashing import digests
from ..core.summary import Seen
from ..job.job import Job
from ..parsing.arrays import ARRAY, arrays_column, load_array, shapes_of
from .encoder import Encoder, Intake, Profile


@dataclass(frozen=True)
class Shapes:
    """The least and greatest size on each axis, among arrays of one dtype and rank."""

    low: tuple[int, ...]
    high: tuple[int, ...]
    seen: Seen

    def __add__(self, other: "Shapes") -> "Shapes":
        low, high = tuple(map(min, self.low, other.low)), tuple(map(max, self.high, other.high))
        return Shapes(low, high, self.seen + other.seen)

    @property
    def common(self) -> Shape:
        return tuple(
            low if low == high else None for low, high in zip(self.low, self.high, strict=True)
        )


@dataclass(frozen=True)
class TensorEncoder(Encoder):
    reads_files = True

    def admit(self, intake: Intake) -> pa.Array:
        key = self.columns[0]
        if intake.column(key).type == ARRAY:
            if key in intake.batch.ranges:
                intake.ranges[self.name] = intake.batch.ranges[key]
            return intake.column(key)
        return arrays_column(intake.load(key, lambda _, data: read_numbers(data)))

    def identity(self, values: pa.Array) -> pa.Array:
        data = pc.struct_field(values.drop_null(), "data")
        return spread(pa.array(digests(data)).cast(pa.string()), valid(values))

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        return profile_shapes(values, batch)

    def decide(self, profile: Profile, optional: bool, job: Job) -> Tensor:
        found = sorted(
            profile.items(), key=lambda item: (-item[1].seen.count, item[1].seen.sequence)
        )
        if len(found) > 1:
            first, second = (
                f"{d} {shapes.low} at {shapes.seen.place}" for (d, _), shapes in found[:2]
            )
            raise InvalidInput(
                f"{quoted(self.name)} must have one dtype and one number of axes, but is {first}, "
                f"and {second}.\nSave them alike."
            )
        before = job.inherited.kinds.get(self.name)
        before = before if isinstance(before, Tensor) else None
        if not found:
            return replace(before or Tensor(self.name, "float32", (None,)), optional=optional)
        (dtype, _), shapes = found[0]
        shape = covering(shapes.common, before.shape) if before else shapes.common
        return Tensor(self.name, dtype, shape, optional)


def covering(shape: Shape, before: Shape) -> Shape:
    """An axis that varied in the previous version still does."""
    if len(shape) != len(before):
        return shape
    return tuple(None if old is None else size for size, old in zip(shape, before, strict=True))


def read_numbers(data: bytes) -> Array:
    array = load_array(data)
    if array.dtype.kind in "US":
        raise Reject("unsupported_array", "the array holds text. Put it in the table.")
    return array


def profile_shapes(values: pa.Array, batch: Batch) -> Profile:
    """The shapes of a column of arrays or images, by (dtype, rank)."""
    rows, values = np.flatnonzero(valid(values)), values.drop_null()
    dtypes = pc.struct_field(values, "dtype")
    ranks = to_numpy(pc.list_value_length(pc.struct_field(values, "shape")))
    only_shapes = pa.StructArray.from_arrays([pc.struct_field(values, "shape")], ["shape"])
    profile: Profile = {}
    for dtype in pc.unique(dtypes).to_pylist():
        of_dtype = to_numpy(pc.equal(dtypes, dtype))
        for rank in np.unique(ranks[of_dtype]).tolist():
            chosen = of_dtype & (ranks == rank)
            shapes = shapes_of(only_shapes.filter(chosen))
            seen = batch.seen(int(rows[chosen.argmax()]), len(shapes))
            low, high = (tuple(ends.tolist()) for ends in (shapes.min(axis=0), shapes.max(axis=0)))
            profile[dtype, rank] = Shapes(low, high, seen)
    return profile
