"""The names of archives, and of their members."""

import re

_TAR = r"tar|tgz|tar\.(?:gz|bz2|zst)"
_SUFFIX = re.compile(rf"(?i)(?<=[^/])\.(?:zip|{_TAR})\Z")
_TAR_SUFFIX = re.compile(rf"(?i)\.(?:{_TAR})\Z")
AS_FOLDER = re.compile(rf"(?i)\.(?:zip|{_TAR})(?=/)")  # within a longer path


def is_archive_name(path: str) -> bool:
    return bool(_SUFFIX.search(path[-9:]))


def may_be_member(path: str) -> bool:
    return bool(AS_FOLDER.search(path))


def is_tar_name(path: str) -> bool:
    return bool(_TAR_SUFFIX.search(path))


def archive_stem(name: str) -> str:
    """`photos.tar.gz` gives `photos`. Any other name stays as it is."""
    return _SUFFIX.sub("", name)


def member_path(name: str) -> str:
    """Where `unzip` would put a member: no name leads out of its archive."""
    return "/".join(part for part in name.split("/") if part not in ("", ".", ".."))
