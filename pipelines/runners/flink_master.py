"""A Flink master's REST API, by which a job is followed and cancelled."""

import contextlib
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import requests

from transforms.core.errors import InvalidInput

from .flink_worker import OTHER_VERSION
from .run import cluster_failure
from .submitted import REQUEST_SECONDS, ClusterJob, State, Submitted

WORKER = "shardsmith-worker"
FEWER_BUFFERS = "taskmanager.network.sort-shuffle.min-buffers: 64"
_NO_WORKER = re.compile(r"Cannot run program|Process died with exit code|No module named")
_ENDS: dict[str, State] = {"FINISHED": "finished", "FAILED": "failed", "CANCELED": "cancelled"}
_NEWS_SECONDS = 5


@dataclass(frozen=True)
class Master:
    url: str

    def overview(self) -> Any:
        """Returns the cluster's overview, or fails at once where Beam would take over a minute."""
        try:
            overview = self.get("overview")
            overview["slots-total"] = int(overview["slots-total"])  # another server has none
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InvalidInput(
                f"No Flink master answers at {self.url} ({type(error).__name__}).\nGive "
                "--flink_master the address of its web interface, whose port is usually 8081."
            ) from None
        return overview

    def jobs(self) -> dict[str, Any]:
        """By id. It forgets those that ended over an hour ago."""
        return {job["jid"]: job for job in self.get("jobs/overview")["jobs"]}

    def ids_of(self, name: str) -> set[str]:
        return {id for id, job in self.jobs().items() if job["name"] == name}

    def restarts_whole_jobs(self) -> bool:
        with contextlib.suppress(OSError):
            wanted = {"key": "jobmanager.execution.failover-strategy", "value": "full"}
            return wanted in self.get("jobmanager/config")
        return False

    def get(self, path: str) -> Any:
        answer = requests.get(f"{self.url}/{path}", timeout=REQUEST_SECONDS)
        answer.raise_for_status()
        return answer.json()


class FlinkJob(ClusterJob):
    def __init__(self, address: str, id: str) -> None:
        self.title, self._master, self._id = f"Flink job {id}", Master(address), id
        self.submitted = Submitted("flink", address, id, f"{address}/#/job/running/{id}/overview")
        self._latest: Any = None
        self._shown, self._due = "", 0.0

    def state(self) -> State:
        self._latest = self._master.jobs().get(self._id)
        return (
            _ENDS.get(self._latest["state"], "running")
            if self._latest
            else "unknown to its service"
        )

    def cancel(self) -> None:
        url = f"{self._master.url}/jobs/{self._id}?mode=cancel"
        requests.patch(url, timeout=REQUEST_SECONDS).raise_for_status()

    def news(self) -> Iterator[str]:
        if not self._latest or self._latest["state"] in _ENDS or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _NEWS_SECONDS  # the master copies the whole job to answer
        # No restart can mend a worker that is set up wrongly, so do not wait for them all.
        if isinstance(error := self.failure(), InvalidInput):
            raise error
        tasks = self._latest["tasks"]
        line = f"{self._latest['state']}, {tasks['finished']} of {tasks['total']} tasks done"
        if line != self._shown:
            self._shown = line
            yield f"{self.title}: {line}"

    def failure(self) -> Exception:
        history = self._master.get(f"jobs/{self._id}/exceptions").get("exceptionHistory", {})
        entries = history.get("entries") or [{"stacktrace": f"{self.title} has failed."}]
        return explained(str(entries[0]["stacktrace"]))


def explained(text: str) -> Exception:
    if f"Process died with exit code {OTHER_VERSION}" in text:
        return InvalidInput(
            "A TaskManager has another version of Shardsmith than the launcher.\n"
            "Install the same on both."
        )
    if "Insufficient number of network buffers" in text:
        return InvalidInput(
            "A TaskManager has too few network buffers for this job.\nPut this line in the "
            f"cluster's config.yaml, and start it again: {FEWER_BUFFERS}"
        )
    if found := _NO_WORKER.search(text):
        said = text[found.start() :].splitlines()[0]
        return InvalidInput(
            f"A TaskManager could not start Shardsmith's Python worker ({said}).\nInstall this "
            f"version of Shardsmith on each, with {WORKER} on the TaskManager's PATH."
        )
    return cluster_failure(text)
