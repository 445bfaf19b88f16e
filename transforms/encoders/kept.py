"""Features of Examples that were read from TFRecord files, which keep their keys and values."""

from ..job import Job
from ..stats.columns import ColumnTally
from .encoder import Encoder


def kept_encoder(
    name: str, key: str, column: ColumnTally, declared: str | None, job: Job
) -> Encoder:
    raise NotImplementedError
