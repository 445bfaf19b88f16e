"""How raw input becomes shards and statistics.

Each step is a plain function; `transforms.steps` wraps them as Beam PTransforms. This file loads
nothing until it is asked, because worker processes import the functions and must not pay for Beam.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .job.user_code import Reject

__all__ = ["Reject"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module(".job.user_code", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
