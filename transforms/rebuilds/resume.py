"""Lets a build take over the chunks that one before it surveyed and then did not finish.

A receipt says what a chunk's survey gave. It is named after all that the survey depends on.
"""

import dataclasses
import enum
import io
import pickle
from collections.abc import Sequence
from typing import Any

import xxhash

from schemas.storage import DiskLocation, Location

from ..core.provenance import encoder_digest
from ..job.job import Job
from ..sources import Chunk

KEPT = ("receipts", "surveyed")  # the parts of its staging that a failed build leaves


class _OnlyOurValues(pickle.Unpickler):
    """A receipt lies in the output, so it may make our own plain values and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("transforms.") and "." not in name:
            found = super().find_class(module, name)
            if isinstance(found, enum.EnumType) or dataclasses.is_dataclass(found):
                return found
        raise pickle.UnpicklingError(f"{module}.{name}")


def save(chunk: Chunk, files: Sequence[Location], results: Any, job: Job) -> None:
    """`files` are those that the survey staged. `results` hold no location."""
    checksums = {file.name: _checksum(file) for file in files}
    body = pickle.dumps((checksums, results))
    (job.staging / "receipts" / _name(chunk, job)).write(
        xxhash.xxh3_128_digest(body) + body, durable=False
    )


def take_over(chunk: Chunk, job: Job) -> Any:
    """The results of an earlier survey, whose files are now in our staging too; or None."""
    for staging in job.unfinished:
        try:
            receipt = (staging / "receipts" / _name(chunk, job)).read()
            if xxhash.xxh3_128_digest(receipt[16:]) != receipt[:16]:
                continue
            checksums, results = _OnlyOurValues(io.BytesIO(receipt[16:])).load()
            for name, checksum in checksums.items():
                file = job.staged("surveyed", int(name, 16))
                _copy(staging / "surveyed" / file.name, file)
                if _checksum(file) != checksum:  # staging is not synced, so power cuts tear it
                    break
            else:
                return results
        except (FileNotFoundError, pickle.UnpicklingError):
            continue
    return None


def _name(chunk: Chunk, job: Job) -> str:
    settings = job.settings
    facts = [*chunk.files], chunk.sequence, chunk.cost, settings.chunk_bytes, settings.recipe()
    # A local survey stages only the places of large arrays, which a cluster's steps cannot follow.
    return xxhash.xxh3_128_hexdigest(ascii((facts, job.on_cluster, encoder_digest())).encode())


def _checksum(file: Location) -> int:
    return xxhash.xxh3_64_intdigest(file.read())


def _copy(source: Location, target: Location) -> None:
    if isinstance(source, DiskLocation):
        source.link_file(target)
    else:
        target.write(source.read())
