"""Dates and times."""

import datetime
import decimal
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted
from schemas.kinds import Timestamp
from schemas.kinds.timestamp import Unit

from ..core.arrow import to_numpy, valid
from ..core.errors import InvalidInput, Reject, type_flag
from ..core.findings import Finding, FindingType
from ..core.summary import Seen
from ..parsing.forms import MISSING, TIMES, Form, classify
from ..parsing.times import ORDERS, read_times
from ..settings.features import ImageSettings
from ..stats.columns import ColumnTally
from .encoder import Encoder, Intake, Previous, Profile
from .feature_type import ColumnOptions, FeatureType, InferredType, TypedColumn
from .scalar import kept_as_text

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
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
DATES_READ = FindingType("dates_read", "note")

_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_CLEARLY = 10  # times as many cells must speak against any other order


@dataclass(frozen=True)
class TimeEncoder(Encoder):
    unit: Unit = "us"
    order: str | None = None  # of day, month and year, where an input does not give its own
    declared: bool = False  # so 20260131 is a date too

    @property
    def is_ordered(self) -> bool:
        return True

    def admit(self, intake: Intake) -> pa.Array:
        key = self.columns[0]
        cells, order = intake.column(key), intake.batch.heading.of(key).date_order or self.order
        if pa.types.is_timestamp(cells.type):
            return self._in_our_unit(intake, cells.cast(pa.int64()), cells.type.unit)
        spelling = intake.spelling(key)
        cells = cells.cast(pa.string())
        times = read_times(cells, self.declared)
        micros = times.values(order)
        unread = ~valid(micros)
        unread[unread] = ~classify(cells.filter(unread), spelling).where(*MISSING)
        what = f"a date in the order {order}" if order else "a date or time that is clear"
        remedy = f"Write it like 2026-01-31 13:45, or read the column with {type_flag(self.name)}"
        intake.reject_where(
            unread, key, lambda cell: Reject("wrong_type", f"{cell} is not {what}. {remedy}string.")
        )
        for code, rows in (SHORT_YEAR, times.short_years), (TIME_ROUNDED, times.rounded):
            if (rows := rows & valid(micros)).any():
                first = int(rows.argmax())
                intake.note(code, self.name, first, int(rows.sum()), cells[first].as_py(), key)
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

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Timestamp:
        return Timestamp(self.name, self.unit, optional)

    def arguments(self, intake: Intake, came_typed: bool) -> list[Any]:
        intake.values[self.name] = counts = self.admit(intake)
        times = counts.cast(pa.timestamp(self.unit)).cast(pa.timestamp("us"), safe=False)
        return list(times.to_pylist())

    def to_stored(self, text: str) -> str:
        try:
            time = datetime.datetime.fromisoformat(text)
        except ValueError:
            raise ValueError("a time such as 2024-01-31T12:00") from None
        since = time.replace(tzinfo=time.tzinfo or datetime.UTC) - _EPOCH
        micros = since // datetime.timedelta(microseconds=1)
        return str(decimal.Decimal(micros * 1000 ** UNITS.index(self.unit)) / 10**6)

    def from_stored(self, value: Any) -> Any:
        return np.array(value).astype(f"datetime64[{self.unit}]")


class TimestampType(FeatureType):
    kinds = (Timestamp,)
    reads_null_words = True
    is_quantity = False  # times move on by their nature

    def recognize(self, column: ColumnTally, before: InferredType | None) -> InferredType | None:
        if column.cells.are_nearly_all(*TIMES):
            return self.declared(column, "us", None, before)
        if column.cells.are_mostly(*TIMES) and (odd := column.cells.besides(*TIMES, *MISSING)):
            return kept_as_text(column, "date", odd, "timestamp")
        return None

    def declared(
        self,
        column: ColumnTally,
        detail: str,
        came: InferredType | None,
        before: InferredType | None,
    ) -> InferredType:
        unit = detail or (came.detail if came and came.type == "timestamp" else "us")
        return InferredType("timestamp", unit, date_order(column, before.order if before else None))

    def widest(self, details: Sequence[str]) -> str:
        return max(details, key=UNITS.index)

    def findings(self, column: TypedColumn) -> tuple[Finding, ...]:
        is_spelt = column.tally.cells.count(*TIMES) > 0
        return (dates_read(column.tally, column.type.order),) if is_spelt else ()

    def encoder(self, column: TypedColumn) -> Encoder:
        unit, order = cast(Unit, column.type.detail), column.type.order
        return TimeEncoder(column.tally.name, (column.key,), unit, order, column.is_declared)

    def options_for(
        self, kind: Timestamp, own: ColumnOptions, images: ImageSettings
    ) -> ColumnOptions:
        return ColumnOptions("timestamp", detail=kind.unit)

    def meaning(self, kind: Timestamp) -> object:
        return kind.unit

    def figure_text(self, kind: Timestamp, measure: str, value: float) -> str:
        """To the minute, or just the date at midnight."""
        time = np.array(min(2**63 - 1, max(1 - 2**63, round(value)))).astype(f"M8[{kind.unit}]")
        return str(time.astype("datetime64[m]")).replace("T", " ").removesuffix(" 00:00")

    def value_text(self, kind: Timestamp, value: Any) -> str:
        return f"{value} ({np.datetime_as_string(value.astype(f'M8[{kind.unit}]'), 'auto')})"


def date_order(column: ColumnTally, before: str | None) -> str | None:
    """The order that reads the most cells; None if no cell needs one."""
    forms = {form: seen for form, seen in column.cells.forms.items() if form > Form.TIME}
    if not forms:
        return before
    misfits = {
        order: sum(seen.count for form, seen in forms.items() if not _reads(order, form))
        for order in ORDERS
    }
    best, second, _ = sorted(ORDERS, key=misfits.__getitem__)
    if before and not misfits[before]:
        return before
    if misfits[second] > 0 and misfits[second] >= misfits[best] * _CLEARLY:
        if before in (None, best):
            return best
        raise _contradiction(column, forms, str(before), best)
    first, *others = sorted(forms.values(), key=lambda seen: seen.sequence)
    problem = f"{quoted(first.text)} could be {_WORDS[best]} or {_WORDS[second]}, and no cell shows"
    if misfits[best]:
        clear = [seen for form, seen in forms.items() if (form - Form.TIME).bit_count() == 1]
        first, other, *_ = clear if len(clear) > 1 else [first, *others, first]
        problem = f"{quoted(first.text)} and {quoted(other.text)}, at {other.place}, disagree on"
    raise InvalidInput(
        f"{first.place}, column {quoted(column.name)}: {problem} which comes first.\nGive "
        f"--date_order {best} or --date_order {second}, or read the column as text with "
        f"{type_flag(column.name)}string."
    )


def _contradiction(
    column: ColumnTally, forms: dict[Form, Seen], before: str, now: str
) -> InvalidInput:
    """Asks about dates whose order has changed, since one mistyped cell could cause that."""
    against = (seen for form, seen in forms.items() if not _reads(before, form))
    seen = min(against, key=lambda seen: seen.sequence)
    return InvalidInput(
        f"{seen.place}, column {quoted(column.name)}: {quoted(seen.text)} is {_WORDS[now]}, and "
        f"the previous version had the {_WORDS[before]}.\nGive --date_order {before} to reject "
        f"such rows, or --date_order {now} if the whole column has changed."
    )


def _reads(order: str, form: Form) -> bool:
    return bool(form - Form.TIME >> ORDERS.index(order) & 1)


def dates_read(column: ColumnTally, order: str | None) -> Finding:
    seen = min(
        (column.cells.forms[f] for f in TIMES if f in column.cells.forms),
        key=lambda seen: seen.sequence,
    )
    message = (
        f"Dates such as {quoted(seen.text)} are read{f', {_WORDS[order]},' if order else ''} as "
        f"microseconds since 1970, in UTC unless they name a zone. For text, give "
        f"{type_flag(column.name)}string."
    )
    return DATES_READ(column.name, message)
