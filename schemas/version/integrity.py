"""Checks a version's files against its manifest, and says where any damage is."""

import functools
import hashlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from .. import documents, records
from ..dataset import find_version
from ..errors import DamagedShard
from ..progress import Progress
from ..readers.array_records import ArrayRecords, UnreadableShard
from ..storage import Location
from . import index, layout
from .manifest import Manifest, Shard
from .shard_names import ShardNames


@dataclass(frozen=True)
class Damage:
    file: str
    problem: str
    offset: int | None = None  # of the record; in a compressed shard, after decompression
    record: int | None = None

    def __str__(self) -> str:
        where = "" if self.offset is None else f", offset {self.offset} (record {self.record})"
        return f"{self.file}{where}: {self.problem}"


def file_sha256(file: Location) -> str:
    with file.open() as stream:
        return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").hexdigest()


def check_version(path: str, progress: Progress) -> tuple[Location, list[Damage]]:
    """The version's folder, and all damage in it. Raises DamagedFile without a manifest."""
    folder = find_version(path)
    manifest = documents.load(Manifest, folder / layout.MANIFEST)
    shards = [shard for split in manifest.splits.values() for shard in split.shards]
    progress.expect("Verifying", sum(shard.num_bytes for shard in shards))
    progress.advance("Verifying", 0)
    found = list(check_files(folder, manifest))
    for shard in shards:
        found += check_shard(folder, manifest, shard)
        progress.advance("Verifying", shard.num_bytes)
    return folder, found


def is_whole(folder: Location, manifest: Manifest, checksums: bool) -> bool:
    """Whether it has every file that readers need. Without `checksums`, no file is read."""
    sizes = {entry.path: entry.size for entry in folder.walk()}
    shards = [shard for split in manifest.splits.values() for shard in split.shards]
    if any(sizes.get(shard.name) != shard.num_bytes for shard in shards):
        return False
    if not sizes.keys() >= {layout.MANIFEST, *manifest.files}:
        return False
    expected = {**manifest.files, **{shard.name: shard.sha256 for shard in shards}}
    return not checksums or all(file_sha256(folder / name) == expected[name] for name in expected)


def check_files(folder: Location, manifest: Manifest) -> Iterator[Damage]:
    """Checks the schema, the parser and the index, and looks for shards that do not belong."""
    present = {entry.path for entry in folder.walk()}
    for name, sha256 in manifest.files.items():
        if name not in present:
            yield Damage(name, "the file is missing")
        elif file_sha256(folder / name) != sha256:
            yield Damage(name, "its SHA-256 is not the manifest's")
    shards = {shard.name for split in manifest.splits.values() for shard in split.shards}
    pattern = ShardNames.parse(manifest.shard_names) if manifest.shard_names else None
    for name in sorted(present - shards - manifest.files.keys()):
        if f".{manifest.container}" in name or (pattern and pattern.is_globbed(name)):
            yield Damage(name, "it is not in the manifest, and a glob would read it as a shard")


def check_shard(folder: Location, manifest: Manifest, shard: Shard) -> list[Damage]:
    """Checks every record's checksums, their number, and the file's SHA-256."""
    file = folder / shard.name
    entry = file.stat()
    if entry is None:
        return [Damage(shard.name, "the file is missing")]
    if manifest.container == "array_record":
        found = _check_array_records(folder, manifest, shard)
    else:
        found = _check_frames(folder, manifest, shard, entry.size)
    if not found and file_sha256(file) != shard.sha256:
        return [Damage(shard.name, "each record is whole, but the SHA-256 is not the manifest's")]
    return found


def _check_array_records(folder: Location, manifest: Manifest, shard: Shard) -> list[Damage]:
    if folder.is_remote and not _has_index(folder, manifest, shard):  # so no record can be found
        is_same = file_sha256(folder / shard.name) == shard.sha256
        return [] if is_same else [Damage(shard.name, "its SHA-256 is not the manifest's")]
    sizes = functools.cache(lambda: index.read_offsets(folder, shard.name)[:, 1])
    arrays, found, number = ArrayRecords(folder), list[Damage](), 0
    while number < shard.num_records:
        try:
            for _ in arrays.run(shard.name, number, shard.num_records - number, sizes):
                number += 1
        except UnreadableShard as error:
            return [*found, Damage(shard.name, error.problem)]
        except DamagedShard as error:
            found.append(Damage(shard.name, error.problem, number, number))
            number += 1
    return found


def _check_frames(folder: Location, manifest: Manifest, shard: Shard, size: int) -> list[Damage]:
    found: list[Damage] = []
    starts = _trusted_offsets(folder, manifest, shard)
    with records.open_shard(folder / shard.name, manifest.compression) as stream:
        offset = 0
        for number in range(shard.num_records + 1):
            try:
                payload = records.read_record(stream, shard.name, offset)
            except DamagedShard as error:
                found.append(Damage(shard.name, error.problem, offset, number))
                # The index says where the next record is, so one fault does not hide others.
                resumable = manifest.compression == "none" and number + 1 < len(starts)
                if not resumable or starts[number + 1] >= size:
                    break
                offset = stream.seek(starts[number + 1])
                continue
            if (payload is None) != (number == shard.num_records):
                problem = f"the file should end after {shard.num_records:,} records"
                found.append(Damage(shard.name, problem, offset, number))
            if payload is None:
                break
            offset += len(payload) + records.FRAME_BYTES
    return found


def _has_index(folder: Location, manifest: Manifest, shard: Shard) -> bool:
    name = layout.offsets_name(shard.name)
    return bool((folder / name).stat()) and file_sha256(folder / name) == manifest.files.get(name)


def _trusted_offsets(folder: Location, manifest: Manifest, shard: Shard) -> list[int]:
    if not _has_index(folder, manifest, shard):
        return []
    starts: list[int] = index.read_offsets(folder, shard.name)[:, 0].tolist()
    return starts
