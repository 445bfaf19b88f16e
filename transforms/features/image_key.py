"""An image's height, width or format, for training code that expects them as keys."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from schemas.kinds import Scalar

from .encoder import Encoder, Intake, Previous, Profile

FACTS = ("height", "width", "format")


@dataclass(frozen=True)
class ImageKeyEncoder(Encoder):
    fact: str

    def admit(self, intake: Intake) -> pa.Array:
        images = intake.values[self.needs[0]]
        if self.fact == "format":
            return pc.struct_field(images, "format")
        return pc.list_element(pc.struct_field(images, "shape"), FACTS.index(self.fact))

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Scalar:
        return Scalar(self.name, "string" if self.fact == "format" else "int64", optional)


def image_keys(image: str, columns: tuple[str, ...] = ()) -> list[ImageKeyEncoder]:
    """`image` and `image/encoded` both give `image/height`."""
    stem = image.removesuffix("/encoded")
    return [ImageKeyEncoder(f"{stem}/{fact}", columns, fact, needs=(image,)) for fact in FACTS]
