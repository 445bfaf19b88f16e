"""Which split, which shard, and in what order."""

import hashlib

import numpy as np
import pyarrow as pa
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.version.manifest import Cuts
from tests.harness import (
    build,
    column,
    examples,
    findings,
    image_bytes,
    noise,
    refused,
    shard_bytes,
    write,
)
from transforms.core import work_sizes
from transforms.core.arrow import rows_by_value
from transforms.settings import Settings
from transforms.shards import sharding
from transforms.splitting.points import Tally, assign, assign_by_class, choose_points, class_points
from transforms.stats.histogram import DigestCounts

SPLITS = "train=0.8,test=0.2"


def rows(count, name="t.csv", first=0, label="y"):
    lines = (f"{n},g{n % 10},{label}{n % 3}\n" for n in range(first, first + count))
    return write(name, "n,group,label\n" + "".join(lines))


def members(dataset, name="n"):
    return {split: {record[name] for record in dataset.numpy(split)} for split in dataset.splits}


def sizes(dataset):
    return {name: split.num_records for name, split in dataset.splits.items()}


def test_150_rows_at_80_20_give_120_and_30():
    assert sizes(build(rows(150), splits=SPLITS)) == {"train": 120, "test": 30}


def test_rejects_do_not_upset_the_shares():
    with open(rows(150), "a") as file:
        file.write("oops,g,y\n")
    assert sizes(build("t.csv", splits=SPLITS)) == {"train": 120, "test": 30}


def test_every_split_gets_a_record_if_there_are_enough():
    assert set(sizes(build(rows(3), splits="a=0.98,b=0.01,c=0.01")).values()) == {1}


def test_shares_hold_past_the_exact_limit_in_any_order_of_merging():
    digests = np.random.default_rng(0).integers(0, 2**64, 600_000, np.uint64)
    whole = DigestCounts.of(digests)
    parts = [DigestCounts.of(part) for part in np.array_split(digests, 7)]
    for merged in (sum(parts[1:], parts[0]), sum(parts[-2::-1], parts[-1])):
        assert merged.shift == whole.shift > 0
        assert np.array_equal(merged.histogram.counts, whole.histogram.counts)
    cuts = choose_points({"train": 0.8, "test": 0.2}, whole)
    assert abs(np.count_nonzero(assign(digests, cuts)) - 120_000) <= 8


@given(
    st.lists(st.tuples(st.integers(0, 2**64 - 2), st.sampled_from("abcd")), min_size=1),
    st.lists(st.integers(1, 9), min_size=1, max_size=5),
)
def test_each_record_is_placed_and_counted_by_the_points_of_its_class(records, weights):
    shares = {f"s{number}": weight for number, weight in enumerate(weights)}
    digests, names = np.array([d for d, _ in records], np.uint64), np.array([c for _, c in records])
    tallies = {name: Tally(DigestCounts.of(digests[names == name])) for name in {*names} - {"d"}}
    cuts = Cuts(shares, (), choose_points(shares, None), "y", class_points(shares, tallies, {}))
    places = assign_by_class(digests, pa.array(names), cuts)
    assert places.tolist() == [
        sum(digest >= int(point, 16) for point in cuts.classes.get(name, cuts.points))
        for digest, name in records
    ]
    for name, tally in tallies.items():
        sizes = np.bincount(places[names == name], minlength=len(shares))
        assert tally.ends(cuts.classes[name]) == sizes.cumsum().tolist()


@pytest.mark.parametrize("classes", [255, 256, 257, 65_537])
def test_rows_are_grouped_by_value_however_many_values_there_are(classes):
    found = rows_by_value(pa.array(np.arange(2 * classes) % classes))
    assert {value: own.tolist() for value, own in found} == {
        value: [value, value + classes] for value in range(classes)
    }


def test_neither_seed_nor_target_nor_type_moves_a_record():
    first = members(build(rows(60), splits=SPLITS, target="label"))
    changed = rows(60, "other.csv", label="z")
    assert members(build(changed, splits=SPLITS, target="label", seed=7, type="n=float64")) == first


def test_identical_records_and_equal_keys_stay_together():
    twice = members(build([rows(50), rows(50, "copy.csv")], splits=SPLITS))
    assert not twice["train"] & twice["test"]
    groups = members(build("t.csv", splits=SPLITS, key="group"), "group")
    assert (len(groups["train"]), len(groups["test"])) == (8, 2)


def test_an_image_goes_by_its_bytes_and_not_its_name():
    for n in range(40):
        write(f"in/{'ab'[n // 20]}/{n % 20}.png", image_bytes(noise(3, 3, seed=n % 20)))
    paths = members(build("in", splits=SPLITS), "path")["test"]
    assert len(paths) == 8 and len({path[2:] for path in paths}) == 4


def test_a_rebuild_keeps_cuts_and_class_ids():
    before = members(build(rows(50), "out", splits=SPLITS, target="label"))
    dataset = build(["t.csv", rows(500, "u.csv", 50, "a")], "out", splits=SPLITS, target="label")
    assert all(before[split] < members(dataset)[split] for split in before)
    assert dataset.schema["label"].classes == ("y0", "y1", "y2", "a0", "a1", "a2")
    # Ten times the records came, all of new classes, and 50 records had set the cuts.
    grown = {"volume_change", "new_class", "class_imbalance", "drift", "split_size_off"}
    assert findings(dataset).keys() == grown
    assert "splits_changed" in findings(
        build("t.csv", "out", splits="train=0.5,test=0.5", accept="schema_change,volume_change")
    )


def test_an_empty_split_is_refused():
    assert "--key" in refused(write("t.csv", "n\n1\n1\n1\n"), splits=SPLITS).message
    outcome = refused(split_input={"train": rows(5), "test": rows(0, "none.csv")})
    assert [finding.code for finding in outcome.findings] == ["empty_split"]


def test_the_shuffle_is_the_documented_hash():
    def key(position):
        z = (xxhash.xxh3_64_intdigest(b"t.csv", 5) + (position + 1) * 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    assert column(build(rows(300), seed=5, num_shards=7), "n") == sorted(range(300), key=key)


def test_the_split_is_the_documented_hash():
    dataset = build(
        write("t.csv", "B,a,c\n" + "".join(f"{n}.50,TRUE,\n" for n in range(30))), splits=SPLITS
    )
    (cut,) = dataset.manifest.cuts.points
    digests = {
        n + 0.5: xxhash.xxh3_64_intdigest(f"\x1fa\x1ftrue\x1fb\x1f{n}.5".encode())
        for n in range(30)
    }
    assert members(dataset, "B")["test"] == {n for n, d in digests.items() if d >= int(cut, 16)}


def test_no_shuffle_goes_by_path_then_argument_then_position():
    inputs = [rows(3, "x/b.csv", 6), rows(3, "z/a.csv", 0), rows(3, "y/a.csv", 3)]
    assert column(build(inputs, no_shuffle=True, num_shards=2), "n") == list(range(9))


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.integers(2, 120),
    st.integers(1, 9),
    st.integers(10, 3000),
    st.integers(50, 5000),
    st.booleans(),
    st.sampled_from(["none", "gzip"]),
    st.booleans(),
)
def test_no_byte_depends_on_chunks_parts_or_the_way_of_gathering(
    count, shards, chunk_bytes, part_bytes, keep_order, compression, on_cluster
):
    inputs = [rows(count, "a/t.csv"), rows(count // 2, "b/t.csv", count)]
    options = {"num_shards": shards, "no_shuffle": keep_order, "compression": compression}
    expected = build(inputs, splits=SPLITS, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(work_sizes, "PART_BYTES", part_bytes)
        patch.setattr(work_sizes, "PIECE_BYTES", part_bytes // 3)
        dataset = build(
            inputs, splits=SPLITS, chunk_bytes=chunk_bytes, on_cluster=on_cluster, **options
        )
    assert dataset.numpy().origin(-1) == expected.numpy().origin(-1)
    assert shard_bytes(dataset) == shard_bytes(expected)
    assert dataset.schema == expected.schema
    found = [
        stored["n"].int64_list.value[0] for s in dataset.splits for stored in examples(dataset, s)
    ]
    assert sorted(found) == list(range(count + count // 2))
    for split in dataset.splits.values():
        n, s = split.num_records, min(shards, split.num_records)
        assert [shard.num_records for shard in split.shards] == [
            (i + 1) * n // s - i * n // s for i in range(s)
        ]
        for shard in split.shards:
            assert shard.sha256 == hashlib.sha256(shard_bytes(dataset)[shard.name]).hexdigest()


@pytest.mark.parametrize(
    ("records", "megabytes", "workers", "expected"),
    [
        (10**6, 1, 1, 1),
        (10**6, 400, 1, 4),
        (10**6, 1, 3, 3),
        (10**6, 1000, 3, 9),
        (2, 1, 4, 2),
        (7, 4000, 3, 6),
    ],
)
def test_the_shard_count_follows_size_and_workers(records, megabytes, workers, expected):
    assert (
        sharding.shard_count("train", records, megabytes << 20, Settings(train_workers=workers))
        == expected
    )


def test_fewer_records_than_shards_is_a_finding():
    dataset = build(rows(2), train_workers=4)
    assert len(shard_bytes(dataset)) == 2 and "fewer_shards" in findings(dataset)
