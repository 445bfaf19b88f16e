"""The user's function, in a form that reaches any worker."""

import builtins
import functools
import inspect
import linecache
import os
import sys
import sysconfig
import traceback
import types
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import cloudpickle
import xxhash

from schemas.errors import listed, quoted, suggestion
from schemas.storage import locate

from ..core import errors
from ..core.errors import InvalidInput
from ..settings.features import function_name
from . import module_state


class UserReject(errors.Reject):
    """Raise it in a `--transform` function to reject the record.

    if row["price"] < 0:
        raise Reject("the price is negative")
    """

    def __init__(self, why: str) -> None:
        super().__init__("rejected_by_transform", str(why))

    def __str__(self) -> str:
        return self.message


Reject = UserReject  # its public name


class TransformFailed(RuntimeError):
    """The user's code raised. The message has its traceback, and none of ours."""


@dataclass(frozen=True)
class UserCode:
    name: str
    file: str | None  # None for a function from Python
    content: bytes  # the file's, or the pickled function
    digest: str  # the same in every process

    @classmethod
    def of(cls, given: "str | Callable[..., object] | UserCode") -> "UserCode":
        if isinstance(given, UserCode):
            return given
        if not isinstance(given, str):
            return cls(function_name(given), None, *_pickled(given))
        path, _, name = given.rpartition(":")
        try:
            content = locate(path).read()
            compile(content, path, "exec")
        except OSError as error:
            raise InvalidInput(f"--transform: {path} cannot be read: {error.strerror}.") from None
        except SyntaxError as error:
            problem = "".join(traceback.format_exception_only(error)).rstrip()
            raise InvalidInput(f"--transform: {path} is not valid Python.\n{problem}") from None
        return cls(name, locate(path).path, content, xxhash.xxh3_64_hexdigest(content))


@functools.lru_cache(maxsize=4)
def load(code: UserCode) -> Any:
    """Runs the file, once in each process, under a name that hides no other module."""
    if code.file is None:
        function, variables = cloudpickle.loads(code.content)
        module_state.restore([module_state.Variable(*one) for one in variables])
        return cloudpickle.loads(function)
    module = types.ModuleType(f"shardsmith_transform_{code.digest}")
    module.__file__, sys.modules[module.__name__] = code.file, module
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import}
    if (folder := os.path.dirname(code.file)) not in sys.path:
        sys.path.append(folder)  # last, so that its neighbours hide none either
    lines = code.content.decode(errors="replace").splitlines(keepends=True)
    linecache.cache[code.file] = len(code.content), None, lines, code.file  # for tracebacks
    exec(compile(code.content, code.file, "exec"), vars(module))
    if not callable(found := getattr(module, code.name, None)):
        own = [
            n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        raise InvalidInput(
            f"--transform: {code.file} has no function {quoted(code.name)}."
            f"{suggestion(code.name, own)} It has: {listed(own) or 'none'}."
        )
    return found


def _import(name: str, own: Any = None, local: Any = None, names: Any = (), level: int = 0) -> Any:
    """Keeps `from transforms import Reject` working beside the user's own transforms.py."""
    if (name, names) == ("transforms", ("Reject",)):
        return sys.modules[__name__]
    return builtins.__import__(name, own, local, names, level)


def their_traceback(error: BaseException) -> str:
    """Formats a traceback without the frames that led into the user's code."""
    ours, frame = os.path.dirname(os.path.dirname(__file__)), error.__traceback__
    while frame and frame.tb_frame.f_code.co_filename.startswith(ours):
        frame = frame.tb_next
    shown = traceback.TracebackException(type(error), error, frame)
    shown.stack[:] = [one for one in shown.stack if one.filename != __file__]
    return "".join(shown.format()).rstrip()


def hidden_neighbour(code: UserCode, error: BaseException) -> str:
    """Explains an error that came of getting one of our packages in place of the user's module."""
    folder, root = os.path.dirname(code.file or ""), Path(__file__).parents[2]
    for name in ("pipelines", "schemas", "transforms"):
        is_ours = str(root / name) in getattr(sys.modules.get(name), "__path__", ())
        is_blamed = isinstance(error, ImportError | AttributeError) and name in str(error)
        if is_ours and is_blamed and PathFinder.find_spec(name, [folder]):
            return (
                f"\nThe module {name} is Shardsmith's own here, and hides yours. Run "
                "`shardsmith build` with --transform on the command line; and if yours is a "
                "folder, give it an __init__.py."
            )
    return ""


def _pickled(function: Callable[..., object]) -> tuple[bytes, str]:
    """The function with its code and globals, unless its module is installed; and a digest."""
    module, reached = inspect.getmodule(getattr(function, "func", function)), set[str]()
    installed = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
    by_value = module and not (getattr(module, "__file__", None) or "").startswith(installed)
    if by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        content = cloudpickle.dumps(function)
        digest = xxhash.xxh3_64(module_state.fingerprint(function, reached))
    except Exception as error:  # a class's own way of pickling may raise anything
        raise InvalidInput(
            f"transform: {function_name(function)} cannot be sent to the workers ({error}).\n"
            "Open files and connections inside the function."
        ) from None
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(module)
    variables = module_state.variables_of(reached - {getattr(module, "__name__", "")})
    for one in variables:
        digest.update(f"{one.module}:{one.owner}.{one.name}".encode() + one.fingerprint)
    return cloudpickle.dumps((content, list(map(tuple, variables)))), digest.hexdigest()
