"""Segmentation masks, whose ids no step may blend."""

import functools
import operator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from schemas.errors import quoted
from schemas.kinds import Mask
from schemas.pixels import decode_stored, png_of

from ..core.arrow import to_numpy
from ..core.batch import Batch
from ..core.errors import InvalidInput, Reject
from ..core.findings import FindingType
from ..job.job import Job
from ..media import geometry
from ..media.masks import mask_of, read_mask
from ..media.prepare import FRAMES_LEFT_OUT
from ..parsing.arrays import ARRAY, to_array
from .encoder import Encoder, Intake, Profile
from .tensor import covering, profile_shapes

LOSSY_MASK = FindingType(
    "lossy_mask",
    "warning",
    "JPEG has blurred the ids of {some_images}. Save the masks as PNG from their source.",
)

_MASK = pa.struct(
    [*ARRAY, ("format", pa.string()), ("digest", pa.uint64()), ("palette", pa.bool_())]
)


@dataclass(frozen=True)
class MaskEncoder(Encoder):
    reads_files = True
    reads_features = True

    images: tuple[str, ...] = ()  # the features, one of which it must match in size

    def admit(self, intake: Intake) -> pa.Array:
        settings = intake.job.settings
        sizes = [pc.struct_field(intake.values[name], "given").to_pylist() for name in self.images]

        def make(row: int, value: bytes | dict[str, Any]) -> dict[str, Any]:
            if isinstance(value, bytes):
                picture, palette = read_mask(value)
            else:
                picture, palette = mask_of(to_array(value), "raw", 1), False
            height, width, _ = geometry.shaped(picture, None, "stretch").shape
            others = [image[row] for image in sizes if image[row]]
            if others and [height, width] not in others:
                raise Reject(
                    "mask_size",
                    f"the mask is {width} x {height}, and its image, once upright, is "
                    f"{others[0][1]} x {others[0][0]}. Save them at one size.",
                )
            if picture.format == "jpeg":
                intake.note(LOSSY_MASK, self.name, row)
            if picture.left_out:
                intake.note(FRAMES_LEFT_OUT, self.name, row, text=picture.left_out)
            ids = geometry.shaped(picture, settings.resize, settings.resize_mode, nearest=True)
            digest = xxhash.xxh3_64_intdigest(value if isinstance(value, bytes) else value["data"])
            stored = {"data": png_of(ids), "dtype": ids.dtype.name, "shape": ids.shape}
            return {**stored, "format": "png", "digest": digest, "palette": palette}

        return pa.array(intake.load(self.columns[0], make), _MASK)

    def identity(self, values: pa.Array) -> pa.Array:
        return pc.struct_field(values, "digest").cast(pa.string())

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        palettes = to_numpy(pc.struct_field(values, "palette").fill_null(False))
        seen = {"palette": batch.seen(int(palettes.argmax()))} if palettes.any() else {}
        return {**profile_shapes(values, batch), **seen}

    def decide(self, profile: Profile, optional: bool, job: Job) -> Mask:
        before = job.inherited.kinds.get(self.name)
        before = before if isinstance(before, Mask) else None
        if not (found := [shapes for key, shapes in profile.items() if key != "palette"]):
            return replace(before or Mask(self.name, (None, None, 1)), optional=optional)
        shapes = functools.reduce(operator.add, found)
        height, width, _ = covering(shapes.common, before.shape) if before else shapes.common
        channels = max(shapes.high[-1], before.shape[-1] or 1 if before else 1)
        deep = ("uint16", 3) in profile or bool(before and before.dtype == "uint16")
        if channels > 1 and (deep or "palette" in profile):
            example = profile.get("palette") or shapes.seen
            raise InvalidInput(
                f"{quoted(self.name)} has masks of colours, and masks of ids, as at "
                f"{example.place}.\nSave them all alike."
            )
        return Mask(self.name, (height, width, channels), "uint16" if deep else "uint8", optional)

    def encode(self, values: pa.Array, kind: Mask) -> pa.Array:
        if kind.dtype == "uint8":
            return values
        masks = values.to_pylist()
        for mask in masks:
            if mask and mask["dtype"] != kind.dtype:  # a decoder would scale the ids up
                ids = decode_stored(mask["data"], 1).astype(kind.dtype)
                mask.update(data=png_of(ids), dtype=kind.dtype)
        return pa.array(masks, _MASK)
