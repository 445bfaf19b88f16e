"""Our three packages as subpackages of this one, for a project that uses their plain names.

Their source is the same. Only its `import schemas` and the like are pointed here.
"""

import builtins
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from .packages import NAMES, ROOT, users_own

__path__ = [ROOT]


def _import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    # A statement never gives a list. C code does, as when pickle loads the user's own module.
    if level or name.partition(".")[0] not in NAMES or isinstance(fromlist, list):
        return builtins.__import__(name, globals, locals, fromlist, level)
    return builtins.__import__(f"{__name__}.{name}", fromlist=fromlist or ["__name__"])


class _Pointing(SourceFileLoader):
    """Runs one of our files with its imports pointed here."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
        super().exec_module(module)


class _Forwarding(SourceFileLoader):
    """Gives the same module under a plain name that is free, so that old imports still work."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = importlib.import_module(f"{__name__}.{self.name}")


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_aliased, top = name.startswith(f"{__name__}."), name.partition(".")[0]
        if not is_aliased:
            if top not in NAMES or (top != name and sys.modules[top].__name__ == top):
                return None
            if top == name and (theirs := users_own(name)):
                return theirs
        spec = PathFinder.find_spec(name, path or [ROOT])
        if spec and spec.origin:
            spec.loader = (_Pointing if is_aliased else _Forwarding)(name, spec.origin)
        return spec


sys.meta_path.insert(0, _Finder())
