"""Chunks of a disk's images, which List cuts by their paths alone.

Asking for a file's size and stamp, and describing it, is most of the work of listing it. The worker
that surveys such a chunk does that, so that one process need not do it for millions.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from schemas.storage import Entry

from ..core.hashing import file_fingerprint
from ..core.packing import Packed
from ..job.job import Job
from ..sources import IMAGES, Chunk
from ..sources.source import GROUP_BITS, MAX_GROUP_FILES
from .input_files import InputFiles
from .inventory import Inventory
from .lay_out import LaidOut


@dataclass(frozen=True)
class ImagePaths:
    """The `part` of a chunk that has no files yet."""

    describer: InputFiles
    paths: Packed[str]  # with a NUL between them

    def entries(self) -> list[Entry]:
        return self.describer.input.entries_at(self.paths.unpack().split("\0"))

    def fingerprint(self, entries: list[Entry]) -> int:
        """Their share of the input's fingerprint, which List's account lacks."""
        shown = self.describer.input.shown
        return sum(file_fingerprint(shown(one), one.size, one.stamp) for one in entries)

    def chunks(self, entries: list[Entry], sequence: int, budget: int) -> Iterator[Chunk]:
        for files in IMAGES.groups(map(self.describer.of, entries), budget):
            yield Chunk(IMAGES, files, sequence, sum(file.size for file in files))
            sequence += len(files)


def paths_suffice(one: LaidOut, inventory: Inventory | None, job: Job) -> bool:
    """Whether these are images, and List has nothing to learn from each of them."""
    contents, given = one.contents, one.contents.input
    if one.source is not IMAGES or contents.metadata.files or job.settings.limit:
        return False
    if given.settings.path_pattern or "=" in given.root.name:
        return False
    count = 0
    for paths in contents.image_paths():
        first = given.shown(Entry(paths[0], 0, ""))
        if "=" in paths[0].rpartition("/")[0] or (inventory and inventory.must_see(first)):
            return False
        count += len(paths)
    return count == contents.counts[IMAGES]


def cut_paths(runs: Iterable[list[str]], describer: InputFiles) -> Iterator[Chunk]:
    paths, number = itertools.chain.from_iterable(runs), 0
    while group := list(itertools.islice(paths, MAX_GROUP_FILES)):
        part = ImagePaths(describer, Packed("\0".join(group)))
        yield Chunk(IMAGES, (), number << GROUP_BITS, len(group), part)
        number += 1
