"""Names the partition of the input that a file is in: its day's folder, or else the file itself."""

import calendar
import datetime
import functools
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

Unit = Literal["hour", "day", "month"]

_YEAR, _MONTH, _DAY = r"((?:19|20)\d\d)", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_HOUR = r"(?:/(?:hour|hr|hh?)=([01]?\d|2[0-3])(?=/))?"
_EDGE = r"(?:(?![0-9a-z])|(?=t\d))"
# Each has the groups year, month, day and hour. A day that is not first or last would be a guess.
_DATES = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"(?<=[a-z]=){_YEAR}/(?:month|mon|mm?)=(\d\d?)(?:/(?:day|dd?)=(\d\d?){_HOUR})?(?=/)",
        rf"(?<!\d){_YEAR}[-_./]{_MONTH}[-_./]{_DAY}{_EDGE}{_HOUR}",
        rf"(?<!\d){_YEAR}[-/](\d\d?)[-/](\d\d?){_HOUR}(?=/)",
        rf"(?<![0-9a-z]){_YEAR}{_MONTH}{_DAY}{_EDGE}{_HOUR}",
        rf"(?<!\d){_YEAR}-{_MONTH}()()(?=/|\.[a-z])",
    )
]


class Period(NamedTuple):
    """An hour, a day or a month. The next one has the next `number`."""

    unit: Unit
    number: int

    @property
    def cycles(self) -> tuple[int, ...]:
        """After so many, a period may well be like this one again; the best guess first."""
        return {"hour": (168, 24), "day": (7,), "month": (12,)}[self.unit]

    @property
    def within(self) -> str:
        """The day of an hour, the month of a day or the year of a month."""
        return str(self)[: {"hour": 10, "day": 7, "month": 4}[self.unit]]

    def __str__(self) -> str:
        if self.unit == "month":
            return f"{self.number // 12}-{self.number % 12 + 1:02d}"
        if self.unit == "day":
            return datetime.date.fromordinal(self.number).isoformat()
        return f"{Period('day', self.number // 24)} {self.number % 24:02d}:00"

    @property
    def weekday(self) -> str:
        return calendar.day_name[(self.number // (24 if self.unit == "hour" else 1) - 1) % 7]


class PartitionName(NamedTuple):
    name: str  # the path, as far as the end of its date
    series: str = ""  # what comes before the date
    period: Period | None = None


@dataclass(frozen=True)
class Partitioning:
    """How a build's files fall into partitions."""

    base: str  # the folder that holds all inputs. A date in its name tells no files apart
    by_file: bool  # the files hold many records each, so one with no date is a partition too
    count: int = 0

    def of(self, source: str) -> PartitionName | None:
        start = len(self.base) if source.startswith(self.base) else 0
        if found := _dated(source[: source.rfind("/") + 1], start):
            return found
        return (_dated(source, start) or PartitionName(source)) if self.by_file else None


def is_day(folder: str) -> bool:
    """Whether a folder's name is just a date."""
    found = _dated(f"{folder}/", 0)
    return bool(found and found.name == folder and not found.series)


@functools.lru_cache(maxsize=64)
def _dated(path: str, start: int) -> PartitionName | None:
    for pattern in _DATES:
        for found in pattern.finditer(path, start):
            if period := _period(*found.groups()):
                return PartitionName(path[: found.end()], path[: found.start()], period)
    return None


def _period(year: str, month: str, day: str | None, hour: str | None) -> Period | None:
    try:
        date = datetime.date(int(year), int(month), int(day or 1))
    except ValueError:
        return None
    if not day:
        return Period("month", date.year * 12 + date.month - 1)
    if hour:
        return Period("hour", date.toordinal() * 24 + int(hour))
    return Period("day", date.toordinal())
