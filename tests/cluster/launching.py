"""Runs a launcher as a user does, and waits for what it should lead to."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

from tests.harness import call


@contextlib.contextmanager
def launched(*flags, **options):
    line = [sys.executable, "-m", "pipelines.build", "--json", *map(str, flags)]
    line += [
        f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(line, start_new_session=True, **pipes) as launcher:
        try:
            yield launcher
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(launcher.pid, signal.SIGKILL)


def ended(launcher, status):
    printed, messages = launcher.communicate(timeout=300)
    outcome, launcher.said = json.loads(printed), messages
    assert outcome["status"] == status, messages
    assert launcher.returncode == {"failed": 1, "invalid": 2, "refused": 3}.get(status, 0)
    assert status == "failed" or ("Traceback" not in messages and "WARNING" not in messages)
    return outcome


def run(status, *flags, **options):
    with launched(*flags, **options) as launcher:
        return ended(launcher, status)


def until(condition):
    deadline = time.monotonic() + 200
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def states(output):
    found = json.loads(call("versions", "status", output, "--json").stdout)
    return [(one["state"], one["outcome"]) for one in found]
