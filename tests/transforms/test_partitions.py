"""The gate judges each new partition of the input on its own."""

import csv
import datetime
import json
import os
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from tests import nights
from tests.harness import build, findings, finish, image_bytes, noise, refused, report, start, write
from tests.nights import HEADER, day, days, folder
from transforms.core.partition_names import Partitioning
from transforms.listing import inventory

OURS = {"partition_drift", "partition_volume", "source_vanished", "date_gap"}
OPTIONS = {"target": "sold", "strict": True, "severity": {"constant_feature": "off"}}


def said(outcome, severities=("error", "warning")):
    found = (one for one in outcome.findings if one.code in OURS and one.severity in severities)
    return {(one.code, one.feature): one.message for one in found}


def night(**options):
    return finish(start("in", "out", **{"target": "sold", **options}))


def spoil(fault, last):
    """Adds the last day, and returns the finding and the partition that it must name."""
    day(last, size=60, scale=100 if fault == "amounts" else 1)
    if fault == "header":
        write(f"{folder(last)}/part.csv", HEADER)
    if fault == "vanished":
        shutil.rmtree(folder(last - 9))
        return ("source_vanished", None), folder(last - 9)
    return ("partition_drift", "amount") if fault == "amounts" else (
        "partition_volume",
        None,
    ), folder(last)


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("count", [30, pytest.param(1000, marks=pytest.mark.slow)])
def test_one_bad_day_is_refused_by_name(count, append):
    build(days(count - 1, size=60), "out", append=append, **OPTIONS)
    for fault in "header", "amounts", "vanished":
        topic, name = spoil(fault, count - 1)
        found = said(refused("in", "out", append=append, **OPTIONS))
        assert list(found) == [topic] and name in found[topic]
    day(count - 10, size=60)  # the remedy
    build("in", "out", append=append, **OPTIONS)


@pytest.mark.parametrize("fault", ["header", "amounts", "vanished"])
def test_a_first_build_finds_them_too(fault):
    days(29, size=60)
    topic, name = spoil(fault, 29)
    topic = ("date_gap", None) if fault == "vanished" else topic
    found = said(refused("in", **OPTIONS))
    assert list(found) == [topic] and name.partition("=")[2] in found[topic]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "topic", "words"),
    [
        ({"size": 200}, ("partition_volume", None), "4 other Tuesdays had"),
        ({"size": 1000}, ("partition_volume", None), "4 other Tuesdays had"),
        ({"gaps": 0.6}, ("partition_drift", "note"), "the share missing is"),
        ({"sold": 0}, ("partition_drift", "sold"), 'the share of "'),
        ({"shops": "abbb"}, ("partition_drift", "shop"), 'the share of "c" is 0%'),
        ({"scale": 0}, ("partition_drift", "amount"), "the share of zeros is 100%"),
        ({"scale": -1}, ("partition_drift", "amount"), "the mean is -"),
        ({"scale": 2.2}, ("partition_drift", "amount"), "the typical size is 7"),
    ],
)
def test_volume_missing_values_classes_and_drift(change, topic, words):
    build(days(29, size=500), "out", **OPTIONS)
    day(29, **{"size": 500, **change})
    found = said(night())
    assert list(found) == [topic] and words in found[topic] and folder(29) in found[topic]


def test_a_rolling_window_copied_files_and_a_moved_input_are_no_faults():
    build(days(20), "out", **OPTIONS)
    shutil.rmtree(folder(0))
    day(20)
    assert not said(night())
    shutil.copytree("in", "elsewhere", copy_function=shutil.copy)
    dataset = build("elsewhere", "out", **OPTIONS)
    assert not any(one["new"] for one in report(dataset)["partitions"])


def test_a_day_that_is_emptied_or_loses_a_file_is_named_and_one_that_is_compacted_is_not():
    days(10)
    day(4, "more.csv", size=20, seed=1)
    build("in", "out", target="sold")
    write(f"{folder(4)}/part.csv", HEADER + nights.rows(4) + nights.rows(4, size=20, seed=1))
    os.unlink(f"{folder(4)}/more.csv")
    day(7, "more.csv", size=20, seed=1)
    assert not said(night())
    os.unlink(f"{folder(7)}/more.csv")
    assert "in 1 of its 2 files" in said(night())["source_vanished", None]
    write(f"{folder(2)}/part.csv", HEADER)
    assert said(night()).keys() == {("source_vanished", None)}


def test_the_newest_day_may_not_vanish_and_a_gap_is_told_once():
    build(days(12), "out", **OPTIONS)
    shutil.rmtree(folder(11))
    assert list(said(night())) == [("source_vanished", None)]
    day(14)
    assert "nothing for 2025-01-17 to 2025-01-19" in said(night())["date_gap", None]
    day(15)
    assert not said(night())


def test_weekends_with_no_files_or_no_rows_are_usual():
    for number in range(40):
        if number % 7 < 5:
            day(number)
        elif number % 7 == 5:
            write(f"{folder(number)}/part.csv", HEADER)
    assert not said(night())
    day(43)
    assert "nothing for 2025-02-15 to 2025-02-17" in said(night())["date_gap", None]


@pytest.mark.slow
def test_an_accepted_day_hides_no_later_fault_and_a_new_level_is_told_once():
    build(days(20), "out", **OPTIONS)
    levels = []
    for number, scale in enumerate([100, 1, 1, 100, *[100] * 8], 20):
        day(number, scale=scale)
        found = [one for one in night().findings if one.code == "partition_drift"]
        levels += [one.severity for one in found] or [None]
    assert levels == ["warning", None, None, "warning", *["note"] * 6, None, None]


def test_a_file_with_no_date_is_judged_beside_the_others():
    for number, name in enumerate("abc"):
        write(f"in/{name}.csv", HEADER + nights.rows(number))
    assert not said(night())
    write("in/d.csv", HEADER + nights.rows(3, scale=100))
    os.rename("in/a.csv", "in/renamed.csv")
    os.unlink("in/b.csv")
    found = said(night())
    assert found["partition_drift", "amount"].startswith("In in/d.csv, the typical size")
    assert found["source_vanished", None].startswith("in/b.csv is gone") and len(found) == 2
    assert "more" not in found["source_vanished", None]


def test_files_that_are_all_written_anew_under_other_names_have_not_vanished():
    for run in range(2):
        shutil.rmtree("in", ignore_errors=True)
        for part in range(3):
            write(f"in/part-{part}-{'xy'[run]}.csv", HEADER + nights.rows(part, seed=run))
        assert not said(night())


def test_columns_that_describe_the_day_are_not_compared():
    for number in range(40):
        date = nights.FIRST + datetime.timedelta(number)
        rows = "".join(f"{date:%B},{date.month},{date.day},{date:%A},{n % 7}\n" for n in range(99))
        write(f"{folder(number)}/part.csv", "name,month,day,weekday,x\n" + rows)
    assert not said(night(target="x"))


def test_a_day_of_dark_images_is_found():
    for number in range(9):
        for n in range(12):
            pixels = noise(40, 40, seed=number * 100 + n) // (8 if number == 8 else 1)
            write(f"{folder(number)}/{n}.png", image_bytes(pixels))
    assert "of the brightness" in said(night(target=[]))["partition_drift", "image"]


def test_the_figures_do_not_depend_on_the_chunks_or_the_runner():
    days(12)
    one, other = build("in"), build("in", chunk_bytes=1500, on_cluster=True)
    stored = [Path(x.path, "index/partitions.json").read_text() for x in (one, other)]
    assert stored[0] == stored[1] and len(json.loads(stored[0])["partitions"]) == 12


def test_past_the_limit_the_partitions_are_not_judged(monkeypatch):
    monkeypatch.setattr(inventory, "MOST_DATED", 5)
    dataset = build(days(6))
    assert report(dataset)["partitions"] == [] and "partitions_unchecked" in findings(dataset)


def test_the_report_tells_new_findings_from_earlier_ones():
    build(days(20, gaps=0.9), "out")
    day(20, gaps=0.9, scale=100)
    dataset = build("in", "out")
    found = report(dataset)
    assert [found["findings"][at]["code"] for at in found["earlier_findings"]].count(
        "mostly_missing"
    )
    page = Path(dataset.path, "report.html").read_text()
    assert '<span class="flag">new</span></span> <code>partition_drift' in page
    assert "<small>as in the previous version</small></span> <code>mostly_missing" in page
    assert [one["name"] for one in found["partitions"] if one["odd"]] == [folder(20)]


@pytest.mark.parametrize(
    ("path", "name", "period"),
    [
        ("dt=2026-12-24/part-20261225.csv", "dt=2026-12-24", "2026-12-24"),
        ("eu/2026/12/24/a/b.csv", "eu/2026/12/24", "2026-12-24"),
        ("year=2026/month=1/day=5/a.csv", "year=2026/month=1/day=5", "2026-01-05"),
        ("YEAR=2026/MONTH=01/a.csv", "YEAR=2026/MONTH=01", "2026-01"),
        ("ds=20261224/hour=07/a.csv", "ds=20261224/hour=07", "2026-12-24 07:00"),
        ("sales_2026_12_24.csv.gz", "sales_2026_12_24", "2026-12-24"),
        ("sales-20261224T0300.csv", "sales-20261224", "2026-12-24"),
        ("trips_2026-12.parquet", "trips_2026-12", "2026-12"),
        ("2026-1-5/a.csv", "2026-1-5", "2026-01-05"),
        ("24-12-2026/a.csv", "24-12-2026/a.csv", "None"),
        ("part-a20261224b.csv", "part-a20261224b.csv", "None"),
        ("2026-02-31/a.csv", "2026-02-31/a.csv", "None"),
    ],
)
def test_dates_in_paths(path, name, period):
    found = Partitioning("2020-01-01/", by_file=True).of(f"2020-01-01/{path}")
    assert (found.name, str(found.period)) == (f"2020-01-01/{name}", period)


@pytest.mark.slow
def test_a_year_with_a_weekly_rhythm_and_growth_raises_at_most_two_alarms():
    """A first build judges each day by those before it, as a year of nights would."""
    for seed, size in enumerate([20, 200, 2000]):
        dataset = build(days(365, size=size, seed=seed), target="sold")
        assert sum(one["odd"] for one in report(dataset)["partitions"]) <= 2
        assert "date_gap" not in findings(dataset)


def odd_days(path, date_of):
    with open(path, newline="") as file:
        header, *rows = csv.reader(file)
    groups = defaultdict(list)
    for row in rows:
        groups[date_of(row)].append(row)
    for date in filter(None, groups):
        with open(write(f"in/dt={date}/part.csv", ""), "w", newline="") as file:
            csv.writer(file).writerows([header, *groups[date]])
    dataset = build("in")
    assert "date_gap" not in findings(dataset)
    return [one["name"][-10:] for one in report(dataset)["partitions"] if one["odd"]]


@pytest.mark.slow
def test_a_market_s_holidays_pass_and_a_mistyped_price_does_not(data):
    found = odd_days(data / "tables/vix_daily.csv", lambda row: row[0][:4] == "2004" and row[0])
    assert "2004-11-08" in found and len(found) <= 3  # it opens at 2.58, and its low is over 13


@pytest.mark.slow
def test_a_dozen_taxi_trips_a_day_raise_no_alarm(data):
    def date_of(row):
        return datetime.datetime.fromtimestamp(int(row[5]), datetime.UTC).date()

    assert odd_days(data / "tables/chicago_taxi.csv", date_of) == []


@pytest.mark.slow
@pytest.mark.parametrize("later", [1, 24, 39, 13_000])
def test_a_gap_of_any_length_is_told_whole(later):
    build(days(21), "out", target="sold")
    write(f"{folder(21 + later)}/part.csv", HEADER + nights.rows(21 + later % 7))
    first, last = (folder(n)[-10:] for n in (21, 20 + later))
    span = first if later == 1 else f"{first} to {last}"
    assert f"nothing for {span}," in said(night())["date_gap", None]


def test_a_series_that_falls_behind_the_others_is_told_once():
    told = []
    for number in range(14):
        for region in ["eu", "us"][: 1 + (number < 8)]:
            write(
                f"in/{region}/{folder(number)[3:]}/a.csv",
                HEADER + nights.rows(number, seed=ord(region[0])),
            )
        told += [(number, message[:31]) for message in said(night()).values()] if number > 5 else []
    assert told == [(11, "in/us/dt=… has nothing for 2025")]


def test_a_repeated_day_a_stuck_number_wrong_signs_and_a_late_file():
    def amounts(change):
        cells = [row.split(",") for row in nights.rows(21).splitlines()]
        rows = (",".join([x[0], change(n, x[1]), *x[2:]]) + "\n" for n, x in enumerate(cells))
        write(f"{folder(21)}/part.csv", HEADER + "".join(rows))
        return said(refused("in", "out", **OPTIONS))["partition_drift", "amount"]

    build(days(21), "out", **OPTIONS)
    assert "every value is 45." in amounts(lambda n, x: "45.0")
    assert "the share below zero is 10%" in amounts(lambda n, x: x if n % 10 else f"-{x}")
    shutil.copy(f"{folder(17)}/part.csv", f"{folder(21)}/part.csv")
    found = said(refused("in", "out", **OPTIONS))
    assert f"the very figures of {folder(17)}" in found["partition_volume", None]
    day(21)
    day(3, "late.csv", size=15, seed=1, scale=100)
    found = said(refused("in", "out", **OPTIONS))
    assert found["partition_drift", "amount"].startswith(f"In the new files of {folder(3)}")


@pytest.mark.parametrize("chunk_bytes", [3000, 1 << 20])
def test_numbers_that_lie_close_are_judged_like_any_others(chunk_bytes):
    for number in range(10):
        random, is_bad = np.random.default_rng(number), number == 9
        latitude, warmth = random.normal(52.5, 0.001, 100), random.normal(21, 2, 100)
        clock = 1_772_323_200_000 + 86_400_000 * number + random.integers(0, 86_400_000, 100)
        columns = {
            "sign": -latitude if is_bad else latitude,
            "zero": latitude * (not is_bad),
            "half": latitude / (1 + is_bad),
            "stuck": np.full(100, 21.3) if is_bad else warmth,
            "seconds": clock // (1000 if is_bad else 1),
            "latitude": latitude,
            "clock": clock,
            "seldom": np.where(np.arange(100) < 2 * (not is_bad), 9.5, 10),
            "release": np.full(100, 3.1 + 3 * is_bad),
        }
        rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
        write(f"{folder(number)}/part.csv", "\n".join([",".join(columns), *rows]))
    found = said(night(target=[], chunk_bytes=chunk_bytes))
    assert {name for _, name in found} == {"sign", "zero", "half", "stuck", "seconds"}
    assert "every value is 21.3" in found["partition_drift", "stuck"]


def test_a_day_of_nan_is_odd_and_a_new_year_is_not():
    for number in range(10):
        random, is_last = np.random.default_rng(number), number == 9
        x, y, z = random.normal(5, 1, (3, 100))
        x[: 100 if is_last else 1], y[: 100 if is_last else 1] = np.inf, np.nan
        clock = 1_788_000_000 + 86_400 * number + random.integers(0, 86_400, 100)
        columns = {
            "x": x,
            "y": y,
            "z": z,
            "clock": np.full(100, 1_788_584_794) if is_last else clock,
        }
        of_the_day = {
            "week": 1 if is_last else 52 + number // 7,
            "ordinal": 1 if is_last else 357 + number,
            "sine": np.sin(np.pi * (number + 1) / 10),
        }
        columns |= {name: np.full(100, value) for name, value in of_the_day.items()}
        rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
        write(f"{folder(number)}/part.csv", "\n".join([",".join(columns), *rows]))
    found = said(night(target=[], pack={"both": ["y", "z"]}))
    assert {name for _, name in found} == {"x", "both", "clock"}
    assert "the share missing is 100%" in found["partition_drift", "x"]
    assert "every value is 1,788,584,794" in found["partition_drift", "clock"]


def test_a_temperature_may_pass_through_zero():
    random = np.random.default_rng(0)
    for number in range(90):
        values = random.normal(14 - number / 4 + random.normal(0, 1.5), 1.5, 200).round(2)
        write(f"{folder(number)}/part.csv", "t\n" + "\n".join(map(str, values)))
    assert not said(night(target=[]))


@pytest.mark.parametrize("flipped", [None, 20])
def test_a_slow_wave_may_pass_through_zero_but_not_change_its_sign(flipped):
    random = np.random.default_rng(0)
    for number in range(60):
        values = np.sin(2 * np.pi * (number - 50 + random.random(60)) / 365)
        values *= -1 if number == flipped else 1
        write(f"{folder(number)}/part.csv", "t\n" + "\n".join(map(str, values)))
    found = said(night(target=[]))
    assert list(found) == ([("partition_drift", "t")] if flipped else [])
    assert all(folder(flipped).rpartition("=")[2] in message for message in found.values())


@pytest.mark.parametrize("week", [[100, 110, 120, 110, 100, 5, 5], [130, 99, 95, 100, 70, 40, 10]])
def test_a_wrong_sign_shows_on_the_lowest_day_of_a_week(week):
    random = np.random.default_rng(0)
    for number in range(35):
        values = random.normal(1, 0.05, 200) * week[number % 7] * (-1 if number == 34 else 1)
        write(f"{folder(number)}/part.csv", "t\n" + "\n".join(map(str, values)))
    assert "the share below zero is 100%" in said(night(target=[]))["partition_drift", "t"]


def test_the_dates_own_columns_are_not_judged_from_the_first_night_on():
    for number in range(23, 29):
        date = nights.FIRST + datetime.timedelta(number)
        path = f"in/year={date.year}/month={date.month}/day={date.day}/a.csv"
        write(path, HEADER + nights.rows(number % 3, seed=number))
        build("in", "out", target="sold", strict=True, key="id", splits="train=1")


def test_a_days_folder_above_class_folders_is_no_class():
    for number, name in enumerate(["cat", "dog"] * 2):
        write(f"in/2026-01-0{1 + number // 2}/{name}/a.png", image_bytes(noise(4, 4, seed=number)))
        write(f"flat/2026-01-0{1 + number // 2}/{name}.png", image_bytes(noise(4, 4, seed=number)))
    assert build("in").schema.classes() == {"label": ("cat", "dog")}
    for source, options in ("in", {"layout": "classes"}), ("flat", {}):
        assert build(source, **options).schema["label"].classes == ("2026-01-01", "2026-01-02")


@pytest.mark.parametrize("period", [1, 7])
def test_days_that_are_often_alike_are_no_copies(period):
    for number in range(30):
        rows = "".join(f"{10 + (n + number % period) % 13}.5\n" for n in range(40))
        write(f"{folder(number)}/part.csv", "amount\n" + rows)
    assert not said(night(target=[]))


def counting_days(factor, odd_day, count):
    for number in range(count):
        random, rows = np.random.default_rng(number), np.arange(60)
        scaled = {
            "level": random.normal(1000 + number, 0.3, 60),
            "rising": random.normal(100 + number, 0.3, 60),
            "elapsed": 86_400 * (number + random.random(60)),
            "ids": 60 * number + rows,
            "debt": -1000 * (number + random.random(60)),
        }
        columns = {name: x * (factor if number == odd_day else 1) for name, x in scaled.items()}
        columns |= {
            "total": 100 * ((number + 340) % 366 + random.random(60)),
            "from_zero": 60_000 * (number - 1) + 1000 * rows if number else rows / 60,
            "through_zero": random.normal(number - 12, 0.001, 60),
        }
        lines = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
        write(f"{folder(number)}/part.csv", "\n".join([",".join(columns), *lines]))


@pytest.mark.parametrize(
    ("factor", "odd_day"), [(1000, 29), (100, 8), (0.001, 29), (0.01, 20), (0.001, 26)]
)
def test_what_counts_up_may_start_anew_but_not_change_its_unit(factor, odd_day):
    counting_days(factor, odd_day, 30)
    outcome = night(target=[])
    found = [one for one in outcome.findings if one.code == "partition_drift"]
    assert sorted(one.feature for one in found) == ["debt", "elapsed", "ids", "level", "rising"]
    assert all(one.message.count("in/") == 1 and folder(odd_day) in one.message for one in found)


@pytest.mark.parametrize("rows", [1, 3])
def test_a_new_year_is_no_fault_in_a_few_rows_a_day(rows):
    for number in range(-10, 10):
        date = datetime.date(2027, 1, 1) + datetime.timedelta(number)
        ordinal, week = date.timetuple().tm_yday, date.isocalendar().week
        level = (1300 + 10 * number) / (100 if number == 8 else 1)
        total = 1000 * (ordinal - 1) + 5
        line = f"{date.month},{week},{ordinal},{{}},{level}\n"
        lines = (line.format(total + row * (100 if number else 1)) for row in range(rows))
        if number or rows == 3:  # or New Year's Day has no data
            write(f"in/{date}/part.csv", "month,week,ordinal,total,level\n" + "".join(lines))
    found = said(night(target=[]))
    assert [name for code, name in found if code == "partition_drift"] == ["level"]
    assert "2027-01-09" in found["partition_drift", "level"]
