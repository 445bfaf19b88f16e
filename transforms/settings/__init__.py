"""Everything that a user can say about a dataset. Flags, config keys and arguments share it."""

from .dataset import Settings, seconds

__all__ = ["Settings", "seconds"]
