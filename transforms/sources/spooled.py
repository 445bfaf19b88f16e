"""Batches that were made before the build began, from a DataFrame or from dicts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..core.batch import Batch
from ..core.summary import Notes
from .source import Chunk, Claim, Source, SourceContext

SUFFIX = ".shardsmith-batch"


class Spooled(Source):
    noun = "batch"
    is_table = True

    def claim(self, path: str, is_named: bool = False) -> Claim:
        return Claim.sure_if(path.endswith(SUFFIX))

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        sequence = chunk.sequence
        for file in chunk.files:
            batch = Batch.read(file.location)
            numbers = pa.array(np.arange(len(batch), dtype=np.uint64) + np.uint64(sequence))
            place = batch.origins.column_names.index("sequence")
            origins = batch.origins.set_column(place, "sequence", numbers)
            yield replace(batch, heading=replace(batch.heading, split=file.split), origins=origins)
            sequence += len(batch)
