"""The shards of one or several splits, as one run of ranks."""

import hashlib
import io
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ..errors import DamagedFile, DatasetError, listed, quoted, suggestion

Splits = str | Iterable[str]


@dataclass(frozen=True)
class Selection:
    names: tuple[str, ...]
    shards: tuple[str, ...]
    bounds: tuple[int, ...]  # the rank at which each shard starts, and then the total
    indexes: tuple[tuple[str, str], ...]  # each shard's index file, and its SHA-256
    num_bytes: int
    compression: str

    @property
    def num_records(self) -> int:
        return self.bounds[-1]

    @property
    def record_bytes(self) -> int:
        """The mean size on disk."""
        return max(1, self.num_bytes // self.num_records)

    def places(self, shard: int, index: bytes) -> npt.NDArray[np.int64]:
        """Each record's offset and size, from the content of the shard's index."""
        name, sha256 = self.indexes[shard]
        if hashlib.sha256(index).hexdigest() != sha256:  # it could lead to other, whole records
            raise DamagedFile(name, "its SHA-256 is not the manifest's")
        return np.loadtxt(io.BytesIO(index), dtype=np.int64, ndmin=2)


def select(spec: dict[str, Any], splits: Splits) -> Selection:
    """Returns the shards of `splits`: a name, names joined by "+", or a list of names."""
    names = tuple(map(str.strip, splits.split("+")) if isinstance(splits, str) else splits)
    known = spec["splits"]
    for name in names:
        if name not in known:
            raise DatasetError(
                f"The dataset has no split {quoted(name)}.{suggestion(name, known)} "
                f"It has: {listed(known)}."
            )
    if not names or len(set(names)) < len(names):
        raise DatasetError(f"Name each split to read once. There are: {listed(known)}.")

    def joined(key: str) -> tuple[Any, ...]:
        return tuple(item for name in names for item in known[name][key])

    return Selection(
        names,
        joined("shards"),
        (0, *itertools.accumulate(joined("shard_records"))),
        joined("indexes"),
        sum(known[name]["num_bytes"] for name in names),
        spec["compression"],
    )
