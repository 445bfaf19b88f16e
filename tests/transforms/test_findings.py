"""Each finding is made when it should be, names its record, and is not made otherwise."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from schemas.kinds import Scalar
from tests.harness import (
    build,
    command,
    findings,
    image_bytes,
    invalid,
    noise,
    report,
    table,
    write,
)
from transforms.checks.distance import ShiftTest
from transforms.core.batch import Batch, Heading, make_origins
from transforms.core.findings import FINDING_TYPES
from transforms.features.feature_type import type_of
from transforms.stats.examples import RowSelection
from transforms.stats.figures import figures_of
from transforms.stats.measure import Meter, Sampling


def csv(name="t.csv", **columns):
    pyarrow.csv.write_csv(pa.table(columns), name)
    return name


def found(dataset, *codes):
    """The features of each finding that is graver than a note, or has one of these codes."""
    features = {}
    for one in report(dataset)["findings"]:
        if one["code"] in codes if codes else one["severity"] != "note":
            features.setdefault(one["code"], []).append(one["feature"])
    return features


def lines(finding):
    return [example["line"] for example in finding["examples"]]


@pytest.mark.slow
def test_every_code_can_be_named_in_a_setting():
    codes = FINDING_TYPES.keys() - {"mixed_compression", "unequal_shards"}  # the doctor's own
    flags = "--accept", *codes, "--severity", *(f"{code}=off" for code in codes)
    # In a new process, where nothing else has imported the modules that declare them.
    said = command("build", "--input", "t.csv", "--output", "out", *flags).stderr
    assert "There is no file or folder t.csv" in said
    assert 'no finding has the code "drfit"' in invalid("t.csv", accept="drfit")


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("tables/iris.csv", {"column_names": "a,b,c,d,y", "target": "y"}),
        ("tables/penguins.csv", {"target": "species"}),
        ("tables/winequality-red.csv", {}),
    ],
)
def test_clean_data_gets_a_quiet_report(data, path, options):
    assert not found(build(data / path, splits="train=0.5,test=0.5", **options))


def test_odd_columns_are_pointed_out_with_their_rows():
    n = np.arange(20)
    source = csv(
        id=["same"] * 20,
        n=n,
        flat=[7.5] * 20,
        sparse=[x if x < 9 else None for x in n.tolist()],
        half=[1 if x < 10 else None for x in n],
        wild=np.where(n == 3, np.inf, np.where(n == 5, np.nan, n + 0.5)),
    )
    dataset = build(source, key="id")
    assert found(dataset) == {
        "constant_feature": ["flat"],
        "mostly_missing": ["sparse"],
        "non_finite": ["wild"],
    }
    every = findings(dataset)
    assert '"7.5"' in every["constant_feature"]["message"]
    assert (lines(every["mostly_missing"]), lines(every["non_finite"])) == ([11, 12, 13], [5, 7])
    assert "1 NaN and 1 infinite" in every["non_finite"]["message"]
    lenient = build(source, key="id", threshold=["mostly_missing=0.6", "non_finite=0.1"])
    assert found(lenient).keys() == {"constant_feature"}


@pytest.mark.parametrize("first_id", [0, 1])
def test_rare_absent_and_misspelt_classes_are_pointed_out(first_id):
    train = csv("a.csv", n=range(44), y=["cat"] * 41 + ["Cat", "cat.", "dog"])
    test = csv("b.csv", n=[50, 51, 52], y=["cat", "cat ", "dog"])
    every = findings(
        build(split_input={"train": train, "test": test}, target="y", first_id=first_id)
    )
    assert '"Cat", "cat ", "cat.", "cat"' in every["similar_labels"]["message"]
    assert every["similar_labels"]["examples"][:2] == [
        {"source": "a.csv", "line": 43},
        {"source": "b.csv", "line": 3},
    ]
    assert '"cat" has 42 records, and "Cat" only 1' in every["class_imbalance"]["message"]
    assert '"train" has no record of "cat "' in every["class_missing_from_split"]["message"]


def test_labels_that_differ_in_meaning_are_not_called_similar():
    names = ["C", "C++", "C#", "A", "A-", "a", "<=50K", ">50K", "1-2", "12", "-1", "1", "猫", "犬"]
    assert not found(build(csv(n=range(len(names)), y=names), target="y"))


def test_blank_tiny_and_thin_images_stand_out_only_among_others():
    for n in range(8):
        write(f"in/{n}.png", image_bytes(noise(80, 100, seed=n)))
        write(f"digits/{n}.png", image_bytes(noise(8, 8, seed=n)))
    speck, dim, icon = (
        np.zeros((80, 100, 1), "u1"),
        noise(80, 100, 1).astype("u2"),
        noise(80, 100, 4),
    )
    speck[5, 5], icon[..., :3] = 255, 0
    for name, pixels in {"speck": speck, "dim": dim, "icon": icon}.items():
        write(f"in/{name}.png", image_bytes(pixels))
    assert not found(build("in"), "image_outlier") and not found(build("digits"))
    write("in/blank.jpg", image_bytes(np.full((80, 100, 3), 200, "u1"), "JPEG"))
    write("in/tiny.png", image_bytes(noise(6, 8)))
    write("in/thin.png", image_bytes(noise(30, 400)))
    for options in {}, {"resize": 16}:
        examples = findings(build("in", **options))["image_outlier"]["examples"]
        assert [one["source"] for one in examples] == ["in/blank.jpg", "in/tiny.png", "in/thin.png"]


def figures(values, dtype):
    values, keys = (
        pa.array(values),
        np.random.default_rng(0).integers(2**63, size=len(values), dtype="u8"),
    )
    batch, kind = Batch(Heading({}), {}, make_origins(["t"], None, 0, keys, {})), Scalar("x", dtype)
    meter = Meter(RowSelection(batch), Sampling.of(len(values), (kind,)), False, False)
    stats, _ = meter.measure(values, kind, type_of(kind).measure)
    return kind, figures_of(kind, {"one": (len(values), stats)}, {})["one"]


def differ(left, right, dtype="float64"):
    (kind, ours), (_, theirs) = figures(left, dtype), figures(right, dtype)
    return list(ShiftTest(0.1, 20).differences(kind, ours, theirs))


_DRAWS = {
    "normal": ("float64", lambda r, n: r.normal(0, 1, n)),
    "long tail": ("float64", lambda r, n: r.pareto(0.8, n)),
    "mostly zero": ("float64", lambda r, n: r.lognormal(0, 2, n) * (r.random(n) < 0.05)),
    "counts": ("int64", lambda r, n: r.poisson(2, n)),
    "rare flag": ("bool", lambda r, n: r.random(n) < 0.03),
    "words": ("string", lambda r, n: r.zipf(1.2, n).astype(str)),
    "codes": ("string", lambda r, n: r.integers(0, 150, n).astype(str)),
    "gaps": ("float64", lambda r, n: np.ma.array(r.random(n), mask=r.random(n) < 0.5)),
}


@pytest.mark.parametrize("draw", _DRAWS)
def test_random_parts_of_one_dataset_never_differ(draw):
    (dtype, make), chance = _DRAWS[draw], np.random.default_rng(0)
    for sizes in [(3, 3), (8, 8), (25, 25), (10, 900), (150, 150), (700, 90)] * 10 + [
        (40_000, 9000)
    ]:
        assert not differ(*(make(chance, size) for size in sizes), dtype), sizes


@pytest.mark.parametrize("size", [100, 1000, 40_000])
def test_a_shift_of_one_deviation_or_a_change_of_unit_does(size):
    chance = np.random.default_rng(size)
    normal, kilos, sums = (
        [draw(size) for _ in "ab"]
        for draw in (
            chance.standard_normal,
            lambda n: chance.normal(70, 15, n),
            chance.standard_exponential,
        )
    )
    assert [gap.end for gap in differ(normal[0] + 1, normal[1])] == ["high"]
    assert [gap.end for gap in differ(kilos[0], kilos[1] * 2.2)] == ["low"]
    assert differ(sums[0] + 1, sums[1]) and differ(sums[0] * 100, sums[1])
    words = [chance.choice(["a", "b", "c"], size) for _ in "ab"]
    assert differ(np.char.upper(words[0]), words[1], "string")
    assert differ(np.ma.array(sums[0], mask=sums[0] < 1), sums[1])[0].what == "The share missing"


def test_a_change_of_unit_shows_through_zeros_and_in_whole_numbers():
    chance = np.random.default_rng(0)
    gains = [chance.exponential(1, 5000) * (chance.random(5000) < 0.05) for _ in "ab"]
    assert differ(gains[0] * 100, gains[1])
    prices = [chance.normal(500, 100, 60).astype(int) for _ in "ab"]
    assert differ(prices[0] + 130, prices[1], "int64")
    ages = [chance.integers(0, 100_000, 10_000) for _ in "ab"]
    assert differ(ages[0] + 29_000, ages[1], "int64")
    assert not differ(np.arange(500), np.arange(500, 700), "int64")


def night(name, seed, scale=1):
    chance, days = np.random.default_rng(seed), np.arange(300) + 300 * seed
    columns = {name: chance.normal(10, 2, 300).round(2) for name in ("same", "a", "b", "kg")}
    columns |= {"b": columns["b"] * scale, "kg": columns["kg"] * scale}
    when = (np.datetime64("2020-01-01") + days).astype(str)
    return csv(name, row=days, key=[f"k{day // 100}" for day in days], when=when, **columns)


def test_drift_and_skew_name_the_feature_and_pass_over_time_and_keys():
    options = {"pack": "ab=a,b", "key": "key"}
    build(night("1.csv", 1), "out", **options)
    assert not found(build(night("2.csv", 2), "out", **options))
    dataset = build(night("3.csv", 3, 2.2), "out", **options)
    assert found(dataset) == {"drift": ["ab", "kg"]}
    heaviest = np.argmax(pyarrow.csv.read_csv("3.csv")["kg"]) + 2
    assert findings(dataset)["drift"]["examples"] == [{"source": "3.csv", "line": heaviest}]
    assert found(build("3.csv", baseline=build("1.csv", **options).path, **options)) == found(
        dataset
    )
    assert not found(build("1.csv", "out", threshold="drift=1", **options))
    splits = {"train": "1.csv", "val": "2.csv", "test": "3.csv"}
    dataset = build(split_input=splits, **options)
    assert found(dataset) == {"skew": ["ab", "kg"]}
    assert '"test"' in findings(dataset)["skew"]["message"]


def test_the_column_that_cuts_the_splits_is_not_skewed():
    years = np.arange(400) // 40 + 2000
    source = csv(year=years, x=np.random.default_rng(0).random(400))
    assert not found(build(source, split_at="year=2007"))


def test_a_version_from_before_percentiles_is_compared_by_its_means():
    old = build(night("1.csv", 1), "out", key="key")
    content = report(old)
    for feature in content["features"]:
        figures = feature["splits"]["train"]
        for key in ("counted", "sampled", "repeats", "approximate"):
            del figures[key]
        for name, measure in figures["measures"].items():
            keys = "min", "max", "mean", "std", "zeros", "non_finite"
            figures["measures"][name] = {key: measure[key] for key in keys}
    write(f"{old.path}/report.json", json.dumps(content))
    assert found(build(night("2.csv", 2, 3), baseline="out", key="key")) == {"drift": ["b", "kg"]}
    write(f"{old.path}/report.json", "{")
    assert found(build("2.csv", "out", key="key")) == {"drift_unchecked": [None]}


def test_a_new_class_is_a_warning_and_a_new_feature_a_note():
    table("n,y\n1,a\n2,b\n", output="out", target="y")
    every = findings(table("n,m,y\n1,1,a\n2,1,b\n3,1,c\n", output="out", target="y"))
    assert (every["new_class"]["severity"], lines(every["new_class"])) == ("warning", [4])
    assert (every["schema_change"]["severity"], every["schema_change"]["feature"]) == ("note", "m")
