"""A column that gives the target away is found, and an id is no such column."""

import numpy as np
import pytest

from tests.harness import build, report, table


def leaks(dataset):
    return {
        x["feature"]: x["message"]
        for x in report(dataset)["findings"]
        if x["code"] == "target_leak"
    }


def built(target, count=200, **columns):
    random = np.random.default_rng(0)
    y = target(np.arange(count), random)
    cells = {"y": y, **{name: make(np.arange(count), y, random) for name, make in columns.items()}}
    rows = (",".join(map(str, row)) for row in zip(*cells.values(), strict=True))
    return "\n".join([",".join(cells), *rows]) + "\n"


@pytest.mark.parametrize("count", [200, pytest.param(50_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("options", [{}, {"splits": "train=0.7,test=0.3"}, {"type": "y=class"}])
def test_classes(count, options):
    text = built(
        lambda n, _: (n >= len(n) * 0.6).astype(int),  # sorted by class, as many tables are
        count,
        alive=lambda n, y, _: np.where(y, "yes", "no"),
        score=lambda n, y, _: y * 0.5,
        boat=lambda n, y, _: np.where(y, n.astype(str), ""),
        row=lambda n, y, _: n,
        name=lambda n, y, _: np.char.add("person ", n.astype(str)),
        family=lambda n, y, _: n // 10,
        telling=lambda n, y, random: y ^ (random.random(len(n)) < 0.05),
    )
    found = leaks(table(text, target="y", **options))
    assert found.keys() == {"alive", "score", "boat"} and "Whether it is missing" in found["boat"]
    assert "--type alive=drop" in found["alive"]
    assert "alive" not in leaks(table(text, target="y", **options | {"type": "alive=drop"}))


def test_numbers_and_packed_columns():
    text = built(
        lambda n, random: (n + random.random(len(n)) + 1).round(3),
        row=lambda n, y, _: n,
        logarithm=lambda n, y, _: np.log(y),
        near=lambda n, y, random: y + random.normal(0, 5, len(n)),
        noise=lambda n, y, random: random.random(len(n)),
    )
    assert leaks(table(text, target="y")).keys() == {"logarithm"}
    packed = leaks(table(text, target="y", pack={"x": ["noise", "near", "logarithm"]}))["x"]
    assert '"logarithm"' in packed and "out of --pack, and" in packed
    assert "--type logarithm=drop" in packed
    assert not leaks(table(text, target="y", pack={"x": ["noise", "near"]}, type="logarithm=drop"))


def checked(dataset):
    (one,) = (x for x in report(dataset)["checks"] if x["code"] == "target_leak")
    return one["result"], one["what"], one["reason"]


def test_the_checklist_says_which_targets_were_passed_over():
    many = {f"t{n}": lambda n, y, random: random.integers(0, 2, len(n)) for n in range(8)}
    text = built(lambda n, _: n % 2, copy=lambda n, y, _: y, **many)
    result, what, _ = checked(table(text, target=[*many, "y"]))
    assert result == "passed" and what.endswith(", for 8 of the 9 targets")
    assert checked(table(text, target=["y", *many]))[0] == "found"

    text = built(lambda n, _: np.where(n < 9, "fraud", "ok"), sign=lambda n, y, _: y == "ok")
    result, _, reason = checked(table(text, target="y"))
    assert result == "off" and "under 10 records outside the commonest class" in reason


@pytest.mark.parametrize(
    ("name", "target"),
    [("iris.csv", "column_5"), ("penguins.csv", "species"), ("winequality-red.csv", "quality")],
)
def test_easy_datasets_have_none(data, name, target):
    assert not leaks(build(data / "tables" / name, target=target))


@pytest.mark.parametrize(
    ("target", "make"),
    [
        (lambda n, _: np.char.add("c", (n % 97).astype(str)), lambda n, y, _: y),
        (lambda n, random: random.permutation(n) + 1, lambda n, y, _: y),
        (lambda n, _: n % 2, lambda n, y, random: y * random.integers(10, 500, len(n))),
        (lambda n, _: n % 2 + 0.5, lambda n, y, _: np.where(y > 1, "hi", "lo")),
    ],
)
def test_copies_and_amounts_that_part_the_classes(target, make):
    text = built(target, 400, x=make, id=lambda n, y, _: n * 1000)
    assert leaks(table(text, target="y")).keys() == {"x"}
