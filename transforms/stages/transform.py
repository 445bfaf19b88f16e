"""Transform: calls the user's function on typed records, and surveys what it returns."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.batch import Batch, Heading, Role, make_origins
from ..core.errors import InvalidInput, Reject, place
from ..core.hashing import cell_digests, split_mix
from ..core.suffixes import COMPRESSIONS, suffix_of
from ..core.summary import Notes, merged
from ..features.audio import AudioEncoder
from ..features.encoder import Intake
from ..features.file_bytes import FileEncoder
from ..inference.census import Census
from ..job.job import Job
from ..job.outcome import stopped
from ..job.random_states import first_uses, unused_generators, with_repeats
from ..job.user_code import TransformFailed, UserReject, hidden_neighbour, load, their_traceback
from ..listing.inputs import resolve_inputs
from ..parsing.arrays import ARRAY
from ..parsing.objects import Unstorable, flatten
from ..parsing.rows import RecordBuffer
from ..rebuilds.followed import stage_followed
from ..sources.source import GROUP_BITS, printable
from ..splitting import assign
from ..stats.account import Account
from ..stats.objects import ObjectAccount
from .admit import account_for_objects
from .named_ids import NamedIds
from .survey import stage_batches
from .surveyed import Surveyed, as_read, share_out
from .transform_input import InputSchema, arguments, image_identities, read_input

_TASK_BITS = 32  # an output's sequence number is its task's number, then its place there
_STEP = 256  # rows that are Python objects at once
_LOADED_STEP = 16  # the same, if each holds a whole file; an image is loaded only when touched
_KEPT_ROLES: dict[Role, Role] = {
    "label": "target",
    "target": "target",
    "path": "path",
    "class_ids": "class_ids",
    "mask": "mask",
}


@dataclass(frozen=True)
class Task:
    number: int
    pieces: tuple[Surveyed, ...]

    @property
    def cost(self) -> int:
        return sum(piece.cost for piece in self.pieces)


@dataclass(frozen=True)
class _Output:
    """One record that the function made, or a reject."""

    values: dict[str, Any] | Reject
    heading: Heading  # of its input
    source: str
    line: int | None
    shuffle: int
    digest: int
    path: str | None  # of its input, if that is a whole file


def infer_input(census: Census, surveyed: Iterable[Surveyed], job: Job) -> InputSchema:
    """Types the function's input. A --type applies if its first result lacks that column."""
    known = read_input(census, (), job)
    if not known.undecided:
        return known
    function = _loaded(job)

    def tried(given: Any) -> list[Any]:
        try:
            return list(_each(function(given)))
        except Reject:
            return []
        except Exception:  # it may well need the type. If not, it will fail again
            return [{}]

    pieces = sorted(surveyed, key=lambda piece: piece.sequence)
    outputs = _Caller(tried, known, job).on(pieces)
    first = next((one.values for one in outputs if isinstance(one.values, dict)), {})
    returned = {name.casefold() for name in first}
    return read_input(census, {k for k in known.undecided if k.casefold() not in returned}, job)


def plan_tasks(known: InputSchema, surveyed: Iterable[Surveyed], job: Job) -> Iterator[Task]:
    """Makes tasks in the input's order. A function that wants whole files gets a whole one."""
    pieces = sorted(surveyed, key=lambda piece: piece.sequence)
    tasks: Iterable[Iterable[Surveyed]]
    if job.settings.transform_unit == "file":
        tasks = (run for _, run in itertools.groupby(pieces, lambda p: p.sequence >> GROUP_BITS))
    else:
        tasks = ([share] for piece in pieces for share in share_out(piece, known.inferred, job))
    return (Task(number, tuple(task)) for number, task in enumerate(tasks))


def transform(task: Task, known: InputSchema, job: Job) -> Iterator[Surveyed | Census]:
    run = _Caller(_loaded(job), known, job)
    outputs = run.on(task.pieces)
    first = (task.number << _TASK_BITS) + (
        job.appended_to.groups << GROUP_BITS if job.appended_to else 0
    )
    yield from stage_batches(_batches(outputs, first), "transformed", job)
    followed = stage_followed(run.followed, job.staged("followed", 1 << 63 | task.number))
    assert job.loaded.code is not None
    notes = run.notes | first_uses(job.loaded.code)
    account = Account(added=run.added, dropped=run.dropped, followed=followed, notes=notes)
    yield Census(replace(account, objects=run.objects))


def census_of_results(known: InputSchema, made: Census | None, job: Job) -> Census:
    total: Census = merged(made, Census(known.inferred.account, given=known.given))
    return replace(total, account=replace(total.account, notes=with_repeats(total.account.notes)))


def _loaded(job: Job) -> Any:
    function = _guarded(load, job.loaded.code, "while it was being loaded", job)
    unused_generators(job.loaded.code)
    return function


class _Caller:
    def __init__(self, function: Callable[[Any], Any], known: InputSchema, job: Job) -> None:
        self._function, self._known, self._job = function, known, job
        self.added = self.dropped = 0
        self.followed: list[Any] = []
        self.notes: Notes = {}
        self.objects: ObjectAccount | None = None

    def on(self, pieces: Iterable[Surveyed]) -> Iterator[_Output]:
        staged = (Batch.read(one.file).slice(one.start, one.stop) for one in pieces)
        batches = (as_read(batch, self._known.inferred) for batch in staged)
        whole = self._job.settings.transform_unit == "file"
        return self._on_files(batches) if whole else self._on_records(batches)

    def _on_records(self, batches: Iterable[Batch]) -> Iterator[_Output]:
        for given in self._inputs(batches):
            if isinstance(given.values, Reject):
                yield given
                continue
            ids = NamedIds(given.heading, given.source, given.values)
            made = self._call(given.values, place(given.source, given.line))
            ids.follow(made, self.notes, self._job.inherited)
            given.values.clear()  # which frees its images
            self._count(1, len(made))
            yield from (replace(given, values=values) for values in made)

    def _on_files(self, batches: Iterable[Batch]) -> Iterator[_Output]:
        for source, run in itertools.groupby(self._inputs(batches), lambda given: given.source):
            everything = list(run)
            yield from (one for one in everything if isinstance(one.values, Reject))
            if not (rows := [one for one in everything if not isinstance(one.values, Reject)]):
                continue
            try:
                made = self._call([one.values for one in rows], place(source, None), raises=True)
            except Reject as reject:
                yield from (replace(one, values=reject) for one in rows)
                continue
            self._count(len(rows), len(made))
            NamedIds(rows[0].heading, source, {}).drop_all(self.notes)
            keys = split_mix(everything[0].shuffle, np.arange(len(made))).tolist()
            first = replace(rows[0], line=None)  # the file is the one input that they all share
            if self._known.given.hashing.rule.unit == "file name" and rows[0].line is not None:
                first = replace(first, digest=self._name_digest(source))
            yield from (
                replace(first, values=v, shuffle=k) for v, k in zip(made, keys, strict=True)
            )

    def _name_digest(self, source: str) -> int:
        """Hashes a file's path below its input argument, which no added or deleted row changes."""
        name = min((source.removeprefix(f"{prefix}/") for prefix in self._prefixes), key=len)
        if suffix_of(name) in COMPRESSIONS:
            name = name.rpartition(".")[0]
        return int(cell_digests({"": pa.array([name])}, 1)[0])

    @functools.cached_property
    def _prefixes(self) -> list[str]:
        return [printable(one.prefix).rstrip("/") for one in resolve_inputs(self._job)]

    def _count(self, given: int, made: int) -> None:
        self.added += max(0, made - given)
        self.dropped += max(0, given - made)

    def _inputs(self, batches: Iterable[Batch]) -> Iterator[_Output]:
        inferred, settings = self._known.inferred, self._job.settings
        step = _STEP if any(encoder.reads_files for encoder in inferred.encoders) else _STEP * 32
        if any(isinstance(one, AudioEncoder | FileEncoder) for one in inferred.encoders):
            step = _LOADED_STEP
        for batch in (b.slice(at, at + step) for b in batches for at in range(0, len(b), step)):
            intake = Intake(batch, self._job.folder, batch.rejects(), self.notes, self.followed)
            rows, digests = arguments(intake, self._known), [0] * len(batch)
            hashed = settings.shares and not (settings.key or settings.group_by)
            if hashed and batch.heading.split is None and inferred.encoders:
                image_identities(intake, self._known)
                digests = assign.content_digests(intake, inferred).tolist()
            if lost := account_for_objects(
                intake, self._job.staged("unseen-objects", batch.sequence)
            ):
                # The others are counted as the function returns them.
                self.objects = merged(self.objects, replace(lost, read=lost.counts.dropped))
            origins = batch.origins.select(["source", "line", "shuffle"]).to_pylist()
            is_file = batch.heading.roles.get("path") == "path"
            for row, origin in enumerate(origins):
                values = intake.rejects.get(row) or rows[row]
                if lost and isinstance(values, dict):  # only now, since masks are large
                    values["objects"] = values["objects"]()
                path = rows[row]["path"] if is_file else None
                yield _Output(values, batch.heading, digest=digests[row], path=path, **origin)

    def _call(self, given: Any, where: str, raises: bool = False) -> list[dict[str, Any] | Reject]:
        """What the function makes, flattened. Its reject is one of them, unless `raises`."""

        def flattened(given: Any) -> list[dict[str, Any] | Reject]:
            records = _each(self._function(given))
            return [_flat(record, where) for record in records if record is not None]

        try:
            return list(_guarded(flattened, given, f"on {where}", self._job))
        except Reject as reject:
            theirs = isinstance(reject, UserReject)
            reject = Reject(reject.reason, reject.message) if theirs else reject.as_sentence()
            if raises:
                raise reject from None
            return [reject]


def _each(made: Any) -> Iterable[Any]:
    several = isinstance(made, Iterable) and not isinstance(made, Mapping | str | bytes)
    return made if several else [made]


def _flat(record: Any, where: str) -> dict[str, Any] | Reject:
    if not isinstance(record, Mapping):
        raise InvalidInput(
            f"For {where}, the function returned a {type(record).__name__}.\n"
            "Return a dict, a list of dicts, or None."
        )
    try:
        return flatten(record)
    except Reject as reject:
        return reject.as_sentence()
    except Unstorable as error:
        raise InvalidInput(
            f"In what the function returned for {where}, {error}.\nReturn numbers, text, bytes, "
            "dates, lists of numbers or text, NumPy arrays, PIL images or Clips."
        ) from None


def _guarded(function: Callable[[Any], Any], argument: Any, when: str, job: Job) -> Any:
    try:
        return function(argument)
    except (Reject, InvalidInput):
        raise
    except BaseException as error:  # a real Ctrl-C goes to another thread or process
        assert job.loaded.code is not None
        message = f"{job.loaded.code.name} failed {when}:\n{their_traceback(error)}"
        message += hidden_neighbour(job.loaded.code, error)
        stopped("failed", message, job).record(job)
        raise TransformFailed(message) from None


def _batches(outputs: Iterable[_Output], sequence: int) -> Iterator[Batch]:
    def likeness(output: _Output) -> object:
        heading = output.heading
        return heading.split, heading.root, heading.roles, heading.categories

    for _, run in itertools.groupby(outputs, likeness):
        for first in run:
            rows, taken, rejects = RecordBuffer(first.source), [], {}
            for output in itertools.chain([first], run):
                if isinstance(output.values, Reject):
                    rejects[rows.count] = output.values
                rows.add({} if isinstance(output.values, Reject) else output.values)
                taken.append(
                    (output.source, output.line, output.shuffle, output.digest, output.path)
                )
                if rows.is_full:
                    break
            yield _batch(rows, taken, rejects, first.heading, sequence)
            sequence += rows.count


def _passed_paths(
    heading: Heading, columns: dict[str, pa.Array], paths: Sequence[str | None]
) -> Iterator[str]:
    """The columns that only repeat each input file's own path."""
    own = pa.array(paths, pa.string())
    for key in heading.names if own.null_count < len(own) else ():
        if columns[key].type == pa.string() and pc.all(pc.equal(columns[key], own)).as_py():
            yield key


def _batch(
    rows: RecordBuffer,
    taken: Sequence[Any],
    rejects: dict[int, Reject],
    given: Heading,
    sequence: int,
) -> Batch:
    sources, lines, keys, digests, paths = zip(*taken, strict=True)
    numbers = pa.array(lines, pa.int64())
    origins = make_origins(sources, numbers, sequence, np.array(keys, np.uint64), rejects)
    batch = rows.finish(given.split, origins)
    heading, columns = batch.heading, batch.columns
    kept = {k: _KEPT_ROLES[r] for k, r in given.roles.items() if k in columns and r in _KEPT_ROLES}
    if any(column.type in (ARRAY, pa.large_binary()) for column in columns.values()):
        kept |= dict.fromkeys(_passed_paths(heading, columns, paths), "path")
    named = (key for key, role in kept.items() if role in ("class_ids", "mask"))
    names = {key: given.categories[key] for key in named if key in given.categories}
    roles = kept | heading.roles | {key: role for key, role in kept.items() if role == "mask"}
    heading = replace(heading, root=given.root, roles=roles, categories=names)
    return replace(batch, heading=heading, placing={"digest": pa.array(digests, pa.uint64())})
