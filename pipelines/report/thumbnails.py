"""Small pictures of particular records, from their staged batches."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import cloudpickle

from schemas import documents
from schemas.drawing.pictures import UNDRAWABLE, address_of, annotated, fitted
from schemas.errors import DamagedFile
from schemas.kinds import Mask, Objects
from schemas.storage import Location, overlapped
from schemas.version import layout
from transforms.core.batch import Batch
from transforms.execution.local_pool import pool_of
from transforms.job.job import Job
from transforms.parsing.arrays import to_array
from transforms.plan import Plan
from transforms.stats.examples import RecordRef

_SIDE = 224  # pixels, which makes about 9 kB
_DRAWN_SIDE = 320  # of one that shows annotations

Wanted = tuple[str, RecordRef]  # a feature of a record
Overlays = list[tuple[Objects | Mask, Any]]


@dataclass(frozen=True)
class Thumbnail:
    address: str  # of the sort `data:`
    file: str  # as the record's cell names it, if one does


@dataclass(frozen=True)
class _Kept:
    pictures: dict[str, Thumbnail]


def thumbnails(wanted: Iterable[Wanted], plan: Plan, job: Job) -> dict[Wanted, Thumbnail]:
    """None for a record that lacks the image. A local build's workers, idle by now, draw them."""
    by_file: dict[Location, set[Wanted]] = defaultdict(set)
    for feature, ref in wanted:
        if ref.file:
            by_file[ref.file].add((feature, ref))
    if len(by_file) > 1 and (pool := pool_of(job.version)):
        shared = cloudpickle.dumps((plan, job))
        futures = [pool.submit(_from_file, *one, shared=shared) for one in by_file.items()]
        return dict(one for future in futures for one in future.result())
    is_remote = any(file.is_remote for file in by_file)
    made = overlapped(lambda file: _from_file(file, by_file[file], plan, job), by_file, is_remote)
    return dict(itertools.chain.from_iterable(made))


def _from_file(
    file: Location, wanted: set[Wanted], plan: Plan, job: Job
) -> list[tuple[Wanted, Thumbnail]]:
    def overlays(feature: str, ref: RecordRef) -> Overlays:
        kinds = plan.overlays if feature == plan.image else ()
        return [(kind, plan.value(batch, kind.name, ref.row)) for kind in kinds]

    job.begin_task()
    batch = Batch.read_unfilled(file)
    images = ((one, plan.value(batch, one[0], one[1].row)) for one in wanted)
    made = ((one, image and _picture(image, overlays(*one))) for one, image in images)
    return [(one, picture) for one, picture in made if picture]


def earlier_thumbnails(wanted: Iterable[Wanted], version: Location) -> dict[Wanted, Thumbnail]:
    """Those that the version's own report showed. Its records are not staged again."""
    try:
        kept = documents.load(_Kept, version / layout.PICTURES).pictures
    except DamagedFile:
        return {}
    return {one: kept[_key(one)] for one in wanted if _key(one) in kept}


def keep_thumbnails(pictures: Mapping[Wanted, Thumbnail], version: Location) -> None:
    kept = _Kept({_key(one): picture for one, picture in pictures.items()})
    (version / layout.PICTURES).write(documents.dump(kept))


def _key(one: Wanted) -> str:
    return json.dumps([one[0], one[1].source, one[1].line])


def _picture(value: dict[str, Any], overlays: Overlays) -> Thumbnail | None:
    masks = [own["data"] for kind, own in overlays if own and isinstance(kind, Mask)]
    objects = [
        one | {"id": kind.classes.index(one["name"]) + kind.first_id}
        for kind, own in overlays
        if own and isinstance(kind, Objects)
        for one in own["objects"]
    ]
    try:
        stored = to_array(value) if value["format"] == "raw" else value["data"]
        image = annotated(fitted(stored, _DRAWN_SIDE if overlays else _SIDE), objects, masks)
    except UNDRAWABLE:
        return None  # a picture that TensorFlow reads and Pillow does not is no reason to fail
    return Thumbnail(address_of(image), value.get("cell") or "")
