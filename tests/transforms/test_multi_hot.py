"""--multi_hot stores a vector that TensorFlow's FixedLenFeature parses, and keeps its classes."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow_metadata.proto.v0 import schema_pb2, statistics_pb2

from schemas.drawing.glance import plain_text
from tests.harness import (
    build,
    call,
    column,
    findings,
    image_bytes,
    invalid,
    noise,
    refused,
    rejects,
    report,
    shard_bytes,
    table,
    write,
)
from tests.shard_forms import by_tfds, files, viewed
from transforms.features import multi_hot
from transforms.stages import encode

TAGS = "n,tags\n0,dog|cat\n1,owl\n2,cat|cat\n"
VECTORS = [[1, 1, 0], [0, 0, 1], [1, 0, 0]]


def vectors(dataset, length, name="tags", **options):
    payloads = list(tf.data.TFRecordDataset(files(dataset)).as_numpy_iterator())
    feature = tf.io.FixedLenFeature([length], tf.int64, **options)
    return tf.io.parse_example(payloads, {name: feature})[name].numpy().tolist()


def test_tags_become_a_vector_and_keep_their_names():
    dataset = table(TAGS, multi_hot="tags", target="tags")
    assert vectors(dataset, 3) == column(dataset, "tags") == VECTORS
    stored = json.loads(Path(dataset.path, "schema.json").read_text())["features"][1]
    assert (stored["kind"], stored["classes"]) == ("multi_hot", ["cat", "dog", "owl"])
    top = report(dataset)["features"][1]["splits"]["train"]["top"]
    assert {one["value"]: one["count"] for one in top} == {"cat": 2, "dog": 1, "owl": 1}
    assert "[1, 1, 0] (" in (shown := call("show", dataset.path).stdout) and "length 3" in shown
    payload = next(tf.data.TFRecordDataset(files(dataset)).as_numpy_iterator())
    assert plain_text(dataset.schema["tags"], payload) == "cat, dog"
    assert viewed(dataset.path, feature="tags", value="cat") == [0, 2]
    assert viewed(dataset.path, feature="tags", value="owl") == [1]


def test_the_exports_describe_the_vector_and_not_the_ids():
    dataset = table(TAGS, multi_hot="tags", first_id=1)
    assert vectors(dataset, 3) == VECTORS
    text = Path(dataset.path, "schema.pbtxt").read_text()
    feature = text_format.Parse(text, schema_pb2.Schema()).feature[1]
    assert (feature.shape.dim[0].size, feature.int_domain.min, feature.int_domain.max) == (3, 0, 1)
    content = Path(dataset.path, "statistics.pb").read_bytes()
    every = statistics_pb2.DatasetFeatureStatisticsList.FromString(content)
    stats = every.datasets[0].features[1].num_stats
    assert (stats.min, stats.max, stats.num_zeros, stats.common_stats.tot_num_values) == (
        0,
        1,
        5,
        9,
    )
    assert (stats.mean, stats.std_dev) == pytest.approx((np.mean(VECTORS), np.std(VECTORS)))


@pytest.mark.slow
def test_tfds_and_a_training_loop_get_the_vector(monkeypatch):
    dataset = table(TAGS, multi_hot="tags", target="tags")
    rows = by_tfds(dataset, monkeypatch).as_dataset("train", as_supervised=True)
    assert [tags.tolist() for _, tags in rows.as_numpy_iterator()] == VECTORS
    ((_, batch),) = dataset.tf(batch_size=3, supervised=True)
    assert batch.numpy().tolist() == VECTORS


@settings(max_examples=6)
@given(
    st.lists(st.none() | st.lists(st.sampled_from("abcd"), max_size=4), max_size=12),
    st.integers(0, 3),
)
def test_each_place_says_whether_the_record_has_that_class(rows, first_id):
    rows = [["a"], *rows]
    lines = "".join(json.dumps({"n": n, "tags": row}) + "\n" for n, row in enumerate(rows))
    dataset = table(lines, "t.jsonl", multi_hot="tags", first_id=first_id)
    classes = sorted({name for row in rows for name in row or ()})
    missing = [-1] * len(classes)
    expected = [missing if row is None else [int(x in row) for x in classes] for row in rows]
    assert vectors(dataset, len(classes), default_value=missing) == expected


def test_an_empty_cell_is_missing_unless_it_is_filled():
    text = "n,tags\n0,a|b\n1,\n2,[]\n"
    assert column(table(text, multi_hot="tags"), "tags") == [[1, 1], None, [0, 0]]
    assert vectors(table(text, multi_hot="tags", fill="tags=[]"), 2) == [[1, 1], [0, 0], [0, 0]]


def test_the_order_within_a_cell_makes_no_other_record():
    dataset = table("n,tags\n0,a|b\n0,b|a\n1,b\n", multi_hot="tags", deduplicate=True)
    assert vectors(dataset, 2) == [[1, 1], [0, 1]]


def test_a_single_class_is_one_hot():
    for n in range(8):
        write(f"in/{['cat', 'dog'][n // 4]}/{n}.png", image_bytes(noise(4, 4, seed=n)))
    options = {"splits": "train=0.5,test=0.5", "stratify": True, "no_shuffle": True}
    dataset = build("in", multi_hot="label", **options)
    assert vectors(dataset, 2, "label") == [[1, 0], [1, 0], [0, 1], [0, 1]]
    assert "separator_not_found" not in findings(dataset)
    dataset = table("n,y\n0,1\n1,0\n2,1.0\n3,NA\n", multi_hot="y")
    assert column(dataset, "y") == [[0, 1], [1, 0], [0, 1], None]


def test_another_separator_is_told_of_and_can_be_given():
    text = 'n,tags\n0,"1,200"\n1,"200,3"\n'
    message = findings(table(text, multi_hot="tags"))["separator_not_found"]["message"]
    assert "--multi_label 'tags=,'" in message
    assert vectors(table(text, multi_hot="tags", multi_label="tags=,"), 3) == [[1, 0, 1], [0, 1, 1]]


def test_listed_classes_fix_the_places_and_name_ids():
    pq.write_table(pa.table({"tags": [[2, 0], [], [1]]}), "t.parquet")
    classes = {"tags": write("classes.txt", "owl\ncat\ndog\nelk\n")}
    dataset = build("t.parquet", multi_hot="tags", classes=classes, no_shuffle=True)
    assert vectors(dataset, 4) == [[1, 0, 1, 0], [0, 0, 0, 0], [0, 1, 0, 0]]


def test_a_saved_schema_gives_the_same_places():
    saved = f"{table(TAGS, multi_hot='tags').path}/schema.json"
    dataset = table("n,tags\n0,owl|dog\n1,elk\n2,owl\n", schema=saved)
    assert vectors(dataset, 3) == [[0, 1, 1], [0, 0, 1]]
    assert [one["reason"] for one in rejects(dataset)] == ["unknown_class"]


def test_a_new_class_makes_every_vector_longer_and_says_so():
    options = {"multi_hot": "tags", "append": True, "no_shuffle": True}
    write("in/a.csv", TAGS)
    build("in", "out", **options)
    write("in/b.csv", "n,tags\n3,dog\n")
    assert "appended" in findings(build("in", "out", **options))
    write("in/c.csv", "n,tags\n4,ant\n")
    (error,) = (one for one in refused("in", "out", **options).findings if one.severity == "error")
    assert error.code == "schema_change"
    assert "length 3" in error.message and "length 4, as at in/c.csv, line 2" in error.message
    dataset = build("in", "out", accept="schema_change", **options)
    assert {"not_appended", "new_class"} <= findings(dataset).keys()
    assert vectors(dataset, 4) == [*([*one, 0] for one in VECTORS), [0, 1, 0, 0], [0, 0, 0, 1]]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"no_shuffle": True}, {"on_cluster": True}])
def test_wide_vectors_are_made_a_few_at_a_time_with_the_same_bytes(options, monkeypatch):
    rows = "".join(f"{n}.png,{'' if n % 9 == 4 else f't{n % 7}|t{n % 5}'}\n" for n in range(60))
    for n in range(60):  # large enough to stay in their files until a shard is written
        write(f"{n}.png", image_bytes(noise(80, 80, seed=n)))
    source = write("t.csv", "image,tags\n" + rows)
    whole = build(source, multi_hot="tags", num_shards=4, **options)
    monkeypatch.setattr(encode, "_EXPANDED_ITEMS", 50)
    sliced = build(source, multi_hot="tags", num_shards=4, **options)
    assert shard_bytes(sliced) == shard_bytes(whole)


def test_what_cannot_be_a_vector_is_refused_with_a_remedy(monkeypatch):
    source = write("t.csv", TAGS)
    assert '"tags"' in invalid(source, multi_hot="tagz")
    assert "Leave out one" in invalid(source, multi_hot="tags", type="tags=string")
    assert "both store" in invalid(write("p.csv", "a,b\n1,2\n"), multi_hot="a", pack="v=a,b")
    empty = write("e.csv", "n,tags\n0,[]\n")
    assert "--classes tags=FILE" in invalid(empty, multi_hot="tags")
    classes = {"tags": write("classes.txt", "a\nb\n")}
    assert vectors(build(empty, multi_hot="tags", classes=classes), 2) == [[0, 0]]
    monkeypatch.setattr(multi_hot, "MAX_CLASSES", 2)
    assert "--multi_label" in invalid(source, multi_hot="tags")
    assert build(source, multi_label="tags=|").schema["tags"].num_classes == 3
