"""The local pool gives results and errors back, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from pipelines.commands.progress import Silent
from tests.harness import write
from transforms.execution.local_pool import WorkerDied, local_pool


def wait_for(name):
    while not (os.path.exists(name) and (text := Path(name).read_text())):
        time.sleep(0.01)
    return text


def test_results_and_errors_come_back_and_the_worker_goes_on():
    def fail(make):
        raise make()

    with local_pool("v", 1, Silent()) as pool:
        assert pool.submit(lambda x: [x[::-1]], b"ab" * 5_000_000).result() == [b"ba" * 5_000_000]
        error = pool.submit(fail, lambda: KeyError("k")).exception()
        assert repr(error) == "KeyError('k')" and "in fail" in str(error.__cause__)
        assert isinstance(pool.submit(sys.exit, 3).exception(), SystemExit)
        unpicklable = pool.submit(fail, lambda: ValueError(threading.Lock())).exception()
        assert "ValueError(<unlocked" in str(unpicklable)
        assert "pickle" in str(pool.submit(lambda: [threading.Lock()]).exception())
        assert isinstance(pool.submit(input).exception(), EOFError)
        assert pool.submit(range, 2).result() == [0, 1]


def test_workers_run_at_once_and_draw_their_own_random_numbers(monkeypatch):
    def draw(own, other):
        import random

        import numpy as np

        Path(own).touch()
        while not os.path.exists(other):
            time.sleep(0.01)
        return [os.getpid(), random.random(), np.random.random()]

    write("site/sitecustomize.py", "import numpy.random")  # so it is seeded before the fork
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))
    with local_pool("v", 2, Silent()) as pool:
        first, second = pool.submit(draw, "a", "b"), pool.submit(draw, "b", "a")
        assert not set(first.result()) & set(second.result())


@pytest.mark.parametrize("ending", ["stop", "death"])
def test_busy_workers_and_what_they_started_end_with_the_pool(ending):
    def stay():
        if not (helper := os.fork()):  # it holds the worker's socket too
            time.sleep(100)
        Path("pids").write_text(f"{os.getpid()} {helper}")
        time.sleep(100)

    with local_pool("v", 1, Silent()) as pool:
        futures = [pool.submit(stay) for _ in range(5)]
        worker, helper = (psutil.Process(int(one)) for one in wait_for("pids").split())
        pool.stop() if ending == "stop" else worker.send_signal(signal.SIGUSR1)
        assert all(isinstance(one.exception(), WorkerDied) for one in futures)
    assert not worker.is_running() and not psutil.wait_procs([helper], 20)[1]
    if ending == "death":
        assert f"status {128 + signal.SIGUSR1}" in str(futures[0].exception())


@pytest.mark.slow
def test_a_script_that_calls_main_with_no_guard_runs_once():
    write("t.csv", "n\n1\n")
    script = "from pipelines.build import main\nprint(main(['--input=t.csv', '--output=out']))"
    done = subprocess.run([sys.executable, write("mine.py", script)], capture_output=True)
    assert done.stdout == b"0\n"
