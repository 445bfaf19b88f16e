"""The public names of `core.errors`."""

from .core.errors import InvalidInput, Reject, place, type_flag

__all__ = ["InvalidInput", "Reject", "place", "type_flag"]
