"""Files and folders, wherever they are."""

from .disk import DiskLocation
from .location import Entry, InputChanged, Location
from .overlap import overlapped
from .schemes import locate

__all__ = ["DiskLocation", "Entry", "InputChanged", "Location", "locate", "overlapped"]
