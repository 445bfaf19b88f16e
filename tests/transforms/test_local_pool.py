"""The local pool gives results and errors back, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import cloudpickle
import psutil
import pytest

from pipelines.commands.progress import Silent
from schemas import open_dataset
from tests.harness import build, command, report, start, write
from transforms.core.summary import Summary
from transforms.execution.bundles import hand_over, work_on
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


def test_a_task_gets_its_arguments_as_they_were_when_it_was_submitted():
    growing, tasks = {}, []
    with local_pool("v", 1, Silent()) as pool:
        for number in range(50):
            tasks.append(pool.submit(list, growing))
            growing[number] = None
        assert [one.result() for one in tasks] == [list(range(n)) for n in range(50)]


@dataclass(frozen=True)
class Sum(Summary):
    value: int


def test_each_worker_hands_over_one_sum_for_each_bundle_and_only_once():
    job = start(write("t.csv", "n\n1\n"))
    call = cloudpickle.dumps((lambda n, unit, job: [Sum(n * unit), n], [10], job))
    with local_pool("v", 3, Silent()) as pool:
        tasks = [pool.submit(work_on, n % 2, n, shared=call) for n in range(100)]
        assert [one.result() for one in tasks] == [
            [("summary", None), ("items", n)] for n in range(100)
        ]
        others = [pool.submit(lambda n: [time.sleep(0.01) or n], n) for n in range(20)]
        for bundle in 0, 1:
            sums = [one.value for one in pool.ask_all(hand_over, bundle, job)]
            assert len(sums) <= 3 and sum(sums) == 10 * sum(range(bundle, 100, 2))
            assert not list(pool.ask_all(hand_over, bundle, job))
        assert len(set(pool.ask_all(lambda: [os.getpid()]))) == 3
        assert [one.result() for one in others] == [[n] for n in range(20)]
        with pytest.raises(WorkerDied):  # and a lost sum is never taken for none
            list(pool.ask_all(os._exit, 1))


@pytest.mark.slow
def test_workers_count_and_describe_a_wide_table_as_one_process_does():
    lines = [[f"c{at}" for at in range(1000)]]
    lines += [[str(n * at % 17) for at in range(1000)] for n in range(12)]
    source = write("t.csv", "".join(",".join(line) + "\n" for line in lines))
    flags = f"--input={source}", "--output=pooled", "--chunk_bytes=8000", "--direct_num_workers=3"
    assert command("build", *flags).returncode == 0
    pooled, inline = open_dataset("pooled"), build(source)
    assert report(pooled)["features"] == report(inline)["features"]
    assert list(pooled.manifest.files) == list(inline.manifest.files)
    for name in "schema.json", "schema.pbtxt", "features.json":
        assert (pooled.folder / name).read() == (inline.folder / name).read()
    assert command("verify", "pooled").returncode == 0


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
