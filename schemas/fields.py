"""How a feature is stored. Writers, readers and exports know fields, never kinds."""

from dataclasses import dataclass
from typing import Literal

Wire = Literal["int64", "float", "bytes"]
Codec = Literal["plain", "raw", "image", "ragged", "wav"]
Shape = tuple[int | None, ...]

NUMBER_DTYPES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
)

# The dtypes that one of an Example's three list types holds exactly.
_WIRES: dict[str, Wire] = {
    **dict.fromkeys(("bool", "int8", "int16", "int32", "int64"), "int64"),
    **dict.fromkeys(("uint8", "uint16", "uint32"), "int64"),
    "float32": "float",
    "string": "bytes",
    "bytes": "bytes",
}


@dataclass(frozen=True)
class Field:
    """One value of a record: where it is in the Example, and how to decode it.

    Codecs: `plain` is a list of fixed length and `ragged` one of any length; `raw` is one
    string of little-endian values in C order; `image` is one JPEG or PNG file, and `wav` one WAV.
    """

    name: str  # what readers call it
    key: str
    wire: Wire
    dtype: str
    shape: Shape
    codec: Codec
    optional: bool = False
    shape_key: str | None = None  # an int64 list with this record's own shape
    fill: int = 0  # what stands for a missing number where None cannot
    resample: Literal["smooth", "nearest"] | None = None  # how to resize it, if it is a picture

    @property
    def varies(self) -> bool:
        return None in self.shape

    @property
    def keys(self) -> tuple[str, ...]:
        """The Example keys that this field takes."""
        return (self.key,) if self.shape_key is None else (self.key, self.shape_key)


def raw_field(name: str, dtype: str, shape: Shape, optional: bool) -> Field:
    """A field of raw values. A shape that varies travels with each record."""
    # TFDS looks under `/value` when it cannot work out the shape from the length.
    key = f"{name}/value" if shape.count(None) > 1 else name
    shape_key = f"{name}/shape" if None in shape else None
    return Field(name, key, "bytes", dtype, shape, "raw", optional, shape_key)


def list_field(name: str, dtype: str, shape: Shape, optional: bool) -> Field:
    """A scalar or vector in an Example's own list type, or raw if none holds it exactly."""
    if dtype not in _WIRES:
        return raw_field(name, dtype, shape, optional)
    if None not in shape:
        return Field(name, name, _WIRES[dtype], dtype, shape, "plain", optional)
    # TensorFlow parses an absent list as an empty one; the shape's key tells them apart.
    shape_key = f"{name}/shape" if optional else None
    return Field(name, name, _WIRES[dtype], dtype, shape, "ragged", optional, shape_key)


def shape_text(shape: Shape) -> str:
    return "[" + ", ".join("?" if size is None else str(size) for size in shape) + "]"
