"""Feeds tf.data from shards on an object store, which TensorFlow cannot always open itself."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from .. import records
from ..storage import Location

_BLOCK_BYTES = 1 << 20  # a call into Python for each record would be 25 times slower


def opener(folder: Location, compression: str) -> Callable[[Any], Any]:
    """A function from a dataset of shard names to a dataset of their serialized records."""

    def blocks(name: bytes) -> Iterator[Any]:
        block, size = [], 0
        for payload in records.read_shard(folder / name.decode(), compression):
            block.append(payload)
            size += len(payload) + records.FRAME_BYTES
            if size >= _BLOCK_BYTES:
                yield np.array(block, object)
                block, size = [], 0
        yield np.array(block, object)

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def shard(name: Any) -> Any:
        signature = tf.TensorSpec([None], tf.string)
        return tf.data.Dataset.from_generator(blocks, args=(name,), output_signature=signature)

    return lambda names: names.flat_map(shard).prefetch(4).unbatch()
