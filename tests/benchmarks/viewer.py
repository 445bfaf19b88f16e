"""How long the viewer takes for a million records, and the memory that it holds."""

import re
import statistics
import subprocess
import sys
import time

import psutil
import requests

from . import data


def viewer(bench):
    rows = bench.size(1_000_000)
    bench.run(f"{rows:,} rows to view", {"Built": bench.ours(data.table(bench.folder, rows))})
    line = [sys.executable, "-m", "pipelines.view", bench.output("Built"), "--no_browser"]
    runs = [_session(line, rows) for _ in range(bench.repeats)]
    for name in runs[0]:
        seconds, size = (statistics.median(run[name][at] for run in runs) for at in (0, 1))
        print(f"  {name:32} {seconds:7.2f} s {size / 1e9:6.2f} GB")


def _session(line, rows):
    figures, session, clock = {}, requests.Session(), time.monotonic()
    session.trust_env = False

    def note(name):
        nonlocal clock
        figures[name] = time.monotonic() - clock, psutil.Process(server.pid).memory_info().rss
        clock = time.monotonic()

    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            note("Starting")
            pages = {"The first page": "", "A page near the end": f"?start={rows * 9 // 10}"}
            for name, path in {**pages, "A file and line": "go?to=:500"}.items():
                session.get(address + path, timeout=60).raise_for_status()
                note(name)
            step = {"at": 0, "is_over": False}
            while not step["is_over"]:
                query = {"feature": "i0", "value": "-1", "at": step["at"]}
                step = session.get(f"{address}search", params=query, timeout=60).json()
            note("A filter over every record")
        finally:
            server.terminate()
    return figures
