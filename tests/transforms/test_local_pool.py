"""The local pool leaves nothing behind."""

import subprocess
import sys

import pytest

_SLOW_TO_RELEASE = """
import threading, time
from loky.backend import resource_tracker
from pipelines.commands.progress import Silent
from transforms.execution.local_pool import local_pool, result_of

def unregister(*arguments, own=resource_tracker.unregister):
    time.sleep(0.2 * (threading.current_thread().name == "QueueFeederThread"))
    own(*arguments)

def finish(frame, event, _):
    if event == "return" and frame.f_code.co_name == "_feed":
        time.sleep(0.2)

resource_tracker.unregister = unregister
threading.setprofile(finish)
with local_pool("v", 1, Silent()) as pool:
    print(result_of(pool.submit(range, 2)))
time.sleep(0.25)
"""


@pytest.mark.slow
def test_a_busy_machine_gives_no_warning_of_leaked_semaphores():
    done = subprocess.run([sys.executable, "-c", _SLOW_TO_RELEASE], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[0, 1]\n", "")
