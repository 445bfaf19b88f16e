"""What a dataset is, and how to read it. Nothing here imports Beam.

dataset = open_dataset("out/flowers")
dataset.numpy("train")[0]
dataset.tf("train", batch_size=32, shuffle=True)
"""

from .dataset import Dataset, open_dataset
from .errors import DamagedFile, DamagedShard, DatasetError
from .fields import Field
from .manifest import Counts, Manifest, Shard, Split
from .schema import Schema

__all__ = [
    "Counts",
    "DamagedFile",
    "DamagedShard",
    "Dataset",
    "DatasetError",
    "Field",
    "Manifest",
    "Schema",
    "Shard",
    "Split",
    "open_dataset",
]
