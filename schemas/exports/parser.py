"""Writes `parse.py`: the TensorFlow reader's own source, with one dataset's description."""

import ast
import collections
import functools
import importlib.resources
import pprint
from typing import Any

# Each after those that it imports. They share one namespace, so no two may define one name.
_READER = ("names", "partition", "objects", "view", "tf_decode", "tf_records", "tf_passes", "tf")
MODULES = ("errors.py", "fields.py", *(f"readers/{name}.py" for name in _READER))

_HEAD = '''\
"""Reads the dataset in this folder, with only TensorFlow installed. Made by Shardsmith.

    load("train", batch_size=32, shuffle=True)      # a tf.data.Dataset of dicts
    tf.data.TFRecordDataset(files).map(parse)       # or decode records yourself

Both are at the end. So is SPEC, which lists every feature with its dtype and shape, and the class
names.
"""
'''

_TAIL = '''

def load(split: Splits = "train", folder: str | None = None, **options: Any) -> Any:
    """A split as a tf.data.Dataset. Give `folder` if this file was copied away from the shards.

    Options: batch_size, shuffle, seed, epoch, start_step, worker, remainder, varying, supervised,
    and those of `parse`.
    """
    if options.pop("order", "stored") != "stored":
        raise DatasetError(
            "Only Shardsmith's own readers take order=. Give ids= here, and match by those."
        )
    return read(SPEC, Files(os.fspath(folder or _FOLDER)), split, **options)


@traced
def parse(record: Any, unpack: bool = False, **options: Any) -> Any:
    """One serialized Example as a dict of decoded tensors.

    Options: features, unpack, decode_images, resize, multi_hot, box_format, masks, keypoints,
    ids.
    """
    return parse_record(SPEC, record, unpack=unpack, **options)


def steps_per_epoch(split: Splits = "train", **options: Any) -> int:
    """Options: batch_size, shuffle, worker, remainder."""
    return share_of(select(SPEC, split).num_records, **options).steps


_FOLDER = os.path.dirname(os.path.realpath(__file__))

SPEC = '''


def parser_source(description: dict[str, Any]) -> str:
    """The program's text. Users' names appear in it only inside string literals."""
    literal = pprint.pformat(description, width=100, sort_dicts=False, compact=True)
    return f"{_HEAD}\n{_reader_source()}\n{_TAIL}{literal}\n"


@functools.cache
def _reader_source() -> str:
    """The modules as one, with their imports of other packages at the top."""
    package = importlib.resources.files(__name__.rsplit(".", 2)[0])
    imports, bodies = {"import os"}, []
    names: dict[str | None, set[str]] = collections.defaultdict(set)
    for module in MODULES:
        source = package.joinpath(module).read_text(encoding="utf-8")
        heads = [n for n in ast.parse(source).body if isinstance(n, ast.Import | ast.ImportFrom)]
        for node in heads:
            if isinstance(node, ast.Import):
                imports.add(ast.unparse(node))
            elif not node.level:
                names[node.module].update(map(ast.unparse, node.names))
        bodies.append("\n".join(source.split("\n")[heads[-1].end_lineno :]).strip())
    imports |= {f"from {module} import {', '.join(sorted(own))}" for module, own in names.items()}
    return "\n\n\n".join(["\n".join(sorted(imports)), *bodies])
