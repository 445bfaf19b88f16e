"""A local worker's share of a step. It merges its own summaries, and hands over only their sum.

So the driver's work for a step grows with the workers, and hardly with the data.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..checks.evidence import Measures
from ..core.summary import Summary, merged
from ..job.job import Job
from ..stages.wide import set_aside
from .tasks import run_task

_SUMMARIES: dict[int, Summary] = {}  # by bundle, since the runner may interleave two steps


def work_on(
    bundle: int, element: Any, function: Callable[..., Iterable[Any]], known: list[Any], job: Job
) -> Iterator[tuple[str, Any]]:
    """Runs one task. Each summary is kept, and None stands in its place."""
    for tag, result in run_task(function, [element, *known], job, runs_once=True):
        if tag == "summary":
            _SUMMARIES[bundle], result = merged(_SUMMARIES.get(bundle), result), None
        yield tag, result


def hand_over(bundle: int, job: Job) -> Iterator[Summary]:
    """The sum of this worker's summaries, if it has any."""
    if bundle in _SUMMARIES:
        yield handed_over(_SUMMARIES.pop(bundle), job)


def handed_over(total: Summary, job: Job) -> Summary:
    return set_aside(total, job) if isinstance(total, Measures) else total
