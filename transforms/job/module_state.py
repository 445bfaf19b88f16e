"""Carries the variables of the user's own modules to the workers, which import those afresh.

Otherwise `config.SCALE = 7` in a notebook would reach no function that reads it there.
"""

import contextlib
import importlib
import io
import re
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

_MOST_BYTES = 1 << 20  # of one variable; a larger one is likely a model, which an import loads
_OURS = ("pipelines", "schemas", "shardsmith", "transforms")


class Variable(NamedTuple):
    module: str
    owner: str  # a class of the module, or "" for the module itself
    name: str
    content: bytes
    fingerprint: bytes


class _Capped(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _MOST_BYTES:
            raise OverflowError
        return super().write(data)


class _Repeatable(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out what differs between processes. What it writes is compared, and never loaded."""

    def __init__(self, file: io.BytesIO, modules: set[str]) -> None:
        super().__init__(file)
        self._modules = modules

    def persistent_id(self, value: object) -> object:
        if isinstance(value, set | frozenset):  # its order depends on the process's hash seed
            return type(value), sorted(fingerprint(item, self._modules) for item in value)
        return None

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, types.ModuleType):
            self._modules.add(value.__name__)
        elif isinstance(value, types.CodeType):  # it may import them when it is called
            self._modules.update(value.co_names)
        elif isinstance(value, type | types.FunctionType):
            self._modules.add(value.__module__)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple):  # a class gets a random id
            maker, arguments, *state = reduced
            kept = (
                a for a in arguments if not (type(a) is str and re.fullmatch("[0-9a-f]{32}", a))
            )
            return maker, tuple(kept), *state
        return reduced


def fingerprint(value: object, modules: set[str]) -> bytes:
    """Bytes that tell this value from others. It adds to `modules` those that the value names."""
    _Repeatable(file := io.BytesIO(), modules).dump(value)
    return file.getvalue()


def is_users(module: types.ModuleType | None) -> bool:
    """Whether it is a file of the user's, and neither installed nor ours."""
    file = getattr(module, "__file__", None) or ""
    installed = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
    ours = (f"{Path(__file__).parents[2] / name}/" for name in _OURS)
    return file.endswith(".py") and not file.startswith((*installed, *ours))


def variables_of(modules: set[str]) -> list[Variable]:
    """Those of the user's modules among these, and of the modules that they lead to."""
    found, done = [], {"__main__", "__mp_main__"}
    while waiting := modules - done:
        done |= waiting
        for module in (name for name in waiting if is_users(sys.modules.get(name))):
            for owner, name, value in _attributes(sys.modules[module]):
                with contextlib.suppress(Exception):  # pickling may raise anything
                    cloudpickle.dump(value, file := _Capped())
                    alike = fingerprint(value, modules)
                    found.append(Variable(module, owner, name, file.getvalue(), alike))
    return sorted(found)


def _attributes(module: types.ModuleType) -> Iterator[tuple[str, str, object]]:
    for name, value in list(vars(module).items()):
        if not name.startswith("__"):
            yield "", name, value
        if isinstance(value, type) and value.__module__ == module.__name__:
            for key, item in list(vars(value).items()):
                if not key.startswith("_") and not hasattr(item, "__get__"):
                    yield name, key, item


def restore(variables: list[Variable]) -> None:
    """Sets only those that differ from what an import gives, so the others keep their identity."""
    for one in variables:
        try:
            module = importlib.import_module(one.module)
        except ImportError:  # if the function needs it, it will say so
            continue
        with contextlib.suppress(Exception):  # it is not there, or cannot be pickled
            fresh = getattr(getattr(module, one.owner) if one.owner else module, one.name)
            if fingerprint(fresh, set()) == one.fingerprint:
                continue
        owner = getattr(module, one.owner) if one.owner else module
        setattr(owner, one.name, cloudpickle.loads(one.content))
