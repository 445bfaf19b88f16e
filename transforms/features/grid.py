"""Lists of equally long lists, such as an image's boxes, as tensors."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.kinds import Tensor

from ..core.arrow import Mask, binary, spread, to_numpy, valid
from ..core.batch import Batch, Spelling
from ..core.errors import Reject, type_flag
from ..job.job import Job
from ..parsing.arrays import ARRAY
from ..parsing.forms import MISSING, classify
from ..parsing.lists import Grid, grid_items, read_grid
from ..parsing.values import convert
from .encoder import Intake, Profile
from .tensor import TensorEncoder


@dataclass(frozen=True)
class GridEncoder(TensorEncoder):
    """`[]` says nothing of the inner axes, so it takes those of the other records."""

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
        unfit = ~fits & ~classify(cells, intake.batch.heading.spelling).where(*MISSING)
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

    def decide(self, profile: Profile, optional: bool, job: Job) -> Tensor:
        filled = {key: shapes for key, shapes in profile.items() if key != "empty"}
        kind = super().decide(filled or profile.get("empty", {}), optional, job)
        return replace(kind, shape=(None, *kind.shape[1:])) if "empty" in profile else kind

    def encode(self, values: pa.Array, kind: Tensor) -> pa.Array:
        blank = {"data": b"", "dtype": kind.dtype, "shape": [size or 0 for size in kind.shape]}
        return pc.if_else(_empty(values), pa.scalar(blank, ARRAY), values)


def _empty(values: pa.Array) -> Mask:
    first = pc.list_element(pc.struct_field(values, "shape"), 0)
    return to_numpy(pc.equal(first, 0).fill_null(False))
