"""Knows the columns that describe objects by their names, and makes objects of their values.

They are those of a table with a row for each box, or the lists `objects.bbox`, `objects.label` and
so on that JSON, Parquet and a user's function give.
"""

import contextlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from schemas.pixels import png_of

from ..core.batch import Batch
from ..core.errors import Reject
from ..core.findings import FindingType
from . import annotations
from .annotations import ONE_CLASS, Claim, Object, Unreadable
from .arrays import ARRAY, to_array
from .lists import read_texts

IMAGE_COLUMN = FindingType(
    "rows_are_boxes",
    "note",
    "Each row is a box, of {source}, in the image that {text} names. For a record of each row, "
    "give --layout flat.",
)
CLASS_COLUMN = FindingType(
    "class_column", "note", "The classes are in {text}. To name another column, give --target."
)
NO_CLASS_COLUMN = FindingType(
    "no_class_column",
    "note",
    'No column of {source} is named like a class, so all objects are of the class "object". To '
    "name one, give --target; or in a list of objects, call it label.",
)
BOXES_LEFT_OUT = FindingType(
    "box_values_left_out", "note", "Left out, since objects have no key for them: {detail}."
)

_BOXES = ("bbox", "bboxes", "box", "boxes", "bndbox", "boundingbox")
_CORNERS = (
    *("xmin ymin xmax ymax", "xmins ymins xmaxs ymaxs", "x1 y1 x2 y2", "x0 y0 x1 y1"),
    *("xtl ytl xbr ybr", "left top right bottom", "minx miny maxx maxy"),
)
# The names of a point, which a width and a height follow.
_POINTS: dict[str, Claim] = {
    **dict.fromkeys(("xmin ymin", "left top", "x1 y1"), "top_left"),
    **dict.fromkeys(("cx cy", "xc yc", "xcenter ycenter", "centerx centery"), "centres"),
    "x y": "sizes",
}
_EDGES: dict[str, Claim] = {
    **dict.fromkeys(_CORNERS, "corners"),
    **{f"{at} {size}": claim for size in ("w h", "width height") for at, claim in _POINTS.items()},
}
# The names that each part may have, the likeliest first.
_PARTS = {
    "name": "classname labelname categoryname class label category name classes labels categories "
    "names classid labelid categoryid cls",
    "area": "area areas",
    "is_crowd": "iscrowd crowd isgroupof",
    "difficult": "difficult",
    "segmentation": "segmentation segmentations polygon polygons",
    "mask": "mask masks",
    "keypoints": "keypoints",
}
IMAGE_PARTS = {
    "image": "filename imagepath imgpath filepath imagename imgname imagefile image img file path "
    "imageid imgid frame fname",
    "width": "imagewidth imgwidth imgw width",
    "height": "imageheight imgheight imgh height",
}
_CLASS_WORDS = re.compile("class|label|categor|type$|species")
_OF_A_BOX = re.compile("^(bndbox|bbox|box)(?=[a-z])")


@dataclass(frozen=True)
class BoxColumns:
    """The key of the column for each part of an object."""

    box: tuple[str, ...]  # one column of four numbers, or four columns; none if masks give it
    claim: Claim
    parts: dict[str, str]

    @classmethod
    def among(cls, names: Mapping[str, str]) -> "BoxColumns | None":
        """`names` are by key."""
        plain = plain_names(names)
        parts = find_parts(plain, _PARTS)
        box: tuple[str, ...] = tuple(plain[name] for name in _BOXES if name in plain)[:1]
        claim: Claim = "open" if box else "corners"
        bare = plain | {
            _OF_A_BOX.sub("", name): key for name, key in plain.items() if _OF_A_BOX.match(name)
        }
        for edges, own in _EDGES.items():
            if bare.keys() >= set(edges.split()):
                box, claim = tuple(bare[edge] for edge in edges.split()), own
                break
        if not box and not parts.keys() & {"mask", "segmentation"}:
            return None
        others = [key for name, key in plain.items() if _CLASS_WORDS.search(name)]
        if "name" not in parts and len(others) == 1:
            parts["name"] = others[0]
        return cls(box, claim, parts)

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.box, *self.parts.values())

    def object_of(self, values: Mapping[str, Any]) -> Object:
        """`values` are one object's, by key."""
        found: Object = {}
        given = {part: values.get(key) for part, key in self.parts.items()}
        with annotations.reading_object(found):
            found["name"] = annotations.read_class(given["name"]) if "name" in given else ONE_CLASS
            box = [values.get(key) for key in self.box]
            if any(one is not None for one in box):
                found["box"] = annotations.read_box(box if len(box) > 1 else _listed(box[0]))
            found["area"] = annotations.stated_side(given.get("area"))
            for flag in "is_crowd", "difficult":
                found[flag] = annotations.is_true(given.get(flag))
            if (points := given.get("keypoints")) is not None:
                found["keypoints"] = annotations.read_keypoints(_listed(points))
            if (mask := given.get("mask")) is not None:
                found["mask_png"] = _mask_png(mask)
            elif (outline := given.get("segmentation")) is not None:
                found |= annotations.read_segmentation(_listed(outline))
            annotations.require_place(found)
        return found

    def objects_of(self, lists: Mapping[str, Any]) -> list[Object]:
        """`lists` are one record's, by key. A record with one object need not put it in lists."""
        given = {key: _listed(one, True) for key, one in lists.items() if one is not None}
        box = given.get(self.box[0]) if self.box else None
        if len(self.box) == 1 and isinstance(box, list | np.ndarray):
            box = box[0] if len(box) else None
        if box is not None and not isinstance(box, list | np.ndarray):
            return [self.object_of(given)]
        counts = {
            key: len(x) if isinstance(x, list | np.ndarray) else -1 for key, x in given.items()
        }
        if len(set(counts.values())) > 1 or -1 in counts.values():
            said = ", ".join(f"{key} has {max(0, count)}" for key, count in counts.items())
            raise Reject(
                "bad_annotation",
                f"its lists differ in length: {said}. Give each a value for every object.",
            )
        rows = zip(*given.values(), strict=True)
        return [self.object_of(dict(zip(given, row, strict=True))) for row in rows]


def plain_names(names: Mapping[str, str]) -> dict[str, str]:
    """Each key by its name's letters and digits, in lower case."""
    return {
        re.sub(r"[\W_]", "", name.casefold()): key for key, name in reversed(list(names.items()))
    }


def find_parts(plain: Mapping[str, str], parts: Mapping[str, str]) -> dict[str, str]:
    found = {part: [plain[n] for n in names.split() if n in plain] for part, names in parts.items()}
    return {part: keys[0] for part, keys in found.items() if keys}


def members_of(parent: str, keys: Iterable[str]) -> dict[str, str]:
    """The columns such as `objects.bbox`, each with the rest of its name."""
    start = f"{parent.casefold()}."
    return {key: key[len(start) :] for key in keys if key.casefold().startswith(start)}


def may_hold_objects(batch: Batch, parents: Iterable[str]) -> bool:
    if "objects" in batch.heading.roles.values():
        return True
    return any(members_of(parent, batch.columns) for parent in parents)


def values_of(column: pa.Array) -> list[Any]:
    """A column's values in Python, and its arrays in NumPy."""
    values: list[Any] = column.to_pylist()
    return [one and to_array(one) for one in values] if column.type == ARRAY else values


def numbers_in(cell: Any) -> int | None:
    """The length of a cell that is a flat list, or is missing; None for any other."""
    values = [] if cell is None else _listed(cell)
    is_flat = isinstance(values, list) and not any(isinstance(x, list | dict) for x in values)
    return len(values) if is_flat else None


def _listed(value: Any, keeps_arrays: bool = False) -> Any:
    """A cell such as `[1, 2]`, `(1, 2)` or `1 2` as a list. Any other value stays as it is."""
    if isinstance(value, np.ndarray):
        return value if keeps_arrays and value.ndim else value.tolist()
    if not isinstance(value, str):
        return value
    with contextlib.suppress(ValueError, RecursionError):
        if value.startswith(("[", "{")):
            return json.loads(value)
    if (texts := read_texts(value)) is not None:
        return texts
    return value if keeps_arrays else re.findall(r"[^\s,;\[\]()]+", value)


def _mask_png(mask: Any) -> bytes:
    if isinstance(mask, bytes):
        return mask
    try:
        pixels = np.asarray(mask, np.float32)
    except (TypeError, ValueError):
        pixels = np.zeros(0, np.float32)
    pixels = pixels[..., 0] if pixels.ndim == 3 and pixels.shape[-1] == 1 else pixels
    if pixels.ndim != 2 or not pixels.size or len(np.unique(pixels[pixels != 0])) > 1:
        raise Unreadable("Its mask is not a height x width array of 0 and one other value")
    return png_of((pixels != 0).astype(np.uint8)[..., None])
