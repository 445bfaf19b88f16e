"""The names of archives, and of their members."""

import re

_TAR = r"tar|tgz|tar\.(?:gz|bz2|zst)"
_SUFFIX = re.compile(rf"(?i)(?<=[^/])\.(?:zip|{_TAR})\Z")
_TAR_SUFFIX = re.compile(rf"(?i)\.(?:{_TAR})\Z")
_ON_THE_WAY = re.compile(rf"([^/]+?)\.(?i:zip|{_TAR})/(\1(?=/|\Z))?")
_PART = re.compile(r"[-_. ](part)?[0-9]+(-of-[0-9]+)?\Z|^0[0-9]{2,}\Z")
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


def unpacked_path(path: str) -> str:
    """Where a file lies once each archive on its way is unpacked: `a.zip/a/1.jpg` in `a/1.jpg`."""
    return _ON_THE_WAY.sub(lambda found: found[1] + ("" if found[2] else "/"), path)


def folder_name(name: str) -> str:
    """An archive's name as a split or a class. `cat-001.zip` and `cat-002.zip` are one."""
    stem = archive_stem(name)
    return name if stem == name else _PART.sub("", stem)


def member_path(name: str) -> str:
    """Where `unzip` would put a member: no name leads out of its archive."""
    return "/".join(part for part in name.split("/") if part not in ("", ".", ".."))
