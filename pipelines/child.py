"""Runs a build in a process of its own, for a caller in Python.

Beam changes its process: it logs through the root logger, puts scripts into a notebook, and starts
workers, which a daemon may not. So the caller's process never loads it. Only plain values pass
between the two, since each may have loaded our packages under other names.
"""

import contextlib
import dataclasses
import gc
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import IO, Any

import cloudpickle

from schemas import documents
from schemas.progress import Progress
from transforms.core.errors import InvalidInput
from transforms.job.outcome import Outcome
from transforms.job.user_code import UserCode

from .commands.progress import Silent
from .options import make_options

_START = """
import importlib, json, sys
sys.path[:], package, transform, pipe = json.loads(sys.argv.pop())
from shardsmith import packages
packages.expect_transform(transform)
if package != "pipelines":
    importlib.import_module(package)
packages.load("pipelines.child").serve(pipe)
"""


def build_in_child(given: dict[str, Any], progress: Progress | None) -> Outcome:
    """`given` are the arguments of `build_dataset`. An interrupt stops the child, and is raised."""
    transform, code = given.get("transform"), None
    if callable(transform):
        given, code = {**given, "transform": print}, dataclasses.astuple(UserCode.of(transform))
    request = b"".join(_pickled(one) for one in [(code, progress is not None), *given.items()])
    file = os.fspath(transform) if isinstance(transform, str | os.PathLike) else None
    answers, pipe = os.pipe()
    start = json.dumps([list(map(os.path.abspath, sys.path)), __package__, file, pipe])
    with open(answers, "rb") as stream:
        try:  # in its own session, so that it gets each Ctrl-C once, from us
            child = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, start],
                stdin=subprocess.PIPE,
                pass_fds=[pipe],
                start_new_session=True,
            )
        finally:
            os.close(pipe)
        return _follow(child, request, stream, progress or Silent())


def _pickled(pair: tuple[Any, Any]) -> bytes:
    try:
        return bytes(cloudpickle.dumps(pair))
    except Exception:  # a class's own way of pickling may raise anything
        kind = type(pair[1]).__name__
        raise InvalidInput(f"--{pair[0]}: a {kind} will not do. Give text or a list.") from None


def _follow(child: Any, request: bytes, stream: IO[bytes], progress: Progress) -> Outcome:
    try:
        with contextlib.suppress(BrokenPipeError), child.stdin:
            child.stdin.write(request)
        ending = _ending(stream, progress)
    except KeyboardInterrupt as interrupt:
        child.send_signal(signal.SIGINT)
        ending = _ending(stream, Silent())
        if ending.get("outcome", {}).get("status") == "published":
            interrupt.add_note(f"The build had already published {ending['outcome']['path']}.")
        for note in ending.get("notes", ()):
            interrupt.add_note(note)
        raise
    finally:
        child.kill()  # it has nothing left to do, unless this is a second interrupt
        child.wait()
    if "outcome" in ending:
        return documents.from_plain(Outcome, ending["outcome"])
    message = (
        f"The build's process ended with status {child.returncode}, and no result. If the machine "
        "ran out of memory, give a smaller --direct_num_workers or --chunk_bytes.\nWhether it had "
        "published shows in `shardsmith versions list`."
    )
    return Outcome("unknown", None, message=message)


def _ending(stream: IO[bytes], progress: Progress) -> dict[str, Any]:
    """Shows the child's progress, and returns its last message; an empty one if it died."""
    for line in stream:
        with contextlib.suppress(ValueError):  # a line that an interrupt, or a kill, cut short
            if isinstance(message := json.loads(line), dict):
                return message
            method, step, cost = message
            getattr(progress, method)(step, cost)
    return {}


class _Relay(Silent):
    """Sends progress, and last the outcome, to the parent."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream, self._lock = stream, threading.Lock()

    def send(self, message: object) -> None:
        with self._lock:
            print(json.dumps(message), file=self._stream, flush=True)

    def expect(self, step: str, cost: int) -> None:
        self.send(["expect", step, cost])

    def advance(self, step: str, cost: int) -> None:
        self.send(["advance", step, cost])


def serve(pipe: int) -> None:
    """The child's side."""
    from transforms.execution.imports import spare_pandas
    from transforms.execution.worker import end_with

    end_with(os.getppid())
    os.set_inheritable(pipe, False)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # the parent may ignore it
    gc.set_threshold(1_000_000)  # collecting slows the loading of Beam, and of wide summaries
    relay = _Relay(os.fdopen(pipe, "w"))
    try:
        spare_pandas()
        from .launch import launch

        (code, shows_progress), *given = _unpickled(sys.stdin.buffer)
        options, flags = make_options(dict(given))
        if code:
            options = options.model_copy(update={"transform": UserCode(*code)})
        outcome = launch(options, flags, relay if shows_progress else None)
    except InvalidInput as error:
        outcome = Outcome("invalid", None, message=str(error))
    except KeyboardInterrupt as interrupt:
        return relay.send({"notes": getattr(interrupt, "__notes__", [])})
    return relay.send({"outcome": documents.plain(outcome)})


def _unpickled(stream: Any) -> Iterator[Any]:
    while stream.peek(1):
        yield pickle.load(stream)
