"""Joins what List and Encode found of each partition."""

from collections.abc import Container, Mapping

from schemas.kinds import Kind

from ..core.partition_names import Partitioning
from ..listing.inventory import ListedPartition
from ..rebuilds.timeline import InputPartition, Numbers, Spread, Timeline
from ..stats.figures import class_name
from ..stats.partitions import PRESENT, PartitionSums

_ROUNDED = 1e7  # from here on, the mean of a `Spread` lacks digits before the point


def timeline_of(
    partitioning: Partitioning,
    listed: Mapping[str, ListedPartition],
    sums: Mapping[str, PartitionSums],
    with_numbers: Container[tuple[str, str]],
    with_values: Mapping[str, Kind],
) -> Timeline:
    """The last two are the measures that say something, and the features whose shares do."""
    partitions = []
    for name, one in listed.items():
        own = sums.get(name) or PartitionSums(0)
        numbers = dict[str, dict[str, Numbers]]()
        for (feature, measure), totals in sorted(own.sums.items()):
            if measure == PRESENT:
                continue
            span = own.spans[feature, measure]
            values = Spread.of(totals[:3], span.high - span.low)
            if values and (feature, measure) in with_numbers:
                if span.low == span.high and span.magnitude >= _ROUNDED:  # a finding may quote it
                    values = values._replace(mean=span.low)
                numbers.setdefault(feature, {})[measure] = Numbers(
                    values, Spread.of(totals[3:6]), round(float(totals[6]) / values.total, 6)
                )
        shares = {
            feature: {
                str(class_name(with_values[feature], value)): count
                for value, count in sorted(counts.items())
            }
            for feature, counts in sorted(own.values.items())
            if feature in with_values
        }
        listing = name, one.series, one.period, one.files, f"{one.fingerprint % 2**64:016x}"
        partitions.append(InputPartition(*listing, own.records, _missing(own), numbers, shares))
    return Timeline(partitioning.base, tuple(partitions))


def _missing(own: PartitionSums) -> dict[str, float]:
    """Each feature's share of records that have no value, or NaN or infinity."""
    unusable: dict[str, float] = {}
    for (feature, measure), totals in own.sums.items():
        if measure != PRESENT:
            unusable[feature] = max(unusable.get(feature, 0), totals[7])
    return {
        feature: round(1 - float((totals[1] - unusable.get(feature, 0)) / totals[0]), 6)
        for (feature, measure), totals in sorted(own.sums.items())
        if measure == PRESENT
    }
