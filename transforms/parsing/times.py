"""Reads dates and times, without the machine's zone or language."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrow import Array, Mask, buffers, to_numpy, valid

ORDERS = ("dmy", "mdy", "ymd")
ANY_ORDER = 7  # a bit for each

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_MONTH_NAMES = [*_MONTHS, *(name[:3] for name in _MONTHS), "sept"]
_MONTH_NUMBERS = np.array([*range(1, 13), *range(1, 13), 9, 0])
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_STARTS = [int.from_bytes(name[:3].encode()) for name in (*_MONTHS, *_WEEKDAYS)]

_WEEKDAY = rf"(?:(?:{'|'.join(_WEEKDAYS)})[a-z]*\.?,? +)?"
_MONTH, _DAY = rf"(?P<m>{'|'.join(_MONTH_NAMES)})\.?", r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_SPACES = r"[ \x{a0}\x{202f}]*"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    rf"{_SPACES}(?P<half>[ap]\.?m\.?)?{_SPACES}(?:z|utc|gmt)? ?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?"
)
_TIME = rf"(?:(?:t|,? +(?:at )?){_CLOCK})?"
_YEAR = r"(?P<y>[12]\d{3}|\d\d)"
# A pattern with `a` and `b` leaves the order open. Two digits with dots may be a version, 1.2.10.
_PATTERNS = (
    rf"(?P<y>\d{{4}})(?P<mark>[-/.])(?P<m>\d\d?)(?P<again>[-/.])(?P<d>\d\d?){_TIME}",
    rf"(?P<a>\d\d?)(?P<mark>[-/])(?P<b>\d\d?)(?P<again>[-/]){_YEAR}{_TIME}",
    rf"(?P<a>\d\d?)\. ?(?P<b>\d\d?)\. ?(?P<y>[12]\d{{3}}){_TIME}",
    rf"(?P<a>\d\d)\.(?P<b>\d\d)\.(?P<y>\d\d){_TIME}",
    rf"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_MONTH}[- ]+{_DAY},?[- ]+(?P<y>\d{{4}}){_TIME}",
    rf"{_WEEKDAY}{_MONTH} +(?P<d>\d\d?) {_CLOCK} ?(?P<y>\d{{4}})",
    rf"(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ](?P<d>\d\d?){_TIME}",
    rf"(?P<y>\d{{4}})年(?P<m>\d\d?)月(?P<d>\d\d?)日{_TIME}",
)
# These are more often numbers or names, so they are dates only where the user says so.
_ON_REQUEST = (
    r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)(?:[t ]?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)z?)?",
    r"(?P<y>\d{4})[-/](?P<m>\d\d?)",
    rf"{_MONTH}[- ](?P<y>\d{{4}})",
)
_ANY = "(?i)^(?:" + re.sub(r"\?P<\w+>", "?:", "|".join(_PATTERNS)) + ")$"
_MONTH_DAYS = np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0])


@dataclass(frozen=True)
class Times:
    orders: Array  # for each cell, a bit for each of ORDERS that can read it; 0 if it is no time
    micros: Array  # since 1970, a row for each of ORDERS
    agreed: Mask  # all orders that can read the cell give one time
    short_years: Mask
    rounded: Mask  # it has digits past microseconds

    def values(self, order: str | None) -> pa.Array:
        """Null where the cell is no time in this order; or, with none, is not clearly one."""
        if order is None:
            return pa.array(self.in_first_order(), mask=~self.agreed)
        place = ORDERS.index(order)
        return pa.array(self.micros[place], mask=(self.orders >> place & 1) == 0)

    def in_first_order(self) -> Array:
        """Each cell's time in the first of ORDERS that can read it."""
        first = np.argmax([self.orders >> n & 1 for n in range(len(ORDERS))], axis=0)
        micros: Array = self.micros[first, np.arange(len(first))]
        return micros


def may_be_times(cells: pa.Array, rows: Array) -> Mask:
    """A glance at the start of these cells, of six bytes or more, rules out most other text."""
    offsets, data = buffers(cells)
    starts = offsets[rows]
    word = sum((data[starts + n] | 32).astype(np.int32) << 16 - 8 * n for n in range(3))
    found: Mask = (data[starts] <= ord("9")) | np.isin(word, _STARTS)
    found &= offsets[rows + 1] - starts <= 64
    return found


def read_times(cells: pa.Array, on_request: bool = False) -> Times:
    if (plain := _plain_times(cells)) is not None:
        return plain
    if not on_request:
        cells = pc.if_else(pc.match_substring_regex(cells, _ANY), cells, None)
    encoded = cells.dictionary_encode()  # a column of days has few different ones
    texts = pc.utf8_lower(encoded.dictionary)
    orders, micros = np.zeros(len(texts) + 1, np.uint8), np.zeros((3, len(texts) + 1), np.int64)
    short, rounded = np.zeros((2, len(texts) + 1), bool)
    rows = np.arange(len(texts))
    for pattern in (*_PATTERNS, *(_ON_REQUEST if on_request else ())):
        if not len(rows):
            break
        parts = pc.extract_regex(texts.take(rows), f"^{pattern}$")
        if len(found := rows[valid(parts)]):
            read = _Parts(parts.drop_null()).times()
            orders[found], micros[:, found], short[found], rounded[found] = read
        rows = rows[~valid(parts)]
    readable = np.array([orders >> n & 1 for n in range(len(ORDERS))], bool)
    agreed = np.where(readable, micros, 2**62).min(0) == np.where(readable, micros, -(2**62)).max(0)
    at = to_numpy(encoded.indices.fill_null(len(texts)))
    return Times(orders[at], micros[:, at], agreed[at], short[at], rounded[at])


def _plain_times(cells: pa.Array) -> Times | None:
    """The fast path: None unless all are ISO 8601, with a zone or all without."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            cells[:16].cast(kind)  # a failing cast is slow
            times = cells.cast(kind)
        except pa.ArrowInvalid:
            continue
        # Arrow also takes an hour with no minutes.
        lengths = np.diff(buffers(cells)[0])[valid(cells)]
        colons = pc.equal(pc.binary_slice(cells.cast(pa.binary()), 13, 14), b":").drop_null()
        if ((lengths == 10) | to_numpy(colons)).all():
            micros, none = to_numpy(times.cast(pa.int64()).fill_null(0)), np.zeros(len(cells), bool)
            orders = valid(cells) * np.uint8(ANY_ORDER)
            return Times(orders, np.broadcast_to(micros, (3, len(cells))), valid(cells), none, none)
    return None


@dataclass(frozen=True)
class _Parts:
    """What one pattern found in some cells."""

    found: pa.StructArray

    def has(self, name: str) -> bool:
        return bool(self.found.type.get_field_index(name) >= 0)

    def text(self, name: str) -> pa.Array:
        return self.found.field(name) if self.has(name) else pa.repeat("", len(self.found))

    def digits(self, name: str) -> Array:
        return np.diff(buffers(self.text(name))[0])

    def number(self, name: str, width: int = 0) -> Array:
        """0 where the part is absent. A `width` pads it on the right, as a fraction needs."""
        padded = pc.ascii_lpad(pc.ascii_rpad(self.text(name), width, "0"), 1, "0")
        return to_numpy(padded.cast(pa.int64()))

    def starts(self, name: str, letter: str) -> Mask:
        return to_numpy(pc.starts_with(self.text(name), letter))

    def times(self) -> tuple[Array, Array, Mask, Mask]:
        clock, fits = self._clock()
        fits &= to_numpy(pc.equal(self.text("mark"), self.text("again")))
        last, short = self.number("y"), self.digits("y") == 2
        year = np.where(short, _century(last), last)
        if self.has("a"):
            a, b = self.number("a"), self.number("b")
            year_first = short & (self.digits("a") == 2)
            dates = [(year, b, a), (year, a, b), (_century(a), b, np.where(year_first, last, 0))]
        else:
            day = self.number("d") if self.has("d") else np.ones_like(year)
            dates = [(year, self._month(), day)] * 3
        days = [_days(*date) for date in dates]
        orders = sum((real & fits).astype(np.uint8) << n for n, (_, real) in enumerate(days))
        micros = np.array([count * 86_400_000_000 + clock for count, _ in days])
        return np.asarray(orders), micros, short, self.number("fraction", 9) % 1000 != 0

    def _month(self) -> Array:
        if pc.ascii_is_decimal(self.text("m"))[0].as_py():
            return self.number("m")
        named: Array = _MONTH_NUMBERS[to_numpy(pc.index_in(self.text("m"), pa.array(_MONTH_NAMES)))]
        return named

    def _clock(self) -> tuple[Array, Mask]:
        """Microseconds from the day's start in UTC, and whether there is such a time."""
        hour, minute, second = map(self.number, ("hour", "minute", "second"))
        twelve, zone = self.digits("half") > 0, self.number("zone_hour")
        fits = (minute < 60) & (second < 60) & (hour <= np.where(twelve, 12, 23)) & (zone < 24)
        hour = np.where(twelve, hour % 12 + 12 * self.starts("half", "p"), hour)
        ahead = (zone * 60 + self.number("zone_minute")) * np.where(self.starts("sign", "-"), -1, 1)
        seconds = (hour * 60 + minute - ahead) * 60 + second
        return seconds * 1_000_000 + self.number("fraction", 9) // 1000, fits


def _century(years: Array) -> Array:
    """As POSIX has it: 69 is 1969, and 68 is 2068."""
    return years + np.where(years < 69, 2000, 1900)


def _days(year: Array, month: Array, day: Array) -> tuple[Array, Mask]:
    """Days since 1970, and whether the calendar has such a date."""
    leap = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    real = (day >= 1) & (day <= _MONTH_DAYS.take(month, mode="clip") + (leap & (month == 2)))
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    return months.astype("datetime64[D]").astype(np.int64) + day - 1, real
