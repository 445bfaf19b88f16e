"""Reads a shard's index: where each record is, and where it came from."""

import io
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from ..storage import Location
from . import layout


@dataclass(frozen=True)
class Origin:
    """An input file, and the line of a table or the row of an array (None for a whole file)."""

    source: str
    line: int | None


def read_offsets(version: Location, shard: str) -> npt.NDArray[np.int64]:
    """One row for each record: its offset, and its size with the frame."""
    text = (version / layout.offsets_name(shard)).read()
    return np.loadtxt(io.BytesIO(text), dtype=np.int64, ndmin=2)


def read_origins(version: Location, shard: str, records: npt.ArrayLike) -> list[Origin]:
    import pyarrow.parquet as pq  # slow to import, and few readers ask

    with (version / layout.origins_name(shard)).open() as file:
        return [Origin(**row) for row in pq.ParquetFile(file).read().take(records).to_pylist()]
