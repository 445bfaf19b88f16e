"""Finds our three packages, whose plain names a user's project may have taken.

If it has taken none, they load under those names. Otherwise all load below `shardsmith.aliased`,
and the user's modules keep theirs. The choice is made once in a process.
"""

import functools
import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

NAMES = ("pipelines", "schemas", "transforms")
ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
ALIASED = "shardsmith.aliased"

# Folders that will join the import path, such as that of a --transform's file.
_later_path: list[str] = []


def load(module: str) -> ModuleType:
    """Imports a module of ours, such as `pipelines.cli`."""
    return importlib.import_module(_prefix() + module)


@functools.cache
def _prefix() -> str:
    return f"{ALIASED}." if ALIASED in sys.modules or any(map(_is_taken, NAMES)) else ""


def _is_taken(name: str) -> bool:
    if name not in sys.modules:
        return users_own(name) is not None
    folders = getattr(sys.modules[name], "__path__", ())
    return os.path.join(ROOT, name) not in map(os.path.realpath, folders)


def users_own(name: str) -> ModuleSpec | None:
    """Finds a module of this name that is not ours. A folder with no __init__.py is none."""
    for folder in (*sys.path, *_later_path):
        spec = PathFinder.find_spec(name, [folder])
        is_ours = os.path.isfile(os.path.join(folder, "shardsmith", "packages.py"))
        if spec and spec.origin and not is_ours:
            return spec
    return None


def expect_transform(given: object) -> None:
    """Notes the folder of a --transform's file, whose neighbours it may import."""
    if isinstance(given, str | os.PathLike):
        _later_path.append(os.path.dirname(os.path.abspath(os.fspath(given).rpartition(":")[0])))
