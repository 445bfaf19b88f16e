"""The steps of a build as Beam PTransforms. Each is a thin wrapper of a plain function.

    chunks, listed = pipeline | List(job)
    surveyed, census = chunks | Survey(job)
    reading = census | Infer(job, listed)

Only descriptions of staged files, and summaries, pass between steps.
"""

import functools
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsList, AsSingleton, TaggedOutput
from apache_beam.typehints.decorators import IOTypeHints

from schemas.errors import DatasetError

from . import admit, changes, decide, encode, exchange, gate, gather, infer, listing, survey
from .copies import sift
from .copies.piles import Block, Pile, PileId
from .errors import InvalidInput
from .job import Job
from .outcome import stopped
from .readiness import check_worker
from .stats.summary import Summary, merged
from .workers import pool_of

PCollection = Any


class Call(beam.DoFn):  # type: ignore[misc]
    """Calls `function(element, *side_inputs, job)`, and sends summaries to their own output.

    Work that has a `step` name goes to the local pool, if there is one. Blocks go to a third
    output, keyed by their pile, and count as work of the step that comes `then`.
    """

    def __init__(
        self, function: Callable[..., Iterable[Any]], job: Job, step: str = "", then: str = ""
    ) -> None:
        super().__init__()
        self._function, self._job, self._step, self._then = function, job, step, then
        self._checked = False

    def __dir__(self) -> list[str]:
        return ["process"]  # Beam inspects each method's signature, for every step and thread

    def process(self, element: Any, *side_inputs: Any) -> Iterator[Any]:
        job, pool = self._job, pool_of(self._job.version)
        if not self._checked:  # not in setup(), where an error leaves Flink waiting for ever
            check_worker(job)
            self._checked = True
        try:
            results: Iterable[Any]
            if pool and self._step:
                pool.progress.advance(self._step, 0)
                results = pool.run(self._function, element, *side_inputs, job)
                pool.progress.advance(self._step, max(1, element.cost))
            else:
                results = self._function(element, *side_inputs, job)
            for result in results:
                if isinstance(result, Block):
                    if pool:
                        pool.progress.expect(self._then, result.cost)
                    yield TaggedOutput("blocks", (result.pile, result))
                else:
                    yield TaggedOutput("summary", result) if isinstance(result, Summary) else result
        except Exception as error:
            if isinstance(error, InvalidInput | DatasetError):
                stopped("invalid", str(error), job).record(job)
            if pool:
                pool.stop(error)
            raise


class _Deal(beam.DoFn):  # type: ignore[misc]
    """Gives each item a key of its own, and counts it as work to come."""

    def __init__(self, version: str, step: str) -> None:
        super().__init__()
        self._version, self._step = version, step

    def process(self, item: Any) -> Iterator[tuple[int, Any]]:
        if pool := pool_of(self._version):
            pool.progress.expect(self._step, item.cost)
        yield random.getrandbits(62), item


def _second(pair: Any) -> Any:
    return pair[1]


def _same(item: Any) -> Any:
    return item


def _pile(group: Any) -> Any:
    return Pile.of(group)


class _Merge(beam.CombineFn):  # type: ignore[misc]
    def create_accumulator(self) -> Any:
        return None

    def add_input(self, total: Any, summary: Any) -> Any:
        return merged(total, summary)

    def merge_accumulators(self, totals: Iterable[Any]) -> Any:
        return functools.reduce(merged, totals, None)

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
        call = Call(lambda *args: [function(*args)], self.job)
        return summary | function.__name__ >> beam.ParDo(call, *side_inputs)

    def spread(
        self,
        items: PCollection,
        function: Callable[..., Any],
        step: str,
        *side_inputs: Any,
        then: str = "",
    ) -> Any:
        """Heavy work, shared among all workers."""
        if self.job.on_cluster:
            shared = items | f"share {step}" >> beam.Reshuffle()
        else:  # what Reshuffle does, less the windowing that takes it a tenth of a second to set up
            dealt = items | f"deal {step}" >> beam.ParDo(_Deal(self.job.version, step))
            shared = (
                dealt
                | f"share {step}" >> beam.GroupByKey()
                | f"take {step}" >> beam.FlatMap(_second)
            )
        return self._work(shared, function, step, side_inputs, then)

    def by_pile(
        self,
        blocks: PCollection,
        function: Callable[..., Any],
        step: str,
        *side_inputs: Any,
        then: str = "",
    ) -> Any:
        """Heavy work on each pile that the blocks make up."""
        keyed = blocks | f"key {step}" >> beam.Map(_same).with_output_types(tuple[PileId, Block])
        piles = keyed | f"pile {step}" >> beam.GroupByKey() | f"sort {step}" >> beam.Map(_pile)
        return self._work(piles, function, step, side_inputs, then)

    def _work(
        self,
        items: PCollection,
        function: Callable[..., Any],
        step: str,
        side_inputs: Any,
        then: str,
    ) -> Any:
        work = beam.ParDo(Call(function, self.job, step, then), *side_inputs)
        tags = ("summary", "blocks") if then else ("summary",)
        return items | function.__name__ >> work.with_outputs(*tags, main="items")


def with_summary(outputs: Any, *more: PCollection) -> tuple[PCollection, PCollection]:
    summaries = (outputs.summary, *more) | beam.Flatten() if more else outputs.summary
    return outputs.items, summaries | beam.CombineGlobally(_Merge()).without_defaults()


class List(Step):
    """From a pipeline to chunks cut at record boundaries, and an account of the files."""

    def expand(self, pipeline: Any) -> tuple[PCollection, PCollection]:
        def list_chunks(_: bytes, job: Job) -> Iterable[Any]:
            # With no chunk, no later step has anything to do. A local launcher has asked already.
            if job.on_cluster and (outcome := changes.unchanged(job)):
                outcome.record(job)
                return ()
            return listing.list_chunks(job)

        call = beam.ParDo(Call(list_chunks, self.job))
        listed = pipeline | beam.Impulse() | call.with_outputs("summary", main="items")
        scanned = self.spread(listed.items, survey.scan, "Scanning").items
        return self.each(scanned | beam.GroupByKey(), survey.align), listed.summary


class Survey(Step):
    """From chunks to staged batches, and a census of their columns."""

    def expand(self, chunks: PCollection) -> tuple[PCollection, PCollection]:
        return with_summary(self.spread(chunks, survey.survey, "Reading"))


class Infer(Step):
    """From the census to a reading: an encoder for each feature."""

    def expand(self, census: PCollection) -> PCollection:
        return self.once(census, infer.infer, AsSingleton(*self.known))


class Admit(Step):
    """From staged batches to typed ones without their rejects, and profiles of the values."""

    def expand(self, surveyed: PCollection) -> tuple[PCollection, PCollection]:
        shares = self.each(surveyed, admit.share_out, AsSingleton(*self.known))
        return with_summary(self.spread(shares, admit.admit, "Checking", AsSingleton(*self.known)))


class Sift(Step):
    """From typed batches to the same without copies and repeats, and profiles of what is left."""

    def expand(self, admitted: PCollection) -> tuple[PCollection, PCollection]:
        admission, reading = self.known
        before = admission | beam.Map(sift.before_sifting).with_output_types(Any)
        known = AsSingleton(before), AsSingleton(reading)
        claims = self.spread(admitted, sift.claim, "Hashing", *known, then="Matching").blocks
        settled = self.by_pile(claims, sift.settle, "Matching", then="Sifting").blocks
        return with_summary(self.by_pile(settled, sift.give_way, "Sifting", known[1]), before)


class Decide(Step):
    """From the profiles to a plan: the schema and the split cuts."""

    def expand(self, admission: PCollection) -> PCollection:
        return self.once(admission, decide.decide, AsSingleton(*self.known))


class Encode(Step):
    """From typed batches to sorted runs, and statistics that tell of copies too."""

    def expand(self, admitted: PCollection) -> tuple[PCollection, PCollection]:
        plan = AsSingleton(*self.known)
        encoded = self.spread(admitted, encode.encode, "Encoding", plan, then="Comparing")
        copies = self.by_pile(encoded.blocks, encode.compare, "Comparing")
        return with_summary(encoded, copies.summary)


class Gate(Step):
    """From the plan and the statistics to a verdict."""

    def expand(self, plan: PCollection) -> PCollection:
        return self.once(plan, gate.gate, AsSingleton(*self.known, default_value=None))


class Assemble(Step):
    """From the verdict and the runs to written shards. A refused build has none."""

    def expand(self, verdict: PCollection) -> PCollection:
        if self.job.on_cluster:
            return self._through_the_runner(verdict)
        shards = self.each(verdict, gate.shards_to_write)
        return self.spread(shards, gather.assemble, "Writing", AsList(*self.known)).items

    def _through_the_runner(self, verdict: PCollection) -> PCollection:
        def route(verdict: gate.Verdict, job: Job) -> exchange.Routes:
            return exchange.Routes.of(gate.shards_to_write(verdict, job))

        routes = AsSingleton(self.once(verdict, route))
        (runs,) = self.known
        cut = beam.ParDo(Call(exchange.cut_run, self.job), routes)
        blocks = runs | "cut_run" >> cut.with_output_types(tuple[exchange.PartId, exchange.Block])
        parts = self.each(blocks | "by part" >> beam.GroupByKey(), exchange.sort_blocks, routes)
        return self.each(parts | "by shard" >> beam.GroupByKey(), exchange.join_parts, routes)
