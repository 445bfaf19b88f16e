"""`Dataset.statistics` has NumPy's figures of the values that are there."""

from pathlib import Path

import numpy as np
import pytest

from schemas import DamagedFile, open_dataset
from tests.harness import build, table, write


def test_each_split_has_its_own_figures_without_the_gaps():
    rows = (
        f"{n},{n * 1.5 if n % 4 else ''},{n % 7 if n % 3 else ''},{n / 8},c{n % 50},{'ny'[n % 2]}x"
        for n in range(400)
    )
    text = "n,age,a,b,shop,sold\n" + "\n".join(rows)
    dataset = table(text, target="sold", pack="p=a,b", splits="train=0.7,test=0.3")
    for split in dataset.splits:
        records = list(dataset.numpy(split, unpack=True))
        for name in "n", "age", "a", "b":
            values = np.array([record[name] for record in records], float)
            there, own = values[~np.isnan(values)], dataset.statistics[name][split]
            assert (own.count, own.missing) == (len(there), len(values) - len(there))
            expected = there.mean(), there.std(), there.min(), there.max()
            assert (own.mean, own.std, own.min, own.max) == pytest.approx(expected)
            assert own.median == np.quantile(there, 0.5, method="nearest") and not own.approximate
        sold = dataset.statistics["sold"][split]
        assert sold.counts["yx"] == sum(record["sold"] for record in records) and sold.mean is None
    shops = dataset.statistics["shop"]["train"]
    names, counts = np.unique([one["shop"] for one in dataset.numpy()], return_counts=True)
    assert shops.has_all_counts and shops.counts == dict(zip(names, counts, strict=True))
    assert shops.distinct == 50 and shops.measures["length in bytes"].max == 3
    assert not dataset.statistics["n"]["train"].has_all_counts


def test_a_released_dataset_has_them():
    statistics = open_dataset(Path(__file__).parents[1] / "released/format-1").statistics
    assert sum(one.missing for one in statistics["x"].values()) == 1
    assert sum(one.mean * one.count for one in statistics["a"].values()) == pytest.approx(28)
    assert max(one.measures["width"].max for one in statistics["image"].values()) == 8


def test_a_wrong_name_or_a_damaged_report_is_said():
    dataset = build(write("t.csv", "age\n1\n2\n"))
    with pytest.raises(KeyError, match='Did you mean "age"'):
        dataset.statistics["ages"]
    with pytest.raises(KeyError, match='No split "test"'):
        dataset.statistics["age"]["test"]
    write(f"{dataset.path}/report.json", "{")
    with pytest.raises(DamagedFile):
        dict(open_dataset(dataset.path).statistics)


@pytest.mark.parametrize("value", [123456789.123, 1700000000123, 1767225600123456789])
def test_a_large_constant_is_its_own_mean(value):
    own = table("x\n" + f"{value}\n" * 7).statistics["x"]["train"]
    assert (own.mean, own.std) == (float(value), 0)
