"""Reads a shard's index: where each record is, and where it came from."""

import hashlib
import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ..errors import DamagedFile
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
    return [Origin(**row) for row in read_all_origins(version, shard).take(records).to_pylist()]


def read_all_origins(version: Location, shard: str) -> Any:
    """As `read_origin_table`, unchecked."""
    import pyarrow.parquet as pq  # slow to import, and few readers ask

    with (version / layout.origins_name(shard)).open() as file:
        return pq.ParquetFile(file, read_dictionary=["source"]).read()


def read_origin_table(version: Location, shard: str, sha256: str | None) -> Any:
    """An Arrow table of each record's `source`, as a dictionary, and `line`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = version / layout.origins_name(shard)
    try:
        content = file.read()
    except FileNotFoundError:
        raise DamagedFile(file.path, "the file is missing") from None
    if hashlib.sha256(content).hexdigest() != sha256:
        raise DamagedFile(file.path, "its SHA-256 is not the manifest's")
    return pq.ParquetFile(pa.BufferReader(content), read_dictionary=["source"]).read()
