"""The objects in an image, stored under the keys that TensorFlow's detection code reads."""

from dataclasses import dataclass, replace
from typing import Literal

from ..fields import Field, list_field
from .base import FeatureKind

# Each part's key after `image/object/`, and its dtype.
_PARTS = {
    "label": ("class/label", "int64"),
    "text": ("class/text", "string"),
    **{edge: (f"bbox/{edge}", "float32") for edge in ("xmin", "ymin", "xmax", "ymax")},
    "area": ("area", "float32"),
    "is_crowd": ("is_crowd", "int64"),
    "difficult": ("difficult", "int64"),
}
_MASKS = {"mask": ("mask", "bytes")}
_KEYPOINTS = {
    "x": ("keypoint/x", "float32"),
    "y": ("keypoint/y", "float32"),
    "visibility": ("keypoint/visibility", "int64"),
}


@dataclass(frozen=True)
class Objects(FeatureKind):
    """The id `first_id + i` stands for `classes[i]`. An id that no class has is an empty name."""

    type_names = ("objects",)

    name: str
    classes: tuple[str, ...]
    masks: bool = False
    keypoints: int = 0  # of each object
    optional: bool = False
    first_id: int = 1
    kind: Literal["objects"] = "objects"

    @property
    def num_classes(self) -> int:
        """With the unused ids, so it is the number of outputs that a model needs."""
        return len(self.classes)

    def parts(self) -> dict[str, Field]:
        parts = _PARTS | (_MASKS if self.masks else {}) | (_KEYPOINTS if self.keypoints else {})
        return {
            part: replace(
                list_field(f"{self.name}/{part}", dtype, (None,), False), key=f"image/object/{key}"
            )
            for part, (key, dtype) in parts.items()
        }

    def fields(self) -> tuple[Field, ...]:
        return tuple(self.parts().values())

    def describe(self) -> str:
        parts, count = ["boxes"], sum(map(bool, self.classes))
        if self.masks:
            parts.append("masks")
        if self.keypoints:
            parts.append(f"{self.keypoints} keypoints")
        return f"objects with {', '.join(parts)}, {count:,} {'class' if count == 1 else 'classes'}"
