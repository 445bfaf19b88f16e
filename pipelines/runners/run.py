"""What every runner is given, and how it reports a failure."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from schemas.storage import locate
from schemas.version.layout import Layout
from transforms.core.errors import InvalidInput
from transforms.core.provenance import code_digest
from transforms.execution.tasks import CLOSING, OPENING
from transforms.job.job import Cluster, Job

from ..commands import terminal
from ..commands.progress import Silent


@dataclass(frozen=True)
class Run:
    job: Job
    flags: Sequence[str]  # Beam's
    wait: bool
    progress: Silent | None  # None to say nothing

    def say(self, line: str) -> None:
        if self.progress:
            terminal.say(line, aside=True)

    def for_cluster(self, shared_paths: Sequence[str] = (), *, frees_early: bool) -> Job:
        return replace(self.job, cluster=Cluster(tuple(shared_paths), code_digest(), frees_early))


def staging_in(folder: str, output: str) -> Layout:
    """Always one place for one output, so that its next build clears it. Hidden, so no input."""
    return Layout(
        locate(folder) / f".{hashlib.sha256(locate(output).path.encode()).hexdigest()[:16]}"
    )


class RunFailed(Exception):
    """The job has ended badly. If a step recorded an outcome, that says more than this."""


def cluster_failure(text: str) -> Exception:
    """Extracts the Python error from a cluster's, which wraps it in pages of Java's."""
    if found := re.search(f"{OPENING}(The worker on [^{{]*?){CLOSING}", text, re.DOTALL):
        return InvalidInput(found[1].replace("\\n", "\n"))
    lines = [line for line in text.splitlines() if not re.match(r"\s+(at |\.\.\. \d+)", line)]
    return RunFailed("\n".join(lines[-40:]))
