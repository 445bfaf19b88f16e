"""Saves records that are in Python already as batches, which a build then reads like files."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from schemas.errors import quoted
from schemas.storage import Location

from ..core.batch import Batch, column_keys, make_origins
from ..core.errors import InvalidInput, Reject
from ..core.hashing import shuffle_keys
from ..core.summary import Notes
from ..parsing.objects import Unstorable, flatten
from ..parsing.rows import RecordBuffer
from ..parsing.typed import bounded_slices, dropped_names, flatten_table
from ..settings import Settings
from ..settings.inputs import InputSettings
from .source import Chunk, Claim, Source, SourceContext

SOURCE = "<records>"  # stands where a file's name would
SUFFIX = ".shardsmith-batch"


class Spooled(Source):
    """Reads the batches that `spool` saved."""

    noun = "batch"
    is_table = True

    def claim(self, path: str, is_named: bool = False) -> Claim:
        return Claim.sure_if(path.endswith(SUFFIX))

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        sequence = chunk.sequence
        for file in chunk.files:
            batch = Batch.read(file.location)
            numbers = pa.array(np.arange(len(batch), dtype=np.uint64) + np.uint64(sequence))
            place = batch.origins.column_names.index("sequence")
            origins = batch.origins.set_column(place, "sequence", numbers)
            yield replace(batch, heading=replace(batch.heading, split=file.split), origins=origins)
            sequence += len(batch)


def is_data(given: Any) -> bool:
    """Whether an input holds records, and not paths or settings for paths."""
    if isinstance(given, list | tuple):
        settings = InputSettings.model_fields.keys()
        are_dicts = all(isinstance(one, Mapping) for one in given)
        return are_dicts and not all("path" in one and one.keys() <= settings for one in given)
    return isinstance(given, Iterable | pa.Table) and not isinstance(given, str | bytes | Mapping)


def spool(data: Any, folder: Location, settings: Settings) -> None:
    """Writes a DataFrame, an Arrow table or dicts into a folder, in their order."""
    if hasattr(data, "iloc"):
        batches = _from_frame(data, settings)
    elif hasattr(data, "__arrow_c_stream__"):
        batches = _from_arrow(pa.RecordBatchReader.from_stream(data), settings)
    else:
        batches = from_dicts(itertools.islice(data, settings.limit), settings)
    number = -1
    for number, batch in enumerate(batches):
        batch.write(folder / f"{number:08d}{SUFFIX}")
    if number < 0:
        raise InvalidInput("The input has no records.")


def from_dicts(
    records: Iterable[Any], settings: Settings, by_content: bool = False
) -> Iterator[Batch]:
    """Records that have no order are shuffled `by_content`, and have no line."""
    rest, position = iter(records), 0
    for first in rest:
        rows, rejects, digests = RecordBuffer(SOURCE), {}, []
        for record in itertools.chain([first], rest):
            try:
                flat = _flat(record, SOURCE if by_content else f"Record {position + rows.count}")
            except Reject as reject:
                flat, rejects[rows.count] = {}, reject.as_sentence()
            rows.add(flat)
            if by_content:
                digests.append(_content_digest(flat, settings.seed))
            if rows.is_full:
                break
        places = np.arange(rows.count) + position
        keys = np.array(digests, np.uint64) if by_content else _keys(places, settings)
        origins = make_origins([SOURCE], None if by_content else places, 0, keys, rejects)
        yield rows.finish(None, origins)
        position += rows.count


def _flat(record: Any, where: str) -> dict[str, Any]:
    if not isinstance(record, Mapping):
        raise InvalidInput(f"{where}: a {type(record).__name__} is not a record. Give dicts.")
    try:
        return flatten(record)
    except Unstorable as error:
        raise InvalidInput(
            f"{where}: {error}.\nGive numbers, text, bytes, dates, lists of numbers or text, "
            "NumPy arrays or PIL images."
        ) from None


def _content_digest(flat: Mapping[str, Any], seed: int) -> int:
    digest = xxhash.xxh3_64(seed=seed)
    for name, value in sorted(flat.items()):
        digest.update(name.encode() + b"\0")
        digest.update(value.content() if hasattr(value, "content") else repr(value).encode())
    return digest.intdigest()


def _keys(places: np.ndarray, settings: Settings) -> np.ndarray:
    return shuffle_keys(settings.seed, SOURCE, places)


def _from_arrow(reader: pa.RecordBatchReader, settings: Settings) -> Iterator[Batch]:
    position = 0
    for whole in reader:
        for table in bounded_slices(pa.Table.from_batches([whole]), settings.chunk_bytes):
            yield _typed(table, position, settings)
            position += len(table)


def _typed(table: pa.Table, position: int, settings: Settings) -> Batch:
    flat = flatten_table(table, SOURCE, dropped_names(settings))
    places = np.arange(len(table)) + position
    origins = make_origins([SOURCE], places, 0, _keys(places, settings), flat.rejects)
    return Batch(flat.heading(None), flat.columns, origins)


def _from_frame(frame: Any, settings: Settings) -> Iterator[Batch]:
    """An index counts as columns if it has a name. Columns of objects are read like dicts."""
    frame = frame.iloc[: settings.limit]
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    if not frame.columns.is_unique:
        raise InvalidInput("Two of the DataFrame's columns have one name. Rename one of them.")
    objects = [name for name in frame if frame[name].dtype == object and not _is_text(frame[name])]
    typed = pa.table({n: _from_series(frame[n]) for n in frame if n not in objects})
    if not objects:
        yield from _from_arrow(typed.to_reader(), settings)
        return
    values = frame[objects].astype(object).where(frame[objects].notna(), None)
    records = (dict(zip(objects, row, strict=True)) for row in values.itertuples(False, None))
    position, order = 0, {name: n for n, name in enumerate(frame)}
    for batch, table in _paired(from_dicts(records, settings), typed, settings.chunk_bytes):
        other = _typed(table, position, settings)
        names = {**other.heading.names, **batch.heading.names}
        if len(column_keys(list(names.values()))) < len(other.columns) + len(batch.columns):
            raise InvalidInput("Two of the DataFrame's columns differ only in case. Rename one.")
        keys = sorted(
            names, key=lambda k: order.get(names[k], order.get(names[k].split(".")[0], 0))
        )
        heading = replace(
            batch.heading,
            names={key: names[key] for key in keys},
            categories=other.heading.categories,
        )
        yield replace(batch, heading=heading, columns=other.columns | batch.columns)
        position += len(batch)


def _from_series(column: Any) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, UnicodeError) as error:
        raise InvalidInput(
            f"The column {quoted(column.name)} is {column.dtype}, and cannot be stored ({error}).\n"
            "Convert it with astype, or drop it from the DataFrame."
        ) from None


def _paired(
    batches: Iterable[Batch], table: pa.Table, budget: int
) -> Iterator[tuple[Batch, pa.Table]]:
    """The batches beside the same rows of the table, cut further where those rows are large."""
    position = 0
    for batch in batches:
        if not table.num_columns:
            yield batch, table
            continue
        start = 0
        for part in bounded_slices(table.slice(position, len(batch)), budget):
            yield batch.slice(start, start + len(part)), part
            start += len(part)
        position += len(batch)


def _is_text(column: Any) -> bool:
    return all(type(value) is str for value in column.dropna())
