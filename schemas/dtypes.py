"""The NumPy type behind each of a schema's number dtypes."""

from typing import Any

import numpy as np


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The little-endian dtype that a raw field is stored in."""
    if name == "bfloat16":
        import ml_dtypes  # NumPy has none of its own

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype(name).newbyteorder("<")
