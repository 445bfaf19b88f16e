"""The four reports that the project exists for, at their own sizes."""

import runpy

import numpy as np
import pytest
import tensorflow as tf

from tests.harness import build, image_bytes, noise, read, same, table, write


def every_way(dataset):
    """The records from the readers, and from parse.py on a plain TFRecordDataset."""
    parse = runpy.run_path(f"{dataset.path}/parse.py")["parse"]
    files = tf.io.gfile.glob(f"{dataset.path}/*.tfrecord")
    return read(dataset), list(tf.data.TFRecordDataset(files).map(parse).as_numpy_iterator())


def test_raw_photos_of_two_sizes_each_keep_their_own_shape():
    photos = [noise(1797, 2673), noise(240, 320)]
    assert [photo.size for photo in photos] == [14410143, 230400]
    for number, photo in enumerate(photos):
        write(f"photos/{number}.bmp", image_bytes(photo, "BMP"))
    dataset = build("photos", image_encoding="raw", no_shuffle=True)
    assert dataset.schema["image"].shape == (None, None, 3)
    for records in every_way(dataset):
        assert all(same(r["image"], photo) for r, photo in zip(records, photos, strict=True))


def test_fourteen_packed_columns_come_back_as_a_vector_of_fourteen():
    values = np.arange(20 * 14, dtype=np.float32).reshape(20, 14) / 4
    lines = [",".join(f"c{n}" for n in range(14)), *(",".join(map(str, row)) for row in values)]
    dataset = table("\n".join(lines), pack="features=c0..c13")
    assert dataset.tf().element_spec["features"].shape == [14]
    for records in every_way(dataset):
        assert same(np.stack([record["features"] for record in records]), values)


def test_four_packed_columns_come_back_by_name():
    text = "SepalLength,SepalWidth,PetalLength,PetalWidth,Species\n"
    text += "5.1,3.5,1.4,0.2,setosa\n7,3.2,4.7,1.4,other"
    dataset = table(text, pack="x=SepalLength..PetalWidth", target="Species")
    inputs, labels = next(iter(dataset.tf(batch_size=2, supervised=True, unpack=True)))
    assert set(inputs) == {"SepalLength", "SepalWidth", "PetalLength", "PetalWidth"}
    assert same(inputs["PetalLength"].numpy(), np.float32([1.4, 4.7]))
    assert labels.numpy().tolist() == [1, 0]
    assert dataset.numpy(unpack=True)[1]["PetalLength"] == np.float32(4.7)


@pytest.mark.parametrize("given", ["array", "path to an array", "bytes", "path"])
def test_a_png_is_an_image_however_it_is_given(given):
    pixels = noise(60, 80)
    write("a.png", image_bytes(pixels))
    write("a.npy", pixels)
    np.savez("decoded.npz", picture=pixels[None])
    np.savez("encoded.npz", picture=np.array([image_bytes(pixels)]))
    inputs = {
        "array": "decoded.npz",
        "bytes": "encoded.npz",
        "path to an array": write("arrays.csv", "picture\na.npy\n"),
        "path": write("files.csv", "picture\na.png\n"),
    }
    dataset = build(inputs[given], type={"picture": "image"})
    assert dataset.schema["picture"].kind == "image"
    for (record,) in every_way(dataset):
        assert same(record["picture"], pixels)


def test_a_float64_array_is_not_read_as_float32():
    target = np.random.default_rng(0).normal(size=(1, 896, 1643))
    assert target.size == 1472128
    write("target.npy", target)
    dataset = build(write("t.csv", "target\ntarget.npy\n"))
    assert dataset.tf().element_spec["target"] == tf.TensorSpec((1, 896, 1643), tf.float64)
    for (record,) in every_way(dataset):
        assert same(record["target"], target)
