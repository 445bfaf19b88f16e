"""Reaches an object store from a forked process, such as a DataLoader's.

The store's client runs on threads that a fork leaves behind, and on sockets that it shares. Using
it in the child hangs both processes, so the child asks a fresh process of its own.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ..storage import Location

T = TypeVar("T")


class _HelperProcess:
    """Runs calls in a fresh process, from the first call until this process ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: Any = None

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            process, self._process = self._process or _start(), None  # lost if a call breaks off
            try:
                pickle.dump((function, arguments), process.stdin)
                process.stdin.flush()
                error, result = pickle.load(process.stdout)
            except (EOFError, BrokenPipeError):
                raise OSError(
                    "The process that reads the store for this forked one has died. "
                    'Start workers with "spawn", and not with "fork".'
                ) from None
            self._process = process
        if error:
            raise error
        return result


_helpers: list[_HelperProcess] = []  # one for each fork that led here; the last is this process's
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _helpers.append(_HelperProcess()))


def safely(location: Location, function: Callable[..., T], *arguments: Any) -> T:
    """Calls a function that reads `location`: in the helper process, if this one was forked."""
    if location.is_remote and _helpers:
        return cast(T, _helpers[-1].call(function, *arguments))
    return function(*arguments)


def serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer: tuple[Exception | None, Any] = None, function(*arguments)
        except Exception as error:
            answer = error, None
        pickle.dump(answer, answers)
        answers.flush()


def _start() -> Any:
    line = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    # In a session of its own, so that Ctrl-C gives one traceback and not two.
    pipe = subprocess.PIPE
    return subprocess.Popen(line, stdin=pipe, stdout=pipe, env=environment, start_new_session=True)
