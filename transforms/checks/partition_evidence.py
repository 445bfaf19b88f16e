"""Adds to a build's evidence the judgement of its input's partitions."""

import re
from dataclasses import replace

from ..core.partition_names import Partitioning
from ..features.feature_type import type_of
from ..job.job import Job
from ..listing.inventory import listed_partitions
from ..partitions.figures import timeline_of
from ..partitions.judge import judge
from ..rebuilds.timeline import read_timeline
from ..stats.figures import Measure
from ..stats.partitions import MOST_VALUES
from .distance import is_serial, tells
from .evidence import Evidence
from .partitions import PARTITION_DRIFT
from .shift import steady


def with_partitions(evidence: Evidence, partitioning: Partitioning, job: Job) -> Evidence:
    sums, listed = evidence.measures.partitions, listed_partitions(job)
    if not sums.keys() <= listed.keys():  # records that name other sources than their files
        return evidence
    dates = (x.name[x.series.rfind("/") + 1 :] for x in listed.values() if x.period)
    keys = {key.casefold() for date in dates for key in re.findall(r"(\w+)=", date)}
    own = (one.name for one in evidence.plan.encoders if one.columns and {*one.columns} <= keys)
    evidence = replace(evidence, calendar=frozenset(own))
    with_numbers, varied, with_values = set(), set(), {}
    for kind, splits in steady(evidence):
        main = max(splits.values(), key=lambda figures: figures.count)
        if type_of(kind).is_quantity and not is_serial(main):
            with_numbers |= {(kind.name, n) for n, m in main.measures.items() if tells(kind, n, m)}
            varied |= {(kind.name, n) for n, m in main.measures.items() if _is_varied(m)}
        counts = [one.frequencies.counts for one in evidence.stats(kind.name) if one.frequencies]
        if None not in counts and len({x for some in counts for x in some or ()}) <= MOST_VALUES:
            with_values[kind.name] = kind
    now = timeline_of(partitioning, listed, sums, with_numbers, with_values)
    before = read_timeline(evidence.baseline.folder if evidence.baseline else None)
    deviations = job.settings.threshold_of(PARTITION_DRIFT)
    return replace(evidence, judgement=judge(now, before, deviations, varied))


def _is_varied(measure: Measure) -> bool:
    """Whether the three quartiles differ."""
    return len({*measure.percentiles[25:76:25]}) == 3
