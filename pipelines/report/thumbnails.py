"""Small pictures of particular records, from their staged batches."""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from schemas import documents
from schemas.errors import DamagedFile
from schemas.kinds import Mask, Objects
from schemas.pixels import as_image, decode_stored
from schemas.storage import Location, overlapped
from schemas.version import layout
from transforms.core.batch import Batch
from transforms.parsing.arrays import to_array
from transforms.plan import Plan
from transforms.stats.examples import RecordRef

from .overlays import with_overlay

_SIDE = 128  # pixels, which makes about 4 kB
_DRAWN_SIDE = 256  # of one that shows annotations

Wanted = tuple[str, RecordRef]  # a feature of a record
Overlays = list[tuple[Objects | Mask, Any]]


@dataclass(frozen=True)
class _Kept:
    pictures: dict[str, str]


def thumbnails(wanted: Iterable[Wanted], plan: Plan) -> dict[Wanted, str]:
    """A `data:` address for each; none for a record that lacks the image."""
    by_file: dict[Location, set[Wanted]] = defaultdict(set)
    for feature, ref in wanted:
        if ref.file:
            by_file[ref.file].add((feature, ref))

    def from_file(file: Location) -> dict[Wanted, str]:
        batch = Batch.read_unfilled(file)
        images = ((one, plan.value(batch, one[0], one[1].row)) for one in by_file[file])
        return {one: _address(image, overlays(batch, *one)) for one, image in images if image}

    def overlays(batch: Batch, feature: str, ref: RecordRef) -> Overlays:
        kinds = plan.overlays if feature == plan.image else ()
        return [(kind, plan.value(batch, kind.name, ref.row)) for kind in kinds]

    made = overlapped(from_file, by_file, any(file.is_remote for file in by_file))
    return {one: address for some in made for one, address in some.items()}


def earlier_thumbnails(wanted: Iterable[Wanted], version: Location) -> dict[Wanted, str]:
    """Those that the version's own report showed. Its records are not staged again."""
    try:
        kept = documents.load(_Kept, version / layout.PICTURES).pictures
    except DamagedFile:
        return {}
    return {one: kept[_key(one)] for one in wanted if _key(one) in kept}


def keep_thumbnails(pictures: Mapping[Wanted, str], version: Location) -> None:
    kept = _Kept({_key(one): address for one, address in pictures.items()})
    (version / layout.PICTURES).write(documents.dump(kept))


def _key(one: Wanted) -> str:
    return json.dumps([one[0], one[1].source, one[1].line])


def _address(value: dict[str, Any], overlays: Overlays) -> str:
    try:
        image = _decoded(value)
        image.thumbnail((_DRAWN_SIDE,) * 2 if overlays else (_SIDE,) * 2)
    except (OSError, ValueError, Image.DecompressionBombError):
        return ""  # a picture that TensorFlow reads and Pillow does not is no reason to fail
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "silver"), image)
    image, file = image.convert("RGB"), io.BytesIO()
    for kind, own in overlays:
        image = with_overlay(image, kind, own) if own else image
    image.save(file, "JPEG", quality=75, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _decoded(value: dict[str, Any]) -> Image.Image:
    if value["format"] == "jpeg":  # so that it is decoded at a small scale
        return Image.open(io.BytesIO(value["data"]), formats=["JPEG"])
    raw = value["format"] == "raw"
    pixels = to_array(value) if raw else decode_stored(value["data"], value["shape"][-1])
    if pixels.dtype != np.uint8:  # such images seldom fill their range
        pixels = (pixels * np.float32(255 / max(1, pixels.max()))).astype(np.uint8)
    return as_image(pixels)
