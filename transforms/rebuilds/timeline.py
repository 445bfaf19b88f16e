"""The input's partitions with the figures of each. A version keeps them for the next to go by."""

import json
import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from schemas import documents
from schemas.errors import DamagedFile
from schemas.storage import Location
from schemas.version import layout

from ..core.arrow import Array
from ..core.partition_names import Period


class Spread(NamedTuple):
    total: int  # how many numbers
    mean: float
    std: float

    @classmethod
    def of(cls, sums: Array, width: float = 0) -> "Spread | None":
        """From a count, a sum and a sum of squares. Later digits depend on the order of adding.

        Numbers that lie too close for the sums to tell count as spread evenly over their `width`.
        """
        count, total, squares = sums.tolist()
        if not count or not math.isfinite(squares):
            return None
        mean = total / count
        variance = squares / count - mean * mean
        std = math.sqrt(variance) if variance > 1e-8 * squares / count else width / math.sqrt(12)
        return cls(int(count), float(f"{mean:.7g}"), float(f"{std:.3g}"))


class Numbers(NamedTuple):
    values: Spread
    sizes: Spread | None  # of the logarithms of those that are not zero
    negative: float = 0  # the share


@dataclass(frozen=True)
class InputPartition:
    name: str
    series: str
    period: Period | None
    files: int
    fingerprint: str
    records: int
    missing: dict[str, float] = field(default_factory=dict)  # the share, by feature
    numbers: dict[str, dict[str, Numbers]] = field(default_factory=dict)  # by feature and measure
    values: dict[str, dict[str, int]] = field(default_factory=dict)  # counts, by feature
    # How far it was from its peers, by statistic. There, it is no peer of later ones.
    odd: dict[str, float] = field(default_factory=dict)

    @property
    def group(self) -> tuple[str, str]:
        """Partitions are judged beside those of their group."""
        return self.series, self.period.unit if self.period else ""


@dataclass(frozen=True)
class Timeline:
    base: str = ""
    partitions: tuple[InputPartition, ...] = ()

    def dump(self) -> bytes:
        """A line for each partition."""
        lines = ",\n".join(json.dumps(documents.plain(one)) for one in self.partitions)
        head = f'"format_version": {documents.FORMAT_VERSION}, "base": {json.dumps(self.base)}'
        return f'{{{head}, "partitions": [\n{lines}\n]}}\n'.encode()

    def moved_to(self, base: str) -> "Timeline":
        """The same, as if its input had been in another folder."""

        def moved(path: str) -> str:
            return base + path.removeprefix(self.base)

        partitions = (
            replace(
                one, name=moved(one.name), series=moved(one.series) if one.period else one.series
            )
            for one in self.partitions
        )
        return Timeline(base, tuple(partitions))


def read_timeline(version: Location | None) -> Timeline:
    try:
        return documents.load(Timeline, version / layout.PARTITIONS) if version else Timeline()
    except DamagedFile:  # it may have had none. All partitions then count as new
        return Timeline()
