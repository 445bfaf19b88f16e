"""TFRecord files as a build's input: what the old reader saw, it still sees."""

import gzip
import json
import struct
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from tests.foreign import claim, offsets, overwrite, photo, write_records
from tests.harness import (
    build,
    column,
    examples,
    findings,
    image_bytes,
    invalid,
    noise,
    read,
    refused,
    rejects,
    same,
    shard_bytes,
    write,
)

Feature = tf.train.Feature


def stored(features):
    """Each key's type and bits. TensorFlow takes a feature with no type for absent."""
    lists = ((key, one.WhichOneof("kind"), one) for key, one in features.items())
    return {key: (kind, getattr(one, kind).SerializeToString()) for key, kind, one in lists if kind}


def old(*paths):
    records = (tf.data.TFRecordDataset(p, "GZIP" * p.endswith(".gz")) for p in map(str, paths))
    payloads = (payload for data in records for part in data.batch(999) for payload in part.numpy())
    return [stored(tf.train.Example.FromString(payload).features.feature) for payload in payloads]


def new(dataset, split="train"):
    return list(map(stored, examples(dataset, split)))


def kept(records, **options):
    return build(write_records("t.tfrecord", records), **{"no_shuffle": True, **options})


def described(dataset):
    return {f.name: f.describe() + ", optional" * f.optional for f in dataset.schema.features}


def floats(bits):
    packed = struct.pack(f"<{len(bits)}I", *bits)
    return Feature(float_list=tf.train.FloatList.FromString(bytes([10, len(packed)]) + packed))


def lists(items):
    return st.lists(items, max_size=3) | st.lists(items, min_size=1, max_size=1)


INTEGERS = lists(st.integers(-(2**63), 2**63 - 1)).map(lambda v: Feature(int64_list={"value": v}))
FLOATS = lists(st.integers(0, 2**32 - 1) | st.just(0x7F800001)).map(floats)
BYTES = lists(st.binary(max_size=4) | st.just("é".encode())).map(
    lambda values: Feature(bytes_list={"value": values})
)
RECORDS = st.fixed_dictionaries(
    {"id": INTEGERS}, optional={"x": FLOATS | st.just(Feature()), "X": BYTES, "a/b c": INTEGERS}
)


@settings(max_examples=12)
@given(st.lists(RECORDS, min_size=1, max_size=6), st.integers(1, 200))
def test_keys_and_values_stay_as_they_were_whatever_the_chunk_size(records, chunk_bytes):
    dataset = kept(records)
    added = {field.shape_key for field in dataset.schema.fields()}
    without = [{key: one[key] for key in one.keys() - added} for one in new(dataset)]
    assert without == old("t.tfrecord")
    cut = build("t.tfrecord", no_shuffle=True, chunk_bytes=chunk_bytes)
    assert (cut.schema, shard_bytes(cut)) == (dataset.schema, shard_bytes(dataset))


def test_each_feature_gets_the_kind_that_all_its_values_allow():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    turned, png = image_bytes(photo(8, 16), "JPEG", exif=exif), image_bytes(noise(4, 4, 1))
    common = {"xy": [0.5, 1.5], "name": "é".encode(), "words": [b"a", b"b"], "raw": bytes(4)}
    first = {"label": 0, "ids": [1, 2], "image": turned, "mixed": png, "age": 1.0, "gaps": [1, 2]}
    none = Feature(int64_list={})
    second = {"label": 1, "ids": none, "image": png, "mixed": b"text", "gaps": none}
    third = {key: first[key] for key in first.keys() - {"gaps"}}
    dataset = kept([common | first, common | second, common | third], target="label")
    assert described(dataset) == {
        "label": "int64, 2 classes",
        "xy": "list of float32 [2]",
        "name": "string",
        "words": "list of string [2]",
        "raw": "bytes",
        "ids": "list of int64 [?]",
        "image": "image uint8 [?, ?, 3]",
        "mixed": "bytes",
        "age": "float32, optional",
        "gaps": "list of int64 [?], optional",
    }
    records = read(dataset)
    assert [r["gaps"] if r["gaps"] is None else len(r["gaps"]) for r in records] == [2, 0, None]
    assert records[0]["image"].shape == (8, 16, 3)
    assert examples(dataset)[0]["image"].bytes_list.value == [turned]


@pytest.mark.parametrize("chunk_bytes", [1, 100, 8 << 20])
@pytest.mark.parametrize("packed", [False, True])
def test_a_damaged_record_is_a_reject_and_the_rest_is_read(chunk_bytes, packed):
    jpeg = image_bytes(photo(40, 40), "JPEG")
    records = [{"n": n, "image": jpeg[:800] if n == 2 else jpeg} for n in range(12)]
    records[7], records[9] = b"plain text", {"n": 9.0, "image": jpeg}
    path = write_records("t.tfrecord", records)
    at = offsets(path)
    overwrite(path, at[0] + 1)
    overwrite(path, at[3] + 20)
    claim(path, at[5], 2**31 - 1)
    data = Path(path).read_bytes()[:-3]
    write(path, gzip.compress(data) if packed else data)
    dataset = build(path, no_shuffle=True, max_rejects=1, chunk_bytes=chunk_bytes)
    assert [one["n"].int64_list.value[0] for one in examples(dataset)] == [1, 4, 6, 8, 10]
    assert {one["line"]: one["reason"] for one in rejects(dataset)} == {
        **dict.fromkeys((0, 3, 5, 11), "damaged_record"),
        2: "bad_image",
        7: "not_an_example",
        9: "wrong_type",
    }
    assert f"offset {at[3]}," in rejects(dataset)[2]["message"]
    assert dataset.manifest.counts.inputs == 12


def test_a_cut_gzip_file_is_not_a_shorter_one():
    path = write_records("t.tfrecord.gz", [{"n": n} for n in range(500)], "GZIP")
    write(path, Path(path).read_bytes()[:-200])
    dataset = build(path, no_shuffle=True, chunk_bytes=4000)
    (reject,) = rejects(dataset)
    assert "cut off" in reject["message"]
    assert column(dataset, "n") == list(range(reject["line"]))
    refused(write("text.tfrecord", "a,b\n" * 9))


def test_shards_are_mixed_evened_and_split_with_no_leak():
    write_records("old/a-00000-of-00003", [{"label": 0, "n": n % 45} for n in range(90)])
    write_records("old/a-00001-of-00003.gz", [{"label": 1, "n": n} for n in range(10)], "GZIP")
    write_records("old/a-00002-of-00003", [])
    options = {"target": "label", "splits": "train=0.5,test=0.5", "num_shards": 2}
    dataset = build("old", **options)
    assert "empty_file" in findings(dataset)
    assert not set(column(dataset, "n")) & set(column(dataset, "n", "test"))
    assert column(dataset, "label") != sorted(column(dataset, "label"))
    both = new(dataset) + new(dataset, "test")
    assert sorted(map(repr, map(sorted, map(dict.items, both)))) == sorted(
        map(repr, map(sorted, map(dict.items, old(*Path("old").iterdir()))))
    )
    assert shard_bytes(build("old", chunk_bytes=500, **options)) == shard_bytes(dataset)


def test_files_named_for_different_splits_are_not_poured_together():
    paths = [write_records(f"d/{name}.tfrecord", [{"n": 1}]) for name in ("train", "test")]
    assert set(build("d").splits) == {"train", "test"}
    assert set(build(split_input={"train": paths[0], "test": paths[1]}).splits) == {"train", "test"}


def test_the_config_states_a_raw_arrays_dtype_and_shape():
    photos, target = [noise(5, 7), noise(3, 4), noise(2, 2)], np.arange(6.0).reshape(1, 2, 3)
    records = [
        {"h": p.shape[0], "w": p.shape[1], "image_raw": p.tobytes(), "target": target.tobytes()}
        for p in photos
    ]
    records[2]["w"] = 3
    config = "raw_arrays:\n  image_raw: {dtype: uint8, shape: [h, w, 3]}\n"
    config += "  target: {dtype: float64, shape: [1, -1, 3]}\n"
    dataset = kept(records, config=write("c.yaml", config))
    for record, pixels in zip(read(dataset), photos[:2], strict=True):
        assert same(record["image_raw"], pixels) and same(record["target"], target)
    assert "has 12 bytes, and uint8 [2, 3, 3] needs 18" in rejects(dataset)[0]["message"]
    for before, after in zip(old("t.tfrecord")[:2], new(dataset), strict=True):
        assert after.keys() - before.keys() == {"image_raw/shape"}
        assert before.items() <= after.items()
    fields = json.loads(Path(dataset.path, "schema.json").read_text())["fields"]
    assert {field["key"] for field in fields} == records[0].keys()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"raw_arrays": {"rav": {"dtype": "uint8"}}}, 'Did you mean "raw"?'),
        ({"raw_arrays": {"n": {"dtype": "uint8"}}}, '"n" is stored as int64'),
        ({"raw_arrays": {"raw": {"dtype": "float"}}}, "is not a dtype"),
        ({"raw_arrays": {"raw": {"dtype": "uint8", "shape": [-1, -1]}}}, "one may be -1"),
        ({"type": {"raw": "array"}}, "under raw_arrays"),
        ({"type": {"n": "float32"}}, "stay as they are"),
        ({"pack": "v=n"}, "stay as they are"),
    ],
)
def test_a_setting_that_does_not_fit_is_an_error(options, said):
    assert said in invalid(write_records("t.tfrecord", [{"n": 1, "raw": b"\0"}]), **options)


def test_the_settings_that_need_one_value_in_each_record():
    def record(n):
        own = {"n": n, "label": n % 2, "part": b"test" if n > 5 else b"train", "ids": [n, n]}
        return own | {"image": image_bytes(noise(2, 2, seed=n))} | ({"age": 0.5} if n else {})

    plain = kept(list(map(record, range(8))))
    assert column(build("t.tfrecord", no_shuffle=True, fill="age=7"), "age") == [7] + [0.5] * 7
    for options in ({"split_at": "n=6"}, {"split_column": "part"}):
        assert new(build("t.tfrecord", no_shuffle=True, **options), "test") == new(plain)[6:]
    halves = build("t.tfrecord", target="label", stratify=True, splits="train=0.5,test=0.5")
    assert sorted(column(halves, "label")) == [0, 0, 1, 1]

    odd = [{"n": [1, 2]}, {"ids": [1]}, {"image": b"text"}, {"part": b"\xff"}]
    records = [*map(record, range(8)), *(record(1) | one for one in odd)]
    checked = kept(records, schema=f"{plain.path}/schema.json", max_rejects=1)
    assert [reject["line"] for reject in rejects(checked)] == [8, 9, 10, 11]
    assert (checked.schema, shard_bytes(checked)) == (plain.schema, shard_bytes(plain))


def test_a_declared_type_decides_what_is_a_reject():
    png = image_bytes(noise(4, 4))
    records = [{"x": png}, {"x": png[:40]}, {"x": b"text"}]
    for kind, lines in {"bytes": [], "image": [1, 2], "string": [0, 1]}.items():
        dataset = kept(records, type={"x": kind}, max_rejects=1)
        assert [reject["line"] for reject in rejects(dataset)] == lines
        assert dataset.schema["x"].describe().startswith(kind)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["tfx-taxi", "tfx-penguin/Split-eval", "torchdata/example.tfrecord"]
)
def test_other_tools_examples_rebuild_with_their_values(data, name):
    path = data / "tfrecords" / name
    dataset = build(str(path), no_shuffle=True)
    shards = sorted(Path(dataset.path).glob("*.tfrecord"))
    assert old(*shards) == old(*(sorted(path.iterdir()) if path.is_dir() else [path]))


def test_sequence_examples_are_refused_whole(data):
    assert "is a SequenceExample" in invalid(str(data / "tfrecords" / "tfx-sequence"))
