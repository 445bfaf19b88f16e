"""Every reader gives an image's objects alike, and other programs' decoders take the shards."""

import csv
import importlib
import json
import os
import runpy
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
import torch
import yaml
from google.protobuf import text_encoding

from schemas import DatasetError
from tests.annotated import HEIGHT, WIDTH, coco, coco_document, photo, voc
from tests.harness import build, call, image_bytes, same, write

IDS = {"cat": 2, "dog": 5}
BOXES = {  # of the cat in "a"
    "yxyx": [4, 3, 20, 30],
    "xyxy": [3, 4, 30, 20],
    "xywh": [3, 4, 27, 16],
    "center_xywh": [16.5, 12, 27, 16],
}
ALL = {"masks": True, "keypoints": True}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Each mask fills its box, and the first keypoint is its corner. The dog in "a" is a crowd."""
    folder, document = tmp_path_factory.mktemp("objects"), coco_document(ids=IDS)
    for one in document["annotations"]:
        x, y, width, height = one["bbox"]
        one["segmentation"] = [[x, y, x + width, y, x + width, y + height, x, y + height]]
        one.update(keypoints=[x + width, y, 2, 0, 0, 0], iscrowd=int(one["id"] == 1))
    return build(coco(root=folder / "d", document=document), str(folder / "out"), no_shuffle=True)


def agree(left, right):
    return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)


@pytest.mark.parametrize("order", BOXES)
def test_boxes_come_in_the_format_that_is_asked_for(dataset, order):
    sides = [HEIGHT, WIDTH] * 2 if order == "yxyx" else [WIDTH, HEIGHT] * 2
    for name, unit in (order, 1), (f"rel_{order}", sides):
        found = dataset.numpy(box_format=name)[0]["objects"]
        assert np.allclose(found["boxes"][0] * unit, BOXES[order], atol=1e-4)
    assert found["labels"].tolist() == [2, 5] and found["is_crowd"].tolist() == [False, True]


@pytest.mark.parametrize("options", [{}, {**ALL, "box_format": "rel_xywh", "resize": (20, 90)}])
def test_numpy_tensorflow_pytorch_and_parse_py_agree(dataset, options):
    expected = [record["objects"] for record in dataset.numpy(**options)]
    reader = runpy.run_path(f"{dataset.path}/parse.py")
    files = [f"{dataset.path}/{shard.name}" for shard in dataset.splits["train"].shards]
    parsed = tf.data.TFRecordDataset(files).map(lambda one: reader["parse"](one, **options))
    assert [len(one["boxes"]) for one in expected] == [2, 1, 0]
    for records in dataset.tf(**options), parsed, dataset.torch(**options):
        for record, own in zip(records, expected, strict=True):
            assert agree({part: x.numpy() for part, x in record["objects"].items()}, own)


def test_a_readers_resize_moves_boxes_masks_keypoints_and_areas(dataset):
    record = dataset.numpy(resize=(80, 20), box_format="xyxy", **ALL)[0]
    found = record["objects"]
    rows, columns = np.nonzero(found["masks"][0])
    assert record["image"].shape[:2] == found["masks"].shape[1:] == (80, 20)
    assert [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] == [1, 8, 10, 40]
    assert np.allclose(found["boxes"][0], [1, 8, 10, 40])
    assert np.allclose(found["area"][0], 9 * 32)
    assert np.allclose(found["keypoints"][0], [[10, 8, 2], [0, 0, 0]])


def test_batches_are_ragged_or_padded(dataset):
    expected = [record["objects"] for record in dataset.numpy(**ALL)]
    ragged = next(iter(dataset.tf(batch_size=3, **ALL)))["objects"]
    padded = next(iter(dataset.tf(batch_size=3, varying="pad", **ALL)))["objects"]
    assert ragged["labels"].to_list() == [[2, 5], [5], []]
    assert padded["labels"].numpy().tolist() == [[2, 5], [5, -1], [-1, -1]]
    assert (padded["boxes"].numpy()[2] == -1).all() and not padded["masks"].numpy()[2].any()
    for row, own in enumerate(expected[:2]):
        for part, values in own.items():
            assert ragged[part][row].numpy().tolist() == values.tolist()
            assert same(padded[part][row, : len(values)].numpy(), values)


def test_supervised_batches_have_labels_from_0_and_no_crowds(dataset):
    images, targets = next(iter(dataset.tf(batch_size=3, supervised=True)))
    assert images.shape == (3, HEIGHT, WIDTH, 3) and targets.keys() == {"boxes", "labels"}
    assert targets["labels"].numpy().tolist() == [[1], [4], [-1]]
    assert np.allclose(targets["boxes"][:, 0], [BOXES["yxyx"], [0, 0, 30, 15], [-1] * 4])
    assert dataset.schema["objects"].classes == ("", "cat", "", "", "dog")
    items = dataset.torch(supervised=True)
    batch = next(iter(torch.utils.data.DataLoader(items, 3, collate_fn=items.collate)))
    assert same(batch[0].numpy(), images.numpy())
    assert agree(*({part: x.numpy() for part, x in one.items()} for one in (batch[1], targets)))


def test_a_segmenter_gets_images_and_masks():
    photo("d/images/a.jpg")
    ids = np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH, 1) // 800
    write("d/masks/a.png", image_bytes(ids.astype(np.uint8)))
    images, masks = next(iter(build("d").tf(batch_size=1, supervised=True)))
    assert images.shape == (1, HEIGHT, WIDTH, 3) and np.array_equal(masks[0], ids)


def test_what_is_not_stored_cannot_be_asked_for(dataset):
    with pytest.raises(DatasetError, match="have no masks"):
        build(voc()).numpy(masks=True)
    with pytest.raises(DatasetError, match="none is read"):
        dataset.numpy(features="path", box_format="xyxy")
    with pytest.raises(DatasetError, match="rel_center_xywh"):
        dataset.numpy(box_format="coco")


@pytest.mark.slow
def test_tfds_and_show_give_the_objects(dataset):
    builder = tfds.builder_from_directory(dataset.path)
    rows = tfds.as_numpy(builder.as_dataset("train"))
    first = min(rows, key=lambda row: row["image/filename"])
    assert first["image/object/class/label"].tolist() == [2, 5]
    assert np.allclose(first["image/object/bbox/xmin"] * WIDTH, [3, 33])
    assert builder.info.features["image/object/class/label"].names[5] == "dog"
    assert "dog" in call("show", dataset.path).stdout
    assert json.loads(call("show", dataset.path, "--json").stdout)


def test_the_label_maps_hold_any_name():
    names = ['a "b", \\c', "no", "kö: #1"]
    dataset = build(voc({"a": [(name, 1, 1, 9, 9 + n) for n, name in enumerate(names)]}))
    expected, folder = dict(enumerate(sorted(names), 1)), Path(dataset.path)
    assert yaml.safe_load((folder / "label_map.yaml").read_bytes()) == expected
    rows = csv.reader((folder / "label_map.csv").read_text().splitlines())
    assert {int(number): name for number, name in rows} == expected
    lines = (folder / "label_map.pbtxt").read_text().splitlines()
    assert lines[1::4] == [f"  id: {number}" for number in expected]
    assert [text_encoding.CUnescape(x[9:-1]).decode() for x in lines[2::4]] == sorted(names)


@pytest.mark.slow
@pytest.mark.skipif("MODEL_GARDEN" not in os.environ, reason="`make test-slow` installs it")
def test_model_gardens_own_decoders_read_the_shards(dataset, data, monkeypatch):
    # The packages' own __init__ files would import all of its models.
    for name in "tf_keras", "official", "official.vision", "official.vision.dataloaders":
        monkeypatch.setitem(sys.modules, name, package := types.ModuleType(name))
        package.__path__ = [os.path.join(os.environ["MODEL_GARDEN"], *name.split("."))]
    by_id, by_name = (
        importlib.import_module(f"official.vision.dataloaders.tf_example_{name}")
        for name in ("decoder", "label_map_decoder")
    )
    for built in dataset, build(data / "bccd", limit=12):
        masks = built.schema["objects"].masks
        files = [f"{built.path}/{shard.name}" for shard in built.splits["train"].shards]
        records = built.numpy(box_format="rel_yxyx", masks=masks)
        for decoder in (
            by_id.TfExampleDecoder(masks),
            by_name.TfExampleDecoderLabelMap(f"{built.path}/label_map.csv", masks),
        ):
            decoded = tf.data.TFRecordDataset(files).map(decoder.decode).as_numpy_iterator()
            for found, record in zip(decoded, records, strict=True):
                ours = record["objects"]
                assert found["image"].shape == record["image"].shape
                assert int(found["source_id"]) == int(record["image/source_id"])
                assert same(found["groundtruth_classes"], ours["labels"])
                for part in "boxes", "area", "is_crowd":
                    assert same(found[f"groundtruth_{part}"], ours[part])
                if masks:
                    assert np.array_equal(found["groundtruth_instance_masks"], ours["masks"])
