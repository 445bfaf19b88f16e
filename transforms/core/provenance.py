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
    found = filter(None, map(installed, _LIBRARIES))
    return {one.name: one.version for one in found}


def installed(name: str) -> importlib.metadata.Distribution | None:
    """The copy that an import finds. Others may lie behind it on the path."""
    return next(iter(importlib.metadata.distributions(name=name)), None)


@functools.cache
def encoder_digest() -> str:
    return hashlib.sha256(f"{code_digest()} {libraries()}".encode()).hexdigest()[:32]
