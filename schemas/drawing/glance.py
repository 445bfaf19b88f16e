"""What one sees of a record at a glance: its picture with its annotations, and its label."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image as Pillow

from ..example import Example
from ..kinds import Classed, Image, Kind, Mask, MultiHot, Objects, Tensor
from ..readers.numpy import decode
from ..schema import Schema
from .pictures import Stored, annotated, fitted, is_like_a_picture, objects_in


@dataclass(frozen=True)
class Glance:
    label: str = ""
    pictures: dict[str, Stored] = field(default_factory=dict)  # by feature; the main one first
    masks: dict[str, Stored] = field(default_factory=dict)
    objects: list[dict[str, Any]] = field(default_factory=list)
    problem: str = ""  # with its annotations

    def drawn(self, side: int) -> Pillow.Image | None:
        """The main picture. With masks alone, they are drawn on black."""
        main = next(iter(self.pictures.values()), None)
        if main is None and not self.masks:
            return None
        image = fitted(next(iter(self.masks.values())) if main is None else main, side, True)
        image = Pillow.new("RGB", image.size) if main is None else image
        return annotated(image, self.objects, list(self.masks.values()))


def glance_at(payload: bytes, schema: Schema) -> Glance:
    stored = Example.FromString(payload).features.feature
    pictures, arrays, masks = (dict[str, Stored]() for _ in range(3))
    for kind in sorted(schema.features, key=lambda kind: kind.name in schema.targets):
        if (
            not isinstance(kind, Image | Mask | Tensor)
            or (own := kind.fields()[0]).key not in stored
        ):
            continue
        if own.codec == "image":
            value = stored[own.key].bytes_list.value[0]
        else:
            value = decode(payload, [own])[own.name]
            if isinstance(kind, Tensor) and not is_like_a_picture(value.shape):
                continue
        {"mask": masks, "image": pictures}.get(kind.kind, arrays)[kind.name] = value
    objects = objects_in(stored) if schema.objects() else []
    kinds = [schema[name] for name in schema.targets]
    if not kinds:
        kinds += [kind for kind in schema.features if isinstance(kind, Classed)][:1]
    labels = (
        objects_text(objects) if isinstance(kind, Objects) else plain_text(kind, payload)
        for kind in kinds[:3]
        if not isinstance(kind, Image | Mask | Tensor)
    )
    return Glance(", ".join(filter(None, labels)), pictures | arrays, masks, objects)


def objects_text(objects: list[dict[str, Any]]) -> str:
    counts = Counter(one["name"] for one in objects).most_common()
    return (
        ", ".join(name + (f" ({count})" if count > 1 else "") for name, count in counts)
        or "no objects"
    )


def plain_text(kind: Kind, payload: bytes, items: int = 16) -> str:
    """A value in few words, and a class by its name. Empty if it is missing."""
    own = kind.fields()[0]
    if (value := decode(payload, [own])[own.name]) is None:
        return ""
    if isinstance(kind, MultiHot):
        return ", ".join(kind.names_in(value))
    if isinstance(kind, Classed):
        return ", ".join(kind.classes[one - kind.first_id] for one in np.atleast_1d(value))
    if kind.kind == "timestamp":
        return str(np.datetime_as_string(value.astype(f"M8[{kind.unit}]"), "auto"))
    if np.ndim(value) > 1 and value.size > items:
        return f"{value.dtype} {list(value.shape)}"
    if np.ndim(value):
        each: Any = {"all": repr if value.dtype == object else str}  # so no digit is rounded off
        return np.array2string(value, 10**9, threshold=items, separator=", ", formatter=each)
    return str(value)
