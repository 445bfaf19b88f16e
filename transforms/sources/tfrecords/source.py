"""Cuts TFRecord files between records, and reads the chunks.

Only a reader that starts at the top knows where the records are, above all after damage. So Scan
goes through each file once, which is quick, and the parsing is shared out.
"""

import io
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from schemas.example import parse_foreign
from schemas.foreign import (
    Blocks,
    Fault,
    compression_of,
    named_like_records,
    salvage,
    starts_with_record,
)
from schemas.impostors import HEAD_BYTES
from schemas.storage import Location, overlapped

from ...core.batch import Batch, Heading, Role, make_origins
from ...core.errors import InvalidInput, Reject, place
from ...core.hashing import shuffle_keys
from ...core.summary import Notes, Seen, note
from ...parsing.examples import parse_examples
from ..source import EMPTY_FILE, Chunk, Claim, InputFile, Source, SourceContext, refuse_impostor
from .columns import Columns, with_nulls


@dataclass(frozen=True)
class Piece:
    """Consecutive records of one file. A damaged stretch counts as one."""

    content: Location  # the file, or a copy that is not compressed
    broken: str | None  # why that copy ends early
    offset: int
    position: int  # how many records come before
    count: int
    cost: int


class TfRecords(Source):
    noun = "TFRecord file"

    def claim(self, path: str, is_named: bool = False) -> Claim:
        return Claim.sure_if(named_like_records(path))

    def recognizes(self, head: bytes) -> bool:
        return starts_with_record(io.BytesIO(head))

    def cut(self, files: Iterable[InputFile], context: SourceContext) -> Iterator[Chunk]:
        settings = context.settings
        changed = settings.pack or settings.resize or settings.image_encoding != "original"
        if changed and not settings.transform:
            raise InvalidInput(
                "--pack, --resize and --image_encoding do not apply to TFRecord files, whose keys "
                "and values stay as they are.\nLeave them out, or change the values in --transform."
            )
        return super().cut(files, context)

    def scan(self, chunk: Chunk, context: SourceContext) -> list[Chunk]:
        def pieces(number: int) -> list[Piece]:
            copy = context.staged("inflated", chunk.sequence + number)
            return list(_pieces(chunk.files[number], copy, context.settings.chunk_bytes))

        chunks: list[Chunk] = []
        sequence, found = (
            chunk.sequence,
            overlapped(pieces, range(len(chunk.files)), chunk.is_remote),
        )
        for file, parts in zip(chunk.files, found, strict=True):
            for piece in parts:
                if not chunks or chunks[-1].cost + piece.cost > context.settings.chunk_bytes:
                    chunks.append(Chunk(self, (), sequence, 0, ()))
                last = chunks[-1]
                chunks[-1] = replace(
                    last,
                    files=(*last.files, file),
                    cost=last.cost + piece.cost,
                    part=(*last.part, piece),
                )
                sequence += max(1, piece.count)  # no two chunks may start at one number
        return chunks

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        sequence, fetched = chunk.sequence, overlapped(_records, chunk.part, chunk.is_remote)
        for file, piece, records in zip(chunk.files, chunk.part, fetched, strict=True):
            if not piece.count:
                note(notes, EMPTY_FILE, Seen(1, sequence, file.source))
            yield from _batches(records, file, piece.position, sequence, context)
            sequence += max(1, piece.count)


def _pieces(file: InputFile, copy: Location, budget: int) -> Iterator[Piece]:
    """Cuts a file between records. Even an empty file gives one piece."""
    content, broken = file.location, None
    try:
        stream = file.location.open()
    except PermissionError:
        raise InvalidInput(f"{place(file.source, None)} may not be read. Allow it.") from None
    with stream:
        refuse_impostor(stream.read(HEAD_BYTES), file.source)
        if (compression := compression_of(stream)) != "none":
            blocks = Blocks(stream, compression)
            with copy.writer(durable=False) as writer:
                for block in blocks:
                    writer.write(block)
            content, broken = copy, blocks.broken
    with content.open() as stream:
        start = first = count = 0
        for offset, _ in salvage(Blocks(stream, "none", 0, broken)):
            if offset - start >= budget:
                yield Piece(content, broken, start, first, count - first, offset - start)
                start, first = offset, count
            count += 1
        yield Piece(content, broken, start, first, count - first, stream.seek(0, 2) - start)


def _records(piece: Piece) -> list[tuple[int, bytes | Fault]]:
    with piece.content.open() as stream:
        blocks = Blocks(stream, "none", piece.offset, piece.broken)
        return list(itertools.islice(salvage(blocks, piece.offset), piece.count))


def _batches(
    records: list[tuple[int, bytes | Fault]],
    file: InputFile,
    position: int,
    sequence: int,
    context: SourceContext,
) -> Iterator[Batch]:
    start = 0
    for rows, values, rejects in _parsed(records, file, position):
        positions = np.arange(rows) + position + start
        roles: dict[str, Role] = dict.fromkeys(values, "passthrough")
        if (naming := context.settings.split_column) in values and not context.settings.transform:
            values[naming] = _split_names(values[naming])
            del roles[naming]
        keys = shuffle_keys(context.settings.seed, file.path, positions)
        yield Batch(
            # Keys that differ only in letter case are different features here.
            Heading({key: key for key in values}, file.split, roles=roles, sparse=True),
            values,
            make_origins([file.source], positions, sequence + start, keys, rejects),
        )
        start += rows


def _parsed(
    records: list[tuple[int, bytes | Fault]], file: InputFile, position: int
) -> Iterator[tuple[int, dict[str, pa.Array], dict[int, Reject]]]:
    """A count of rows, their columns and their rejects; again whenever a feature changes type."""
    payloads = [payload for _, payload in records if isinstance(payload, bytes)]
    if len(payloads) == len(records) and (found := parse_examples(payloads)) is not None:
        yield len(records), {key: with_nulls(one, len(records)) for key, one in found.items()}, {}
        return
    columns, rejects = Columns(), dict[int, Reject]()
    for row, (offset, payload) in enumerate(records):
        try:
            features = _features(payload, offset, file, position + row)
        except Reject as reject:
            features, rejects[columns.rows] = {}, reject
        if not columns.add(features):
            yield columns.rows, columns.finish(), rejects
            columns, rejects = Columns(), {}
            columns.add(features)
    if columns.rows:
        yield columns.rows, columns.finish(), rejects


def _split_names(lists: pa.Array) -> pa.Array:
    """Turns a feature into a column of split names; null unless a record has just one value."""
    if lists.type == pa.null():
        return pa.nulls(len(lists), pa.string())
    found = [one[0] if one and len(one) == 1 else None for one in lists.to_pylist()]
    if lists.type.value_type != pa.large_binary():
        return pa.array(found, lists.type.value_type)
    return pa.array([one and one.decode(errors="replace") for one in found], pa.large_string())


def _features(payload: bytes | Fault, offset: int, file: InputFile, position: int) -> Any:
    if isinstance(payload, Fault):
        remedy = "Restore the file from a copy"
        if offset == 0 and payload.size == file.size:
            remedy += ", if it is a TFRecord file at all"
        raise Reject("damaged_record", f"At offset {offset}, {payload.problem}. {remedy}.")
    message = parse_foreign(payload)
    if message is None:
        text = f"The record at offset {offset} is not a tf.train.Example. Write it as one."
        raise Reject("not_an_example", text)
    if message.feature_lists.feature_list:
        raise InvalidInput(
            f"{place(file.source, None)}, record {position}, is a SequenceExample, and a build "
            "writes only Examples.\n`shardsmith doctor --code` gives a reader for such files."
        )
    if "" in message.context.feature:
        raise InvalidInput(
            f"{place(file.source, None)}, record {position}, has a feature with an empty name.\n"
            "Write the files with a name for it."
        )
    return message.context.feature
