"""Puts the stored lists of an image's objects together, for NumPy and TensorFlow alike."""

from dataclasses import dataclass
from typing import Any

from ..errors import DatasetError, listed

BOX_ORDERS = ("yxyx", "xyxy", "xywh", "center_xywh")
BOX_FORMATS = (*BOX_ORDERS, *(f"rel_{order}" for order in BOX_ORDERS))
SIZE_KEYS = {"height": "image/height", "width": "image/width"}


@dataclass(frozen=True)
class ObjectsView:
    """What a caller asked to see of the objects."""

    name: str
    stored: dict[str, tuple[str, str]]  # the key and the wire type of each part that is needed
    box_format: str
    keypoints: int  # of each object, or 0 if they were not asked for
    size: tuple[int, int] | None  # that the image is resized to
    first_id: int | None  # under `supervised`, the id that becomes the label 0

    @property
    def masks(self) -> bool:
        return "mask" in self.stored

    def assemble(self, parts: dict[str, Any], height: Any, width: Any, arrays: Any) -> Any:
        """One image's objects. The sides are float32, and `arrays` is NumPy or TensorFlow."""
        across, down = self.size[::-1] if self.size else (width, height)
        area = parts["area"] * (across * down / (width * height)) if self.size else parts["area"]
        across, down = (1.0, 1.0) if self.box_format.startswith("rel_") else (across, down)
        left, right = parts["xmin"] * across, parts["xmax"] * across
        top, bottom = parts["ymin"] * down, parts["ymax"] * down
        order = self.box_format.removeprefix("rel_")
        if order == "yxyx":
            columns = [top, left, bottom, right]
        elif order == "xyxy":
            columns = [left, top, right, bottom]
        elif order == "xywh":
            columns = [left, top, right - left, bottom - top]
        else:
            columns = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
        found = {"boxes": arrays.stack(columns, -1), "labels": parts["label"]}
        if self.masks:
            found["masks"] = parts["mask"]
        if self.keypoints:
            points = arrays.stack([parts["x"] * across, parts["y"] * down, parts["visibility"]], -1)
            found["keypoints"] = arrays.reshape(points, [-1, self.keypoints, 3])
        is_crowd = parts["is_crowd"] > 0
        if self.first_id is None:
            return found | {"area": area, "is_crowd": is_crowd, "difficult": parts["difficult"] > 0}
        found["labels"] = parts["label"] - self.first_id
        return {name: values[~is_crowd] for name, values in found.items()}


def objects_view(
    spec: dict[str, Any] | None,
    box_format: str | None,
    masks: bool,
    keypoints: bool,
    size: tuple[int, int] | None,
    supervised: bool,
) -> ObjectsView | None:
    """Checks the options. `spec` is the description's "objects", or None if they are not read."""
    if spec is None:
        if box_format or masks or keypoints:
            raise DatasetError(
                "box_format, masks and keypoints apply to objects, and none is read."
            )
        return None
    if box_format not in (None, *BOX_FORMATS):
        raise DatasetError(f"box_format is one of {listed(BOX_FORMATS)}, not {box_format!r}.")
    unread = {"text"}
    for option, is_asked, parts in (
        ("masks", masks, {"mask"}),
        ("keypoints", keypoints, {"x", "y", "visibility"}),
    ):
        if is_asked and not parts <= spec["parts"].keys():
            raise DatasetError(f"These objects have no {option}. Leave out {option}=True.")
        unread |= set() if is_asked else parts
    return ObjectsView(
        name=spec["name"],
        stored={
            part: (one[0], one[1]) for part, one in spec["parts"].items() if part not in unread
        },
        box_format=box_format or "yxyx",
        keypoints=spec["keypoints"] if keypoints else 0,
        size=size,
        first_id=spec["first_id"] if supervised else None,
    )


def object_fill(part: str) -> int:
    """What a part is padded with in a batch."""
    return -1 if part in ("boxes", "labels") else 0
