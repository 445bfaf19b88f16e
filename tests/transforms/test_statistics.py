"""The report's figures, against NumPy's."""

import functools
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tensorflow_metadata.proto.v0 import statistics_pb2

from schemas.kinds import Scalar
from tests.harness import build, image_bytes, noise, report, table, write
from transforms.core.summary import merged
from transforms.stats.features import FeatureStats, Moments
from transforms.stats.figures import figures_of
from transforms.stats.sketches import Distinct, Sample, sample_items
from transforms.stats.value_hashes import hash_values


def statistics(dataset, split="train"):
    return {feature["name"]: feature["splits"][split] for feature in report(dataset)["features"]}


def assert_moments(found, values):
    wanted = {"min": values.min(), "max": values.max(), "mean": values.mean(), "std": values.std()}
    assert {key: found[key] for key in wanted} == pytest.approx(wanted)
    assert (found["zeros"], found["count"]) == ((values == 0).sum(), values.size)


def rank_error(found, values):
    ranks = np.searchsorted(np.sort(values, None), found["percentiles"]) / values.size
    return np.abs(ranks - np.linspace(0, 1, 101)).max()


@pytest.mark.parametrize("chunk_bytes", [900, 1 << 20])
def test_a_small_tables_figures_are_exact(chunk_bytes):
    values = np.random.default_rng(0).normal(1e9, 3, 500)
    lines = [
        f"{x},{['a', 'bé'][n % 5 == 0]},{n % 3 if n % 50 else ''}" for n, x in enumerate(values)
    ]
    text = "\n".join(["x,s,k", *lines, "nan,a,0", "inf,a,0", "-inf,a,0"])
    found = statistics(table(text, chunk_bytes=chunk_bytes))
    x = found["x"]["measures"]["value"]
    assert_moments(x, values)
    assert x["mean"] == pytest.approx(values.mean(), abs=1e-4)
    assert (x["nan"], x["non_finite"], found["x"]["distinct"]) == (1, 3, 503)
    assert (
        x["percentiles"] == np.quantile(values, np.linspace(0, 1, 101), method="nearest").tolist()
    )
    assert x["histogram"] == np.histogram(values, x["edges"])[0].tolist()
    assert found["s"]["top"] == [{"value": "a", "count": 403}, {"value": "bé", "count": 100}]
    assert_moments(found["s"]["measures"]["length in bytes"], np.repeat([1, 3], [403, 100]))
    assert (found["k"]["count"], found["k"]["missing"], found["k"]["distinct"]) == (493, 10, 3)
    assert not any(figures["approximate"] for figures in found.values())


def test_a_large_tables_estimates_are_close_marked_and_the_same_however_it_is_cut():
    chance = np.random.default_rng(1)
    x, words = chance.lognormal(0, 2, 60_000).astype("f4"), chance.zipf(1.3, 60_000)
    pyarrow.csv.write_csv(pa.table({"x": x, "word": [f"w{n}" for n in words]}), "t.csv")
    first = statistics(build("t.csv"))
    assert first == statistics(build("t.csv", chunk_bytes=170_000, on_cluster=True))
    value = first["x"]["measures"]["value"]
    assert_moments(value, x.astype(float))
    assert rank_error(value, x) < 0.015 and value["sampled"] <= 16384
    exact = np.histogram(x, np.float32(value["edges"]))[0]
    assert sum(value["histogram"]) == len(x) and np.abs(value["histogram"] - exact).max() < 700
    assert first["x"]["distinct"] == pytest.approx(len(np.unique(x)), rel=0.06)
    assert first["word"]["distinct"] == pytest.approx(len(np.unique(words)), rel=0.06)
    for entry, (word, count) in zip(
        first["word"]["top"], Counter(words).most_common(3), strict=False
    ):
        assert entry == {"value": f"w{word}", "count": pytest.approx(count, rel=0.08)}
    assert first["x"]["approximate"] == ["percentiles", "histogram", "distinct"]
    assert "top" in first["word"]["approximate"]


def test_lists_packs_and_tensors_are_measured():
    chance = np.random.default_rng(2)
    arrays = [chance.normal(n, 1, (100 + 900 * (n % 2), 9)).astype("f4") for n in range(8)]
    lines = [
        f'"{list(range(n + 1))}",{n},{-n},{write(f"{n}.npy", a)}' for n, a in enumerate(arrays)
    ]
    text = "\n".join(["items,a,b,wave", *lines])
    found = statistics(table(text, pack="ab=a,b"))
    assert found == statistics(table(text, pack="ab=a,b", chunk_bytes=60))
    assert_moments(found["items"]["measures"]["length"], np.arange(1, 9))
    assert_moments(found["items"]["measures"]["value"], np.tril_indices(8)[1])
    assert_moments(found["ab"]["measures"]["column b"], -np.arange(8))
    wave, every = found["wave"]["measures"], np.concatenate(arrays).astype(float)
    assert_moments(wave["value"], every)
    assert_moments(wave["axis 0"], np.array([len(array) for array in arrays]))
    assert wave["value"]["sampled"] == 16384 and rank_error(wave["value"], every) < 0.015


def test_images_and_classes_are_measured():
    pictures = [noise(40 + 8 * n, 64, seed=n) // (n + 1) for n in range(3)]
    for n, (label, form) in enumerate([("a", "PNG"), ("a", "PNG"), ("b", "JPEG")]):
        write(f"in/{label}/{n}.{form.lower()}", image_bytes(pictures[n], form))
    found = statistics(build("in"))
    measures, heights = found["image"]["measures"], np.array([40, 48, 56])
    assert_moments(measures["height"], heights)
    assert_moments(measures["aspect"], 64 / heights)
    grey = [np.mean(Image.fromarray(one).convert("L")) / 255 for one in pictures]
    assert measures["brightness"]["percentiles"][::50] == pytest.approx(sorted(grey), abs=0.005)
    assert found["image"]["top"] == [{"value": "png", "count": 2}, {"value": "jpeg", "count": 1}]
    assert found["label"]["top"] == [{"value": "a", "count": 2}, {"value": "b", "count": 1}]
    resized = statistics(build("in", resize=8))["image"]["measures"]
    assert_moments(resized["height before resizing"], heights)


@pytest.mark.parametrize("chunk_bytes", [60, 900, 1 << 20])
@pytest.mark.parametrize("base", [2**60, -(2**62), 10**15, 2**63 - 1000, 2.0**50])
def test_large_numbers_that_lie_close_have_their_true_spread(base, chunk_bytes):
    offsets = np.random.default_rng(0).integers(0, 10 if abs(base) < 2**55 else 1000, 100)
    text = "n\n" + "".join(f"{base + one}\n" for one in offsets.tolist())
    dtype = "float64" if isinstance(base, float) else "int64"
    found = statistics(table(text, chunk_bytes=chunk_bytes, type={"n": dtype}))["n"]["measures"]
    assert found["value"]["std"] == pytest.approx(offsets.std(), rel=1e-6)
    assert found["value"]["mean"] == pytest.approx(base + offsets.mean(), rel=1e-14)


def test_a_mean_halfway_between_two_roundings_is_the_same_in_any_order_of_merging():
    values = np.random.default_rng(0).integers(0, 10**6, 2000)
    values[0] += 1_000_359_575 - values.sum()  # so the mean is 500,179.7875
    means, sample = set(), Sample(values / 1e7, values, 2000)
    for count in range(1, 40):
        moments = sum(map(Moments.of, np.array_split(values, count)), Moments())
        stats = {"train": (2000, FeatureStats(2000, {"value": moments}, {"value": sample}))}
        means.add(figures_of(Scalar("x", "int64"), stats, {})["train"].measures["value"].mean)
    assert len(means) == 1 and means.pop() == pytest.approx(500_179.7875, abs=6e-4)


def test_the_ends_of_each_type_give_a_report_that_is_json():
    big = np.finfo(float).max
    columns = {
        "wide": np.array([-big, big, 0, 5e-324]),
        "huge": np.array([0, 2**64 - 1, 2**63, 1], np.uint64),
        "long": np.array([-(2**63), 2**63 - 1, 0, 1]),
        "void": np.full(4, np.nan, "f4"),
        "half": np.array([[1, np.inf]] * 4, "f2"),
        "wave": np.array([3 + 4j] * 4),
    }
    np.savez("t.npz", **columns)
    build("t.npz", "out")
    found = statistics(dataset := build("t.npz", "out", force=True))
    json.loads(Path(dataset.path, "report.json").read_text(), parse_constant=pytest.fail)
    ends = [found[name]["measures"]["value"]["max"] for name in columns]
    assert ends == [big, 2**64 - 1, 2**63 - 1, None, 1, 5]


def test_the_statistics_for_tfdv_say_the_same():
    dataset = table("n,s,y\n0,ab,p\n2,ab,q\n,c,q\n4,c,q\n", target="y")
    message = statistics_pb2.DatasetFeatureStatisticsList.FromString(
        Path(dataset.path, "statistics.pb").read_bytes()
    )
    (train,) = message.datasets
    n, s, y = train.features
    assert (train.name, train.num_examples, n.path.step, n.type) == ("train", 4, ["n"], n.INT)
    figures = n.num_stats.mean, n.num_stats.median, n.num_stats.max, n.num_stats.num_zeros
    assert figures == (2, 2, 4, 1) and n.num_stats.common_stats.num_missing == 1
    assert [
        sum(b.sample_count for b in h.buckets) for h in n.num_stats.histograms
    ] == pytest.approx([3, 3])
    assert (s.type, s.string_stats.unique, s.string_stats.avg_length) == (s.STRING, 2, 1.5)
    assert [(top.value, top.frequency) for top in y.string_stats.top_values] == [("1", 3), ("0", 1)]


_TEXTS = st.text("a\0é", max_size=40)
_COLUMNS = st.one_of(
    st.tuples(st.lists(st.none() | values, max_size=30), st.just(kind))
    for values, kind in [
        (_TEXTS, pa.string()),
        (_TEXTS, pa.large_string()),
        (st.integers(-3, 3), pa.int16()),
        (st.booleans(), pa.bool_()),
        (st.floats(-1, 1, width=32), pa.float32()),
        (st.lists(st.sampled_from(["", "a", "b"]), max_size=3), pa.list_(pa.string())),
    ]
)


@given(_COLUMNS, st.integers(0, 30))
def test_values_hash_alike_just_when_they_are_equal_whatever_lies_beside_them(column, cut):
    values, array = column[0], pa.array(*column)
    hashes = [*hash_values(array[:cut]), *hash_values(array[cut:])]
    assert hashes == hash_values(array).tolist()
    assert [[a == b for a in hashes] for b in hashes] == [[a == b for a in values] for b in values]
    assert [not one for one in hashes] == [value is None for value in values]


@given(st.lists(st.lists(st.integers(1, 60), max_size=40), min_size=1, max_size=5), st.randoms())
def test_sketches_merge_in_any_order(parts, chance):
    def sketches(numbers):
        numbers = np.array(numbers, np.uint64)
        keys, hashes = numbers // 3 / 21, hash_values(pa.array(numbers))
        return {"sample": Sample.of(keys, numbers, 7), "distinct": Distinct.of(hashes, 7)}

    every = [number for part in parts for number in part]
    chance.shuffle(parts)
    found = functools.reduce(merged, map(sketches, parts))
    assert sorted(found["sample"].values) == sorted(every)[:7]
    assert (
        found["distinct"].hashes.tolist() == sorted(set(hash_values(pa.array(every, "uint64"))))[:7]
    )


@given(st.lists(st.integers(0, 50), min_size=1, max_size=9), st.integers(1, 40))
def test_the_items_drawn_are_those_with_the_least_keys(lengths, limit):
    keys, lengths = np.random.default_rng(limit).random(len(lengths)), np.array(lengths)
    every = sample_items(keys, lengths, 1000)
    assert sorted(every[1]) == list(range(lengths.sum()))
    drawn = Sample.of(*sample_items(keys, lengths, limit), limit)
    assert sorted(drawn.values) == sorted(Sample.of(*every, limit).values)
