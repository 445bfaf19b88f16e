"""List, for a build with --append: keeps a list of the files, and cuts only those that are new."""

import array
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from schemas.errors import escaped
from schemas.version import layout

from ..core.arrow import to_numpy
from ..core.findings import FindingType, count_of
from ..job.job import Job
from ..listing.chunks import list_chunks
from ..listing.inputs import Input, resolve_joined
from ..listing.inventory import Inventory
from ..sources import Chunk, InputFile, Source
from ..sources.arrays import Arrays
from ..sources.source import GROUP_BITS
from ..stats.account import Account
from .conditions import changed_named_file, earlier_version

APPENDED = FindingType("appended", "note", is_about_change=True)
NOT_APPENDED = FindingType("not_appended", "note", is_about_change=True)

_FILES = f"{layout.KEPT}/files.parquet"
_COLUMNS = pa.schema({"state": pa.uint64(), "source": pa.string()})
_ROWS = 1 << 16  # written at once


def list_new_chunks(job: Job) -> Iterator[Chunk | Account]:
    """As `list_chunks`, with only what the earlier version lacks. If it declines, nothing."""
    assert job.appended_to is not None
    try:
        found = list(list_chunks(job, inventory := _Files(job)))
    except _Unfit as error:
        job.decline(str(error))
        return
    if reason := inventory.objection():
        job.decline(reason)
    elif path := changed_named_file(job.appended_to, job):
        job.decline(f"{path}, which a record names, has changed")
    else:
        first = job.appended_to.groups << GROUP_BITS
        for one in found:
            if isinstance(one, Chunk):
                yield replace(one, sequence=one.sequence + first)
            else:
                yield one + Account(findings=(APPENDED(None, inventory.describe()),))


def list_all_chunks(job: Job) -> Iterator[Chunk | Account]:
    """As `list_chunks`. With --append, it says why the build does not."""
    reason = (job.declined() or earlier_version(job)) if job.settings.append else ""
    reason = reason if isinstance(reason, str) else ""
    said = (NOT_APPENDED(None, f"Everything was read and written, since {reason}."),)
    for one in list_chunks(job, _Files(job) if job.keeps_summaries else Inventory(job)):
        yield one + Account(findings=said) if reason and isinstance(one, Account) else one


class _Unfit(Exception):
    """The input is of a sort whose files cannot be read apart."""


class _Files(Inventory):
    """Knows a file by a hash of all that its records depend on."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._states, self._names = array.array("Q"), list[str]()
        self._writer = pq.ParquetWriter(sink := io.BytesIO(), _COLUMNS, compression="zstd")
        self._sink, self._known = sink, np.zeros(0, np.uint64)
        if job.appended_to:
            with (job.appended_to.folder / _FILES).open() as file:
                self._known = np.sort(to_numpy(pq.ParquetFile(file).read(["state"])["state"]))
        self._matched, self._new, self._first_new = 0, 0, ""
        self._is_in_order = True  # every new file comes after all the others

    def begin(self, sources: Sequence[Source], inputs: Sequence[Input], is_complete: bool) -> None:
        super().begin(sources, inputs, is_complete)
        job = self._job
        if job.appended_to and not is_complete:
            raise _Unfit("annotations and large tables of metadata describe all files together")
        has_arrays = any(isinstance(source, Arrays) for source in sources)
        if job.appended_to and has_arrays and job.settings.array_records != "files":
            raise _Unfit("arrays may belong together, unless you give --array_records files")
        joined = [(one.root.path, one.file) for one in resolve_joined(job) if one.file]
        states = [(root, file.path, file.state) for root, file in joined]
        shared = ascii((states, job.loaded.fingerprint, [one.noun for one in sources]))
        self._note("a joined table, or a file of --classes or --schema,", shared)

    def must_see(self, source: str) -> bool:
        return True

    def to_read(self, files: Iterable[InputFile]) -> Iterator[InputFile]:
        settings, said = None, ""
        for file in super().to_read(files):
            if file.settings is not settings:
                settings, root = file.settings, file.settings.path_root
                said = f"{settings!a}{root and self._job.locate(root)}"
            cells = file.file_cells and replace(file.file_cells, spare=frozenset())
            if self._note(file.source, ascii((file[:9], cells, file.parts, said))):
                self._is_in_order &= not self._new
            else:
                self._new, self._first_new = self._new + 1, self._first_new or file.source
                yield file

    def finish(self) -> Account:
        self._flush()
        self._writer.close()
        (self._job.staging / _FILES).write(self._sink.getvalue())
        if not self._is_in_order:
            self._job.arrivals_mark.write(b"", durable=False)
        return super().finish()

    def objection(self) -> str:
        """Why the earlier records will not do, if the files show that."""
        assert self._job.appended_to is not None
        gone = np.setdiff1d(self._known, np.frombuffer(self._states, np.uint64))
        if not len(gone):
            return (
                ""
                if self._matched == len(self._known)
                else "a file is now named more or less often"
            )
        with (self._job.appended_to.folder / _FILES).open() as file:
            for batch in pq.ParquetFile(file).iter_batches():
                if len(names := batch["source"].filter(np.isin(to_numpy(batch["state"]), gone))):
                    break
        more = f", and {count_of(len(gone) - 1, 'other file')}," if len(gone) > 1 else ""
        return f"{escaped(names[0].as_py())}{more} changed, went, or has another label or split"

    def describe(self) -> str:
        new = f"{count_of(self._new, 'new file')}, such as {escaped(self._first_new)}"
        new = f"one new file, {escaped(self._first_new)}" if self._new == 1 else new
        return (
            f"Read: {new if self._new else 'no file'}. The records of the other "
            f"{self._matched - 1:,} are in the previous version's shards."
        )

    def _note(self, name: str, facts: str) -> bool:
        """Whether the earlier version has it."""
        self._states.append(state := xxhash.xxh3_64_intdigest(facts.encode()))
        self._names.append(name)
        if len(self._names) == _ROWS:
            self._flush()
        if not len(self._known):
            return False
        at = self._known.searchsorted(np.uint64(state))
        is_known = bool(at < len(self._known) and self._known[at] == state)
        self._matched += is_known
        return is_known

    def _flush(self) -> None:
        states = self._states[len(self._states) - len(self._names) :]
        self._writer.write_table(pa.table([np.array(states, np.uint64), self._names], _COLUMNS))
        self._names.clear()
