"""Runs plain functions as Beam DoFns: shares out their work, and merges their summaries."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, as_completed
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.window import GlobalWindows
from apache_beam.typehints.decorators import IOTypeHints

from schemas.errors import DatasetError

from ..core.errors import InvalidInput
from ..core.summary import Summary, merged
from ..duplicates.partitions import Block, Partition, PartitionId
from ..job.job import Job
from ..job.outcome import stopped
from .local_pool import pool_of, result_of
from .worker_check import check_worker

PCollection = Any


@dataclass(frozen=True)
class _Held:
    """Stands for a local build's summary or plan, which Beam would pickle at every stage."""

    version: str
    number: int

    @classmethod
    def of(cls, value: Any, version: str) -> Any:
        if not (pool := pool_of(version)):
            return value
        pool.held.append(value)
        return cls(version, len(pool.held) - 1)


def _itself(value: Any) -> Any:
    pool = pool_of(value.version) if isinstance(value, _Held) else None
    return pool.held[value.number] if pool else value


class Call(beam.DoFn):  # type: ignore[misc]
    """Calls `function(element, *side_inputs, job)`, and sends summaries to their own output.

    Blocks go to a third, keyed by their pile. Work that has a `step` name goes to the local pool,
    if there is one: all of a bundle's at once, so that one thread keeps any number of cores busy.
    """

    def __init__(self, function: Callable[..., Iterable[Any]], job: Job, step: str = "") -> None:
        super().__init__()
        self._function, self._job, self._step = function, job, step
        self._checked = False

    def __dir__(self) -> list[str]:
        return ["process"]  # Beam inspects each method's signature, several times for every step

    def start_bundle(self) -> None:
        self._summary: Summary | None = None
        self._pending: dict[Future[list[Any]], int] = {}  # with the cost of each

    def process(self, element: Any, *side_inputs: Any) -> Iterator[Any]:
        job, pool = self._job, pool_of(self._job.version)
        if not pool and not job.on_cluster:  # or a notebook's interrupted build would go on
            raise InterruptedError("The build was stopped.")
        element, side_inputs = _itself(element), tuple(map(_itself, side_inputs))
        if not self._checked:  # not in setup(), where an error leaves Flink waiting for ever
            check_worker(job)
            self._checked = True
        with self._ending_the_build():
            if pool and self._step:
                pool.progress.expect(self._step, element.cost)
                self._pending[pool.submit(self._function, element, *side_inputs, job)] = (
                    element.cost
                )
                return
            for tag, result in self._sorted(self._function(element, *side_inputs, job)):
                yield TaggedOutput(tag, result) if tag else result

    def finish_bundle(self) -> Iterator[Any]:
        if self._pending and (pool := pool_of(self._job.version)):
            pool.progress.advance(self._step, 0)
            with self._ending_the_build():
                for future in as_completed(self._pending):
                    results = result_of(future)
                    pool.progress.advance(self._step, max(1, self._pending.pop(future)))
                    for tag, result in self._sorted(results):
                        windowed = GlobalWindows.windowed_value(result)
                        yield TaggedOutput(tag, windowed) if tag else windowed
        summary, self._summary = self._summary, None
        if summary is not None:
            held = _Held.of(summary, self._job.version)
            yield TaggedOutput("summary", GlobalWindows.windowed_value(held))

    def _sorted(self, results: Iterable[Any]) -> Iterator[tuple[str, Any]]:
        """Each with its output's tag. Summaries are merged, so that no runner holds many."""
        for result in results:
            if isinstance(result, Summary):
                self._summary = merged(self._summary, result)
            else:
                yield (
                    ("blocks", (result.partition, result))
                    if isinstance(result, Block)
                    else ("", result)
                )

    @contextlib.contextmanager
    def _ending_the_build(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, InvalidInput | DatasetError):
                stopped("invalid", str(error), self._job).record(self._job)
            if pool := pool_of(self._job.version):
                pool.stop(error)
            raise


class _Once(Call):
    """Its result is the main output, even if it is a summary."""

    def _sorted(self, results: Iterable[Any]) -> Iterator[tuple[str, Any]]:
        return (("", _Held.of(result, self._job.version)) for result in results)


def _same(item: Any) -> Any:
    return item


def _pile(group: Any) -> Any:
    return Partition.of(group)


class _Merge(beam.CombineFn):  # type: ignore[misc]
    def create_accumulator(self) -> Any:
        return None

    def add_input(self, total: Any, summary: Any) -> Any:
        if isinstance(total, _Held) and summary is not None:
            return _Held.of(merged(_itself(total), _itself(summary)), total.version)
        return merged(total, summary)

    def merge_accumulators(self, totals: Iterable[Any]) -> Any:
        return functools.reduce(self.add_input, totals, None)

    def extract_output(self, total: Any) -> Any:
        return total


class Step(beam.PTransform):  # type: ignore[misc]
    """A step of one job. `known` are results of earlier steps that it needs whole."""

    def __init__(self, job: Job, *known: PCollection) -> None:
        super().__init__()
        self.job, self.known = job, known

    def default_type_hints(self) -> Any:
        return IOTypeHints.empty()  # our annotations are for mypy; Beam would only warn of them

    def each(
        self, items: PCollection, function: Callable[..., Any], *side_inputs: Any
    ) -> PCollection:
        """A light function of each element."""
        return items | function.__name__ >> beam.ParDo(Call(function, self.job), *side_inputs)

    def once(
        self, summary: PCollection, function: Callable[..., Any], *side_inputs: Any
    ) -> PCollection:
        """A function with one result."""
        call = _Once(lambda *args: [function(*args)], self.job)
        return summary | function.__name__ >> beam.ParDo(call, *side_inputs)

    def spread(
        self,
        items: PCollection,
        function: Callable[..., Any],
        step: str,
        *side_inputs: Any,
        deals: bool = False,
    ) -> Any:
        """Heavy work, shared among all workers. If it `deals`, it has blocks to give too."""
        shared = items | f"share {step}" >> beam.Reshuffle() if self.job.on_cluster else items
        return self._work(shared, function, step, side_inputs, deals)

    def by_pile(
        self,
        blocks: PCollection,
        function: Callable[..., Any],
        step: str,
        *side_inputs: Any,
        deals: bool = False,
    ) -> Any:
        """Heavy work on each pile that the blocks make up."""
        keyed = blocks | f"key {step}" >> beam.Map(_same).with_output_types(
            tuple[PartitionId, Block]
        )
        partitions = keyed | f"pile {step}" >> beam.GroupByKey() | f"sort {step}" >> beam.Map(_pile)
        return self._work(partitions, function, step, side_inputs, deals)

    def _work(
        self,
        items: PCollection,
        function: Callable[..., Any],
        step: str,
        side_inputs: Any,
        deals: bool,
    ) -> Any:
        work = beam.ParDo(Call(function, self.job, step), *side_inputs)
        tags = ("summary", "blocks") if deals else ("summary",)
        return items | function.__name__ >> work.with_outputs(*tags, main="items")


def with_summary(outputs: Any, *more: PCollection) -> tuple[PCollection, PCollection]:
    summaries = (outputs.summary, *more) | beam.Flatten() if more else outputs.summary
    return outputs.items, summaries | beam.CombineGlobally(_Merge()).without_defaults()
