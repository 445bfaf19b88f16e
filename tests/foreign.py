"""Writes TFRecord files as people do: with TensorFlow, and with no manifest."""

import struct
from pathlib import Path

import numpy as np
import tensorflow as tf

from schemas.records import header


def feature(value):
    if isinstance(value, tf.train.Feature):
        return value
    values = value if isinstance(value, list) else [value]
    if isinstance(values[0], bytes):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))
    if isinstance(values[0], float):
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def example(values):
    features = {key: feature(value) for key, value in values.items()}
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


def write_records(path, records, compression=""):
    """Each record is a dict of features, or a payload."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record if isinstance(record, bytes) else example(record))
    return str(path)


def offsets(path):
    """Where each record of a whole, uncompressed file starts, and last its size."""
    data, found = Path(path).read_bytes(), [0]
    while found[-1] < len(data):
        found.append(found[-1] + struct.unpack_from("<Q", data, found[-1])[0] + 16)
    return found


def overwrite(path, offset, data=None):
    """Puts `data` at the offset, or flips the byte there."""
    content = bytearray(Path(path).read_bytes())
    data = data or bytes([content[offset] ^ 0xFF])
    content[offset : offset + len(data)] = data
    Path(path).write_bytes(content)


def claim(path, offset, length):
    """Gives a record a false length, with a checksum to match."""
    overwrite(path, offset, header(length))


def photo(height, width, channels=3, seed=0):
    """Pixels that are like their neighbours, as a photo's are."""
    random = np.random.default_rng(seed)
    coarse = random.uniform(0, 250, (height // 8 + 2, width // 8 + 2, channels))
    pixels = tf.image.resize(coarse, (height, width)).numpy()
    return (pixels + random.uniform(0, 5, pixels.shape)).astype(np.uint8)
