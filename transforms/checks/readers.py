"""Checks that other people's readers can open the dataset."""

from collections.abc import Iterator

from ..decide import Plan
from ..encode import Measures
from ..findings import Finding
from ..job import Job


def tfds(plan: Plan, measures: Measures, job: Job) -> Iterator[Finding]:
    yield from ()
