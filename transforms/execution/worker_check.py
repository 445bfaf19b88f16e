"""Checks that a cluster's worker sees what the launcher saw. Else its inputs would be rejects."""

import os
import socket

from ..core.errors import InvalidInput
from ..core.provenance import code_digest
from ..job.job import Job

# Such a worker may be unable to record an outcome, so the launcher looks for these in the error.
OPENING, CLOSING = "<<Shardsmith: ", ">>"


def check_worker(job: Job) -> None:
    problem = None
    if job.code and job.code != code_digest():
        problem = "has another version of Shardsmith than the launcher.\nInstall the same on both."
    for path in job.shared_paths:
        if not os.path.exists(path):
            problem = (
                f"cannot see {path}.\nMount it at that path on every worker, or keep the input "
                "and output on gs:// or s3://."
            )
    if problem:
        raise InvalidInput(f"{OPENING}The worker on {socket.gethostname()} {problem}{CLOSING}")
