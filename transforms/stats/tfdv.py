"""The statistics as TensorFlow Data Validation holds them, to go with `schema.pbtxt`."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from tensorflow_metadata.proto.v0 import statistics_pb2

from schemas.fields import Field
from schemas.kinds import Classed, Kind, MultiHot, Objects

from .figures import Figures, Measure
from .measure import has_classes

Dataset = statistics_pb2.DatasetFeatureStatistics
_Feature, _Histogram = statistics_pb2.FeatureNameStatistics, statistics_pb2.Histogram
_TYPES = {"int64": _Feature.INT, "float": _Feature.FLOAT}


def statistics_file(records: Mapping[str, int], pieces: Sequence[Mapping[str, bytes]]) -> bytes:
    """A DatasetFeatureStatisticsList. Each piece has some features of each split's dataset."""
    message = statistics_pb2.DatasetFeatureStatisticsList()
    for split, count in records.items():
        dataset = message.datasets.add(name=split, num_examples=count)
        for piece in pieces:
            dataset.MergeFromString(piece[split])
    return bytes(message.SerializeToString())


def add_feature(dataset: Any, kind: Kind, figures: Figures) -> None:
    """A feature has the type that it is stored as.

    What that type has no place for, such as the range of a float64 or an image's height, goes in
    its custom statistics.
    """
    for stored in kind.fields():
        if isinstance(kind, Objects) and stored != kind.parts()["label"]:
            _add_part(dataset, kind, stored, figures)
            continue
        _add_field(dataset, kind, stored, figures)
        if stored.shape_key:
            shape = dataset.features.add(type=_Feature.INT)
            shape.path.step.append(stored.shape_key)
            _presence(shape.num_stats.common_stats, figures, len(stored.shape))


def _add_part(dataset: Any, kind: Objects, stored: Field, figures: Figures) -> None:
    """Of the objects' other lists, only the lengths are known."""
    is_text = stored.dtype == "string"
    feature = dataset.features.add(
        type=_TYPES.get(stored.wire, _Feature.STRING if is_text else _Feature.BYTES)
    )
    feature.path.step.append(stored.key)
    stats = feature.string_stats if is_text else feature.bytes_stats
    common = (feature.num_stats if stored.wire in _TYPES else stats).common_stats
    _presence(common, figures, _values_in_each(stored, figures))
    if "/keypoint/" in stored.key:
        for name in "min", "avg", "max", "tot":
            setattr(common, key := f"{name}_num_values", getattr(common, key) * kind.keypoints)


def _add_field(dataset: Any, kind: Kind, stored: Field, figures: Figures) -> None:
    measures = dict(figures.measures)
    is_text = stored.dtype == "string"
    feature = dataset.features.add(
        type=_TYPES.get(stored.wire, _Feature.STRING if is_text else _Feature.BYTES)
    )
    feature.path.step.append(stored.key)
    length = measures.get("length in bytes")
    if isinstance(kind, MultiHot):
        stats = feature.num_stats
        _zeros_and_ones(
            stats, sum(one.count for one in figures.top), figures.count * kind.num_classes
        )
    elif has_classes(kind) or is_text:  # TFDV too counts categorical integers as it does text
        stats = feature.string_stats
        stats.unique = len(figures.top) if has_classes(kind) else figures.distinct or 0
        stats.avg_length = (length and length.mean) or 0
        ids = {}
        if isinstance(kind, Classed):
            ids = {name: number for number, name in enumerate(kind.classes, kind.first_id)}
        for rank, one in enumerate(figures.top):
            text = str(ids.get(one.value, one.value))
            stats.top_values.add(value=text, frequency=one.count)
            buckets = stats.rank_histogram.buckets
            buckets.add(low_rank=rank, high_rank=rank, label=text, sample_count=one.count)
    elif stored.wire != "bytes":
        stats = feature.num_stats
        if value := measures.pop("value", None):
            _numbers(stats, value)
    else:
        stats = feature.bytes_stats
        stats.unique = figures.distinct or 0
        if length:
            stats.min_num_bytes, stats.max_num_bytes = length.min, length.max
            stats.avg_num_bytes = length.mean
    _presence(stats.common_stats, figures, _values_in_each(stored, figures))
    for name, measure in measures.items():
        for figure in ("min", "mean", "max", "std"):
            if (number := getattr(measure, figure)) is not None:
                feature.custom_stats.add(name=f"{figure} {name}", num=number)


def _zeros_and_ones(stats: Any, ones: int, values: int) -> None:
    if values:
        stats.mean, stats.num_zeros = ones / values, values - ones
        stats.std_dev = (stats.mean * (1 - stats.mean)) ** 0.5
        stats.min, stats.median, stats.max = ones == values, ones * 2 > values, ones > 0


def _values_in_each(stored: Field, figures: Figures) -> int | Measure:
    if stored.codec == "ragged":
        return figures.measures.get("length", 0)
    return (stored.shape[0] or 0) if stored.codec == "plain" and stored.shape else 1


def _presence(common: Any, figures: Figures, values: int | Measure) -> None:
    common.num_non_missing, common.num_missing = figures.count, figures.missing
    if figures.count:
        low, mean, high = (
            (values,) * 3 if isinstance(values, int) else (values.min, values.mean or 0, values.max)
        )
        common.min_num_values, common.avg_num_values, common.max_num_values = low, mean, high
        common.tot_num_values = round(mean * figures.count)


def _numbers(stats: Any, value: Measure) -> None:
    even = stats.histograms.add(type=_Histogram.STANDARD, num_nan=value.nan)
    if value.min is None or value.max is None:
        return
    stats.min, stats.max, stats.num_zeros = value.min, value.max, value.zeros
    stats.mean, stats.std_dev = value.mean or 0, value.std or 0
    for (low, high), count in zip(itertools.pairwise(value.edges), value.histogram, strict=True):
        if high >= value.min and low <= value.max:
            ends = {"low_value": max(low, value.min), "high_value": min(high, value.max)}
            even.buckets.add(**ends, sample_count=count)
    if value.percentiles:
        stats.median = value.percentiles[50]
        deciles = stats.histograms.add(type=_Histogram.QUANTILES, num_nan=value.nan)
        for start, stop in itertools.pairwise(value.percentiles[::10]):
            deciles.buckets.add(low_value=start, high_value=stop, sample_count=value.count / 10)
