"""Dates and times mean the same however they are spelt, and are never guessed."""

import datetime
import os
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.harness import build, column, findings, invalid, read, rejects, table, write
from transforms.core.batch import Spelling
from transforms.parsing.forms import classify
from transforms.parsing.times import read_times

DAYS = [
    datetime.datetime(2024, 1, 31),
    datetime.datetime(2024, 2, 3),
    datetime.datetime(1999, 9, 9),
]
MOMENTS = [
    day.replace(hour=hour, minute=5, second=9) for day, hour in zip(DAYS, (0, 12, 23), strict=True)
]
DATE_FORMS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y/%-m/%-d", "%Y.%m.%d", "%d/%m/%Y", "%-m/%-d/%Y", "%d.%m.%Y"),
    *("%d-%m-%Y", "%-m/%-d/%y", "%d-%b-%y", "%d %b %Y", "%-d %B %Y", "%b %-d, %Y", "%d%b%Y"),
    *("%A, %B %-d, %Y", "%Y年%-m月%-d日", "%Y-%m-%d 00:00:00"),
]
TIME_FORMS = [
    *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.000", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S UTC"),
    *("%-m/%-d/%Y %-I:%M:%S %p", "%d/%m/%Y %H:%M:%S", "%a, %d %b %Y %H:%M:%S GMT"),
    *("%a %b %d %H:%M:%S +0000 %Y", "%B %-d, %Y at %-I:%M:%S\u202f%p"),
]


def micros(moment):
    return int(np.datetime64(moment, "us").astype(np.int64))


def dates(cells, **options):
    return table("at,n\n" + "".join(f'"{cell}",1\n' for cell in cells), **options)


def test_every_usual_spelling_gives_the_same_time_whatever_the_zone(monkeypatch):
    forms = [(form, DAYS) for form in DATE_FORMS] + [(form, MOMENTS) for form in TIME_FORMS]
    rows = [[f"c{n}" for n in range(len(forms))]]
    rows += [[f'"{moments[row]:{form}}"' for form, moments in forms] for row in range(3)]
    with monkeypatch.context() as patch:
        patch.setitem(os.environ, "TZ", "Pacific/Auckland")
        time.tzset()
        dataset = table("".join(",".join(row) + "\n" for row in rows))
    time.tzset()
    records = read(dataset)
    for n, (form, moments) in enumerate(forms):
        assert (dataset.schema[f"c{n}"].kind, dataset.schema[f"c{n}"].unit) == ("timestamp", "us")
        assert [record[f"c{n}"] for record in records] == list(map(micros, moments)), form
    assert {"dates_read", "short_year"} <= findings(dataset).keys()


def test_zones_are_turned_to_utc_and_gaps_are_missing():
    cells = ["2024-03-01T10:00:00+05:30", "2024-03-01 10:00-0800", "", "NA", "2024-03-01 4:30"]
    expected = ["2024-03-01T04:30", "2024-03-01T18:00", None, None, "2024-03-01T04:30"]
    assert column(dates(cells), "at") == [one and micros(one) for one in expected]


@pytest.mark.parametrize("chunk_bytes", [16, 1 << 20])
def test_one_late_cell_settles_day_and_month(chunk_bytes):
    cells = ["01/02/2024"] * 5
    assert column(dates([*cells, "13/02/2024"], chunk_bytes=chunk_bytes), "at")[0] == micros(
        "2024-02-01"
    )
    assert column(dates([*cells, "02/13/2024"], chunk_bytes=chunk_bytes), "at")[0] == micros(
        "2024-01-02"
    )


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (["01/02/2024", "03/03/2024"], '"01/02/2024" could be day first or month first'),
        (["13/02/2024", "02/13/2024"], "disagree"),
        (["24/01/15", "24/01/16"], "day first or year first"),
    ],
)
def test_an_order_that_the_column_does_not_settle_is_asked_for(cells, said):
    message = invalid(write("t.csv", "at,n\n" + "".join(f"{cell},1\n" for cell in cells)))
    assert 't.csv, line 2, column "at"' in message and said in message and "--date_order" in message


def test_the_order_can_be_given_for_each_input_and_a_rebuild_keeps_it():
    uk, us = (write(f"{name}.csv", "at,n\n01/02/2024,1\n") for name in ("uk", "us"))
    both = build([{"path": uk, "date_order": "dmy"}, us], date_order="mdy", no_shuffle=True)
    assert column(both, "at") == [micros("2024-02-01"), micros("2024-01-02")]
    dates(["13/02/2024"], output="out")
    assert column(dates(["01/02/2024"], output="out"), "at") == [micros("2024-02-01")]


def test_a_day_that_does_not_exist_is_a_reject_and_many_make_text():
    dataset = dates(["2024-02-29", "2023-02-29", "2024-03-01"])
    assert [(one["reason"], one["line"]) for one in rejects(dataset)] == [("wrong_type", 3)]
    text = dates(["2024-02-29"] * 3 + ["2024-02-29 10:00 EST"] * 2)
    assert (
        text.schema["at"].dtype == "string"
        and "line 5" in findings(text)["kept_as_text"]["message"]
    )


def test_what_only_looks_like_a_date_is_one_only_on_request():
    assert dates(["1.2.10", "3.4.11"]).schema["at"].dtype == "string"
    assert dates(["20240131", "20240203"]).schema["at"].kind == "scalar"
    asked = dates(["20240131", "2024-02", "Mar 2024"], type="at=timestamp")
    assert column(asked, "at") == list(map(micros, ["2024-01-31", "2024-02-01", "2024-03-01"]))


def test_a_date_above_dates_is_a_record_and_above_numbers_a_name():
    assert len(table("2024-01-01,a\n2024-01-02,b\n2024-01-03,c\n").numpy()) == 3
    assert list(table("place,1/22/20,1/23/20\nRome,1,2\nOslo,3,4\n").schema)[1] == "1/22/20"


@given(
    st.lists(
        st.datetimes(datetime.datetime(1000, 1, 1), datetime.datetime(2999, 1, 1)),
        min_size=1,
        max_size=4,
    )
)
def test_times_agree_with_numpys_and_do_not_depend_on_their_neighbours(moments):
    for form, order in ("%Y-%m-%d %H:%M:%S.%f", None), ("%-m/%-d/%Y %I:%M:%S.%f %p", "mdy"):
        cells = [f"{moment:{form}}" for moment in moments]
        for others in [], ["2024-01-01T10", "x"]:
            found = read_times(pa.array(cells + others)).values(order).to_pylist()
            assert found == [*map(micros, moments), *[None] * len(others)]
        alone = [classify(pa.array([cell]), Spelling()).codes[0] for cell in cells]
        assert classify(pa.array([*cells, "5"]), Spelling()).codes[:-1].tolist() == alone


@pytest.mark.slow
@pytest.mark.parametrize("placing", [{}, {"group_by": "day"}])
def test_how_dates_are_spelt_moves_no_record_to_another_split(placing):
    days = [datetime.datetime(2024, 1, 1) + datetime.timedelta(n) for n in range(60)]

    def members(source):
        built = build(source, splits="train=0.5,test=0.5", **placing)
        return sorted(int(record["n"]) for record in built.numpy("test"))

    pq.write_table(pa.table({"n": range(60), "day": days}), "t.parquet")
    expected = members("t.parquet")
    assert 25 <= len(expected) <= 35
    for form in DATE_FORMS:
        lines = (f'{n},"{day:{form}}"\n' for n, day in enumerate(days))
        assert members(write("t.csv", "n,day\n" + "".join(lines))) == expected, form


@pytest.mark.parametrize("placing", [{}, {"key": "day"}])
def test_days_that_share_a_split_are_still_no_copies(placing):
    days = "day,n\n2024-01-02,1\n2024-02-01,1\n2024-03-15,1\n2024-04-16,1\n"
    dataset = table(days, splits="train=0.5,test=0.5", deduplicate=True, **placing)
    assert dataset.manifest.counts.written == 4
    assert list(findings(dataset)) == list(
        findings(table(days.replace("02-01", "02-20"), **placing))
    )
