"""Explains one of TensorFlow's messages from the data."""

from .causes import explain
from .rules import Explanation

__all__ = ["Explanation", "explain"]
