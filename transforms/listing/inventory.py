"""What List notes of each file beside cutting it: the partition that it is in."""

import itertools
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from schemas import documents
from schemas.version import layout

from ..core.findings import FindingType
from ..core.hashing import file_fingerprint
from ..core.partition_names import Partitioning, Period
from ..job.job import Job
from ..sources import InputFile, Source
from ..stats.account import Account
from .inputs import Input

PARTITIONS_UNCHECKED = FindingType("partitions_unchecked", "note")

# With more, the input is not judged by partition. Dated ones are 54 years of days, or 2 of hours.
MOST_DATED, MOST_UNDATED = 20_000, 2_000


@dataclass
class ListedPartition:
    name: str
    series: str  # the partitions that it is judged beside: those of its path, or of its split
    period: Period | None
    files: int = 0
    fingerprint: int = 0


@dataclass(frozen=True)
class _Staged:
    partitions: dict[str, ListedPartition]


class Inventory:
    """Watches the files go by."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._partitioning: Partitioning | None = None
        self._undated, self._is_too_many = 0, False
        self.partitions: dict[str, ListedPartition] = {}

    def begin(self, sources: Sequence[Source], inputs: Sequence[Input], is_complete: bool) -> None:
        """`is_complete` says that every record will come from a file that `to_read` gets."""
        if is_complete and not self._job.settings.limit:
            folders = [posixpath.join(one.prefix, "").split("/")[:-1] for one in inputs]
            levels = itertools.takewhile(lambda x: len({*x}) == 1, zip(*folders, strict=False))
            by_file = all(source.reads_files and not source.has_class_folders for source in sources)
            self._partitioning = Partitioning("".join(f"{x[0]}/" for x in levels), by_file)

    def must_see(self, source: str) -> bool:
        """Whether `to_read` has a use for the images in the folder of this one."""
        return bool(self._partitioning and self._partitioning.of(source))

    def to_read(self, files: Iterable[InputFile]) -> Iterator[InputFile]:
        for file in files:
            if self._partitioning:
                self._count(file, self._partitioning)
            yield file

    def finish(self) -> Account:
        """Stages the partitions for the gate. A lone one needs no judging, unless more may come."""
        job, count = self._job, len(self.partitions)
        had_some = job.inherited.folder and (job.inherited.folder / layout.PARTITIONS).stat()
        is_wanted = count > min(1, self._undated) or job.keeps_summaries or had_some
        if self._is_too_many or (had_some and count and not self._partitioning):
            message = (
                f"The input has over {MOST_DATED:,} dated partitions, or {MOST_UNDATED:,} tables "
                "with no date, so new ones are not judged on their own. Gather them by day."
            )
            return Account(findings=(PARTITIONS_UNCHECKED(None, message),))
        if not (self._partitioning and count and is_wanted):
            return Account()
        (job.staging / "partitions").write(documents.dump(_Staged(self.partitions)), durable=False)
        return Account(partitioning=replace(self._partitioning, count=count))

    def _count(self, file: InputFile, partitioning: Partitioning) -> None:
        if (found := partitioning.of(file.source)) is None:
            return
        if (own := self.partitions.get(found.name)) is None:
            self._undated += found.period is None
            if len(self.partitions) >= MOST_DATED or self._undated > MOST_UNDATED:
                self._partitioning, self._is_too_many = None, found.period is not None
                return
            series = found.series if found.period else file.split or ""
            own = self.partitions[found.name] = ListedPartition(found.name, series, found.period)
        own.files += 1
        own.fingerprint += file_fingerprint(file.source[len(own.name) :], file.size, file.stamp)


def listed_partitions(job: Job) -> dict[str, ListedPartition]:
    return documents.load(_Staged, job.staging / "partitions").partitions
