"""Turns a PCollection of the user's dicts into chunks, in place of the List stage."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam

from schemas.storage import Location

from ..core.errors import InvalidInput
from ..job.job import Job
from ..sources import Chunk, InputFile, spool
from ..sources.source import GROUP_BITS
from ..sources.spool import SUFFIX, Spooled
from ..stats.account import Account
from .graph import Flow, Items

# Each bundle's records are held as Python objects, so a batch of images must be far smaller.
_BUNDLE_BYTES, _BUNDLE_RECORDS = 32 << 20, 20_000


def spool_stage(flow: Flow, records: Items) -> tuple[Items, Items]:
    """From dicts to chunks, and an account that stands for that of listed files."""
    bundles = records | beam.BatchElements(
        _BUNDLE_BYTES, _BUNDLE_BYTES, element_size_fn=_weight, record_metrics=False
    )
    listed = flow.work(flow.start(records.pipeline), _chunks, flow.all(flow.each(bundles, _save)))
    return listed.items, listed.summary


def _weight(record: Any) -> int:
    values = record.values() if isinstance(record, dict) else ()
    sizes = (
        len(v) if isinstance(v, str | bytes) else getattr(v, "nbytes", None) or _pixels(v)
        for v in values
    )
    return max(sum(sizes), _BUNDLE_BYTES // _BUNDLE_RECORDS)


def _pixels(value: Any) -> int:
    return int(getattr(value, "width", 0) * getattr(value, "height", 0) * 4) + 8


def _save(records: list[Any], job: Job) -> Iterator[tuple[Location, int]]:
    """Stages a bundle under a random name, since a second try may have other records."""
    for batch in spool.from_dicts(records, job.settings, by_content=True):
        file = job.staging / "spooled" / f"{secrets.token_hex(16)}{SUFFIX}"
        names = dict(sorted(batch.heading.names.items()))
        replace(batch, heading=replace(batch.heading, names=names)).write(file)
        yield file, batch.nbytes


def _chunks(_: bytes, files: Iterable[tuple[Location, int]], job: Job) -> Iterator[Chunk | Account]:
    split, number = None if job.settings.divides else "train", -1
    for number, (file, size) in enumerate(sorted(files, key=lambda one: one[0].path)):
        own = InputFile(file, file.name, spool.SOURCE, size, split=split)
        yield Chunk(Spooled(), (own,), number << GROUP_BITS, size)
    if number < 0:
        raise InvalidInput("The PCollection has no records.")
    # No later build can tell whether the records are the same, so none says "unchanged".
    yield Account(fingerprint=secrets.randbits(128), splits=job.settings.expected_splits)
