"""Arrays of numbers, from a column of arrays, of paths to `.npy` files or of nested lists."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted
from schemas.fields import Shape, shape_text
from schemas.kinds import Tensor

from ..core.arrow import Mask, binary, spread, to_numpy, valid
from ..core.batch import Batch, Spelling
from ..core.errors import InvalidInput, Reject, type_flag
from ..core.hashing import digests
from ..core.summary import Seen
from ..parsing.arrays import ARRAY, arrays_column, read_numbers, shapes_of
from ..parsing.forms import MISSING, classify
from ..parsing.lists import Grid, grid_items, read_grid
from ..parsing.values import convert
from ..settings.features import ImageSettings
from ..stats.measure import Measurer
from .encoder import Encoder, Intake, Previous, Profile
from .feature_type import ColumnOptions, FeatureType, TypedColumn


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
    hashed_as = "content"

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

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Tensor:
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
        before = previous.of_kind(Tensor)
        if not found:
            return replace(before or Tensor(self.name, "float32", (None,)), optional=optional)
        (dtype, _), shapes = found[0]
        shape = covering(shapes.common, before.shape) if before else shapes.common
        return Tensor(self.name, dtype, shape, optional)


def covering(shape: Shape, before: Shape) -> Shape:
    """Returns the shape with None for each axis that varied in the previous version."""
    if len(shape) != len(before):
        return shape
    return tuple(None if old is None else size for size, old in zip(shape, before, strict=True))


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


@dataclass(frozen=True)
class GridEncoder(TensorEncoder):
    """Lists of equally long lists. `[]` takes its inner axes from the other records."""

    reads_files = False

    dtype: str = ""  # with `rank`, only for cells
    rank: int = 0

    def admit(self, intake: Intake) -> pa.Array:
        key = self.columns[0]
        if (cells := intake.column(key)).type == ARRAY:
            return cells
        grids = [self._grid(cell) for cell in cells.to_pylist()]
        fits = np.array([grid is not None for grid in grids])
        found = [grid for grid in grids if grid]
        items, owners = grid_items(found)
        numbers = convert(items, self.dtype, Spelling()).values
        unfit = ~fits & ~classify(cells, intake.spelling(key)).where(*MISSING)
        unfit[np.flatnonzero(fits)[owners[~valid(numbers)]]] = True
        problem = f"is not {self.dtype} in equally long lists, {self.rank} deep. Fix the cell, or"
        message = f"{problem} read the column as text with {type_flag(self.name)}string."
        intake.reject_where(unfit, key, lambda cell: Reject("wrong_type", f"{cell} {message}"))
        values = to_numpy(pc.coalesce(numbers, pa.scalar(0).cast(numbers.type)))
        ends = np.cumsum([0, *(len(grid.items) for grid in found)]) * values.itemsize
        parts = [
            binary(ends, values.view(np.uint8)),
            pa.repeat(self.dtype, len(found)),
            pa.array([grid.shape for grid in found], pa.list_(pa.int64())),
        ]
        return spread(pa.StructArray.from_arrays(parts, fields=list(ARRAY)), fits)

    def _grid(self, cell: str | None) -> Grid | None:
        grid = read_grid(cell) if cell and cell.startswith("[") else None
        if grid and grid.shape == (0,):
            return Grid([], (0,) * self.rank)
        return grid if grid and len(grid.shape) == self.rank else None

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        empty = _empty(values)
        if not empty.any():
            return super().profile(values, batch)
        blank = super().profile(pc.if_else(empty, values, None), batch)
        return {**super().profile(pc.if_else(empty, None, values), batch), "empty": blank}

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Tensor:
        filled = {key: shapes for key, shapes in profile.items() if key != "empty"}
        kind = super().decide(filled or profile.get("empty", {}), optional, previous)
        return replace(kind, shape=(None, *kind.shape[1:])) if "empty" in profile else kind

    def encode(self, values: pa.Array, kind: Tensor) -> list[pa.Array]:
        blank = {"data": b"", "dtype": kind.dtype, "shape": [size or 0 for size in kind.shape]}
        return [pc.if_else(_empty(values), pa.scalar(blank, ARRAY), values)]


def _empty(values: pa.Array) -> Mask:
    first = pc.list_element(pc.struct_field(values, "shape"), 0)
    return to_numpy(pc.equal(first, 0).fill_null(False))


class TensorType(FeatureType):
    kinds = (Tensor,)
    other_names = ("grid",)

    def encoder(self, column: TypedColumn) -> Encoder:
        name, keys, ranks = column.tally.name, (column.key,), column.tally.ranks or {1: 0}
        if column.type.type == "grid" or "lists" in column.tally.roles:
            commonest = max(sorted(ranks), key=ranks.__getitem__)
            return GridEncoder(name, keys, column.type.detail, commonest)
        return TensorEncoder(name, keys)

    def options_for(self, kind: Tensor, own: ColumnOptions, images: ImageSettings) -> ColumnOptions:
        return ColumnOptions("array", detail=kind.dtype)

    def misfits(self, values: pa.Array, kind: Tensor) -> Mapping[int, str]:
        def stored(dtype: str, shape: list[int]) -> tuple[str, list[int]]:
            is_empty_list = len(shape) == len(kind.shape) and not any(shape)
            if is_empty_list and kind.shape[:1] == (None,):
                return dtype, [size or 0 for size in kind.shape]
            return dtype, shape

        return shape_misfits(values, kind, stored)

    def measure(self, measurer: Measurer, values: pa.Array, kind: Tensor) -> None:
        measurer.tensors(values, kind.dtype)


def shape_misfits(
    values: pa.Array, kind: Any, stored: Callable[[str, list[int]], tuple[str, list[int]]]
) -> dict[int, str]:
    """Finds values that do not fit a saved kind. `stored` gives one's stored dtype and shape."""
    given = (pc.struct_field(values, name).to_pylist() for name in ("dtype", "shape"))
    misfits = {}
    for row, own in enumerate(zip(*given, strict=True)):
        dtype, shape = stored(*own)
        fits = all(want in (None, size) for size, want in zip(shape, kind.shape, strict=False))
        if not (fits and dtype == kind.dtype and len(shape) == len(kind.shape)):
            misfits[row] = f"{own[0]} {shape_text(own[1])}"
    return misfits
