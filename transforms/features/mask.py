"""Segmentation masks, whose ids no step may blend."""

import functools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import ExifTags

from schemas.errors import quoted
from schemas.kinds import Mask
from schemas.pixels import PNG_DEPTH, Pixels, decode_stored, is_color16_png, png_of

from ..core.arrow import to_numpy
from ..core.batch import Batch
from ..core.errors import InvalidInput, Reject
from ..core.findings import FindingType
from ..media import geometry
from ..media.formats import decoding, open_image, orientation_of
from ..media.pages import frames_left_out
from ..media.picture import Picture, check_size
from ..media.prepare import FRAMES_LEFT_OUT
from ..media.samples import exact_samples
from ..parsing.arrays import ARRAY, load_array, to_array
from ..settings.features import ImageSettings
from ..stats.measure import Measurer
from .encoder import Encoder, Intake, Previous, Profile
from .feature_type import FeatureType, TypedColumn
from .image import ImageEncoder
from .label import renumbered
from .picture import PictureEncoder, digest_of, picture_misfits
from .tensor import covering, profile_shapes

LOSSY_MASK = FindingType(
    "lossy_mask",
    "warning",
    "JPEG has blurred the ids of {some_images}. Save the masks as PNG from their source.",
)
MASK_MAY_BE_TURNED = FindingType(
    "mask_may_be_turned",
    "warning",
    "EXIF turns or mirrors {some_images}, and not their masks, which are taken to be upright. If "
    "they were drawn on the pixels as stored, give --coordinates raw, or else upright.",
)

MASK = pa.struct(
    [*ARRAY, ("format", pa.string()), ("digest", pa.uint64()), ("palette", pa.bool_())]
)


@dataclass(frozen=True)
class MaskEncoder(PictureEncoder):
    """It needs the dataset's images, one of which each mask must match in size."""

    hashed_as = "content"

    value_type: ClassVar[pa.StructType] = MASK

    settings: ImageSettings
    coordinates: str | None = field(default=None, kw_only=True)  # as the setting

    def among(self, encoders: Sequence[Encoder]) -> Encoder:
        return replace(self, needs=tuple(e.name for e in encoders if isinstance(e, ImageEncoder)))

    def decode(self, data: bytes) -> Picture:
        return read_mask(data)[0]

    def admit(self, intake: Intake) -> pa.Array:
        settings = self.settings
        sizes = [pc.struct_field(intake.values[name], "given").to_pylist() for name in self.needs]
        turns = [pc.struct_field(intake.values[n], "orientation").to_pylist() for n in self.needs]

        def make(row: int, value: bytes | dict[str, Any]) -> dict[str, Any]:
            if isinstance(value, bytes):
                picture, palette = read_mask(value)
            else:
                picture, palette = mask_of(to_array(value), "raw", 1), None
            if self.coordinates == "raw" and turns and picture.orientation == 1:
                picture = picture._replace(orientation=turns[0][row] or 1)
            height, width, _ = geometry.shaped(picture, None, "stretch").shape
            others = [image[row] for image in sizes if image[row]]
            if others and [height, width] not in others:
                raise Reject(
                    "mask_size",
                    f"the mask is {width} x {height}, and its image, once upright, is "
                    f"{others[0][1]} x {others[0][0]}. Save them at one size.",
                )
            keeps_size = range(2, 9 if height == width else 5)  # so its size cannot tell
            is_open = picture.orientation == 1 and not self.coordinates
            if is_open and any(image[row] in keeps_size for image in turns):
                intake.note(MASK_MAY_BE_TURNED, self.name, row)
            if picture.format == "jpeg":
                intake.note(LOSSY_MASK, self.name, row)
            if picture.left_out:
                intake.note(FRAMES_LEFT_OUT, self.name, row, text=picture.left_out)
            ids = geometry.shaped(picture, settings.resize, settings.resize_mode, nearest=True)
            stored = {"data": png_of(ids), "dtype": ids.dtype.name, "shape": ids.shape}
            own = {"format": "png", "digest": digest_of(value), "palette": palette is not None}
            return {**stored, **own, **self.facts(picture, palette)}

        return pa.array(intake.load(self.columns[0], make), self.value_type)

    def facts(self, picture: Picture, palette: list[int] | None) -> dict[str, Any]:
        """The fields that a subclass adds to each value."""
        return {}

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        palettes = to_numpy(pc.struct_field(values, "palette").fill_null(False))
        seen = {"palette": batch.seen(int(palettes.argmax()))} if palettes.any() else {}
        return {**profile_shapes(values, batch), **seen}

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Mask:
        before = previous.of_kind(Mask)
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

    def encode(self, values: pa.Array, kind: Mask) -> list[pa.Array]:
        if kind.dtype == "uint8":
            return [values]
        masks = values.to_pylist()
        for mask in masks:
            if mask and mask["dtype"] != kind.dtype:  # a decoder would scale the ids up
                ids = decode_stored(mask["data"], 1).astype(kind.dtype)
                mask.update(data=png_of(ids), dtype=kind.dtype)
        return [pa.array(masks, self.value_type)]


_WHITE_IS_ZERO = 0


class MaskType(FeatureType):
    kinds = (Mask,)

    def encoder(self, column: TypedColumn) -> Encoder:
        return MaskEncoder(column.tally.name, (column.key,), column.images.settings)

    def misfits(self, values: pa.Array, kind: Mask) -> Mapping[int, str]:
        return picture_misfits(values, kind, "uint16")

    def measure(self, measurer: Measurer, values: pa.Array, kind: Mask) -> None:
        measurer.images(values, are_photos=False)

    def meaning(self, kind: Mask) -> object:
        return "class ids"

    def conflict(self, old: Mask, new: Mask) -> tuple[str, str] | None:
        return renumbered(old.colors, new.colors, 0) or renumbered(old.classes, new.classes, 0)


def read_mask(data: bytes) -> tuple[Picture, list[int] | None]:
    """The mask; and if its ids are a palette's indices, the red, green and blue of each."""
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        return mask_of(load_array(data), "raw", 1), None
    with decoding(data):
        image = open_image(data)
        if is_color16_png(data):
            raise _unsupported("it has 16-bit colour")
        left_out, exact = frames_left_out(image, data), exact_samples(image, data)
        ids = exact.values if exact else _stored_values(image, data)
        if image.mode in ("LA", "PA", "RGBA"):
            opaque = (exact and exact.white) or np.iinfo(ids.dtype).max
            if (ids[..., -1] != opaque).any():
                raise _unsupported("some of it is transparent, which is no class")
            ids = ids[..., :-1]
        elif image.mode not in ("1", "L", "P", "RGB") and not image.mode.startswith("I"):
            raise _unsupported(f"its mode is {image.mode}")
        mask = mask_of(ids, (image.format or "").lower(), orientation_of(image))
        palette = image.getpalette() or [] if image.mode.startswith("P") and not exact else None
        return mask._replace(left_out=left_out), palette


def _stored_values(image: Any, data: bytes) -> Pixels:
    """Undoes what Pillow does for display: it stretches 2 and 4 bits, and inverts some TIFFs."""
    ids, bits = np.asarray(image), 8
    if image.format == "PNG":
        bits = data[PNG_DEPTH]
    elif image.format == "TIFF" and image.mode in ("1", "L"):
        bits = image.tag_v2.get(ExifTags.Base.BitsPerSample, (1,))[0]
        if image.tag_v2.get(ExifTags.Base.PhotometricInterpretation, 0) == _WHITE_IS_ZERO:
            ids = ~ids
    return ids // (255 // (2**bits - 1)) if image.mode == "L" else ids


def mask_of(ids: Any, form: str, orientation: int) -> Picture:
    ids = ids.reshape(*ids.shape, 1) if ids.ndim == 2 else ids
    if ids.ndim != 3 or ids.shape[2] not in (1, 3) or ids.dtype.kind not in "biu":
        raise _unsupported(f"it is {ids.dtype.name} {ids.shape}")
    check_size(ids.shape[1], ids.shape[0])
    if ids.shape[2] == 3 and (ids == ids[..., :1]).all():
        ids = ids[..., :1]
    if ids.min() < 0 or int(ids.max()) > (65535 if ids.shape[2] == 1 else 255):
        raise _unsupported(f"its ids run from {ids.min()} to {ids.max()}")
    pixels = (ids != 0 if ids.dtype == bool else ids).astype("u1" if ids.max() < 256 else "u2")
    return Picture(form, pixels.shape, pixels.dtype.name, orientation, False, pixels)


def _unsupported(problem: str) -> Reject:
    return Reject(
        "unsupported_image",
        f"this is no mask, since {problem}. Save ids from 0 to 65,535 as a grey or palette PNG.",
    )
