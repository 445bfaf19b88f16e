"""What makes the bytes, apart from the input and the options: our code and our libraries."""

import functools
import hashlib
import importlib.metadata
from pathlib import Path

import schemas

_LIBRARIES = (
    *("shardsmith", "numpy", "pyarrow", "pillow", "simplejpeg", "imagecodecs"),
    *("soundfile", "soxr", "python-calamine"),
)


@functools.cache
def code_digest() -> str:
    """Hashes our source files, so that it also tells unreleased edits apart."""
    digest = hashlib.sha256()
    for package in (Path(schemas.__file__).parent, Path(__file__).parents[1]):
        for file in sorted(package.rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


@functools.cache
def libraries() -> dict[str, str]:
    found = (one for name in _LIBRARIES for one in importlib.metadata.distributions(name=name))
    return {one.name: one.version for one in found}


@functools.cache
def encoder_digest() -> str:
    return hashlib.sha256(f"{code_digest()} {libraries()}".encode()).hexdigest()[:32]
