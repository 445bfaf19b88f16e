"""A job on a cluster, as `builds/ID/job.json` names it, and what any service can say of one."""

import abc
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from schemas import documents
from schemas.version.layout import Layout

State = Literal["running", "finished", "failed", "cancelled", "unknown to its service"]
REQUEST_SECONDS = 10


@dataclass(frozen=True)
class Submitted:
    runner: Literal["flink", "dataflow"]
    address: str  # of the service, and for Dataflow of its project's jobs in one region
    id: str = ""  # empty until Flink has taken the job
    console: str = ""

    def write(self, layout: Layout, version: str) -> None:
        layout.job(version).write(documents.dump(self))

    @classmethod
    def read(cls, layout: Layout, version: str) -> "Submitted | None":
        file = layout.job(version)
        return documents.load(cls, file) if file.stat() else None


class ClusterJob(abc.ABC):
    """Each method raises OSError if the service gives no answer."""

    title: str  # such as "Flink job 4f0c"
    submitted: Submitted

    @abc.abstractmethod
    def state(self) -> State: ...

    @abc.abstractmethod
    def cancel(self) -> None:
        """Asks for that. Only the state says whether it was done."""

    @abc.abstractmethod
    def news(self) -> Iterator[str]:
        """Lines for the user since the last call. Raises InvalidInput if the job cannot succeed."""

    @abc.abstractmethod
    def failure(self) -> Exception:
        """Why the job has failed."""
