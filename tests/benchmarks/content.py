"""Reads the outputs back with TensorFlow, to see that they hold the same records."""

import io
import math

import numpy as np
import tensorflow as tf
import xxhash
from PIL import Image


def records(output):
    files = [output] if output.is_file() else [*output.glob("latest/*.tfrecord*")]
    files = files or [*output.rglob("*.tfrecord*")]
    data = tf.data.TFRecordDataset(sorted(map(str, files)), "GZIP" * (files[0].suffix == ".gz"))
    return (record for batch in data.batch(16).as_numpy_iterator() for record in batch)


def examples(output):
    return map(tf.train.Example.FromString, records(output))


def digest(output, drops_empty=False):
    """The number of records, and a sum of hashes that ignores the order of records and of keys."""
    count = total = 0
    for example in examples(output):
        features = example.features.feature
        for key in [k for k, one in features.items() if not one.ByteSize()] if drops_empty else ():
            del features[key]  # tfx-bsl writes a missing value as a feature with no list
        count += 1
        total += xxhash.xxh3_64_intdigest(example.SerializeToString(deterministic=True))
    return count, total


def objects(output):
    """Each image's hash, with its classes and boxes."""
    found = {}
    for features in (example.features.feature for example in examples(output)):
        edges = (features[f"image/object/bbox/{e}"] for e in ("xmin", "ymin", "xmax", "ymax"))
        key = xxhash.xxh3_64_intdigest(features["image/encoded"].bytes_list.value[0])
        found[key] = (
            features["image/object/class/label"].int64_list.value[:],
            *(edge.float_list.value[:] for edge in edges),
        )
    return found


def id_sum(output):
    """The number of records, and the sum of their first column."""
    data = tf.data.TFRecordDataset(list(map(str, output.glob("latest/*.tfrecord"))))
    wanted = {"i0": tf.io.FixedLenFeature([], tf.int64)}
    ids = data.batch(8192).map(lambda batch: tf.io.parse_example(batch, wanted)["i0"])
    sums = np.array([(len(batch), batch.sum()) for batch in ids.as_numpy_iterator()])
    return tuple(sums.sum(axis=0).tolist())


def array_digest(rows):
    return sum(map(xxhash.xxh3_64_intdigest, rows))


def psnr(output, photos, compared=40):
    """Its labels by path; and its fidelity to a Lanczos resize of the whole photo, in dB."""
    labels, errors = {}, []
    for example in examples(output):
        features = example.features.feature
        path = features["path"].bytes_list.value[0].decode()
        labels[path] = features["label"].int64_list.value[0]
        if int(path.split("/")[1].split(".")[0]) < compared:
            found = Image.open(io.BytesIO(features["image"].bytes_list.value[0]))
            exact = Image.open(photos / path).resize(found.size, Image.Resampling.LANCZOS)
            errors.append(np.mean((np.asarray(found, float) - np.asarray(exact)) ** 2))
    return labels, 10 * math.log10(255**2 / np.mean(errors))
