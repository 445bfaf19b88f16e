"""Calls one of the graph's functions, in the same way on every runner."""

import contextlib
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from schemas.errors import DatasetError

from ..core.errors import InvalidInput
from ..core.provenance import code_digest, installed
from ..core.staging import Spent
from ..core.summary import Summary
from ..duplicates.partitions import Block, Partitioned
from ..job.job import Cluster, Job
from ..job.outcome import stopped

# Such a worker may be unable to record an outcome, so the launcher looks for these in the error.
OPENING, CLOSING = "<<Shardsmith: ", ">>"
_DELETING = ThreadPoolExecutor(1)  # aside, since it waits for the disk's pending writes


def run_task(
    function: Callable[..., Iterable[Any]],
    arguments: Iterable[Any],
    job: Job,
    runs_once: bool = False,
) -> Iterator[tuple[str, Any]]:
    """What the function yields, each with the name of the output that it goes to.

    `runs_once` says that the runner never repeats a task, so what this one has used may go.
    """
    job.begin_task()
    for result in function(*arguments, job):
        if isinstance(result, Partitioned):
            # A cluster exchanges rows by its GroupByKey. Locally they would all pass the driver.
            file = None if job.cluster else job.staged(result.folder, result.sequence)
            yield from (("blocks", (block.partition, block)) for block in result.blocks(file))
        elif isinstance(result, Block):
            yield "blocks", (result.partition, result)
        elif isinstance(result, Spent):
            if runs_once:
                _DELETING.submit(result.delete)  # if that fails, Commit deletes what is left
        else:
            yield "summary" if isinstance(result, Summary) else "items", result


@contextlib.contextmanager
def recording_invalid_input(job: Job) -> Iterator[None]:
    """Gives the launcher the message, which a runner would bury in its own error."""
    try:
        yield
    except (InvalidInput, DatasetError) as error:
        stopped("invalid", str(error), job).record(job)
        raise


def check_worker(cluster: Cluster, container: str) -> None:
    """Raises unless this worker sees what the launcher saw. Else its inputs would be rejects."""
    problem = None
    if cluster.code and cluster.code != code_digest():
        problem = "has another version of Shardsmith than the launcher.\nInstall the same on both."
    if container == "array_record" and not installed("array-record"):
        problem = "cannot write ArrayRecord.\nInstall array-record on every worker."
    for path in cluster.shared_paths:
        if not os.path.exists(path):
            problem = (
                f"cannot see {path}.\nMount it at that path on every worker, or keep the input "
                "and output on gs:// or s3://."
            )
    if problem:
        raise InvalidInput(f"{OPENING}The worker on {socket.gethostname()} {problem}{CLOSING}")
