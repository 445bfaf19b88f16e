"""One encoder for each kind of feature."""

from .encoder import Encoder, Intake
from .grid import GridEncoder
from .image import ImageEncoder
from .label import LabelEncoder, LabelListEncoder
from .mask import MaskEncoder
from .number_or_text import NumberOrTextEncoder
from .scalar import ScalarEncoder
from .tensor import TensorEncoder
from .timestamp import TimeEncoder
from .vector import ListEncoder, PackEncoder

__all__ = [
    "Encoder",
    "GridEncoder",
    "ImageEncoder",
    "Intake",
    "LabelEncoder",
    "LabelListEncoder",
    "ListEncoder",
    "MaskEncoder",
    "NumberOrTextEncoder",
    "PackEncoder",
    "ScalarEncoder",
    "TensorEncoder",
    "TimeEncoder",
]
