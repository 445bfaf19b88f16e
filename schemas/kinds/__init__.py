"""Features as the user sees them. Each kind is frozen data that lists its stored fields."""

from .image import Image
from .label import Label
from .scalar import Scalar
from .tensor import Tensor
from .vector import List, Vector

Kind = Scalar | Label | Vector | List | Tensor | Image

__all__ = ["Image", "Kind", "Label", "List", "Scalar", "Tensor", "Vector"]
