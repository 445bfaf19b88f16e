"""Features as the user sees them. Each kind is frozen data that lists its stored fields."""

from .audio import Audio
from .image import Image, Mask
from .label import Label, LabelList, MultiHot
from .objects import Objects
from .scalar import Scalar
from .tensor import Tensor
from .timestamp import Timestamp
from .vector import List, Vector

Kind = (
    Scalar
    | Timestamp
    | Label
    | LabelList
    | MultiHot
    | Vector
    | List
    | Image
    | Mask
    | Tensor
    | Objects
    | Audio
)
Classed = Label | LabelList | Objects  # those with a vocabulary. A MultiHot is a LabelList

__all__ = [
    "Audio",
    "Classed",
    "Image",
    "Kind",
    "Label",
    "LabelList",
    "List",
    "Mask",
    "MultiHot",
    "Objects",
    "Scalar",
    "Tensor",
    "Timestamp",
    "Vector",
]
