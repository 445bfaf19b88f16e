"""How boxes and masks are read, where their files do not say."""

from typing import TYPE_CHECKING, Annotated, Literal

from schemas.readers.objects import BOX_FORMATS

from .flag import OBJECTS, Flag, Model

if TYPE_CHECKING:
    BoxFormat = str
else:
    BoxFormat = Literal[BOX_FORMATS]


class AnnotationSettings(Model):
    box_format: Annotated[
        BoxFormat | None,
        Flag(
            OBJECTS,
            "xyxy, yxyx, xywh or center_xywh, in pixels; with rel_ before it, from 0 to 1",
            "FORMAT",
        ),
    ] = None
    coordinates: Annotated[
        Literal["upright", "raw"] | None,
        Flag(OBJECTS, "whether they were drawn after EXIF rotation, or before", "upright|raw"),
    ] = None
    size_from: Annotated[
        Literal["annotation", "image"] | None,
        Flag(
            OBJECTS, "the size that boxes were drawn at, where the two differ", "annotation|image"
        ),
    ] = None
    clip_boxes: Annotated[
        bool, Flag(OBJECTS, "clip boxes that reach far outside their image", takes="nothing")
    ] = False
    no_masks: Annotated[
        bool, Flag(OBJECTS, "store objects without their masks", takes="nothing")
    ] = False
    keep_unannotated: Annotated[
        bool, Flag(OBJECTS, "keep images that no annotation names", takes="nothing")
    ] = False

    @property
    def annotations(self) -> "AnnotationSettings":
        own = {name: getattr(self, name) for name in AnnotationSettings.model_fields}
        return AnnotationSettings().model_copy(update=own)
