"""Times a whole process, and watches the memory of it and all its children."""

import contextlib
import subprocess
import tempfile
import time
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu: float  # seconds, of all the processes
    serial: float  # seconds of CPU in the first process, which no more cores would share
    peak_bytes: int  # the greatest sum of resident sizes, so shared pages count more than once


def measure(command, timeout=3600, cwd=None):
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=cwd)
        root = psutil.Process(process.pid)
        peak, family, polls, used = 0, [], 0, {}
        while time.perf_counter() - started < timeout:
            with contextlib.suppress(psutil.NoSuchProcess):
                if polls % 10 == 0:  # finding children is dear, and would slow what we measure
                    family = [root, *root.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                if polls % 4 == 0:
                    used |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
            polls += 1
            try:
                status = process.wait(0.025)
            except subprocess.TimeoutExpired:
                continue
            if status == 0:
                return Measured(
                    time.perf_counter() - started, sum(used.values()), used.get(root.pid, 0), peak
                )
            break
        process.kill()
        log.seek(0)
        raise RuntimeError(f"{command} failed:\n{log.read().decode()}")
