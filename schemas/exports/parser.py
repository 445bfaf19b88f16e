"""Writes `parse.py`: the TensorFlow reader's own source, with one dataset's description."""

import importlib.resources
import pprint
from typing import Any

_HEAD = '''\
"""Reads the dataset in this folder, with only TensorFlow installed. Made by Shardsmith.

    load("train", batch_size=32, shuffle=True)      # a tf.data.Dataset of dicts
    tf.data.TFRecordDataset(files).map(parse)       # or decode records yourself

SPEC, at the end, lists every feature with its dtype and shape, and the class names.
"""

import os
'''

_TAIL = '''

def load(split: str = "train", folder: str | None = None, **options: Any) -> Any:
    """A split as a tf.data.Dataset. Give `folder` if this file was copied away from the shards.

    Options: batch_size, shuffle, seed, supervised, unpack.
    """
    return read(SPEC, os.fspath(folder or _FOLDER), split, **options)


@tf.autograph.experimental.do_not_convert
def parse(record: Any, unpack: bool = False) -> Any:
    """One serialized Example as a dict of decoded tensors."""
    return parse_record(SPEC, record, unpack=unpack)


_FOLDER = os.path.dirname(os.path.realpath(__file__))

SPEC = '''


def parser_source(description: dict[str, Any]) -> str:
    """The program's text. Users' names appear in it only inside string literals."""
    package = importlib.resources.files(__name__.rsplit(".", 2)[0])
    reader = package.joinpath("readers", "tf.py").read_text(encoding="utf-8")
    _, _, code = reader.split('"""', 2)
    literal = pprint.pformat(description, width=100, sort_dicts=False, compact=True)
    return f"{_HEAD}{code.lstrip()}{_TAIL}{literal}\n"
