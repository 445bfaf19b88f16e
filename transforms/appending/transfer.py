"""Gives the new version the earlier one's shards and hashes, and the summaries that it keeps."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from schemas import documents
from schemas.storage import Location, overlapped
from schemas.version import layout
from schemas.version.integrity import file_sha256
from schemas.version.manifest import Manifest, Shard

from ..job.job import Job
from ..settings import Settings
from ..shards.write import Written

_AT_ONCE = 64  # shards or other files, by one worker


@dataclass(frozen=True)
class Transfer:
    files: tuple[tuple[Location, str, str], ...]  # each one's place, new name, and any SHA-256
    split: str = ""
    shard: Shard | None = None


def earlier_shards(job: Job) -> dict[str, tuple[Shard, ...]]:
    if job.appended_to is None:
        return {}
    manifest = documents.load(Manifest, job.appended_to.folder / layout.MANIFEST)
    return {name: split.shards for name, split in manifest.splits.items()}


def plan_transfers(
    written: Sequence[Written], job: Job
) -> Iterator[tuple[Transfer | Written, ...]]:
    new_shards = Counter(one.split for one in written)  # a shard's name says how many there are
    staged = job.staging / layout.KEPT
    own = (one.path for one in staged.walk() if not one.path.startswith("."))
    every: Iterator[Transfer | Written] = itertools.chain(
        written,
        (Transfer(((staged / name, f"{layout.KEPT}/{name}", ""),)) for name in own),
        _earlier(job.appended_to.folder, new_shards, job.settings) if job.appended_to else (),
    )
    while some := tuple(itertools.islice(every, _AT_ONCE)):
        yield some


def transfer(transfers: tuple[Transfer | Written, ...], job: Job) -> Iterator[Written]:
    def copy(one: Transfer | Written) -> Written:
        if isinstance(one, Written):
            return one
        for source, name, _ in one.files:
            source.copy_to(job.draft / name)
        others = one.files[1:] if one.shard else one.files
        return Written(one.split, one.shard, {n: sha or file_sha256(f) for f, n, sha in others})

    return overlapped(copy, transfers, job.draft.is_remote)


def _earlier(
    folder: Location, new_shards: Mapping[str, int], settings: Settings
) -> Iterator[Transfer]:
    manifest = documents.load(Manifest, folder / layout.MANIFEST)
    for name, sha256 in manifest.files.items():
        if name.startswith(layout.HASHES):
            yield Transfer(((folder / name, name, sha256),))
    for split, own in manifest.splits.items():
        count = len(own.shards) + new_shards.get(split, 0)
        for index, shard in enumerate(own.shards):
            name = settings.shard_name(split, index, count)
            files = [(folder / shard.name, name, shard.sha256)]
            for naming in layout.offsets_name, layout.origins_name:
                old = naming(shard.name)
                files.append((folder / old, naming(name), manifest.files[old]))
            yield Transfer(tuple(files), split, replace(shard, name=name))
