"""Reads one of YOLO's label files, whose lines are boxes or polygons, perhaps with keypoints."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.errors import InvalidInput, Reject
from ..core.findings import FindingType
from ..core.limits import MAX_KEYPOINTS
from ..core.summary import Notes, Seen
from ..parsing import annotations
from ..parsing.annotations import Object, Unreadable

POLYGONS_LIKE_KEYPOINTS = FindingType(
    "polygons_like_keypoints",
    "warning",
    "The lines of files such as {source} are read as polygons, but look like boxes with keypoints. "
    "If they are, give {detail}.",
)

_SHAPES = "a box or a polygon, and no YAML file has a kpt_shape"
_LINE = re.compile(rb"\W*[0-9]+(\.0*)?([ \t,]+-?[0-9.][-+0-9.eE]*){4}")


def looks_like_yolo(head: bytes) -> bool:
    return bool(_LINE.match(head.replace(b"\0", b"")))


@dataclass(frozen=True)
class YoloReader:
    names: dict[int, str]  # empty if the dataset lists none
    points: int = 0  # after each box
    numbers_of_point: int = 3

    @classmethod
    def of(cls, names: dict[int, str], config: Mapping[str, Any], source: str) -> "YoloReader":
        if (shape := config.get("kpt_shape")) is None:
            return cls(names)
        is_pair = isinstance(shape, list) and len(shape) == 2 and isinstance(shape[0], str)
        points = int(shape[0]) if is_pair and re.fullmatch("[0-9]{1,4}", shape[0]) else 0
        if 0 < points <= MAX_KEYPOINTS and shape[1] in ("2", "3"):
            return cls(names, points, int(shape[1]))
        raise InvalidInput(
            f"{source}: kpt_shape is not up to {MAX_KEYPOINTS:,} points, and 2 or 3 numbers for "
            "each.\nWrite it like [17, 3]."
        )

    def __call__(self, data: bytes | str) -> dict[str, Any]:
        """An ANNOTATION, but for its source."""
        try:
            text = data if isinstance(data, str) else data.decode("utf-8-sig")
        except UnicodeError:
            raise Reject("bad_annotation", "it is not UTF-8. Give --encoding.") from None
        lines = enumerate(re.split(r"\r*\n|\r", text), 1)
        objects = [self._object(line, number) for number, line in lines if line.strip()]
        return {"claim": "yolo", "objects": objects}

    def _object(self, line: str, number: int) -> Object:
        found: Object = {"line": number}
        # With spaces between the numbers, a comma is the decimal mark.
        first, *rest = re.split(
            r"\s*,\s+|\s+" if " " in line.strip() or "\t" in line else ",", line.strip()
        )
        with annotations.reading_object(found):
            found["name"] = annotations.plain_name(class_id := annotations.number(first, "class"))
            values = [annotations.number(one.replace(",", "."), "coordinate") for one in rest]
            if not class_id.is_integer() or class_id < 0:
                raise Unreadable("Its class is not a whole number")
            found |= self._shape(values)
            if self.names and int(class_id) not in self.names:
                message = f"The list of classes has no id {found['name']}. Correct it, or add it."
                found.update(reason="unknown_class", message=message)
            found["name"] = self.names.get(int(class_id), found["name"])
        return found

    def _shape(self, values: list[float]) -> Object:
        if self.points and len(values) == 4 + self.points * self.numbers_of_point:
            points = values[4:]
            if self.numbers_of_point == 2:
                pairs = zip(points[::2], points[1::2], strict=True)
                points = [n for x, y in pairs for n in (x, y, 0 if x <= 0 and y <= 0 else 2)]
            return {"box": values[:4], "keypoints": annotations.read_keypoints(points)}
        if len(values) in (4, 5):  # the fifth is a model's confidence
            return {"box": values[:4]}
        if self.points or len(values) < 4 or len(values) % 2:
            what = "a box with the keypoints of kpt_shape" if self.points else _SHAPES
            raise Unreadable(f"Its {len(values)} numbers are not {what}")
        return {"polygons": [values]}


def check_for_keypoints(objects: Iterable[Object], source: str, notes: Notes) -> None:
    """With no `kpt_shape`, a box and its keypoints would pass for a polygon."""
    lines = [one["polygons"][0] for one in objects if "polygons" in one]
    if len({len(line) for line in lines}) != 1:
        return
    centres, sides, rest = np.split(np.array(lines), [2, 4], axis=1)
    remedy = "the folder that holds their data.yaml, or write one with kpt_shape: [{}, {}]"
    if rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all() and rest.max() > 1:
        raise InvalidInput(
            f"Files such as {source} have keypoints, and no YAML file says how many.\n"
            f"Give {remedy.format(rest.shape[1] // 3, 3)}."
        )
    points = rest.reshape(len(lines), -1, 2)
    is_inside = (np.abs(points - centres[:, None]) <= sides[:, None] * 0.55) | (points == 0)
    is_box = np.abs(centres - 0.5) + sides / 2 <= 0.51
    # Four corners are a rotated box, and many tools end a polygon with its first point.
    is_outline = points.shape[1] == 2 or (points[:, -1] == centres).all()
    if is_inside.all() and is_box.all() and not is_outline:
        detail = remedy.format(points.shape[1], 2)
        notes[POLYGONS_LIKE_KEYPOINTS, None] = Seen(1, 0, source, None, detail)
