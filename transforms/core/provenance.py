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


def libraries_for(container: str) -> dict[str, str]:
    """With the container's own. That is not in the digest, so it never forces another build."""
    own = installed("array-record") if container == "array_record" else None
    return libraries() | ({own.name: own.version} if own else {})


def installed(name: str) -> importlib.metadata.Distribution | None:
    """The copy that an import finds. Others may lie behind it on the path."""
    return next(iter(importlib.metadata.distributions(name=name)), None)


@functools.cache
def encoder_digest() -> str:
    return hashlib.sha256(f"{code_digest()} {libraries()}".encode()).hexdigest()[:32]
