"""A dataset's records, as the start of the user's own Beam pipeline."""

import itertools
from typing import Any

import apache_beam as beam
from apache_beam.typehints.decorators import IOTypeHints

from schemas import open_dataset
from schemas.readers.partition import select

_RANGE_BYTES = 64 << 20  # of a shard, that one worker reads at once


class ReadDataset(beam.PTransform):  # type: ignore[misc]
    """Gives each record of a split as `Dataset.numpy` does, and takes that method's options.

        pipeline | ReadDataset("out/cells", "train", features=["label"])

    It reads the version that is current when the transform is made.
    """

    def __init__(self, path: Any, split: Any = "train", **options: Any) -> None:
        super().__init__()
        self._dataset, self._split, self._options = open_dataset(path), split, options
        self._dataset.numpy(split, **options)  # so that a wrong option fails before the job starts

    def default_type_hints(self) -> Any:
        return IOTypeHints.empty()

    def expand(self, pipeline: Any) -> Any:
        known = self._dataset.path, self._split, self._options
        ranges = pipeline | beam.Impulse() | "Cut" >> beam.FlatMap(_ranges, *known)
        return ranges | beam.Reshuffle() | "Read" >> beam.FlatMap(_records, *known)


def _ranges(_: Any, path: str, split: Any, options: Any) -> Any:
    dataset, start = open_dataset(path), 0
    selection = select(dataset.description(), split)
    for name in selection.names:
        for shard in dataset.splits[name].shards:
            pieces = 1 if selection.is_compressed else -(-shard.num_bytes // _RANGE_BYTES)
            ends = [start + shard.num_records * n // pieces for n in range(pieces + 1)]
            yield from itertools.pairwise(ends)
            start += shard.num_records


def _records(ends: Any, path: str, split: Any, options: Any) -> Any:
    return open_dataset(path).numpy(split, **options).between(*ends)
