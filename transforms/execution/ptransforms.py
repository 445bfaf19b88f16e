"""The steps of a build as Beam PTransforms. Each is a thin wrapper of a plain function.

    chunks, listed = pipeline | List(job)
    surveyed, census = chunks | Survey(job)
    reading = census | Infer(job, listed)

Only descriptions of staged files, and summaries, pass between steps.
"""

from collections.abc import Iterable
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsList, AsSingleton

from ..inference import infer
from ..job.job import Job
from ..listing import chunks
from ..rebuilds import unchanged
from ..shards import gather_local, gather_shuffled
from ..stages import admit, decide, deduplicate, encode, gate, survey
from .dofns import Call, PCollection, Step, with_summary


class List(Step):
    """From a pipeline to chunks cut at record boundaries, and an account of the files."""

    def expand(self, pipeline: Any) -> tuple[PCollection, PCollection]:
        def list_chunks(_: bytes, job: Job) -> Iterable[Any]:
            # With no chunk, no later step has anything to do. A local launcher has asked already.
            if job.on_cluster and (outcome := unchanged.unchanged(job)):
                outcome.record(job)
                return ()
            return chunks.list_chunks(job)

        call = beam.ParDo(Call(list_chunks, self.job))
        listed = pipeline | beam.Impulse() | call.with_outputs("summary", main="items")
        scanned = self.spread(listed.items, survey.scan, "Scanning").items
        return self.each(scanned | beam.GroupByKey(), survey.align), listed.summary


class Survey(Step):
    """From chunks to staged batches, and a census of their columns."""

    def expand(self, chunks: PCollection) -> tuple[PCollection, PCollection]:
        return with_summary(self.spread(chunks, survey.survey, "InferredSchema"))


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
        admission, inferred = self.known
        before = self.once(admission, deduplicate.account_so_far)
        known = AsSingleton(before), AsSingleton(inferred)
        claims = self.spread(admitted, deduplicate.claim, "Hashing", *known, deals=True).blocks
        settled = self.by_pile(claims, deduplicate.settle, "Matching", deals=True).blocks
        return with_summary(
            self.by_pile(settled, deduplicate.drop_repeats, "Sifting", known[1]), before
        )


class Decide(Step):
    """From the profiles to a plan: the schema and the split cuts."""

    def expand(self, admission: PCollection) -> PCollection:
        return self.once(admission, decide.decide, AsSingleton(*self.known))


class Encode(Step):
    """From typed batches to sorted runs, and statistics that tell of copies too."""

    def expand(self, admitted: PCollection) -> tuple[PCollection, PCollection]:
        plan = AsSingleton(*self.known)
        encoded = self.spread(admitted, encode.encode, "Encoding", plan, deals=True)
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
        return self.spread(shards, gather_local.assemble, "Writing", AsList(*self.known)).items

    def _through_the_runner(self, verdict: PCollection) -> PCollection:
        def route(verdict: gate.Verdict, job: Job) -> gather_shuffled.Routes:
            return gather_shuffled.Routes.of(gate.shards_to_write(verdict, job))

        routes = AsSingleton(self.once(verdict, route))
        (runs,) = self.known
        cut = beam.ParDo(Call(gather_shuffled.cut_run, self.job), routes)
        blocks = runs | "cut_run" >> cut.with_output_types(
            tuple[gather_shuffled.PartId, gather_shuffled.Block]
        )
        parts = self.each(
            blocks | "by part" >> beam.GroupByKey(), gather_shuffled.sort_blocks, routes
        )
        return self.each(
            parts | "by shard" >> beam.GroupByKey(), gather_shuffled.join_parts, routes
        )
