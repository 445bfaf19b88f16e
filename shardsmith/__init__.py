"""Builds TFRecord datasets that cannot be misread, and reads them.

import shardsmith

shardsmith.build_dataset("photos", "out/photos", splits="train=0.8,test=0.2")
shardsmith.open_dataset("out/photos").tf("train", batch_size=32, shuffle=True)
"""

from typing import TYPE_CHECKING

from .packages import load

if TYPE_CHECKING:
    from pipelines import (
        BuildDataset,
        BuildError,
        Finding,
        InvalidInput,
        Outcome,
        ReadDataset,
        build_dataset,
    )
    from schemas import DamagedFile, DamagedShard, Dataset, DatasetError, Schema, open_dataset
    from transforms import Clip, Reject

    __version__: str
else:

    def __getattr__(name: str) -> object:
        """Loads a name on first use, so that reading never waits for what builds."""
        if name == "__version__":
            import importlib.metadata

            return importlib.metadata.version("shardsmith")
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        homes = map(load, ("schemas", "transforms", "pipelines"))
        return getattr(next(home for home in homes if name in home.__all__), name)

    def __dir__() -> list[str]:
        return list(__all__)


__all__ = [
    "BuildDataset",
    "BuildError",
    "Clip",
    "DamagedFile",
    "DamagedShard",
    "Dataset",
    "DatasetError",
    "Finding",
    "InvalidInput",
    "Outcome",
    "ReadDataset",
    "Reject",
    "Schema",
    "__version__",
    "build_dataset",
    "open_dataset",
]
