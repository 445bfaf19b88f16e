"""Feeds tf.data from Python: shards that TensorFlow cannot open, or records in another order."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from ..storage import Location
from .partition import Selection, Splits
from .payloads import Payloads
from .reordered import Reordered
from .tf_records import Files

_BLOCK_BYTES = 1 << 20  # a call into Python for each record would be 25 times slower
_OUR_SETTINGS = ("GOOGLE_BASE_URL", "GOOGLE_SKIP_SIGNATURE")  # which TensorFlow would not follow


def tensorflow_opens(folder: Location) -> bool:
    if not folder.is_remote:
        return True
    native = folder.path.startswith("gs://") and "gs" in tf.io.gfile.get_registered_schemes()
    return native and not any(map(os.environ.get, _OUR_SETTINGS))


class StreamedFiles(Files):
    """A version's folder, through Shardsmith's own storage."""

    def __init__(self, folder: Location) -> None:
        self._location = folder

    def read(self, name: str) -> bytes:
        return (self._location / name).read()

    def runs(self, selection: Selection, spans: list[list[int]]) -> Iterable[Iterator[bytes]]:
        """The records of each (shard, offset, count)."""
        return itertools.starmap(Payloads(self._location, selection).run, spans)

    def records(self, selection: Selection, spans: Any, to_the_end: bool) -> Any:
        def blocks(rows: Any) -> Iterator[Any]:
            block, size = [], 0
            for payload in itertools.chain.from_iterable(self.runs(selection, rows.tolist())):
                block.append(payload)
                size += len(payload) + 1
                if size >= _BLOCK_BYTES:
                    yield np.array(block, object)
                    block, size = [], 0
            yield np.array(block, object)

        signature = tf.TensorSpec([None], tf.string)
        data = tf.data.Dataset.from_generator(blocks, args=[spans], output_signature=signature)
        return data.prefetch(16).unbatch()


class ReorderedFiles(StreamedFiles):
    """One selection's records in another order."""

    def __init__(self, payloads: Reordered) -> None:
        super().__init__(payloads.folder)
        self._payloads = payloads

    def select(self, spec: dict[str, Any], splits: Splits, shuffle: bool) -> Selection:
        return self._payloads.selection

    def runs(self, selection: Selection, spans: list[list[int]]) -> Iterable[Iterator[bytes]]:
        return (self._payloads.within(range(rank, rank + count)) for _, rank, count in spans)
