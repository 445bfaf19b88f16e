"""Checks that a cluster's worker sees what the launcher saw. Else its inputs would be rejects."""

import functools
import hashlib
import os
import socket
from pathlib import Path

import schemas

from .errors import InvalidInput
from .job import Job

# Such a worker may be unable to record an outcome, so the launcher looks for these in the error.
OPENING, CLOSING = "<<Shardsmith: ", ">>"


@functools.cache
def code_digest() -> str:
    """Of the code that decides a dataset's bytes, so that it also tells unreleased edits apart."""
    digest = hashlib.sha256()
    for package in (Path(schemas.__file__).parent, Path(__file__).parent):
        for file in sorted(package.rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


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
