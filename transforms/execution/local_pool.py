"""The driver's side of the processes that do a local build's work. `worker.py` is theirs."""

import contextlib
import json
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle
import loky

from schemas.progress import Progress

# One core each: a library's own threads would only fight the other workers.
ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# glibc gives freed arrays back to the system at once, and each new page then costs a fault.
KEEP_PAGES = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
_NO_MORE = pickle.dumps(())
_START = """
import importlib, json, sys
sys.path[:], package, sockets = json.loads(sys.argv.pop())
importlib.import_module(".worker", package).fork_workers(sockets)
"""


class WorkerDied(RuntimeError):
    """A worker process ended without an error."""


class WorkerTraceback(Exception):
    """The cause of an error from a worker, since pickling drops its traceback."""


class Pool:
    def __init__(self, size: int, progress: Progress) -> None:
        self.progress = progress
        self.error: BaseException | None = None  # the first; any later one is a result of stopping
        self.held: list[Any] = []  # values that Beam passes on by their index
        self._stopping = threading.Lock()
        self._idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()
        # Two threads for each worker, so that one unpickles while the other waits.
        self._threads = ThreadPoolExecutor(2 * size)
        ours, theirs = zip(*(Pipe() for _ in range(size)), strict=True)
        self._busy = {own: threading.Lock() for own in ours}
        sockets = [one.fileno() for one in theirs]
        start = json.dumps([list(map(os.path.abspath, sys.path)), __package__, sockets])
        self._reaper = subprocess.Popen(
            # With no -P it would import from the current folder, which may have a `random.py`.
            [sys.executable, "-P", "-c", _START, start],
            stdin=subprocess.PIPE,
            stdout=2 if sys.stdout is sys.stderr else None,  # a transform prints where we would
            pass_fds=sockets,
            env=os.environ | ONE_CORE | KEEP_PAGES,
            process_group=0,  # so that only the driver gets a Ctrl-C
        )
        for own, other in zip(ours, theirs, strict=True):
            self._idle.put(own)
            other.close()

    def submit(
        self, function: Callable[..., Iterable[Any]], *args: Any, shared: bytes = _NO_MORE
    ) -> Future[list[Any]]:
        """The future holds all that the function yields.

        `args` are pickled at once, since the caller may change them, if only by a cached property.
        `shared` is a pickled tuple of further arguments, which many tasks hold one copy of.
        """
        return self._threads.submit(self._call, cloudpickle.dumps((function, args)), shared)

    def ask_all(self, function: Callable[..., Iterable[Any]], *args: Any) -> Iterator[Any]:
        """All that the function yields, when each worker calls it once."""
        request = cloudpickle.dumps((function, args)) + _NO_MORE
        for future in as_completed(self._threads.submit(self._ask, w, request) for w in self._busy):
            yield from self._opened(future.result())

    def stop(self, error: BaseException | None = None) -> None:
        """Kills the workers, so that nothing waits for the rest of the work."""
        with self._stopping:
            self.error = self.error or error
            if self._reaper.stdin and not self._reaper.stdin.closed:
                self._reaper.communicate(b"stop")
            self._threads.shutdown()
            while not self._idle.empty():
                self._idle.get().close()

    def _call(self, task: bytes, shared: bytes) -> list[Any]:
        if self._reaper.returncode is not None:
            raise self._death()
        request, worker = task + shared, self._idle.get()
        try:
            answer = self._ask(worker, request)
        finally:
            self._idle.put(worker)
        return self._opened(answer)

    def _ask(self, worker: Connection, request: bytes) -> bytes:
        try:
            with self._busy[worker]:
                worker.send_bytes(request)
                return worker.recv_bytes()
        except (EOFError, OSError):
            raise self._death() from None

    def _opened(self, answer: bytes) -> list[Any]:
        result, traceback = pickle.loads(answer)
        if traceback:
            raise result from WorkerTraceback(traceback)
        return list(result)

    def _death(self) -> WorkerDied:
        return WorkerDied(
            f"A worker process died, with exit status {self._reaper.wait()}. If the machine ran "
            "out of memory, which gives 137, use fewer with --direct_num_workers, or a smaller "
            "--chunk_bytes. Otherwise a --transform may have ended it."
        )


_POOLS: dict[str, Pool] = {}


def pool_of(version: str) -> Pool | None:
    """The pool of this build, if it runs in this process. On a cluster there is none."""
    return _POOLS.get(version)


@contextlib.contextmanager
def local_pool(version: str, size: int | None, progress: Progress) -> Iterator[Pool]:
    """Starts the workers at once, so that they load their libraries while we load Beam."""
    _POOLS[version] = pool = Pool(size or loky.cpu_count(), progress)
    try:
        yield pool
    finally:
        pool.stop()
        del _POOLS[version]
