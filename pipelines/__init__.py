"""One run, from arguments to a published version.

outcome = build_dataset(input="photos", output="out/photos", splits="train=0.8,test=0.2")
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from transforms import Reject
    from transforms.core.errors import InvalidInput
    from transforms.core.findings import Finding
    from transforms.job.outcome import Outcome

    from .api import BuildError, build_dataset
    from .ptransform import BuildDataset

__all__ = [
    "BuildDataset",
    "BuildError",
    "Finding",
    "InvalidInput",
    "Outcome",
    "Reject",
    "build_dataset",
]
_MODULES = {
    "BuildDataset": ".ptransform",
    "Finding": "transforms.core.findings",
    "InvalidInput": "transforms.core.errors",
    "Outcome": "transforms.job.outcome",
    "Reject": "transforms",
}


def __getattr__(name: str) -> Any:
    # On demand, so that `--help` need not wait for NumPy and Arrow.
    if name in __all__:
        return getattr(importlib.import_module(_MODULES.get(name, ".api"), __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
