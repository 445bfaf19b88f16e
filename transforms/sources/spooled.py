"""Batches that were made before the build began, from a DataFrame or from dicts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..core.batch import Batch
from ..core.summary import Notes
from ..job.job import Job
from .source import Chunk, Source

SUFFIX = ".shardsmith-batch"


class Spooled(Source):
    noun = "batch"
    is_table = True

    def claims(self, path: str) -> bool:
        return path.endswith(SUFFIX)

    def read(self, chunk: Chunk, job: Job, notes: Notes) -> Iterator[Batch]:
        sequence = chunk.sequence
        for file in chunk.files:
            batch = Batch.read(file.location)
            numbers = pa.array(np.arange(len(batch), dtype=np.uint64) + np.uint64(sequence))
            place = batch.origins.column_names.index("sequence")
            origins = batch.origins.set_column(place, "sequence", numbers)
            yield Batch(replace(batch.heading, split=file.split), batch.columns, origins)
            sequence += len(batch)
