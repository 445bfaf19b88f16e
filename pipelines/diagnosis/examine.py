"""Finds the files that the doctor was given, reads each once, and counts what they hold."""

import itertools
import math
import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from schemas import foreign
from schemas.errors import DatasetError, quoted
from schemas.example import parse_foreign
from schemas.impostors import ARRAY_RECORD, HEAD_BYTES, impostor
from schemas.progress import Progress
from schemas.storage import Location, locate
from schemas.storage.globs import matches, wildcard_depths
from transforms.parsing.examples import parse_examples

from .tally import Place, Tally

_SAMPLED_FILES = 20
_DAMAGE_KEPT = 1000  # places; the rest are counted
_BLOCK_BYTES = 2 << 20  # of records that are counted at once

_Record = tuple[int, bytes | foreign.Fault]


@dataclass(frozen=True)
class File:
    name: str  # as the user would type it
    location: Location
    size: int


def find_files(arguments: Sequence[str]) -> list[File]:
    """Returns each named file, and those in a folder or glob that look like TFRecords."""
    found: dict[Location, File] = {}
    for text in arguments:
        files = list(_named_by(text))
        if not files:
            raise DatasetError(f"There is no TFRecord file at {text}. Check the path.")
        found |= {file.location: file for file in files}
    return list(found.values())


def _named_by(text: str) -> Iterator[File]:
    location = locate(text)
    if entry := location.stat():
        yield File(text, location, entry.size)
        return
    parts = text.rstrip("/").split("/")
    magic = wildcard_depths(parts)
    depth = magic[0] if magic and not location.is_folder() else len(parts)
    prefix, pattern = "/".join([*parts[:depth], ""]), parts[depth:]
    root = locate(prefix or ".")
    for entry in root.walk() if root.is_folder() else ():
        names = entry.path.split("/")
        hidden = not names[-1] or any(name.startswith(".") for name in names)
        if not hidden and matches(names, pattern) and _holds_records(root / entry.path):
            yield File(posixpath.join(prefix, entry.path), root / entry.path, entry.size)


def _holds_records(location: Location) -> bool:
    if foreign.named_like_records(location.path):
        return True
    with location.open() as file:
        return foreign.starts_with_record(file)


@dataclass(frozen=True)
class DamageFound:
    place: Place
    problem: str
    feature: str | None = None


@dataclass
class Examined:
    """What was counted in one file."""

    file: File
    compression: foreign.Compression
    records: int = 0  # that pass their checksums
    damaged: int = 0
    complete: bool = True  # False if a sample stopped short of its end
    impostor: str | None = None  # what it is, if it only stands in for the data
    formats: Counter[str] = field(default_factory=Counter)


@dataclass
class Examination:
    listed: Sequence[File]
    files: list[Examined] = field(default_factory=list)
    features: dict[str, Tally] = field(default_factory=dict)
    lists: dict[str, Tally] = field(default_factory=dict)
    others: Tally = field(default_factory=lambda: Tally(""))  # the records that are no Examples
    damage: list[DamageFound] = field(default_factory=list)

    @property
    def records(self) -> int:
        return sum(file.records for file in self.files)

    @property
    def examples(self) -> int:
        return self.records - self.others.present

    @property
    def damaged(self) -> int:
        return sum(file.damaged for file in self.files)

    @property
    def complete(self) -> bool:
        return len(self.files) == len(self.listed) and all(file.complete for file in self.files)

    def report(self, file: Examined, damage: DamageFound) -> None:
        file.damaged += 1
        if len(self.damage) < _DAMAGE_KEPT:
            self.damage.append(damage)


def examine(files: Sequence[File], sample: int | None, progress: Progress) -> Examination:
    """Reads every record, or about `sample` from the starts of files spread through the list."""
    found, limit = Examination(files), None
    if sample:
        files = files[:: math.ceil(len(files) / min(sample, _SAMPLED_FILES))]
        limit = math.ceil(sample / len(files))
    progress.expect("Reading", sum(file.size for file in files))
    strays: list[Place] = []  # records that are no Examples
    for file in files:
        with file.location.open() as stream:
            stand_in = impostor(head := stream.read(HEAD_BYTES))
            if head.startswith(ARRAY_RECORD):  # which is no damage
                raise DatasetError(f"{file.name} is {stand_in}.")
            examined = Examined(file, foreign.compression_of(stream), impostor=stand_in)
            found.files.append(examined)
            blocks, shown = foreign.Blocks(stream, examined.compression), 0
            records = foreign.salvage(blocks)
            number = 0
            for some in _in_blocks(itertools.islice(records, limit)):
                if not _count_all(some, number, examined, found):
                    strays += _count_each(some, number, examined, found)[
                        : _DAMAGE_KEPT - len(strays)
                    ]
                number += len(some)
                if shown < blocks.position < file.size:
                    progress.advance("Reading", blocks.position - shown)
                    shown = blocks.position
            examined.complete = next(records, None) is None
        if file.size > shown:
            progress.advance("Reading", file.size - shown)
        for tally in found.features.values():
            if tally.classes:
                tally.classes.close_file()
    if found.examples:  # files that hold only something else are not damaged
        problem = "the record passes its checksums, but is not an Example"
        found.damage += [DamageFound(where, problem) for where in strays]
        for examined in found.files:
            examined.damaged += examined.formats["other"]
    return found


def _in_blocks(records: Iterable[_Record]) -> Iterator[list[_Record]]:
    block: list[_Record] = []
    for record in records:
        block.append(record)
        if record[0] - block[0][0] >= _BLOCK_BYTES:
            yield block
            block = []
    if block:
        yield block


def _count_all(records: list[_Record], first: int, file: Examined, found: Examination) -> bool:
    """Counts plain Examples of numbers and text a column at a time; or nothing, and says so."""
    payloads = [payload for _, payload in records if isinstance(payload, bytes)]
    if len(payloads) < len(records) or (columns := parse_examples(payloads)) is None:
        return False
    tallies = {key: found.features.get(key) or Tally(key) for key in columns}
    if not all(tally.can_add_all(columns[key]) for key, tally in tallies.items()):
        return False

    def where(row: int) -> Place:
        return Place(file.file.name, first + int(row), records[row][0])

    for key, tally in tallies.items():
        tally.add_all(columns[key], where)
    found.features |= tallies
    file.records += len(records)
    file.formats["Example"] += len(records)
    return True


def _count_each(
    records: list[_Record], first: int, file: Examined, found: Examination
) -> list[Place]:
    """Returns the places of the records that are no Examples."""
    strays = []
    for number, (offset, payload) in enumerate(records, first):
        where = Place(file.file.name, number, offset)
        if isinstance(payload, foreign.Fault):
            found.report(
                file,
                DamageFound(where, f"it is {file.impostor}" if file.impostor else payload.problem),
            )
        elif not _count(payload, where, file, found):
            strays.append(where)
    return strays


def _count(payload: bytes, where: Place, file: Examined, found: Examination) -> bool:
    """Counts a record, and says whether it is an Example or a SequenceExample."""
    file.records += 1
    message = parse_foreign(payload)
    if message is None:
        file.formats["other"] += 1
        found.others.present += 1
        found.others.add("bytes_list", [payload], {}, where)
        return False
    features, tallies = message.context.feature, found.features

    def add(tally: Tally, feature: Any) -> bool:
        if kind := feature.WhichOneof("kind"):  # TensorFlow takes one with no type for absent
            for problem in tally.add(kind, getattr(feature, kind).value, features, where):
                problem = f"feature {quoted(tally.key)}: {problem}"
                found.report(file, DamageFound(where, problem, feature=tally.key))
        return bool(kind)

    for key in features:
        tally = tallies.get(key) or tallies.setdefault(key, Tally(key))
        tally.present += add(tally, features[key])
    is_sequence = message.HasField("feature_lists")
    file.formats["SequenceExample" if is_sequence else "Example"] += 1
    for key, steps in message.feature_lists.feature_list.items() if is_sequence else ():
        tally = found.lists.get(key) or found.lists.setdefault(key, Tally(key, is_list=True))
        tally.present += 1
        tally.steps.add(len(steps.feature), where)
        for step in steps.feature:
            if not add(tally, step):
                tally.lengths.add(("", 0), where)
    return True
