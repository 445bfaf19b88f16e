"""Images, from a column of paths, of encoded bytes or of pixel arrays."""

import functools
import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from schemas.kinds import Image, Scalar

from ..core import file_ranges
from ..core.batch import Batch
from ..core.errors import InvalidInput, Reject
from ..core.findings import FINDING_TYPES
from ..core.summary import Notes
from ..media import cache, formats, jpeg
from ..media.loader import ImageLoader, Loaded
from ..media.picture import Picture
from ..media.prepare import (
    ALPHA_FLATTENED,
    BLURRED_TARGET,
    DEPTH_SCALED,
    Stored,
    conform,
)
from ..parsing.arrays import ARRAY, shapes_of
from ..settings.features import ImageSettings
from ..stats.measure import Measurer
from .encoder import Encoder, Intake, Previous, Profile
from .feature_type import ColumnOptions, FeatureType, TypedColumn
from .picture import PictureEncoder, picture_misfits
from .tensor import covering, profile_shapes

FACTS = ("height", "width", "format")  # that --image_keys stores
# `size` is that of the stored bytes, which may be left in their file. `given` is the height and
# width of the upright input. `white` and `orientation` are as in Picture, and the rest its looks.
# `cell` names its file, if a table's row does.
IMAGE = pa.struct(
    [
        *ARRAY,
        *(("format", pa.string()), ("digest", pa.uint64()), ("given", pa.list_(pa.int64()))),
        *(("brightness", pa.float32()), ("blank", pa.bool_())),
        *(("coarse_hash", pa.uint64()), ("fine_hash", pa.uint64())),
        *(("white", pa.int64()), ("orientation", pa.int8()), ("size", pa.int64())),
        ("cell", pa.string()),
    ]
)


@dataclass(frozen=True)
class ImageEncoder(PictureEncoder):
    hashed_as = "image"

    images: cache.ImageCache

    def decode(self, data: bytes) -> Picture:
        whole = jpeg.read_jpeg(data, lambda *_: 1) if data.startswith(jpeg.SIGNATURE) else None
        return whole or formats.read_other(data)

    def admit(self, intake: Intake) -> pa.Array:
        check_ids = self.is_target and self.images.settings.resize is not None
        loader = ImageLoader(self.images, intake.files(self.columns[0]), check_ids)
        ranges: list[Any] = [None] * len(intake.batch)

        def make(row: int, value: Any) -> Loaded:
            image = loader.prepare(value)
            if "reject" in image.facts:
                raise Reject(*image.facts["reject"])
            for change, detail in image.facts["changes"].items():
                if change != BLURRED_TARGET.code or check_ids:  # the file may be an input elsewhere
                    intake.note(FINDING_TYPES[change], self.name, row, text=detail)
            ranges[row] = image.range
            return image

        loaded = intake.load(self.columns[0], make, loader.fetch)
        loader.finish(f"{intake.batch.sequence} {self.name}")
        intake.ranges[self.name] = pa.array(ranges, file_ranges.FILE_RANGE)
        cells, role = (
            intake.column(self.columns[0]),
            intake.batch.heading.roles.get(self.columns[0]),
        )
        are_paths = role != "image" and cells.type in (pa.string(), pa.large_string())
        pairs = zip(loaded, cells.to_pylist() if are_paths else [None] * len(loaded), strict=True)
        return pa.array(
            [x and {**x.facts, "data": x.data, "cell": cell} for x, cell in pairs], IMAGE
        )

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        return profile_shapes(values, batch)

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Image:
        """Grey, alpha and 16 bits are each kept only if every image has, and has had, them."""
        raw = self.images.settings.image_encoding == "raw"
        before = previous.of_kind(Image)
        if not profile:
            return replace(before or Image(self.name, (None, None, 3), raw=raw), optional=optional)
        shape = functools.reduce(operator.add, profile.values()).common
        height, width, channels = covering(shape, before.shape) if before else shape
        channels = 3 if before and before.shape[-1] == 3 else channels
        dtype = "uint8" if ("uint8", 3) in profile else before.dtype if before else "uint16"
        return Image(self.name, (height, width, channels or 3), dtype, raw, optional)

    def changes(self, profile: Profile, kind: Image) -> Notes:
        notes: Notes = {}
        for (dtype, _), shapes in profile.items():
            if dtype != kind.dtype:
                notes[DEPTH_SCALED, self.name] = shapes.seen
            if shapes.high[-1] == 4 != kind.shape[-1]:
                notes[ALPHA_FLATTENED, self.name] = replace(shapes.seen, count=0)
        return notes

    def needs_bytes(self, values: pa.Array, kind: Image) -> bool:
        if not len(present := values.drop_null()):
            return False
        found = shapes_of(present)[:, -1]
        # Every decoder widens grey to colour by itself.
        fits = (found == (kind.shape[-1] or 3)) | ((found == 1) & (not kind.raw))
        same_depth = pc.all(pc.equal(pc.struct_field(present, "dtype"), kind.dtype)).as_py()
        return not (fits.all() and same_depth)

    def encode(self, values: pa.Array, kind: Image) -> list[pa.Array]:
        if not self.needs_bytes(values, kind):
            return [values]
        images = [value.as_py() for value in values]
        for image in filter(None, images):
            stored = Stored(
                data=image["data"],
                dtype=image["dtype"],
                shape=tuple(image["shape"]),
                format=image["format"],
                given=image["given"],
                white=image["white"],
            )
            new = conform(stored, kind.shape[-1] or 3, kind.dtype)
            image.update(data=new.data, size=len(new.data), dtype=new.dtype, shape=new.shape)
        return [pa.array(images, IMAGE)]


@dataclass(frozen=True)
class ImageKeyEncoder(Encoder):
    """An image's height, width or format, for training code that expects them as keys."""

    fact: str

    def admit(self, intake: Intake) -> pa.Array:
        images = intake.values[self.needs[0]]
        if self.fact == "format":
            return pc.struct_field(images, "format")
        return pc.list_element(pc.struct_field(images, "shape"), FACTS.index(self.fact))

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Scalar:
        return Scalar(self.name, "string" if self.fact == "format" else "int64", optional)


def image_headers(intake: Intake, key: str) -> pa.Array:
    """Values that have only each image's size and orientation. No image is decoded."""

    def make(row: int, value: bytes | dict[str, Any]) -> dict[str, Any]:
        if isinstance(value, dict):
            return {"given": value["shape"][:2], "shape": value["shape"][:2], "orientation": 1}
        (width, height), orientation = formats.upright_size(value)
        return {"given": [height, width], "shape": [height, width], "orientation": orientation}

    return pa.array(intake.load(key, make), IMAGE)


def image_keys(image: str, columns: tuple[str, ...] = ()) -> list[ImageKeyEncoder]:
    """`image` and `image/encoded` both give `image/height`."""
    stem = image.removesuffix("/encoded")
    return [ImageKeyEncoder(f"{stem}/{fact}", columns, fact, needs=(image,)) for fact in FACTS]


class ImageType(FeatureType):
    kinds = (Image,)

    def encoder(self, column: TypedColumn) -> Encoder:
        return ImageEncoder(column.tally.name, (column.key,), column.images)

    def options_for(self, kind: Image, own: ColumnOptions, images: ImageSettings) -> ColumnOptions:
        if kind.raw != (images.image_encoding == "raw"):
            flag = "Give" if kind.raw else "Leave out"
            raise InvalidInput(f"--schema has {kind.describe()}. {flag} --image_encoding raw.")
        return ColumnOptions("image")

    def misfits(self, values: pa.Array, kind: Image) -> Mapping[int, str]:
        return picture_misfits(values, kind, "uint8")

    def measure(self, measurer: Measurer, values: pa.Array, kind: Image) -> None:
        measurer.images(values, are_photos=True)
