"""The build, as a step of the user's own Beam pipeline."""

from dataclasses import replace
from typing import Any

import apache_beam as beam
from apache_beam.typehints.decorators import IOTypeHints

from transforms.core.errors import InvalidInput
from transforms.execution.graph import survey_stage, to_shards
from transforms.execution.pcollections import spool_stage
from transforms.execution.ptransforms import BeamFlow
from transforms.job.job import Cluster, Job
from transforms.sources.spool import SOURCE
from transforms.stages.gate import check_settings

from .graph import commit_stage
from .options import make_options, unknown_option
from .runners.run import staging_in

_NEED_ORDER = ("no_shuffle", "limit", "transform", "split_input", "join", "append")


class BuildDataset(beam.PTransform):  # type: ignore[misc]
    """Publishes a PCollection of dicts as a dataset, and gives a PCollection of its one Outcome.

        records | BuildDataset("out/cells", target="label", splits={"train": 0.8, "test": 0.2})

    Values are numbers, text, bytes, dates, lists, NumPy arrays, PIL images or paths of files.
    The options are those of `build_dataset`. A build that publishes nothing fails the pipeline.
    """

    def __init__(self, output: Any, **options: Any) -> None:
        super().__init__()
        self.options, unknown = make_options({**options, "input": SOURCE, "output": output})
        if unknown:
            raise unknown_option(unknown[0].lstrip("-").partition("=")[0], [])
        for name in _NEED_ORDER:
            if getattr(self.options, name):
                raise InvalidInput(
                    f"A PCollection has no order and no files, so {name} does not apply to it.\n"
                    "Do that in your own pipeline, or use split_column."
                )

    def default_type_hints(self) -> Any:
        return IOTypeHints.empty()

    def expand(self, records: Any) -> Any:
        assert self.options.output is not None
        output, staging = self.options.output, self.options.staging
        job = Job.start(self.options, output, staging_in(staging, output) if staging else None)
        inherited = replace(job.inherited, appends=0)  # no later build could append to this one
        job = replace(job, cluster=Cluster(), ordered=False, inherited=inherited)
        check_settings(job)
        flow = BeamFlow(job)
        chunks, listed = flow.stage("Spool", spool_stage, records)
        surveyed, census = flow.stage("Survey", survey_stage, chunks)
        return flow.stage("Commit", commit_stage, *to_shards(flow, surveyed, census, listed))
