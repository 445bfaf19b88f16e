"""One encoder for each kind of feature."""

from .encoder import Encoder, Intake
from .image import ImageEncoder
from .label import LabelEncoder
from .scalar import ScalarEncoder
from .tensor import TensorEncoder
from .vector import ListEncoder, PackEncoder

__all__ = [
    "Encoder",
    "ImageEncoder",
    "Intake",
    "LabelEncoder",
    "ListEncoder",
    "PackEncoder",
    "ScalarEncoder",
    "TensorEncoder",
]
