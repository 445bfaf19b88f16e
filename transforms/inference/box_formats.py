"""Works out what a box's four numbers are, from the first boxes and the sizes of their images."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted

from ..core.arrow import Array, list_lengths, to_numpy, valid
from ..core.batch import Batch
from ..core.errors import InvalidInput
from ..core.findings import Finding, FindingType, percent
from ..features.encoder import Intake
from ..features.image import image_headers
from ..features.objects import ObjectsEncoder
from ..job.job import Job
from ..media import boxes
from ..parsing.annotations import ORDERS

BOX_FORMAT = FindingType("box_format", "note")

_SAMPLE = 500  # images with objects
_FRACTION = 1.5  # a fraction may pass the edge a little
_LEAST_FIT, _LEAST_LEAD = 0.9, 0.1  # shares of the boxes, for the best order and over the next
_NAMED = ("corners", "top_left", "centres")


@dataclass(frozen=True)
class _Sample:
    numbers: Array
    sizes: Array  # the width and height of each one's image, if the order is open
    areas: Array
    place: str

    @classmethod
    def join(cls, some: list["_Sample"]) -> "_Sample":
        parts = zip(*((one.numbers, one.sizes, one.areas) for one in some), strict=True)
        numbers, sizes, areas = map(np.concatenate, parts)
        return cls(numbers, sizes, areas, some[0].place)


def box_formats(
    encoder: ObjectsEncoder, batches: Iterable[Batch], claims: set[str], image: str, job: Job
) -> tuple[dict[str, str], list[Finding]]:
    """The format for each claim. `image` is the key of the images' column."""
    given, formats, findings = job.settings.box_format, {}, []
    for claim in claims if given else ():
        assert given is not None
        # A function gets named corners, and the flag is for whichever side leaves it open.
        if len(ORDERS[claim]) > 1 or not (job.loaded.code or claim in _NAMED):
            formats[claim] = given
        elif not job.loaded.code and given.removeprefix("rel_") not in ORDERS[claim]:
            raise InvalidInput(
                f"--box_format: the input names each number of a box, and so is {ORDERS[claim][0]}."
                "\nLeave out the flag."
            )
        elif not job.loaded.code:
            formats[claim] = given
    if "yolo" in claims:
        formats.setdefault("yolo", "rel_center_xywh")
    samples = _samples(encoder, batches, claims - formats.keys(), image, job)
    for claim, sample in sorted(samples.items()):
        is_relative = (np.abs(sample.numbers).max(axis=1) <= _FRACTION).mean() > 0.5
        order = (
            _order(sample, ORDERS[claim], is_relative) if ORDERS[claim][1:] else ORDERS[claim][0]
        )
        formats[claim] = f"rel_{order}" if is_relative else order
        if is_relative or len(ORDERS[claim]) > 1:
            message = (
                f"The boxes are read as {formats[claim]}, since only that fits their images, from "
                f"{sample.place} on. If it is wrong, give --box_format."
            )
            findings.append(BOX_FORMAT(encoder.name, message))
    return {claim: formats.get(claim, ORDERS[claim][0]) for claim in sorted(claims)}, findings


def _order(sample: _Sample, orders: tuple[str, ...], is_relative: bool) -> str:
    fits = {}
    for order in orders:
        found = boxes.corners(sample.numbers.clip(-1e12, 1e12), order)
        found = found * np.tile(sample.sizes, 2) if is_relative else found
        sides = boxes.sides(found)
        is_too_small = (sides + 1).prod(axis=1) * 1.02 < sample.areas
        fits[order] = np.mean(
            (sides > 0).all(1) & boxes.are_inside(found, sample.sizes) & ~is_too_small
        )
    best = max(fits.values())
    likely = [order for order in orders if fits[order] > best - _LEAST_LEAD]
    if len(likely) == 1 and best >= _LEAST_FIT:
        return likely[0]
    prefix, box = "rel_" if is_relative else "", ", ".join(f"{n:g}" for n in sample.numbers[0])
    shares = ", ".join(f"{prefix}{order} fits {percent(share)}" for order, share in fits.items())
    raise InvalidInput(
        f"{sample.place}: the input does not show how to read a box such as {quoted(box)}. Of the "
        f"first boxes, {shares}.\nGive "
        f"{' or '.join(f'--box_format {prefix}{order}' for order in likely)}. COCO's boxes are "
        "xywh: the left, the top, the width and the height."
    )


def _samples(
    encoder: ObjectsEncoder, batches: Iterable[Batch], claims: set[str], image: str, job: Job
) -> dict[str, _Sample]:
    """The boxes of the first records, in the input's order, for each claim that has any."""
    parts: dict[str, list[_Sample]] = defaultdict(list)
    left = dict.fromkeys(claims, _SAMPLE)
    for batch in _in_steps(batches) if claims else ():
        annotations = encoder.annotations(intake := Intake(batch, job.folder, batch.rejects()))
        lists = pc.struct_field(annotations, "objects")
        objects, rows = lists.flatten(), np.repeat(np.arange(len(batch)), list_lengths(lists))
        has_box = valid(objects.field("box")) & ~np.isin(rows, list(intake.rejects))
        for claim in (claim for claim in claims if left[claim]):
            is_own = (
                has_box
                & to_numpy(pc.equal(annotations.field("claim"), claim).fill_null(False))[rows]
            )
            taken = np.unique(rows[is_own])[: left[claim]]
            left[claim] -= len(taken)
            is_own &= np.isin(rows, taken)
            sizes = np.ones((len(batch), 2))
            if len(ORDERS[claim]) > 1 and len(taken):
                sizes[taken] = _sizes(batch, taken, annotations, image, job)
            if (is_own := is_own & (sizes[rows, 0] > 0)).any():
                own = objects.filter(is_own)
                numbers = to_numpy(own.field("box").flatten()).reshape(-1, 4)
                areas, first = to_numpy(own.field("area").fill_null(0)), int(rows[is_own][0])
                place = annotations.field("source")[first].as_py() or batch.seen(first).place
                parts[claim].append(_Sample(numbers, sizes[rows[is_own]], areas, place))
        if not any(left.values()):
            break
    return {claim: _Sample.join(some) for claim, some in parts.items()}


def _in_steps(batches: Iterable[Batch]) -> Iterator[Batch]:
    return (one.slice(at, at + _SAMPLE) for one in batches for at in range(0, len(one), _SAMPLE))


def _sizes(batch: Batch, rows: Array, annotations: pa.Array, image: str, job: Job) -> Array:
    """Those that are stated, or else the images' own; 0 for an image that cannot be read."""
    intake = Intake(batch.filter(np.isin(np.arange(len(batch)), rows)), job.folder)
    sizes = np.zeros((len(rows), 2))
    for size, row, header in zip(
        sizes, rows, image_headers(intake, image).to_pylist(), strict=True
    ):
        stated = [annotations.field(side)[row].as_py() for side in ("width", "height")]
        if header:
            is_raw = job.settings.coordinates == "raw" and header["orientation"] > 4
            size[:] = header["given"] if is_raw else header["given"][::-1]
            is_stated = all(stated) and stated[::-1] != size.tolist()
            size[:] = stated if is_stated and job.settings.size_from != "image" else size
    return sizes
