"""Folders and files as datasets are shipped: splits in names, wrappers, and what tools leave."""

import gzip
import io
import json
import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

from tests.harness import (
    build,
    column,
    findings,
    finish,
    image_bytes,
    invalid,
    noise,
    rejects,
    start,
    write,
)

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n"
PAGE = "\n<!DOCTYPE html>\n<html><body>Sign in</body></html>"


def photos(*folders):
    for number, folder in enumerate(folders):
        write(f"d/{folder}/{number}.png", image_bytes(noise(2, 2, seed=number)))
    return "d"


def tables(*names):
    for number, name in enumerate(names):
        write(f"d/{name}", f"n,x\n{number},1\n")
    return "d"


def parquet(columns, features=None):
    metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(columns, metadata=metadata), file := io.BytesIO())
    return file.getvalue()


def labels(dataset):
    """Each split's classes, with None for a record that has none."""
    if "label" not in dataset.schema:
        return dict.fromkeys(dataset.splits)
    names = dataset.schema["label"].classes
    ids = {split: [record["label"] for record in dataset.numpy(split)] for split in dataset.splits}
    return {s: {None if n is None else names[n] for n in own} for s, own in ids.items()}


AB = {"a", "b"}


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (
            "seg_train/seg_train/a seg_train/seg_train/b seg_test/seg_test/a",
            {"train": AB, "test": {"a"}},
        ),
        ("Training_set/a Training_set/b TestData/b", {"training": AB, "test": {"b"}}),
        ("images/train2017 images/val2017", {"train": None, "val": None}),
        ("x/train/a/images x/train/b/images x/val/images", {"train": AB, "val": {None}}),
        ("train/x/y/z/u/v/w/a train/x/y/z/u/v/w/b test/test", {"train": AB, "test": {None}}),
        ("a/train a/test b/train b/test", {"train": AB, "test": AB}),
        ("train/a/1 train/a/2 test/a test/b", {"train": {"a"}, "test": AB}),
        ("a b train", {"train": {"a", "b", "train"}}),
        ("a bullet_train test_tube", {"train": {"a", "bullet_train", "test_tube"}}),
        ("data/images", {"train": None}),
    ],
)
def test_folders_give_their_splits_and_classes(folders, expected):
    assert labels(build(photos(*folders.split()))) == expected


@pytest.mark.parametrize(
    ("folders", "layout", "expected"),
    [
        (
            "seg_train/a seg_test/b seg_pred/a",
            "splits/classes",
            {"train": {"a"}, "test": {"b"}, "seg_pred": {"a"}},
        ),
        ("bullet_train test_tube", "classes", {"train": {"bullet_train", "test_tube"}}),
        ("images masks", "flat", {"train": None}),
        ("train_images train_masks", "flat", {"train": None}),
        (
            "train/masks train/bare test/masks",
            "splits/classes",
            {"train": {"masks", "bare"}, "test": {"masks"}},
        ),
        ("trainA trainB testA", "splits", {"traina": None, "trainb": None, "test": None}),
        ("train/a train/b pred/pred", "splits/classes", {"train": AB, "pred": {None}}),
        ("trainval test", "splits", {"trainval": None, "test": None}),
    ],
)
def test_doubtful_folders_are_a_question_that_layout_answers(folders, layout, expected):
    source = photos(*folders.split())
    assert f"--layout {layout}" in invalid(source)
    assert labels(build(source, layout=layout)) == expected


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("test.csv train.csv sample_submission.csv", {"test": [0], "train": [1]}),
        (
            "data/train-00000-of-00002-a09b74b3ef9c3b56.csv "
            "data/train-00001-of-00002-ffe1d2c3b4a59687.csv data/validation-00000-of-00001.csv",
            {"train": [0, 1], "validation": [2]},
        ),
        ("fashion-mnist_train.csv fashion-mnist_test.csv", {"train": [0], "test": [1]}),
        ("en/train.csv en/dev.csv de/train.csv", {"train": [0, 2], "dev": [1]}),
        ("test.csv", {"train": [0]}),
        ("blood_test.csv contest.csv", {"train": [0, 1]}),
    ],
)
def test_files_give_their_splits(names, expected):
    dataset = build(tables(*names.split()))
    assert {split: sorted(column(dataset, "n", split)) for split in dataset.splits} == expected


@pytest.mark.parametrize(
    "names",
    ["train.csv test.csv stores.csv", "data.csv test.csv", "train_x.csv train_y.csv test_x.csv"],
)
def test_doubtful_files_are_a_question(names):
    assert "--split_input" in invalid(tables(*names.split()))
    assert list(build("d", layout="flat").splits) == ["train"]


def test_named_files_give_their_splits_unless_they_are_divided_anew():
    tables("train.csv", "test.csv")
    assert column(build(["d/train.csv", "d/test.csv"]), "n", "test") == [1]
    for source in "d", ["d/train.csv", "d/test.csv"]:
        pooled = build(source, splits="train=0.5,test=0.5")
        assert findings(pooled)["splits_pooled"]["severity"] == "warning"


def test_arrays_give_their_splits():
    for split, count in ("train", 3), ("test", 2):
        write(f"d/x_{split}.npy", np.zeros((count, 4), "f4"))
        write(f"d/y_{split}.npy", np.arange(count))
    dataset = build("d", no_shuffle=True)
    assert list(dataset.schema) == ["x", "y"] and column(dataset, "y", "test") == [0, 1]
    for split in "train", "test":
        write(f"e/{split}.npy", np.arange(2))
    assert column(build("e", array_records="rows", no_shuffle=True), "array", "test") == [0, 1]


def test_a_rebuild_that_now_sees_the_splits_says_that_records_moved():
    build(tables("train.csv", "test.csv"), "out", layout="flat")
    assert "splits_changed" in findings(build("d", "out", accept="volume_change"))


def test_what_spark_leaves_is_skipped_and_a_cameras_file_is_not():
    tables("part-0.csv", "_temporary/0/part-1.csv", "_committed_12", "_SUCCESS", "_x.csv")
    dataset = build("d")
    assert sorted(column(dataset, "n")) == [0, 4] and dataset.manifest.counts.skipped == 3


def test_formats_are_known_by_their_first_bytes():
    example = tf.train.Example()
    example.features.feature["n"].int64_list.value.append(1)
    os.mkdir("records")
    for number in range(2):
        with tf.io.TFRecordWriter(f"records/part-r-0000{number}", "GZIP") as writer:
            writer.write(example.SerializeToString())
    for name in "hive/000000_0", "hive/000001_0", "wrong.csv":
        write(name, parquet({"n": [1]}))
    write("lines.txt", '{"n": 1}\n{"n": 1}\n')
    write("logs/a.log.gz", gzip.compress(b'{"n": 1}\n{"n": 1}\n'))
    for source in "records", "hive", "lines.txt", "logs":
        assert column(build(source), "n") == [1, 1]
    assert column(build("wrong.csv"), "n") == [1]


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/x", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_is_refused_by_name(log, name):
    folder = "t/data" if name == "Iceberg" else "t/day=1"
    write(f"{folder}/old.parquet", parquet({"n": [1]}))
    write(f"t/{log}", "{}")
    for source in "t", folder, f"{folder}/*.parquet", "t/**/*.parquet":
        assert name in invalid(source)


@pytest.mark.parametrize(("text", "said"), [(POINTER, "git lfs pull"), (PAGE, "web page")])
def test_a_failed_download_is_named(text, said):
    for name in "t.csv", "t.csv.gz", "t.json", "t.jsonl", "t.parquet", "t.tfrecord", "t.npy":
        assert said in invalid(write(name, text))
    write(f"{photos('a', 'b')}/a/x.jpg", text)
    assert said in rejects(build("d", max_rejects=1))[0]["message"]


def test_hugging_faces_classes_keep_their_ids_and_minus_one_is_no_label():
    features = {
        "label": {"_type": "ClassLabel", "names": ["pos", "neg", "unseen"]},
        "tags": {"_type": "Sequence", "feature": {"_type": "ClassLabel", "names": ["O", "B"]}},
    }
    for split, ids in ("train", [1, 0]), ("test", [-1, -1]):
        write(f"d/{split}-0.parquet", parquet({"label": ids, "tags": [[1, 0, 1], []]}, features))
    dataset = build("d", target="label", no_shuffle=True)
    assert dataset.schema.classes() == {"label": ("pos", "neg", "unseen"), "tags": ("O", "B")}
    assert column(dataset, "label") == [1, 0] and column(dataset, "tags") == [[1, 0, 1], []]
    assert column(dataset, "label", "test") == [None, None]
    assert build("d", "out", type=["label=int64"]).schema["label"].kind == "scalar"
    assert build("d", "out").schema["label"].kind == "scalar"  # as its readers know it
    features["label"]["names"].reverse()
    write("d/train-1.parquet", parquet({"label": [0], "tags": [[0]]}, features))
    assert "different classes" in invalid("d")


def test_class_folders_beside_a_table_of_labels_give_one_dataset():
    photos("train/a", "train/b", "val")
    write("d/val.csv", "image,label\nval/2.png,b\n")
    inputs = ["d/train", "d/val.csv"]
    for options in {"limit": 4}, {}:
        assert labels(build(inputs, "out", **options)) == {"train": AB, "val": {"b"}}
    assert finish(start(inputs, "out")).status == "unchanged"
    write("d/val/2.png", image_bytes(noise(2, 2, seed=9)))
    assert finish(start(inputs, "out")).status == "published"
    write("d/val.csv", "image,breed\nval/2.png,b\n")
    assert "--join" in invalid(inputs)


def test_an_edit_to_what_a_function_depends_on_is_seen():
    write("f.py", "def f(row):\n    return {'s': open('words/a.txt').read()}\n")
    options = {"input": tables("t.csv"), "output": "out", "transform": "f.py:f", "depends": "words"}
    statuses = []
    for text in "one", "one", "two":
        write("words/a.txt", text)
        statuses.append(finish(start(**options)).status)
    assert statuses == ["published", "unchanged", "published"]
    assert "there is no file" in invalid(**options | {"depends": "nothing"})


def test_class_ids_keep_their_names_through_a_function_only_if_it_keeps_them():
    features = {
        "y": {"_type": "ClassLabel", "names": ["pos", "neg"]},
        "tags": [{"_type": "ClassLabel", "names": ["O", "B"]}],
    }
    source = write("d/a.parquet", parquet({"y": [0, 1], "tags": [[1], [0, 1]]}, features))
    kept = build(source, transform=lambda row: row | {"more": 1})
    assert kept.schema.classes() == {"y": ("pos", "neg"), "tags": ("O", "B")}
    turned = build(source, transform=lambda row: row | {"y": row["y"] * 0})
    assert list(turned.schema.classes()) == ["tags"]
    assert '"pos", "neg"' in findings(turned)["class_names_dropped"]["message"]
    features["y"]["names"].reverse()
    write("d/b.parquet", parquet({"y": [0], "tags": [[1]]}, features))
    assert "different classes" in invalid("d", transform=lambda row: {"label": row["y"]})


def test_files_that_sparks_logs_leave_out_are_skipped():
    tables("s/part-0.csv", "s/part-1.csv", "w/part-old.csv", "w/part-new.csv")
    write("d/s/_spark_metadata/0", 'v1\n{"path": "file:///out/s/part-0.csv", "action": "add"}')
    write("d/w/_committed_2", '{"added": ["part-new.csv"], "removed": ["part-old.csv"]}')
    dataset = build("d")
    assert sorted(column(dataset, "n")) == [0, 3] and dataset.manifest.counts.skipped == 4


def test_a_hive_folder_that_names_a_split_gets_a_warning_whose_remedy_works():
    source = tables("split=train/a.csv", "split=test/a.csv")
    assert "--split_column" in findings(build(source))["split_in_feature"]["message"]
    assert column(build(source, split_column="split"), "n", "test") == [1]
