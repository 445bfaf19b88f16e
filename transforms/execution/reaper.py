"""Ends all local workers when one ends, when the driver writes to stdin, or when the driver dies.

A script of its own, so that the workers' parent holds none of their libraries in memory. It exits
with the status that a shell would give for the first worker to end.
"""

import contextlib
import os
import signal
import sys
import threading


def reap(workers: set[int]) -> int:
    def kill() -> None:
        for worker in list(workers):
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)

    def follow_driver() -> None:
        os.read(0, 1)
        kill()

    threading.Thread(target=follow_driver, daemon=True).start()
    first, status = os.wait()
    workers.discard(first)
    kill()
    while workers:
        workers.discard(os.wait()[0])
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(os.getpid(), signal.SIGTERM)  # what a transform started
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(reap(set(map(int, sys.argv[1:]))))
