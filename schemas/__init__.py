"""What a dataset is, and how to read it. Nothing here imports Beam.

dataset = open_dataset("out/flowers")
dataset.numpy("train")[0]
dataset.tf("train", batch_size=32, shuffle=True)
"""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import DamagedFile, DamagedShard, DatasetError
from .fields import Field

if TYPE_CHECKING:
    from .dataset import Dataset, open_dataset
    from .schema import Schema
    from .version.manifest import Counts, Manifest, Shard, Split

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
_MODULES = {"Dataset": ".dataset", "open_dataset": ".dataset", "Schema": ".schema"}


def __getattr__(name: str) -> Any:
    # On demand, so that `--help` need not wait for NumPy.
    if name in __all__:
        return getattr(
            importlib.import_module(_MODULES.get(name, ".version.manifest"), __name__), name
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
