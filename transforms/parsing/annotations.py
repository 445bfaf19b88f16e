"""An image's objects as every annotation format gives them: read, but not yet checked."""

import contextlib
import json
import math
import re
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from schemas.errors import quoted

from ..core.limits import MAX_KEYPOINTS

# Why an object is left out. Each has a row in the manual.
DropReason = Literal[
    "unreadable", "unknown_class", "no_area", "swapped_corners", "far_outside", "bad_mask",
    "cropped_out", "record_rejected", "record_dropped",
]  # fmt: skip

# What the input says of a box's four numbers, and the orders that this leaves open.
Claim = Literal["corners", "top_left", "coco", "yolo", "centres", "sizes", "open"]
ORDERS: dict[str, tuple[str, ...]] = {
    "corners": ("xyxy",),
    "top_left": ("xywh",),
    "coco": ("xywh",),
    "yolo": ("center_xywh",),
    "centres": ("center_xywh",),
    "sizes": ("xywh", "center_xywh"),
    "open": ("xyxy", "xywh", "center_xywh", "yxyx"),
}

_NUMBERS = pa.list_(pa.float64())
OBJECT = pa.struct(
    {
        "name": pa.string(),
        "box": _NUMBERS,  # null if it follows from the outline
        "rotation": pa.float64(),  # of the box about its centre, in degrees, as CVAT gives it
        "area": pa.float64(),
        "is_crowd": pa.bool_(),
        "difficult": pa.bool_(),
        "keypoints": _NUMBERS,  # x, y and visibility of each
        # Its outline is at most one of these four.
        "polygons": pa.list_(_NUMBERS),
        "rle": pa.large_string(),  # as JSON
        "mask_file": pa.string(),
        "mask_png": pa.large_binary(),
        "line": pa.int64(),
        "id": pa.string(),
        "reason": pa.string(),  # and the message, if the reader has dropped it
        "message": pa.string(),
    }
)
ANNOTATION = pa.struct(
    {
        "source": pa.string(),  # its file; null for the record's own
        "claim": pa.string(),
        "width": pa.float64(),  # of the image, as stated
        "height": pa.float64(),
        "objects": pa.large_list(OBJECT),
    }
)

Object = dict[str, Any]  # some fields of OBJECT
ONE_CLASS = "object"  # where the input names none
_WHOLE = re.compile(r"-?[0-9]+\.0+")  # as pandas writes integers beside a missing one
_TRUE = frozenset({"1", "1.0", "true", "yes"})


class Unreadable(ValueError):
    """Some value of one object makes no sense. The message says which."""


class reading_object:
    """Marks the object as dropped if its values cannot be read.

    A class, since `contextmanager` would make a generator for every object, which is slower.
    """

    def __init__(self, found: Object) -> None:
        self._found = found

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if isinstance(error, Unreadable):
            self._found.update(reason="unreadable", message=f"{error}. Correct it.")
        return isinstance(error, Unreadable)


def number(value: Any, what: str) -> float:
    try:
        result = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not math.isfinite(result):
        shown = "missing" if value in (None, "") else f"{quoted(str(value), 40)}, not a number"
        raise Unreadable(f"Its {what} is {shown}")
    return result


def numbers(values: Any, what: str) -> list[float]:
    """The numbers of a list, or of a list of lists, in order."""
    if not isinstance(values, list):
        raise Unreadable(f"Its {what} is {quoted(str(values), 40)}, not a list of numbers")
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(math.fsum(values)):  # as nearly always
            return list(map(float, values))
    flat = (one for item in values for one in (item if isinstance(item, list) else [item]))
    return [number(one, what) for one in flat]


def stated_side(value: Any) -> float | None:
    """An image's width or height as an annotation gives it. Some tools write 0 or nothing."""
    try:
        return side if value is not None and (side := number(value, "size")) > 0 else None
    except Unreadable:
        return None


def is_true(value: Any) -> bool:
    return value is not None and str(value).strip().lower() in _TRUE


def plain_name(value: Any) -> str:
    """A class or an id as text, in which 3, 3.0 and "3" are the same."""
    if type(value) is int:  # nearly every id
        return str(value)
    value = int(value) if isinstance(value, float | np.floating) and value.is_integer() else value
    return str(value).strip().encode(errors="backslashreplace").decode()


def read_class(value: Any) -> str:
    if value is None or isinstance(value, list | dict) or not (name := plain_name(value)):
        raise Unreadable("It has no class")
    return name.partition(".")[0] if "." in name and _WHOLE.fullmatch(name) else name


def read_box(values: Any) -> list[float]:
    if len(box := numbers(values, "box")) != 4:
        raise Unreadable(f"Its box has {len(box)} numbers, not 4")
    return box


def read_keypoints(values: Any) -> list[float]:
    """From triples, or from a list of pairs, which are all visible."""
    if isinstance(values, list) and all(isinstance(p, list) and len(p) == 2 for p in values):
        values = [[*pair, 2] for pair in values]
    flat = numbers(values, "list of keypoints")
    if len(flat) % 3 or len(flat) > 3 * MAX_KEYPOINTS or not set(flat[2::3]) <= {0, 1, 2}:
        raise Unreadable(
            f"Its keypoints are not up to {MAX_KEYPOINTS:,} triples of x, y and 0, 1 or 2"
        )
    return flat


def read_segmentation(value: Any) -> Object:
    """COCO's polygons or RLE, told apart by their shape. A polygon needs three points."""
    if isinstance(value, dict):
        return {"rle": json.dumps(value)}
    if not isinstance(value, list):
        raise Unreadable("Its segmentation is neither polygons nor RLE")
    given: Iterable[Any] = value if all(isinstance(one, list) for one in value) else [value]
    polygons = [numbers(one, "polygon") for one in given]
    if any(len(one) % 2 for one in polygons):
        raise Unreadable("Its polygon has an x with no y")
    whole = [one for one in polygons if len(one) >= 6]
    return {"polygons": whole} if whole else {}


def has_outline(found: Object) -> bool:
    return any(found.get(part) for part in ("polygons", "rle", "mask_file", "mask_png"))


def require_place(found: Object) -> None:
    if "box" not in found and not has_outline(found):
        raise Unreadable("It has no box")
