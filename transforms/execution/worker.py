"""A local build's workers. They run plain functions, and never import Beam."""

import faulthandler
import gc
import importlib
import io
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from typing import NoReturn

import cloudpickle

from .imports import spare_pandas


def fork_workers(sockets: list[int]) -> NoReturn:
    """Loads the libraries once, forks a worker for each socket, and becomes their reaper."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, no death is reported
    gc.set_threshold(50_000)
    if sys.platform == "linux":  # those of macOS do not survive a fork
        _load()
    workers = []
    while sockets:
        with Connection(sockets.pop()) as connection:
            os.set_inheritable(connection.fileno(), False)
            if worker := os.fork():
                workers.append(str(worker))
                continue
            for other in sockets:
                os.close(other)
            _serve(connection)
    reaper = os.path.join(os.path.dirname(__file__), "reaper.py")
    os.execv(sys.executable, [sys.executable, "-I", "-S", reaper, *workers])


def _load() -> None:
    spare_pandas()
    importlib.import_module(".graph", __package__)
    gc.freeze()  # or collecting would copy the pages that the workers share


def _serve(connection: Connection) -> NoReturn:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # the driver's word to stop is for the reaper
    faulthandler.enable(2)
    _load()
    if random := sys.modules.get("numpy.random"):
        random.seed()  # or each worker would draw the same numbers for a transform
    try:
        while True:
            connection.send_bytes(_answer(connection.recv_bytes()))
            gc.collect(1)  # a cycle may hold large arrays
    except (EOFError, OSError):  # the driver has ended
        os._exit(0)


def _answer(request: bytes) -> bytes:
    """The results and no traceback; or else an error and its traceback."""
    try:
        stream = io.BytesIO(request)
        (function, arguments), shared = pickle.load(stream), pickle.load(stream)
        return bytes(cloudpickle.dumps((list(function(*arguments, *shared)), "")))
    except BaseException as error:
        text = traceback.format_exc()
        try:
            return bytes(cloudpickle.dumps((error, text)))
        except Exception:
            return pickle.dumps((RuntimeError(repr(error)), text))


def end_with(parent: int) -> None:
    """Ends this process when its parent has ended."""

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
