"""Reads TFRecord files that other tools wrote: they have no manifest, and may be damaged."""

from .blocks import Blocks, Compression, compression_of
from .detect import CONTROLS, named_like_records
from .salvage import Fault, salvage

__all__ = [
    "CONTROLS",
    "Blocks",
    "Compression",
    "Fault",
    "compression_of",
    "named_like_records",
    "salvage",
]
