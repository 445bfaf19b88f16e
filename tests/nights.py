"""Folders of one day's sales each, with a weekly rhythm and slow growth."""

import datetime

import numpy as np

from tests.harness import write

FIRST = datetime.date(2025, 1, 6)  # a Monday
HEADER = "id,amount,units,shop,note,sold\n"
_WEEK = 1, 1.05, 1.1, 1.1, 1.3, 0.6, 0.35


def folder(day):
    return f"in/dt={FIRST + datetime.timedelta(day)}"


def rows(day, size=200, seed=0, scale=1, gaps=0.1, sold=0.3, shops="abcd"):
    random, is_weekend = np.random.default_rng([seed, day + 99]), day % 7 >= 5
    count = random.poisson(size * _WEEK[day % 7] * 1.001**day * random.lognormal(0, 0.08))
    level = 3.5 + 0.25 * is_weekend + 0.0002 * day + random.normal(0, 0.03)
    columns = (
        day * 10**6 + np.arange(count),
        (random.lognormal(level, 0.8, count) * scale).round(2),
        random.poisson(2 + is_weekend, count),
        random.choice(list(shops), count),
        np.where(random.random(count) < gaps, "", "ok"),
        np.where(random.random(count) < sold + 0.08 * is_weekend, "yes", "no"),
    )
    return "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def day(number, name="part.csv", **options):
    return write(f"{folder(number)}/{name}", HEADER + rows(number, **options))


def days(count, first=0, **options):
    for number in range(first, first + count):
        day(number, **options)
    return "in"
