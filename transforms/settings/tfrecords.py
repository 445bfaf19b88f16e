"""What a user can say about TFRecord files that are a build's input."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from schemas.fields import NUMBER_DTYPES

from .flag import MEDIA, Flag, Model, as_list


def _number_dtype(name: str) -> str:
    if name not in NUMBER_DTYPES:
        raise ValueError(f'"{name}" is not a dtype. Use one of {", ".join(NUMBER_DTYPES)}')
    return name


def _axes(value: Any) -> Any:
    axes = [-1 if axis in (None, "?") else axis for axis in as_list(value)]
    axes = [int(axis) if re.fullmatch(r"-?[0-9]+", str(axis)) else axis for axis in axes]
    sizes = [axis for axis in axes if isinstance(axis, int)]
    if sizes.count(-1) > 1 or any(size < 1 and size != -1 for size in sizes):
        raise ValueError("each axis is a size or a feature's name, and one may be -1")
    return axes


class RawArray(Model):
    """How a bytes feature is laid out: little-endian values in C order."""

    dtype: Annotated[str, AfterValidator(_number_dtype)]
    # A name stands for that feature's values in the same record, and -1 for whatever is left.
    shape: Annotated[tuple[int | str, ...], BeforeValidator(_axes)] = (-1,)


class TfRecordSettings(Model):
    raw_arrays: Annotated[
        dict[str, RawArray],
        Flag(MEDIA, "the dtype and shape of raw bytes in TFRecord files", takes="config"),
    ] = {}
