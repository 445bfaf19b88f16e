"""What a file's name says about its content."""

import functools
from typing import get_args

from schemas.kinds import Audio, Image, Kind

# The suffixes of each kind whose values can be files, by its word in --type.
FILE_TYPES = {kind.type_names[0]: kind.suffixes for kind in get_args(Kind) if kind.suffixes}
READ_FROM_FILES = (*FILE_TYPES, "file")  # the types whose cells are paths
IMAGE_SUFFIXES = frozenset(Image.suffixes)
AUDIO_SUFFIXES = frozenset(Audio.suffixes)
ARRAY_SUFFIXES = frozenset({".npy", ".npz"})
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".psv"})
COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}


@functools.lru_cache(maxsize=2)  # each source asks of the same path in turn
def suffix_of(path: str) -> str:
    """The last suffix, in lower case."""
    name = path.rpartition("/")[2]
    return name[name.rfind(".") :].lower() if "." in name else ""


def content_suffix(path: str) -> str:
    """The suffix under any compression's."""
    suffix = suffix_of(path)
    return suffix_of(path[: -len(suffix)]) if suffix in COMPRESSIONS else suffix
