"""Dates and times."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from schemas.kinds import Timestamp
from schemas.kinds.timestamp import Unit

from ..core.arrow import to_numpy, valid
from ..core.batch import Spelling
from ..core.errors import Reject, type_flag
from ..core.findings import FindingType
from ..job.job import Job
from ..parsing.forms import MISSING, classify
from ..parsing.times import read_times
from .encoder import Encoder, Intake, Profile

SHORT_YEAR = FindingType(
    "short_year",
    "warning",
    "Years of two digits are taken to be from 1969 to 2068 in {cells}, such as {text} at {place}."
    " If some are not, write them in full.",
)
TIME_ROUNDED = FindingType(
    "time_rounded",
    "note",
    "Times such as {text} at {place} are cut to microseconds. For text, give {flag}string.",
)

UNITS: tuple[Unit, ...] = ("s", "ms", "us", "ns")


@dataclass(frozen=True)
class TimeEncoder(Encoder):
    unit: Unit = "us"
    order: str | None = None  # of day, month and year, where an input does not give its own
    declared: bool = False  # so 20260131 is a date too

    def admit(self, intake: Intake) -> pa.Array:
        key, heading = self.columns[0], intake.batch.heading
        cells = intake.column(key)
        if pa.types.is_timestamp(cells.type):
            return self._in_our_unit(intake, cells.cast(pa.int64()), cells.type.unit)
        spelling = heading.spelling if cells.type == pa.string() else Spelling()
        cells = cells.cast(pa.string())
        times = read_times(cells, self.declared)
        micros = times.values(heading.date_order or self.order)
        unread = ~valid(micros)
        unread[unread] = ~classify(cells.filter(unread), spelling).where(*MISSING)
        order = heading.date_order or self.order
        what = f"a date in the order {order}" if order else "a date or time that is clear"
        remedy = f"Write it like 2026-01-31 13:45, or read the column with {type_flag(self.name)}"
        intake.reject_where(
            unread, key, lambda cell: Reject("wrong_type", f"{cell} is not {what}. {remedy}string.")
        )
        for code, rows in (SHORT_YEAR, times.short_years), (TIME_ROUNDED, times.rounded):
            if (rows := rows & valid(micros)).any():
                first = int(rows.argmax())
                intake.note(code, self.name, first, int(rows.sum()), cells[first].as_py())
        return self._in_our_unit(intake, micros, "us")

    def _in_our_unit(self, intake: Intake, counts: pa.Array, unit: Unit) -> pa.Array:
        if unit == self.unit:
            return counts
        steps = UNITS.index(self.unit) - UNITS.index(unit)
        values, factor = to_numpy(counts.fill_null(0)), 1000 ** abs(steps)
        unfit = abs(values) > (2**63 - 1) // factor if steps > 0 else values % factor != 0
        message = f"cannot be counted in {self.unit} since 1970, as the feature is. Fix it."
        intake.reject_where(
            unfit, self.columns[0], lambda cell: Reject("wrong_type", f"{cell} {message}")
        )
        scaled = values * factor if steps > 0 else values // factor
        return pc.if_else(valid(counts) & ~unfit, scaled, None)

    def decide(self, profile: Profile, optional: bool, job: Job) -> Timestamp:
        return Timestamp(self.name, self.unit, optional)
