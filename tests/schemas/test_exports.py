"""Other people's readers, each with the real package."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

from schemas.exports.tfds import translate
from schemas.version import layout
from tests.harness import build, examples, image_bytes, noise, report, same, table, write
from tests.schemas.made import CLASSES, MISSING, ODD


@pytest.fixture(autouse=True)
def _tfds_stays_away_from_gcs(monkeypatch):
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)


def rows(builder, split, **options):
    in_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    return list(tfds.as_numpy(builder.as_dataset(split, read_config=in_order, **options)))


def limits(dataset):
    found = report(dataset)["findings"]
    return {f["feature"]: f["message"] for f in found if f["code"] == "tfds_limit"}


@pytest.mark.slow
def test_tfds_gives_the_same_values_of_all_that_it_can_express(made):
    dataset, records = made
    builder = tfds.builder_from_directory(dataset.path)
    found = rows(builder, "train+test")
    losses = translate(dataset.schema, dataset.splits["train"].incomplete)
    left_out = {"uint32", "exact?", "photo?", "raw?"}
    assert records[0].keys() - found[0].keys() == left_out
    assert {name for name in losses if losses[name].loss} == left_out | {"label?", "tags?"}
    least = np.iinfo(np.int64).min
    fills = {ODD: b"", "flag?": least, "age?": np.finfo("f4").min, "label?": least}
    fills |= {"tags?": np.int64([]), "w?": np.int64([least] * 2)}
    for number, (row, record) in enumerate(zip(found, records, strict=True)):
        expected = record | {"flag?": np.int64(number % 2)} | (fills if number == MISSING else {})
        jpeg = row.pop("image/encoded").astype(int)  # TFDS takes the fast, inexact DCT
        assert np.abs(jpeg - record["image/encoded"]).max() < 12
        assert not [name for name in row if not same(row[name], expected[name])]
    for name in "image/class/label", "tags":
        assert builder.info.features[name].names == ["_unused_0", *CLASSES]
    inputs, targets = builder.as_dataset("test", as_supervised=True).element_spec
    assert targets.keys() == {"image/class/label", "tags"} and "id" not in inputs


@pytest.mark.slow
def test_tfds_slices_a_folder_of_classes_and_names_them():
    for n in range(10):
        write(f"in/{['cat', 'dög'][n % 2]}/{n}.png", image_bytes(noise(4, 4 + n, seed=n)))
    dataset = build("in", "out", num_shards=3)
    builder = tfds.builder_from_directory("out/latest")
    assert builder.info.features["label"].names == ["cat", "dög"] and not limits(dataset)
    found = rows(builder, "train[20%:70%]", as_supervised=True)
    for (image, label), record in zip(found, dataset.numpy()[2:7], strict=True):
        assert same(image, record["image"]) and label == record["label"]


@pytest.mark.slow
def test_the_report_says_what_tfds_cannot_express():
    zipped = table("n\n1\n", compression="gzip")
    assert "--compression none" in limits(zipped)[None]
    assert not Path(zipped.path, "dataset_info.json").exists()
    inputs = {"train": write("a.csv", "x,y\n1,0.5\n"), "all": write("b.csv", "x\n2\n")}
    dataset = build(split_input=inputs, target="y", type={"y": "float64"})
    assert '"all"' in limits(dataset)[None]
    assert "no missing value for float64" in limits(dataset)["y"]
    builder = tfds.builder_from_directory(dataset.path)
    assert rows(builder, "train") == [{"x": 1}] and builder.info.supervised_keys is None
    assert "even as a target" in limits(build(split_input=inputs, target="y"))["y"]


@pytest.mark.slow
def test_the_tfrecord_package_seeks_by_our_index(made):
    program = """
import pickle, sys
import tfrecord.tools.tfrecord2idx  # which cannot share a process with TensorFlow

found = []
for shard, index in zip(sys.argv[1::2], sys.argv[2::2]):
    tfrecord.tools.tfrecord2idx.create_index(shard, "theirs.idx")
    assert open("theirs.idx").read() == open(index).read()
    found += [r for part in (0, 1) for r in tfrecord.tfrecord_loader(shard, index, shard=(part, 2))]
pickle.dump(found, open("found", "wb"))
"""
    dataset, records = made
    built = table("n\n" + "\n".join(map(str, range(300))), num_shards=2)
    files = [
        f"{one.path}/{name}"
        for one in (dataset, built)
        for shard in one.splits["train"].shards
        for name in (shard.name, layout.offsets_name(shard.name))
    ]
    subprocess.run([sys.executable, "-c", program, *files], check=True, timeout=100)
    found = pickle.loads(Path("found").read_bytes())
    assert [set(row) for row in found[:5]] == list(map(set, examples(dataset)))
    for row, record in zip(found, records[:5], strict=False):
        assert same(row["v"], record["v"]) and same(row["tags"], record["tags"])
        assert same(row.get(ODD), record[ODD]) and row["image/value"] == record["image"].tobytes()
    assert [row["n"].item() for row in found[5:]] == list(range(300))


@pytest.mark.slow
@pytest.mark.skipif("TFDV_PYTHON" not in os.environ, reason="TFDV needs an environment of its own")
def test_tfdv_finds_no_anomaly_in_our_data_but_does_in_other_data(made, data):
    program = """
import json, sys
import tensorflow_data_validation as tfdv

folders, found = sys.argv[1:], []
for folder in folders:
    for split in "train", "test":
        statistics = tfdv.generate_statistics_from_tfrecord(f"{folder}/{split}-*.tfrecord")
        found.append((statistics, tfdv.load_schema_text(f"{folder}/schema.pbtxt")))
found.append((found[0][0], found[-1][1]))
infos = [tfdv.validate_statistics(*pair).anomaly_info for pair in found]
json.dump([{k: v.description for k, v in info.items()} for info in infos], open("found", "w"))
"""
    inputs = {split: data / "tables" / f"titanic_{split}.csv" for split in ("train", "test")}
    titanic = build(split_input=inputs, target="Survived", pack="v=Age,Fare", type={"Sex": "class"})
    boxes = build(data / "bccd", limit=12)
    line = [os.environ["TFDV_PYTHON"], "-c", program, made[0].path, boxes.path, titanic.path]
    subprocess.run(line, check=True, timeout=110)
    *ours, other = json.loads(Path("found").read_text())
    assert ours == [{}] * 6 and "Sex" in other
