"""`python -m tests.benchmarks.flink`: the local runner, beside one TaskManager and two.

Each TaskManager stands for a machine, so it gets one core of its own.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import requests

from deploy.flink.cluster import free_port
from schemas import open_dataset

from . import data
from .bench import Bench, ratio, require

_SCRIPT = Path(__file__).parents[2] / "deploy/flink/cluster.py"


@contextlib.contextmanager
def _cluster(state, managers, is_pinned):
    port = free_port()
    line = [sys.executable, _SCRIPT, "--state", state]
    try:
        start = [*line, "start", f"--port={port}", f"--task_managers={managers}"]
        flags = subprocess.check_output(start, text=True).split()
        cores = sorted(os.sched_getaffinity(0))
        for number in range(managers if is_pinned else 0):  # its workers inherit that
            manager = psutil.Process(int((state / f"taskmanager-{number}.group").read_text()))
            for process in manager, *manager.children(recursive=True):
                for thread in process.threads():
                    with contextlib.suppress(ProcessLookupError):
                        os.sched_setaffinity(thread.id, [cores[number]])
        yield flags, f"http://127.0.0.1:{port}/jobs"
    finally:
        subprocess.run([*line, "stop"], check=True)


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.flink", description=__doc__)
    parser.add_argument("cases", nargs="*", default=["table", "jpegs"], help="table, jpegs")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--steps", action="store_true", help="also print each step's seconds")
    parser.add_argument("--unpinned", action="store_true", help="let a TaskManager use all cores")
    options = parser.parse_args()
    for case in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            _compare(Bench(Path(folder), options.repeats, options.scale, None), case, options)


def _compare(bench, case, options):
    if case == "table":
        source = data.table(bench.folder, bench.size(5_000_000))
    else:
        source = data.photos(bench.folder, bench.size(20_000), 500, 375)
    commands, urls, running = {"Local": bench.ours(source)}, {}, {}
    with contextlib.ExitStack() as stack:  # all take turns, since a shared machine's speed drifts
        for managers in 1, 2:
            cluster = _cluster(bench.folder / f"flink-{managers}", managers, not options.unpinned)
            flags, urls[managers] = stack.enter_context(cluster)
            commands[f"Flink {managers}"] = bench.ours(source, *flags)
        local = bench.run(case, commands)["Local"]
        for managers, url in urls.items():
            running[managers] = _running(f"Flink {managers}", url, options.steps)
    first, *others = (open_dataset(bench.output(name)).splits for name in commands)
    require(all(splits == first for splits in others), "bytes")
    ratio("Two TaskManagers, as fast as one", running[1] / running[2])
    ratio("Two TaskManagers, in the local time", running[2] / local)


def _running(name, url, prints_steps):
    """The median seconds of the cluster's jobs."""
    jobs = requests.get(f"{url}/overview", timeout=10).json()["jobs"]
    jobs.sort(key=lambda job: job["start-time"])
    seconds = [job["duration"] / 1000 for job in jobs]
    median, each = statistics.median(seconds), ", ".join(f"{one:.1f}" for one in seconds)
    print(f"  {name}, once the job has started: {median:.1f} s ({each})")
    steps = requests.get(f"{url}/{jobs[-1]['jid']}", timeout=10).json()["vertices"]
    for step in sorted(steps, key=lambda one: one["start-time"]) if prints_steps else ():
        begun = (step["start-time"] - jobs[-1]["start-time"]) / 1000
        print(f"  {begun:6.1f} {step['duration'] / 1000:6.1f} {step['name'][:110]}")
    return median


if __name__ == "__main__":
    main()
