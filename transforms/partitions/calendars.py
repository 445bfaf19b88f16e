"""Knows a column that only repeats a part of its partition's date."""

import datetime
import functools
from collections.abc import Sequence

import numpy as np

from ..core.arrow import Array
from ..core.partition_names import Period


def follows_the_calendar(periods: Sequence[Period], values: Array) -> bool:
    """Whether each value is the same number of its date, counted from 0 or from 1.

    An export is often dated the day after its records, so the day before may be meant throughout.
    """
    for days_back in 0, 1:
        numbers = np.array([_numbers(_first_day(period) - days_back) for period in periods])
        apart = numbers - values[:, np.newaxis]
        if ((apart == 0).all(axis=0) | (apart == 1).all(axis=0)).any():
            return True
    return False


def _first_day(period: Period) -> int:
    if period.unit == "month":
        return datetime.date(period.number // 12, period.number % 12 + 1, 1).toordinal()
    return period.number // (24 if period.unit == "hour" else 1)


@functools.lru_cache(maxsize=1024)
def _numbers(ordinal: int) -> tuple[int, ...]:
    date = datetime.date.fromordinal(ordinal)
    day_in_year, *weeks = map(int, date.strftime("%j %U %W").split())
    quarter, from_sunday = (date.month + 2) // 3, date.isoweekday() % 7 + 1
    in_year = quarter, date.month, date.isocalendar().week, *(x + 1 for x in weeks), day_in_year
    return *in_year, date.day, date.isoweekday(), from_sunday
