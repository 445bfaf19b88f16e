"""The processes that do a local build's work. They run plain functions, and never import Beam."""

import contextlib
import gc
import importlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from multiprocessing import resource_tracker
from typing import Any

import loky

from schemas.progress import Progress

from .imports import spare_pandas

# One core each: a library's own threads would only fight the other workers.
ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# A worker must not import from the current folder, where `random.py` may be the user's own.
_SAFE_PATH = {"PYTHONSAFEPATH": "1"}
# glibc gives freed arrays back to the system at once, and each new page then costs a fault.
_KEEP_PAGES = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}


class WorkerDied(RuntimeError):
    """A worker process ended without an error."""


@dataclass
class Pool:
    size: int
    progress: Progress
    _executor: Any
    error: BaseException | None = None  # the first; any later one is a result of stopping
    held: list[Any] = field(default_factory=list)  # values that Beam passes on by their index

    def submit(self, function: Callable[..., Iterable[Any]], *args: Any) -> Future[list[Any]]:
        with _explaining_death():
            future: Future[list[Any]] = self._executor.submit(_collect, function, *args)
        return future

    def stop(self, error: BaseException | None = None) -> None:
        """Kills the workers, so that nothing waits for the rest of the work."""
        with _STOPPING:
            self.error = self.error or error
            queue = getattr(self._executor, "_call_queue", None)
            self._executor.shutdown(kill_workers=True)
            # loky does not wait for this thread. If the process ends while the thread frees its
            # semaphores, the user gets a warning of a leak.
            if feeder := getattr(queue, "_thread", None):
                feeder.join(1)


def result_of(future: Future[list[Any]]) -> list[Any]:
    with _explaining_death():
        return future.result()


@contextlib.contextmanager
def _explaining_death() -> Iterator[None]:
    try:
        yield
    except loky.BrokenProcessPool as error:
        raise WorkerDied(
            "A worker process died. If the machine ran out of memory, use fewer with "
            f"--direct_num_workers, or a smaller --chunk_bytes.\n{error}"
        ) from None


_POOLS: dict[str, Pool] = {}
_STOPPING = threading.RLock()


def pool_of(version: str) -> Pool | None:
    """The pool of this build, if it runs in this process. On a cluster there is none."""
    return _POOLS.get(version)


@contextlib.contextmanager
def local_pool(version: str, size: int | None, progress: Progress) -> Iterator[Pool]:
    """Starts the workers at once, so that they load their libraries while we load Beam."""
    size = size or loky.cpu_count()
    try:
        executor = loky.ProcessPoolExecutor(
            size,
            initializer=_start,
            initargs=(os.getpid(),),
            env=ONE_CORE | _SAFE_PATH | _KEEP_PAGES,
        )
    except OSError as error:
        raise OSError(
            f"The workers' locks could not be made in shared memory: {error.strerror}.\nMake room "
            "in /dev/shm, or give a container more with `docker run --shm-size`."
        ) from None
    _POOLS[version] = pool = Pool(size, progress, executor)
    try:
        resource_tracker.ensure_running()  # now, since starting it would unblock signals
        # Block SIGINT while the workers start, so that only the driver handles Ctrl-C.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            executor.submit(int)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield pool
    finally:
        pool.stop()
        del _POOLS[version]


def _collect(function: Callable[..., Iterable[Any]], *args: Any) -> list[Any]:
    return list(function(*args))


def _start(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver stops us
    end_with(parent)
    gc.set_threshold(50_000)
    spare_pandas()
    importlib.import_module(".graph", __package__)
    gc.freeze()  # or loky's checks for leaks would go through every module's objects


def end_with(parent: int) -> None:
    """Ends this process when its parent has ended."""

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
