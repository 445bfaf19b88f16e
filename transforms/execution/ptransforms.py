"""The graph on Beam: each stage is a composite PTransform, and each function a DoFn."""

import collections
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsList, AsSingleton
from apache_beam.typehints.decorators import IOTypeHints

from ..job.job import Job
from .dofns import Call, Merge, Once
from .graph import Function, Items


class Stage(beam.PTransform):  # type: ignore[misc]
    """A stage of one job. `known` are results of earlier stages that it needs whole."""

    function: Function

    def __init__(self, job: Job, *known: Items) -> None:
        super().__init__()
        self.job, self.known = job, known

    def default_type_hints(self) -> Any:
        return IOTypeHints.empty()  # our annotations are for mypy; Beam would only warn of them

    def expand(self, items: Items) -> Any:
        return self.function(BeamFlow(self.job), items, *self.known)


def stage_class(name: str, function: Function) -> Any:
    """The PTransform of one of the graph's stages."""
    return type(name, (Stage,), {"function": staticmethod(function), "__doc__": function.__doc__})


class BeamFlow:
    """Implements `graph.Flow`."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._uses = collections.Counter[str]()
        self._copies: dict[Items, Items] = {}

    def stage(self, name: str, stage: Function, items: Items, *known: Items) -> Any:
        transform = Stage(self.job, *known)
        transform.function = stage
        return items | name >> transform

    def of(self, job: Job) -> "BeamFlow":
        return BeamFlow(job)

    def start(self, pipeline: Any) -> Items:
        return pipeline | beam.Impulse()

    def one(self, items: Items) -> Any:
        return AsSingleton(self._aside(items), default_value=None)

    def all(self, items: Items) -> Any:
        return AsList(self._aside(items))

    def once(self, items: Items, function: Function, *known: Any) -> Items:
        return items | self._label(function) >> beam.ParDo(Once(function, self.job), *known)

    def each(self, items: Items, function: Function, *known: Any, hint: Any = None) -> Items:
        call = beam.ParDo(Call(function, self.job), *known)
        return items | self._label(function) >> (call.with_output_types(hint) if hint else call)

    def work(self, items: Items, function: Function, *known: Any, progress: str = "") -> Any:
        call = beam.ParDo(Call(function, self.job, progress), *known)
        return items | self._label(function) >> call.with_outputs(main="items")

    def share(self, items: Items, name: str) -> Items:
        return items | f"share {name}" >> beam.Reshuffle()

    def group(self, pairs: Items, name: str, hint: Any = None) -> Items:
        if hint:
            pairs |= f"key {name}" >> beam.Map(_same).with_output_types(hint)
        return pairs | f"group {name}" >> beam.GroupByKey()

    def concat(self, *items: Items) -> Items:
        return items | self._label("Flatten") >> beam.Flatten()

    def merge(self, *summaries: Items) -> Items:
        joined = self.concat(*summaries) if len(summaries) > 1 else summaries[0]
        combine = beam.CombineGlobally(Merge()).without_defaults()
        return joined | self._label("CombineGlobally(Merge)") >> combine

    def _aside(self, items: Items) -> Items:
        """A copy that is no step's main input.

        Beam's own runner can take a step that reads a collection for the one that makes it, and
        then gives it empty as a side input. On Flink a copy would only cost network buffers.
        """
        if hasattr(items.pipeline.runner, "default_job_server"):
            return items
        if items not in self._copies:
            self._copies[items] = items | self._label("aside") >> beam.Map(_same)
        return self._copies[items]

    def _label(self, function: Function | str) -> str:
        """Beam needs a different one for each step of a stage."""
        name = function if isinstance(function, str) else function.__name__.lstrip("_")
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name} {self._uses[name]}"


def _same(item: Any) -> Any:
    return item
