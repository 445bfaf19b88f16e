"""Measures a feature's encoded values. Like a reader, it goes by the field and not the kind."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.dtypes import numpy_dtype
from schemas.fields import Field

from ..arrow import buffers
from ..cells.arrays import shapes_of
from .features import FeatureStats, Frequencies, Moments, measure_lists, measure_scalars


def measure(values: pa.Array, field: Field, is_label: bool) -> FeatureStats:
    """None of the values is null."""
    if is_label:
        ids = values.flatten() if field.shape else values
        return FeatureStats(len(values), {}, Frequencies.of(ids, np.inf))
    if not pa.types.is_struct(values.type):
        return measure_lists(values) if field.shape else measure_scalars(values)
    if not len(values):
        return FeatureStats(0, {})
    offsets, data = buffers(pc.struct_field(values, "data"))
    if field.resample:
        height, width, _ = map(Moments.of, shapes_of(values).T)
        moments = {
            "height": height,
            "width": width,
            "length in bytes": Moments.of(np.diff(offsets)),
        }
        return FeatureStats(len(values), moments, Frequencies.of(pc.struct_field(values, "format")))
    moments = {"value": Moments.of(data.view(numpy_dtype(field.dtype)))}
    moments |= {f"axis {n}": Moments.of(sizes) for n, sizes in enumerate(shapes_of(values).T)}
    return FeatureStats(len(values), moments)
