"""Columns that repeat the date, and totals below zero, over the turn of a year."""

import datetime

import numpy as np
import pytest

from tests.harness import finish, start, write

NEW_YEAR = datetime.date(2027, 1, 1)


def calendar(date):
    in_year = date.timetuple().tm_yday
    return {
        "day": in_year,
        "day_from_0": in_year - 1,
        "month": date.month,
        "quarter": (date.month + 2) // 3,
        "week": date.isocalendar().week,
        "week_from_sunday": int(date.strftime("%U")),
        "in_month": date.day,
        "weekday": date.weekday(),
    }


def drifts(rows, *, weekdays_only=False, days_back=0, spoilt=None):
    """Messages by feature. The column `spoilt` is 100 times too large on December 15."""
    random, debt = np.random.default_rng(0), 0.0
    for number in range(-40, 35):
        date = NEW_YEAR + datetime.timedelta(number)
        debt = 0.0 if date == NEW_YEAR else debt
        if weekdays_only and (date.weekday() > 4 or date == NEW_YEAR):
            continue
        lines = []
        for _ in range(rows):
            debt -= random.uniform(80, 120)
            cells = calendar(date - datetime.timedelta(days_back)) | {"debt": round(debt, 2)}
            if spoilt and date == datetime.date(2026, 12, 15):
                cells[spoilt] *= 100
            lines.append(",".join(map(str, cells.values())))
        write(f"in/{date}/part.csv", "\n".join([",".join(cells), *lines]))
    found = finish(start("in", "out", target=[])).findings
    return {one.feature: one.message for one in found if one.code == "partition_drift"}


@pytest.mark.parametrize(
    ("rows", "weekdays_only", "days_back"), [(1, False, 0), (1, True, 1), (8, True, 0)]
)
def test_a_new_year_is_no_fault(rows, weekdays_only, days_back):
    assert drifts(rows, weekdays_only=weekdays_only, days_back=days_back) == {}


@pytest.mark.parametrize("rows", [1, 8])
@pytest.mark.parametrize("column", ["day", "debt"])
def test_a_wrong_unit_is_still_found(column, rows):
    found = drifts(rows, spoilt=column)
    assert list(found) == [column] and "2026-12-15" in found[column]
