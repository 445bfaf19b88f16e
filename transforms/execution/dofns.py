"""The graph's functions as Beam DoFns, which hand heavy work to the local pool if there is one."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, as_completed
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import cloudpickle
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.window import GlobalWindows

from ..core.summary import Summary, merged
from ..job.job import Job
from .bundles import hand_over, work_on
from .local_pool import Pool, pool_of
from .tasks import check_worker, recording_invalid_input, run_task

_BUNDLES = itertools.count()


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


def _resolved(value: Any) -> Any:
    pool = pool_of(value.version) if isinstance(value, _Held) else None
    return pool.held[value.number] if pool else value


class Call(beam.DoFn):  # type: ignore[misc]
    """Calls `function(element, *side_inputs, job)`, and merges the summaries that it yields.

    Work that has a `step` name goes to the local pool, if there is one: all of a bundle's at once,
    so that one thread keeps any number of cores busy.
    """

    def __init__(self, function: Callable[..., Iterable[Any]], job: Job, step: str = "") -> None:
        super().__init__()
        self._function, self._job, self._step = function, job, step
        self._checked = False

    def __dir__(self) -> list[str]:
        """Beam searches each listed method for state and timers, ten times a step. We have none."""
        return ["process"]

    def start_bundle(self) -> None:
        self._summary: Summary | None = None
        self._pending: dict[Future[list[Any]], int] = {}  # with the cost of each
        self._bundle, self._call = next(_BUNDLES), b""

    def process(self, element: Any, *side_inputs: Any) -> Iterator[Any]:
        job, pool = self._job, pool_of(self._job.version)
        if not pool and not job.cluster:  # or an interrupted build would go on
            raise InterruptedError("The build was stopped.")
        arguments = [_resolved(value) for value in (element, *side_inputs)]
        if job.cluster and not self._checked:  # in setup(), an error leaves Flink waiting for ever
            check_worker(job.cluster, job.settings.container)
            self._checked = True
        with self._ending_the_build():
            if pool and self._step:
                item, *known = arguments
                self._call = self._call or cloudpickle.dumps((self._function, known, job))
                pool.progress.expect(self._step, cost := item.cost)
                self._pending[pool.submit(work_on, self._bundle, item, shared=self._call)] = cost
                return
            for tag, result in self._outputs(arguments):
                yield result if tag == "items" else TaggedOutput(tag, result)

    def finish_bundle(self) -> Iterator[Any]:
        if self._pending and (pool := pool_of(self._job.version)):
            with self._ending_the_build():
                for tag, result in self._without_summaries(self._results(pool)):
                    windowed = GlobalWindows.windowed_value(result)
                    yield windowed if tag == "items" else TaggedOutput(tag, windowed)
        summary, self._summary = self._summary, None
        if summary is not None:
            held = _Held.of(summary, self._job.version)
            yield TaggedOutput("summary", GlobalWindows.windowed_value(held))

    def _results(self, pool: Pool) -> Iterator[tuple[str, Any]]:
        """Those of the pending tasks as each ends, and then the workers' summaries."""
        pool.progress.advance(self._step, 0)
        has_summaries = False
        for future in as_completed(self._pending):
            results = future.result()
            pool.progress.advance(self._step, max(1, self._pending.pop(future)))
            has_summaries |= any(tag == "summary" for tag, _ in results)
            yield from results
        if has_summaries:
            sums = pool.ask_all(hand_over, self._bundle, self._job)
            yield from (("summary", one) for one in sums)

    def _outputs(self, arguments: list[Any]) -> Iterable[tuple[str, Any]]:
        is_local = pool_of(self._job.version) is not None
        return self._without_summaries(run_task(self._function, arguments, self._job, is_local))

    def _without_summaries(self, results: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
        """Summaries are merged as they come, so that no runner holds many."""
        for tag, result in results:
            if tag == "summary":
                self._summary = merged(self._summary, result)
            else:
                yield tag, result

    @contextlib.contextmanager
    def _ending_the_build(self) -> Iterator[None]:
        try:
            with recording_invalid_input(self._job):
                yield
        except Exception as error:
            if pool := pool_of(self._job.version):
                pool.stop(error)
            raise


class Once(Call):
    """The function returns one result, which is the main output even if it is a summary."""

    def _outputs(self, arguments: list[Any]) -> Iterable[tuple[str, Any]]:
        self._job.begin_task()
        return [("items", _Held.of(self._function(*arguments, self._job), self._job.version))]


class Merge(beam.CombineFn):  # type: ignore[misc]
    def create_accumulator(self) -> Any:
        return None

    def add_input(self, total: Any, summary: Any) -> Any:
        if isinstance(total, _Held) and summary is not None:
            return _Held.of(merged(_resolved(total), _resolved(summary)), total.version)
        return merged(total, summary)

    def merge_accumulators(self, totals: Iterable[Any]) -> Any:
        return functools.reduce(self.add_input, totals, None)

    def extract_output(self, total: Any) -> Any:
        return total
