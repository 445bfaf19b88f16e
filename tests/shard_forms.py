"""What the tests of compressions, containers and shard names share."""

import re
from pathlib import Path
from unittest.mock import Mock

import tensorflow as tf
import tensorflow_datasets as tfds

from pipelines.viewer.app import make_app
from pipelines.viewer.library import Library
from schemas.version.integrity import check_version
from tests.harness import write


def numbers(start, stop, name="in/a.csv"):
    return write(name, "n\n" + "".join(f"{n}\n" for n in range(start, stop)))


def files(dataset, split="train"):
    return [f"{dataset.path}/{shard.name}" for shard in dataset.splits[split].shards]


def parsed(payloads):
    examples = map(tf.train.Example.FromString, payloads)
    return [one.features.feature["n"].int64_list.value[0] for one in examples]


def by_tensorflow(paths, compression=""):
    return parsed(tf.data.TFRecordDataset(paths, compression).as_numpy_iterator())


def by_tfds(dataset, monkeypatch):
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    return tfds.builder_from_directory(dataset.path)


def ours(records):
    return [int(record["n"]) for record in records]


def damage(path):
    return check_version(str(path), Mock())[1]


def flip(path, at):
    content = bytearray(Path(path).read_bytes())
    content[at] ^= 0x10
    Path(path).unlink()  # another version may share the file
    Path(path).write_bytes(content)


def viewed(path, **query):
    """The numbers of the records that the viewer lists."""
    answer = make_app(Library([str(path)])).test_client().get("/", query_string=query)
    assert answer.status_code == 200, answer.text[-900:]
    links = re.findall(r'<td><a href="/record\?([^"]*)"', answer.text)
    return [int((re.search(r"\bn=(\d+)", link) or "00")[1]) for link in links]
