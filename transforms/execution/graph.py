"""The stages of a build, and how they are wired. This is the only copy of the graph.

It is written against `Flow`, which `ptransforms.py` implements on Beam. Only descriptions of staged
files, and summaries, pass between stages.
"""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from ..appending import conditions, new_files, summaries, transfer
from ..duplicates.partitions import Block, Partition, PartitionId
from ..inference.infer import infer as infer_schema
from ..job.job import Job
from ..joins import attach, match
from ..joins.plan import list_table, plan_join
from ..rebuilds.unchanged import unchanged
from ..shards import gather_local, gather_shuffled, merge_runs
from ..shards.runs import SortedRun
from ..shards.write import synced
from ..stages import admit, clear, decide, deduplicate, encode, gate, survey, transform, wide
from ..stages.surveyed import share_out
from ..stages.vocabularies import counting, wanted, writing

Items = Any  # a collection of elements: on Beam, a PCollection
Function = Callable[..., Any]


class Flow(Protocol):
    """What the graph needs of a runner. A function gets an element, `known` and the job."""

    job: Job

    def stage(self, name: str, stage: Function, items: Items, *known: Items) -> Any:
        """Adds `stage(flow, items, *known)` under a name."""

    def of(self, job: Job) -> "Flow":
        """The same pipeline, for stages that are told otherwise."""

    def start(self, pipeline: Any) -> Items:
        """One element."""

    def one(self, items: Items) -> Any:
        """Stands in `known` for the collection's only element, or None."""

    def all(self, items: Items) -> Any:
        """Stands in `known` for a list of its elements."""

    def once(self, items: Items, function: Function, *known: Any) -> Items:
        """The function's one result."""

    def each(self, items: Items, function: Function, *known: Any, hint: Any = None) -> Items:
        """All that the function yields. `hint` is the type of that, for Beam's coders."""

    def work(self, items: Items, function: Function, *known: Any, progress: str = "") -> Any:
        """What it yields, as `items`, `summary` and `blocks`. With `progress`, it is heavy work."""

    def share(self, items: Items, name: str) -> Items:
        """The same elements, spread over all workers."""

    def group(self, pairs: Items, name: str, hint: Any = None) -> Items:
        """Each key with all its values."""

    def concat(self, *items: Items) -> Items:
        """The elements of them all."""

    def merge(self, *summaries: Items) -> Items:
        """Their sum; or no element, if they have none."""


def to_shards(flow: Flow, surveyed: Items, census: Items, listed: Items) -> tuple[Items, Items]:
    """Everything between Survey and Commit. Gives the verdict, and the written shards."""
    inferred = flow.stage("Infer", infer_stage, census, listed)
    surveyed = _while_appending(flow, surveyed, inferred)
    admitted, profiles = flow.stage("Admit", admit_stage, surveyed, inferred)
    if flow.job.settings.compares_records:
        known = profiles, inferred
        admitted, profiles = flow.stage("Deduplicate", deduplicate_stage, admitted, *known)
    profiles = _carried(flow, inferred, profiles, "admission")
    plan = flow.stage("Decide", decide_stage, profiles, inferred)
    admitted = _while_appending(flow, admitted, plan)
    runs, measures = flow.stage("Encode", encode_stage, admitted, plan)
    if flow.job.settings.vocabulary:
        plan = flow.stage("Vocabulary", vocabulary_stage, admitted, plan, profiles)
    verdict = flow.stage("Gate", gate_stage, plan, measures)
    written = flow.stage("Assemble", assemble_stage, verdict, runs)
    if flow.job.keeps_summaries:
        written = flow.stage("Keep", keep_stage, verdict, written)
    return verdict, written


def from_files(flow: Flow, pipeline: Any, *after: Items) -> tuple[Items, Items]:
    """The whole graph but Commit, for input in files. It waits until `after` are complete."""
    chunks, listed = flow.stage("List", list_stage, pipeline, *after)
    surveyed, census = flow.stage("Survey", survey_stage, chunks)
    census = _carried(flow, listed, census, "census")
    for number in range(1, len(flow.job.settings.join) + 1):
        stage = functools.partial(join_stage, name=f"join-{number}")
        surveyed, census = flow.stage(f"Join {number}", stage, surveyed, census)
    if flow.job.loaded.code:
        surveyed, census = flow.stage("Transform", transform_stage, surveyed, census)
    return to_shards(flow, surveyed, census, listed)


def list_stage(flow: Flow, pipeline: Any, *after: Items) -> tuple[Items, Items]:
    """From a pipeline to chunks cut at record boundaries, and an account of the files."""
    listed = flow.work(flow.start(pipeline), _list_unless_unchanged, *map(flow.all, after))
    return _cut(flow, listed.items, "List", "List (unpack)"), listed.summary


def survey_stage(flow: Flow, chunks: Items) -> tuple[Items, Items]:
    """From chunks to staged batches, and a census of their columns."""
    surveyed = _spread(flow, chunks, survey.survey, progress="Survey")
    return surveyed.items, flow.merge(surveyed.summary)


def join_stage(
    flow: Flow, surveyed: Items, census: Items, name: str = "join"
) -> tuple[Items, Items]:
    """From staged batches and their census to the same with the next joined table's columns."""
    chunks = _cut(flow, flow.each(census, list_table), "Join (list)", "Join (unpack)")
    read = _spread(flow, chunks, survey.survey, progress="Join (read)")
    table, sides = flow.one(flow.merge(read.summary)), (surveyed, read.items)
    plan = flow.one(flow.once(census, plan_join, table, *map(flow.all, sides)))
    pieces = flow.concat(*(flow.each(side, match.share_out, plan) for side in sides))
    sent = _spread(flow, pieces, match.send, plan, progress="Join (hash)")
    matched = _by_partition(flow, sent, match.match, plan, progress="Join (match)")
    joined = _by_partition(flow, matched, attach.attach, plan, progress="Join (add)")
    use = flow.merge(sent.summary, matched.summary)
    found = _carried(flow, census, flow.merge(joined.summary), name)
    census = flow.once(census, attach.joined_census, plan, table, flow.one(use), flow.one(found))
    batches = flow.concat(joined.items, flow.each(surveyed, attach.pass_on, plan))
    # Flink cannot fuse a Flatten that is both a main input and a side input of later steps.
    return batches if flow.job.cluster is None else flow.share(batches, "joined"), census


def transform_stage(flow: Flow, surveyed: Items, census: Items) -> tuple[Items, Items]:
    """From staged batches and their census to those of the records that the user's code makes."""
    schema = flow.once(census, transform.infer_input, flow.all(surveyed))
    schema = _if_read_alike(flow, schema, "input-types")
    tasks = flow.each(schema, transform.plan_tasks, flow.all(surveyed))
    made = _spread(flow, tasks, transform.transform, flow.one(schema), progress="Transform")
    results = _carried(flow, schema, flow.merge(made.summary), "results")
    return made.items, flow.once(schema, transform.census_of_results, flow.one(results))


def infer_stage(flow: Flow, census: Items, listed: Items) -> Items:
    """From the census to an encoder for each feature."""
    return _if_read_alike(flow, flow.once(census, infer_schema, flow.one(listed)), "types")


def admit_stage(flow: Flow, surveyed: Items, inferred: Items) -> tuple[Items, Items]:
    """From staged batches to typed ones without their rejects, and profiles of the values."""
    shares = flow.each(surveyed, share_out, flow.one(inferred))
    admitted = _spread(flow, shares, admit.admit, flow.one(inferred), progress="Admit")
    profiles = flow.merge(admitted.summary)
    if _clears_early(flow.job):
        clear_after(flow, profiles, clear.after_admit)
    return admitted.items, profiles


def deduplicate_stage(
    flow: Flow, admitted: Items, profiles: Items, inferred: Items
) -> tuple[Items, Items]:
    """From typed batches to the same without copies and repeats, and profiles of what is left."""
    before, schema = flow.once(profiles, deduplicate.account_so_far), flow.one(inferred)
    known = flow.one(before), schema
    claims = _spread(flow, admitted, deduplicate.claim, *known, progress="Deduplicate (hash)")
    settled = _by_partition(flow, claims, deduplicate.settle, progress="Deduplicate (match)")
    kept = _by_partition(
        flow, settled, deduplicate.drop_repeats, schema, progress="Deduplicate (drop)"
    )
    return kept.items, flow.merge(kept.summary, before)


def decide_stage(flow: Flow, profiles: Items, inferred: Items) -> Items:
    """From the profiles to a plan: the schema and the cut points."""
    plan = flow.once(profiles, decide.decide, flow.one(inferred))
    return flow.each(plan, conditions.if_stored_alike) if flow.job.appended_to else plan


def encode_stage(flow: Flow, admitted: Items, plan: Items) -> tuple[Items, Items]:
    """From typed batches to sorted runs, and statistics that count the copies too."""
    encoded = _spread(flow, admitted, encode.encode, flow.one(plan), progress="Encode")
    copies = _by_partition(flow, encoded, encode.compare, progress="Encode (find copies)")
    return encoded.items, flow.merge(encoded.summary, copies.summary)


def vocabulary_stage(flow: Flow, admitted: Items, plan: Items, profiles: Items) -> Items:
    """From typed batches and the plan to the same plan, with the vocabularies that are staged."""
    asked = flow.once(plan, wanted.plan_vocabularies, flow.one(profiles))
    items = flow.each(asked, counting.to_count, flow.all(admitted))  # a Flatten would stall Beam
    known = flow.one(asked), flow.one(plan)
    counted = _spread(flow, items, counting.count, *known, progress="Vocabulary (count)")
    runs = _by_partition(flow, counted, counting.add_up, known[0], progress="Vocabulary (add)")
    merges = flow.each(asked, writing.plan_merges, flow.all(runs.items))
    staged = _spread(flow, merges, writing.write, progress="Vocabulary (write)")
    notes = _carried(flow, plan, flow.merge(counted.summary), "vocabularies")
    return flow.once(plan, writing.with_vocabularies, flow.all(staged.items), flow.one(notes))


def gate_stage(flow: Flow, plan: Items, measures: Items) -> Items:
    """From the plan and the statistics to a verdict."""
    if flow.job.appended_to:  # the search for copies may have met a damaged file
        plan = flow.each(plan, _unless_declined, flow.one(measures))
    described = ()
    if flow.job.cluster is None and not flow.job.keeps_summaries:
        columns = flow.each(plan, wide.plan_columns, flow.one(measures))
        described = flow.all(flow.work(columns, wide.describe, progress="Gate").items)
    verdict = flow.once(plan, gate.gate, flow.one(measures), described)
    if _clears_early(flow.job):
        clear_after(flow, verdict, clear.after_gate)
    return verdict


def assemble_stage(flow: Flow, verdict: Items, runs: Items) -> Items:
    """From the verdict and the runs to written shards. A refused build has none."""
    if flow.job.cluster is None:
        by_pass = [flow.all(runs)]
        for number in range(1, merge_runs.PASSES + 1):
            merges = flow.each(verdict, _plan_merges, by_pass[-1])
            merged = flow.work(merges, merge_runs.merge, progress=f"Assemble (merge {number})")
            by_pass.append(flow.all(merged.items))
        shards = flow.each(verdict, _plan_gathers, *by_pass)
        written = flow.work(shards, gather_local.assemble, progress="Assemble")
        return flow.each(written.items, synced)
    return _gather_shuffled(flow, flow.once(verdict, _routes), runs)


def _gather_shuffled(flow: Flow, routes: Items, runs: Items) -> Items:
    def cut(items: Items, function: Function) -> Items:
        keyed = tuple[gather_shuffled.BlockId, gather_shuffled.Piece]
        return flow.each(items, function, flow.one(routes), hint=keyed)

    def stage(pieces: Items, name: str, folder: str) -> Any:
        return flow.all(flow.each(flow.group(pieces, name), gather_shuffled.stage_part, folder))

    wide, narrow, direct = (cut(runs, function) for function in gather_shuffled.CUTS)
    narrow = flow.concat(narrow, cut(flow.group(wide, "by block 1"), gather_shuffled.cut_block))
    indirect = cut(flow.group(narrow, "by block 2"), gather_shuffled.cut_block)
    # Each has its own GroupByKey, since on Flink a Flatten is one more pass over all the records.
    staged = stage(direct, "by part", "parts"), stage(indirect, "by part 2", "parts-2")
    if _clears_early(flow.job):
        clear_after(flow, flow.once(routes, _when_complete, *staged), clear.after_shuffle)
    # One task deals them out. By a hash, a few shards would fall unevenly on as many workers.
    shards = flow.share(flow.each(routes, _plan_joins, *staged), "shards")
    return flow.each(shards, gather_shuffled.join_parts)


def keep_stage(flow: Flow, verdict: Items, written: Items) -> Items:
    """Adds to the written shards the earlier version's, and what the next build will need."""
    # The written ones pass through. As a side input, a Flatten can stall Beam's local runner.
    transfers = flow.each(verdict, _plan_transfers, flow.all(written))
    shared = transfers if flow.job.cluster is None else flow.share(transfers, "to keep")
    return flow.each(shared, transfer.transfer)


def clear_after(flow: Flow, done: Items, doomed: Function) -> None:
    """Once `done` has its one element, all workers delete the staged files that `doomed` gives."""
    flow.each(flow.share(flow.each(done, doomed), "to delete"), clear.delete)


def _clears_early(job: Job) -> bool:
    return bool(job.clears_in_steps and job.cluster and job.cluster.frees_early)


def _carried(flow: Flow, going_on: Items, summary: Items, name: str) -> Items:
    """With --append, the summary of the earlier records and the new ones together."""
    if not flow.job.keeps_summaries:
        return summary
    return flow.once(going_on, summaries.carry, flow.one(summary), name)


def _if_read_alike(flow: Flow, known: Items, name: str) -> Items:
    return flow.each(known, conditions.if_read_alike, name) if flow.job.keeps_summaries else known


def _while_appending(flow: Flow, items: Items, known: Items) -> Items:
    """No items, if the step that gives `known` has declined to append."""
    return flow.each(items, conditions.if_any, flow.one(known)) if flow.job.appended_to else items


def _unless_declined(plan: Any, _: object, job: Job) -> Iterable[Any]:
    return conditions.unless_declined(plan, job)


def _plan_transfers(verdict: gate.Verdict, written: Iterable[Any], job: Job) -> Iterable[Any]:
    return transfer.plan_transfers(list(written), job) if verdict.status == "published" else ()


def _cut(flow: Flow, chunks: Items, scanning: str, unpacking: str) -> Items:
    """The chunks, cut at record boundaries. The names are for the progress bar."""
    divided = _spread(flow, chunks, survey.divide, progress=unpacking).items
    scanned = _spread(flow, divided, survey.scan, progress=scanning).items
    return flow.each(flow.group(scanned, "by file"), survey.align)


def _spread(flow: Flow, items: Items, function: Function, *known: Any, progress: str) -> Any:
    shared = items if flow.job.cluster is None else flow.share(items, progress)
    return flow.work(shared, function, *known, progress=progress)


def _by_partition(flow: Flow, made: Any, function: Function, *known: Any, progress: str) -> Any:
    """Heavy work on each partition that the blocks of an earlier step make up."""
    groups = flow.group(made.blocks, progress, tuple[PartitionId, Block])
    return flow.work(flow.each(groups, _partition), function, *known, progress=progress)


def _partition(group: tuple[PartitionId, Iterable[Block]], job: Job) -> list[Partition]:
    return [Partition.of(group)]


def _plan_merges(verdict: gate.Verdict, runs: Iterable[SortedRun], job: Job) -> Iterable[Any]:
    return merge_runs.plan_merges(runs if verdict.status == "published" else (), job)


def _plan_gathers(verdict: gate.Verdict, *known: Any) -> Iterable[Any]:
    *by_pass, job = known
    runs = merge_runs.final_runs(by_pass, job)
    yield from clear.before_shards(verdict, job)
    yield from gather_local.plan_gathers(gate.shards_to_write(verdict, job), runs)


def _routes(verdict: gate.Verdict, job: Job) -> gather_shuffled.Routes:
    return gather_shuffled.Routes.of(gate.shards_to_write(verdict, job))


def _plan_joins(routes: gather_shuffled.Routes, *known: Any) -> Iterable[Any]:
    *staged, job = known
    return gather_shuffled.plan_joins(routes, itertools.chain(*staged), job)


def _when_complete(*_: object) -> bool:
    """A step runs only once all that it is told has been made."""
    return True


def _list_unless_unchanged(_: object, *known: Any) -> Iterable[Any]:
    """With no chunk, no later stage has anything to do. A local launcher has asked already."""
    *after, job = known
    if after and not job.declined():
        return ()
    if job.cluster and not after and (outcome := unchanged(job)):
        outcome.record(job)
        return ()
    return new_files.list_new_chunks(job) if job.appended_to else new_files.list_all_chunks(job)
