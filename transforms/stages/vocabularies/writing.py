"""Merges a feature's runs into its vocabulary's files, which Commit takes into the version."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from schemas.storage import Location
from schemas.version.integrity import file_sha256
from schemas.version.manifest import VocabularyFiles
from schemas.vocabulary import file_names

from ...checks.history import VOCABULARY_CHANGED
from ...core.arrow import buffers, single
from ...core.findings import Finding, FindingType, count_of
from ...job.job import Job
from ...plan import Plan
from ...stats.account import Account
from .counting import is_listed
from .runs import Run, merged
from .wanted import Vocabularies, Wanted

VOCABULARY_EMPTY = FindingType("vocabulary_empty", "warning")
VOCABULARY_FULL = FindingType("vocabulary_full", "note")

_GROUP_ROWS = 1 << 14  # always, so that the file's bytes do not depend on the partitions


@dataclass(frozen=True)
class Merge:
    wanted: Wanted
    runs: tuple[Run, ...]

    @property
    def cost(self) -> int:
        return sum(run.offsets[-1] for run in self.runs)


@dataclass(frozen=True)
class Staged:
    feature: str
    files: VocabularyFiles
    sums: dict[str, str]
    findings: tuple[Finding, ...]


def plan_merges(vocabularies: Vocabularies, runs: Iterable[Run], job: Job) -> Iterator[Merge]:
    every = list(runs)
    for stem, wanted in vocabularies.items():
        yield Merge(wanted, tuple(run for run in every if run.stem == stem))


def write(task: Merge, job: Job) -> list[Staged]:
    wanted, size, crowded_out = task.wanted, 0, 0
    values, counts, rest = file_names(wanted.stem)
    schema = pa.schema(list(wanted.schema)[:2])
    with contextlib.ExitStack() as stack:
        lines = stack.enter_context((job.staging / values).writer())
        add_counts = stack.enter_context(_parquet(job.staging / counts, schema))
        if job.keeps_summaries:
            add_rest = stack.enter_context(_parquet(job.staging / rest, schema))
        for table in merged(task.runs, wanted.schema):
            fit = is_listed(table, wanted)
            listed = fit & (np.cumsum(fit) + size <= (wanted.max_size or np.inf))
            own = table.filter(listed)
            size, crowded_out = size + len(own), crowded_out + int(fit.sum()) - len(own)
            lines.write(_lines(single(own["value"])))
            add_counts(own)
            if job.keeps_summaries:
                add_rest(table.filter(~listed))
    files = VocabularyFiles(values, counts, size, rest if job.keeps_summaries else None)
    sums = {name: file_sha256(job.staging / name) for name in (values, counts, files.rest) if name}
    return [Staged(wanted.feature, files, sums, tuple(_findings(wanted, size, crowded_out)))]


def with_vocabularies(
    plan: Plan, staged: Iterable[Staged], notes: Account | None, job: Job
) -> Plan:
    every = sorted(staged, key=lambda one: one.feature)
    findings = tuple(finding for one in every for finding in one.findings)
    return replace(
        plan,
        account=plan.account + Account(notes=notes.notes if notes else {}, findings=findings),
        vocabularies={one.feature: one.files for one in every},
        vocabulary_sums={name: sha256 for one in every for name, sha256 in one.sums.items()},
    )


def _lines(values: pa.Array) -> bytes:
    text = pa.large_string()
    nothing, end = pa.array(["", "\n"], text)
    ended = pc.binary_join_element_wise(values.cast(text), nothing, end)
    return buffers(ended)[1].tobytes() if len(values) else b""


@contextlib.contextmanager
def _parquet(file: Location, schema: pa.Schema) -> Iterator[Callable[[pa.Table], None]]:
    pending = schema.empty_table()

    def add(table: pa.Table, is_last: bool = False) -> None:
        nonlocal pending
        pending = pa.concat_tables([pending, table.select(schema.names)])
        while len(pending) >= (1 if is_last else _GROUP_ROWS):
            writer.write_table(pending[:_GROUP_ROWS].combine_chunks())
            pending = pending[_GROUP_ROWS:]

    with file.writer() as sink, pq.ParquetWriter(sink, schema, use_dictionary=["count"]) as writer:
        yield add
        add(schema.empty_table(), is_last=True)


def _findings(wanted: Wanted, size: int, crowded_out: int) -> Iterator[Finding]:
    feature, previous = wanted.feature, wanted.previous
    if previous.lost:
        message = (
            f"Its vocabulary is numbered anew, since the earlier one cannot be continued: "
            f"{previous.lost}. Do not use it with a model that was trained on an earlier version."
        )
        yield VOCABULARY_CHANGED(feature, message)
    elif size < previous.size:
        message = (
            f"Its vocabulary had {count_of(previous.size, 'value')}, and keeps only the first "
            f"{size:,}. A later build may give the other ids to other values. To keep them, roll "
            "back, and raise --vocabulary_max_size."
        )
        yield VOCABULARY_CHANGED(feature, message)
    if not size:
        often = f" {wanted.min_count:,} times or more" if wanted.min_count > 1 else ""
        remedy = "Lower --vocabulary_min_count" if often else "Check the column"
        message = (
            f"Its vocabulary is empty, since no value is in the split named train{often}. "
            f"{remedy}, and the names of the splits."
        )
        yield VOCABULARY_EMPTY(feature, message)
    if crowded_out:
        message = (
            f"Its vocabulary is full at {count_of(size, 'value')}, so a lookup takes "
            f"{crowded_out:,} more for unknown. To list them, raise --vocabulary_max_size."
        )
        yield VOCABULARY_FULL(feature, message)
