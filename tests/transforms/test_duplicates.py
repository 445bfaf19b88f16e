"""Exact and near copies are found, and dropped on request, however the work is cut up."""

import io
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.harness import (
    build,
    column,
    findings,
    image_bytes,
    noise,
    refused,
    rejects,
    report,
    shard_bytes,
    write,
)
from tests.inline import InlineFlow
from transforms.core import work_sizes
from transforms.core.batch import Batch, Heading, make_origins
from transforms.duplicates import exact, near, partitions
from transforms.duplicates.pairs import DUPLICATE_ACROSS_SPLITS, NEAR_DUPLICATE_ACROSS_SPLITS
from transforms.stats.examples import RowSelection


def scene(seed, side=160):
    small = Image.fromarray(noise(6, 8, seed=seed))
    return np.asarray(small.resize((side, side * 3 // 4), Image.Resampling.BICUBIC))


def pairs(dataset):
    return {
        one["code"]: [tuple(record["source"] for record in pair) for pair in one["pairs"]]
        for one in report(dataset)["copies"]
    }


def dropped(dataset):
    return list(map(json.loads, Path(dataset.path, "duplicates.jsonl").read_text().splitlines()))


@pytest.fixture
def photos():
    for n in range(12):
        name = f"in/{['train', 'test'][n > 7]}/{'ab'[n % 2]}/{n}.jpg"
        write(name, image_bytes(scene(n), "JPEG", quality=95))
    shutil.copy("in/train/a/0.jpg", "in/test/a/leak.jpg")
    shutil.copy("in/train/a/2.jpg", "in/train/b/confused.jpg")
    shutil.copy("in/train/a/4.jpg", "in/train/a/twice.jpg")
    write("in/test/b/small.jpg", image_bytes(scene(1, 64), "JPEG", quality=50))
    upright = Image.Exif()
    upright[0x0112] = 6
    write("in/test/b/turned.jpg", image_bytes(np.rot90(scene(3)).copy(), "JPEG", exif=upright))
    return "in"


@pytest.mark.parametrize("options", [{}, {"resize": 20, "chunk_bytes": 2000, "on_cluster": True}])
def test_each_sort_of_copy_is_told_apart(photos, options, monkeypatch):
    monkeypatch.setattr(work_sizes, "PARTITION_ROWS", 40 if options else 1000)
    dataset = build(photos, **options)
    assert pairs(dataset) == {
        "conflicting_labels": [("in/train/a/2.jpg", "in/train/b/confused.jpg")],
        "duplicate_across_splits": [("in/test/a/leak.jpg", "in/train/a/0.jpg")],
        "duplicates": [("in/train/a/4.jpg", "in/train/a/twice.jpg")],
        "near_duplicate_across_splits": [
            ("in/test/b/small.jpg", "in/train/b/1.jpg"),
            ("in/test/b/turned.jpg", "in/train/b/3.jpg"),
        ],
    }
    assert pairs(dataset).keys() <= findings(dataset).keys()
    assert (
        '"a" at in/train/a/2.jpg and "b" at' in findings(dataset)["conflicting_labels"]["message"]
    )


def test_deduplicate_keeps_the_test_set_whole_and_lists_what_it_drops(photos):
    dataset = build(photos, deduplicate=True, severity="near_duplicate_across_splits=off")
    assert [(one["source"], one["copy_of"]["source"]) for one in dropped(dataset)] == [
        ("in/train/a/0.jpg", "in/test/a/leak.jpg"),
        ("in/train/a/twice.jpg", "in/train/a/4.jpg"),
    ]
    counts = dataset.manifest.counts
    assert (counts.inputs, counts.written, counts.dropped) == (17, 15, 2)
    assert pairs(dataset).keys() == {"conflicting_labels"}
    assert "train/a/0.jpg" not in column(dataset, "path")


@pytest.mark.slow
def test_real_photos_are_matched_with_their_copies_and_with_no_other(data):
    originals = sorted((data / "flowers/images/roses").glob("*.jpg"))
    for n, path in enumerate(originals[:30]):
        image, file = Image.open(path), io.BytesIO()
        image.resize((image.width * 3 // 5, image.height * 3 // 5)).save(file, "JPEG", quality=50)
        write(f"copies/{n}.jpg", file.getvalue())
    dataset = build(split_input={"train": originals, "test": "copies"})
    (found,) = report(dataset)["copies"]
    assert (found["code"], found["groups"]) == ("near_duplicate_across_splits", 30)
    for pair in pairs(dataset)[found["code"]]:
        copy, original = sorted(pair, key=lambda source: not source.startswith("copies"))
        assert original == str(originals[int(Path(copy).stem)])


_ROW = st.tuples(
    st.sampled_from(["", "0", "1"]), st.sampled_from(["a", "b"]), st.sampled_from(["train", "test"])
)


@settings(max_examples=6)
@given(st.lists(_ROW, min_size=2, max_size=30), st.booleans())
def test_copies_in_a_table_are_those_that_a_dict_finds(monkeypatch, rows, on_cluster):
    monkeypatch.setattr(work_sizes, "PARTITION_ROWS", 8)
    rows = [("5", "c", "train"), ("6", "c", "test"), *rows]
    source = write("t.csv", "n,s,part\n" + "".join(f"{','.join(row)}\n" for row in rows))
    options = {"split_column": "part", "chunk_bytes": 90, "on_cluster": on_cluster}
    counts, contents = Counter(rows), Counter(row[:2] for row in set(rows))
    found = {one["code"]: one["groups"] for one in report(build(source, **options))["copies"]}
    assert found.get("duplicates", 0) == sum(count > 1 for count in counts.values())
    assert found.get("duplicate_across_splits", 0) == sum(count > 1 for count in contents.values())

    stays = {}
    for line, row in sorted(enumerate(rows, 2), key=lambda item: item[1][2] == "train"):
        stays.setdefault(row[:2], line)
    dataset = build(source, deduplicate=True, **options)
    wanted = [(line, stays[row[:2]]) for line, row in enumerate(rows, 2) if stays[row[:2]] != line]
    assert [(one["line"], one["copy_of"]["line"]) for one in dropped(dataset)] == wanted
    assert dataset.manifest.counts.written == len(stays) and not report(dataset)["copies"]


def test_a_repeated_key_is_a_reject_and_leaves_no_class_behind():
    source = write("t.csv", "id,y\n1,a\n2,b\n1,gone\n,a\n,b\n2,b\nx,a,a\n")
    options = {"expect": {"id": {"unique": True}}, "target": "y", "max_rejects": 0.5}
    dataset = build(source, deduplicate=True, **options)
    assert [(one["line"], one["reason"]) for one in rejects(dataset)] == [
        (8, "ragged_row"),
        (4, "not_unique"),
    ]
    assert "t.csv, line 2 has it too" in rejects(dataset)[1]["message"]
    assert [one["line"] for one in dropped(dataset)] == [7]
    assert dataset.schema["y"].classes == ("a", "b") and dataset.manifest.counts.written == 4
    cut = build(source, deduplicate=True, chunk_bytes=8, on_cluster=True, **options)
    assert shard_bytes(cut) == shard_bytes(dataset) and rejects(cut) == rejects(dataset)


def many(count, split, sequence):
    origins = make_origins(["t"], None, sequence, np.zeros(count, np.uint64), {})
    return RowSelection(Batch(Heading({}), {}, origins), split=split)


def blocks_of(table, total, sequence, split):
    numbers = partitions.by_key(table, total)
    return list(partitions.Partitioned("test", table, numbers, None, sequence, split).blocks(None))


def grouped(blocks):
    groups = InlineFlow(None).group([(block.partition, block) for block in blocks], "")
    return map(partitions.Partition.of, groups)


def test_a_million_copies_cost_a_partition_two_rows_for_each_batch():
    blocks = []
    for number, split in enumerate(["train", "test"] * 5):
        rows = many(100_000, split, number * 100_000)
        hash_table = exact.hash_table(
            rows, {"image": np.full(len(rows), 7, np.uint64)}, ["image"], "image", []
        )
        blocks += blocks_of(hash_table, 10**6, number, split)
    (partition,) = grouped(blocks)
    assert len(partition.table()) == 20
    assert exact.search(partition)[DUPLICATE_ACROSS_SPLITS].records == 10**6


def looks(hashes, split, sequence):
    count = len(hashes)
    parts = [hashes, np.zeros(count, "u8"), np.zeros(count, "f4")]
    images = pa.StructArray.from_arrays(parts, ["coarse_hash", "fine_hash", "brightness"])
    digests = np.arange(count, dtype="u8") + sequence
    hash_table = near.hash_table(many(count, split, sequence), images, digests)
    return blocks_of(hash_table, 3 << 20, sequence, split)


def near_pairs(train, test):
    blocks = looks(train, "train", 0) + looks(test, "test", len(train))
    return sum(
        near.search(partition)[NEAR_DUPLICATE_ACROSS_SPLITS].groups for partition in grouped(blocks)
    )


def test_the_search_finds_the_pairs_that_comparing_all_would_but_does_not_compare_all():
    chance = np.random.default_rng(0)
    train = chance.integers(2**64, size=1500, dtype="u8")
    flips = np.uint64(1) << chance.integers(64, size=(6, 1500), dtype="u8")
    test = train ^ np.bitwise_or.reduce(flips * (chance.random(flips.shape) < 0.7))
    assert near_pairs(train, test) == (np.bitwise_count(train[:, None] ^ test) <= 4).sum() > 500
    crowd = np.zeros(3000, "u8")
    assert 0 < near_pairs(crowd, crowd) <= 32 * 6000


def test_copies_are_dropped_from_old_tfrecords_too():
    with tf.io.TFRecordWriter("old.tfrecord") as file:
        for seed in 0, 1, 0:
            example = tf.train.Example()
            example.features.feature["image"].bytes_list.value.append(
                image_bytes(noise(4, 4, seed=seed))
            )
            example.features.feature["tags"].bytes_list.value.extend([b"a", b"b"])
            file.write(example.SerializeToString())
    assert "duplicates" in findings(build("old.tfrecord"))
    assert build("old.tfrecord", deduplicate=True).manifest.counts.dropped == 1
    expect = {"image": {"shape": [4, 4, 3]}, "tags": {"shape": [2], "values": ["a", "b"]}}
    assert not rejects(build("old.tfrecord", expect=expect))
    assert '"b"' in refused("old.tfrecord", expect={"tags": {"pattern": "a"}}).message


def test_a_file_is_lost_to_repeats_only_if_most_of_its_rows_are():
    for name, ids in {"a": range(400), "b": [0, 500, 501], "c": [600]}.items():
        write(f"in/{name}.csv", "id\n" + "".join(f"{n}\n" for n in ids))
    assert len(rejects(build("in", expect={"id": {"unique": True}}))) == 1
    write("in/b.csv", "id\n0\n1\n501\n")
    assert "b.csv lost 2 of its 3 rows" in refused("in", expect={"id": {"unique": True}}).message
