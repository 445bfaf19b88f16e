"""The one graph that every runner runs."""

from typing import Any

from apache_beam.pvalue import AsList

from transforms.execution.dofns import Step
from transforms.execution.ptransforms import (
    Admit,
    Assemble,
    Decide,
    Encode,
    Gate,
    Infer,
    List,
    Sift,
    Survey,
)
from transforms.execution.user_ptransforms import Transform
from transforms.job.job import Job

from .commit import commit


def add_build(pipeline: Any, job: Job) -> None:
    chunks, files = pipeline | List(job)
    surveyed, census = chunks | Survey(job)
    if job.loaded.code:
        surveyed, census = surveyed | Transform(job, census)
    add_build_from(surveyed, census, files, job)


def add_build_from(surveyed: Any, census: Any, files: Any, job: Job) -> Any:
    """Everything after Survey. The result holds the build's one outcome."""
    inferred = census | Infer(job, files)
    admitted, profiles = surveyed | Admit(job, inferred)
    if job.settings.compares_records:
        admitted, profiles = admitted | Sift(job, profiles, inferred)
    plan = profiles | Decide(job, inferred)
    runs, measures = admitted | Encode(job, plan)
    verdict = plan | Gate(job, measures)
    shards = verdict | Assemble(job, runs)
    return verdict | Commit(job, shards)


class Commit(Step):
    """Publishes the version, or fails the job with the reason in `result.json`."""

    def expand(self, verdict: Any) -> Any:
        return self.once(verdict, commit, AsList(*self.known))
