"""From a path as the user typed it to the storage that holds it."""

import os

from ..errors import DatasetError
from .disk import DiskLocation
from .location import Location


def locate(path: str | os.PathLike[str]) -> Location:
    """Local paths become absolute, so that they mean the same in every process."""
    text = os.fspath(path)
    if "://" in text:
        raise DatasetError(f"{text} is not a local path. Copy or mount it on this machine.")
    return DiskLocation(os.path.abspath(os.path.expanduser(text)))
