"""Adds its partner's columns to each record, and the table's columns to the census."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import escaped, listed, quoted
from schemas.storage import Location

from ..core.arrow import Mask, single, to_numpy, valid
from ..core.batch import Batch
from ..core.errors import InvalidInput
from ..core.findings import Finding, FindingType, count_of, examples_of
from ..core.summary import Seen, Summary, merge_into
from ..duplicates.partitions import Partition
from ..inference.census import Census
from ..inference.choose import DECIMALS_RESPELT
from ..job.job import Job
from ..parsing.box_columns import may_hold_objects
from ..parsing.forms import Form
from ..stages.surveyed import Surveyed, text_columns
from ..stats.account import Account
from ..stats.columns import ColumnTally
from .keys import keys_of
from .match import CELLS, NANS, TableUse
from .plan import JoinPlan

NO_PARTNER = FindingType("no_partner", "warning")
ROWS_UNUSED = FindingType("rows_unused", "note")
ROWS_UNREADABLE = FindingType("rows_unreadable", "warning")
ROW_SHARED = FindingType("row_shared", "warning")
KEYS_RESPELT = FindingType("keys_respelt", "warning")
LABELS_REPLACED = FindingType("labels_replaced", "warning")
COLUMNS_RENAMED = FindingType("columns_renamed", "note")

Splits = frozenset[str | None]


@dataclass(frozen=True)
class Partners(Summary):
    """What the records found."""

    splits: Splits = frozenset()  # in which some record has a partner
    filled: dict[str, int] = field(default_factory=dict)  # by the column's key in the table
    filled_in: dict[str, Splits] = field(default_factory=dict)
    alone: Seen | None = None
    respelt: Seen | None = None
    relabelled: Seen | None = None
    with_objects: tuple[tuple[int, Location], ...] = ()  # as in the census


def attach(partition: Partition, plan: JoinPlan, job: Job) -> Iterator[Surveyed | Partners]:
    (file,) = (block.batch for block in partition.blocks if block.batch)
    whole = Batch.read_unfilled(file)
    start = partition.id[1] - whole.sequence
    batch = whole.slice(start, start + plan.step).rekeyed(plan.cased)
    keys = keys_of(batch, plan.ours, plan.part)
    answers = [block.table() for block in partition.blocks if not block.batch]
    answers = answers or [pa.table({"key": keys[:0], "ours": keys[:0]})]
    rows = pa.concat_tables(answers, promote_options="default").combine_chunks()
    rows = rows.take(pc.index_in(keys, single(rows["ours"])))
    theirs, split = single(rows["key"]), frozenset([batch.heading.split])

    def seen(where: Mask, *texts: pa.Array) -> Seen | None:
        if not where.any():
            return None
        row = int(where.argmax())
        shown = " and ".join(quoted(text[row].as_py() or "") for text in texts)
        return batch.seen(row, int(where.sum()), shown)

    own = batch.heading
    columns, nans, names, roles = (
        dict(batch.columns),
        dict(batch.nans),
        {**own.names},
        {**own.roles},
    )
    joined, filled, relabelled = dict(own.joined), {}, None
    for source, name in plan.names.items():
        if CELLS + source not in rows.column_names:
            continue
        key, cells = plan.key_of(source), single(rows[CELLS + source])
        filled[source] = len(cells) - cells.null_count
        if key in columns:  # the class folders' names, which hold where the table has no label
            cells, folders = cells.cast(pa.large_string()), columns[key]
            relabelled = seen(_differ(folders, cells), folders, cells)
            columns[key] = pc.coalesce(cells, folders)
            continue
        columns[key], names[key], joined[key] = cells, name, plan.table
        roles |= {key: plan.roles[source]} if source in plan.roles else {}
        nans |= {key: single(rows[NANS + source])} if NANS + source in rows.column_names else {}
    heading = replace(own, names=names, roles=roles, joined=joined)
    made = replace(batch, heading=heading, columns=columns, nans=nans)
    made.write(staged := job.staged(f"joined-{plan.number}", made.sequence))
    row_bytes, text = (made.nbytes or len(made)) / len(made), text_columns(made)
    yield Surveyed(staged, made.sequence, 0, len(made), row_bytes, text, plan.file_bytes)
    has_objects = may_hold_objects(made, job.settings.parents_of_objects)
    yield Partners(
        splits=split if theirs.null_count < len(theirs) else frozenset(),
        filled=filled,
        filled_in={key: split for key, count in filled.items() if count},
        alone=seen(~valid(theirs) & batch.accepted, keys),
        respelt=seen(_differ(keys, theirs), keys, theirs),
        relabelled=relabelled,
        with_objects=((made.sequence, staged),) if has_objects else (),
    )


def _differ(left: pa.Array, right: pa.Array) -> Mask:
    return to_numpy(pc.not_equal(left, right).fill_null(False)).astype(np.bool_)


def pass_on(surveyed: Surveyed, plan: JoinPlan | None, job: Job) -> Iterator[Surveyed]:
    """With no plan, every record is a reject, and is still to be counted."""
    if plan is None:
        yield surveyed


def joined_census(
    census: Census,
    plan: JoinPlan | None,
    table: Census | None,
    use: TableUse | None,
    found: Partners | None,
    job: Job,
) -> Census:
    """A joined column's type comes from all the table's rows, whichever were used."""
    if plan is None or table is None or use is None or found is None:
        return replace(census, joins=census.joins + 1)
    if not found.splits:
        assert found.alone is not None
        theirs = f", and the table's are like {quoted(use.unused.text)}" if use.unused else ""
        hint = (
            " Of a file, stem is cat, name is cat.jpg, and path is pets/cat.jpg."
            if plan.part
            else ""
        )
        raise InvalidInput(
            f"--join: no record has a partner in {plan.table.source}. The records' keys are like "
            f"{found.alone.text}{theirs}.\nJoin by columns that hold the same values.{hint}"
        )
    columns, added = dict(census.columns), set(census.joined)
    for key, column in table.in_order().items():
        if (name := plan.names.get(key)) is None:
            continue
        role = plan.roles.get(key)
        tally = replace(
            column,
            first=replace(column.first, name=name),
            rows=census.rows,
            roles=frozenset([role] if role else []),
            splits=found.splits,
            filled=found.filled.get(key, 0),
            filled_in=found.filled_in.get(key, frozenset()) if column.filled_in else frozenset(),
        )
        merge_into(columns, {name: tally})
        added.add(plan.key_of(key))
    keys = census.in_order()[plan.ours], table.in_order()[plan.theirs]
    findings = *_findings(plan, use, found, job), *_decimal_keys(keys)
    account = Account(notes=table.account.notes, findings=findings)
    return replace(
        census,
        account=census.account + account,
        columns=columns,
        cased=plan.cased,
        joined=frozenset(added),
        joins=census.joins + 1,
        with_objects=found.with_objects,
    )


def _decimal_keys(keys: Iterable[ColumnTally]) -> Iterator[Finding]:
    for key in keys:
        if key.is_sparse and (seen := key.cells.forms.get(Form.DECIMAL)):
            message = (
                f"Keys that are decimals, such as {seen.text} at {seen.place}, are joined by their "
                "shortest spelling, so 3.10 joins 3.1. To keep a spelling, put it in quotes."
            )
            yield DECIMALS_RESPELT(None, message)


def _findings(plan: JoinPlan, use: TableUse, found: Partners, job: Job) -> Iterator[Finding]:
    table = escaped(plan.table.source)
    if seen := found.alone:
        message = (
            f"{table} has no row for {count_of(seen.count, 'record')}, such as the key {seen.text} "
            f"at {seen.place}, so its columns are missing there. Add the rows, or give --fill."
        )
        yield NO_PARTNER(None, message, examples_of([seen]))
    if (seen := use.unused) and not (job.settings.limit or job.appended_to):
        message = (
            f"No record used {count_of(seen.count, 'row')} of {table}, such as the key "
            f"{quoted(seen.text)} at {seen.place}. If some should have, look for missing records."
        )
        # A table of files is meant to be used up, and one of facts, such as films, is not.
        yield ROWS_UNUSED(None, message, examples_of([seen]), "warning" if plan.part else None)
    if seen := use.shared:
        message = (
            f"Several files got the values of one row, for {count_of(seen.count, 'row')} such as "
            f"the key {quoted(seen.text)} at {seen.place}. If only their names are alike, join by "
            "path, or build each folder apart."
        )
        yield ROW_SHARED(None, message, examples_of([seen]))
    if seen := use.unreadable:
        message = f"Left out: {count_of(seen.count, 'row')}, such as {seen.place}. {seen.text}"
        yield ROWS_UNREADABLE(None, message, examples_of([seen]))
    if seen := found.respelt:
        message = (
            f"The keys of {count_of(seen.count, 'record')} match those of {table} only as numbers, "
            f"as {seen.text} do at {seen.place}. They were joined. If they are different codes, "
            "give each its own row."
        )
        yield KEYS_RESPELT(None, message, examples_of([seen]))
    if seen := found.relabelled:
        message = (
            f"The folder and {table} give different labels to {count_of(seen.count, 'file')}, such "
            f"as {seen.text} to {seen.place}. The table's are taken. To keep both, rename its "
            "column."
        )
        yield LABELS_REPLACED(None, message, examples_of([seen]))
    if plan.renamed:
        new = [name for name in plan.names.values() if name.endswith(plan.renamed) and "." in name]
        message = (
            f"The records have {listed(plan.renamed)} already, so from {table} they get "
            f"{listed(new)}. To choose the names, give --rename."
        )
        yield COLUMNS_RENAMED(None, message)
