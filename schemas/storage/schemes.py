"""From a path as the user typed it to the storage that holds it."""

import os
import posixpath

from ..errors import DatasetError
from .disk import DiskLocation
from .location import Location


def locate(path: str | os.PathLike[str]) -> Location:
    """Local paths become absolute, so that they mean the same in every process."""
    text = os.fspath(path)
    scheme, remote, rest = text.partition("://")
    if not remote:
        return DiskLocation(os.path.abspath(os.path.expanduser(text)))
    bucket, _, key = rest.partition("/")
    if "@" in bucket:  # not shown, since it would hold a secret
        raise DatasetError(f"A {scheme}:// path may not hold credentials. Leave them out.")
    if scheme not in ("gs", "s3") or not bucket:
        raise DatasetError(f"{text} cannot be read. Give a local path, gs://BUCKET or s3://BUCKET.")
    from .objects import ObjectLocation  # loads the clients' library

    return ObjectLocation(
        f"{scheme}://{bucket}/{posixpath.normpath('/' + key).strip('/')}".rstrip("/")
    )
