"""Plain signs of a bad partition, which need no measure of how its peers vary."""

import math
from collections.abc import Container, Iterator, Sequence

from ..rebuilds.timeline import InputPartition, Spread
from .peers import WEEK, Oddity, Statistic

_MANY = 50  # numbers, which are not all alike by chance
_VARIED = 0.25  # a deviation, as a share of the mean
_CLOSE = 1e-4  # the same, of a clock's values in one day
_GROSS = math.log(10)
_FEW = 10
_DISTINCT = 0.9  # of the peers; with fewer, days are often alike, as snapshots are


def repetition(own: InputPartition, peers: Sequence[InputPartition]) -> Iterator[Oddity]:
    """Another day's rows under a new date are no copies, since the date is one of their cells."""
    if not own.period or own.records < _FEW or len(peers) < 3 or not _varying(own):
        return
    for one in peers[:WEEK]:
        if one.name != own.name and one.values == own.values and _varying(one) == _varying(own):
            if len({*map(_varying, peers)}) >= _DISTINCT * len(peers):
                yield Oddity(Statistic("repeat"), 0, 0, 0, 1, 1, math.inf, other=one.name)
            return


def stuck_values(
    own: InputPartition, peers: Sequence[InputPartition], varied: Container[tuple[str, str]]
) -> Iterator[Oddity]:
    """In the `varied` features and measures, no one value makes up half of all."""
    for feature, measures in own.numbers.items():
        for measure, (values, *_) in measures.items():
            if values.std or not values.mean or values.total < _MANY:
                continue
            usual = [x.values for one in peers if (x := one.numbers.get(feature, {}).get(measure))]
            least = 0 if len(usual) >= WEEK and (feature, measure) in varied else _VARIED
            if len(usual) >= 3 and all(one.std > least * abs(one.mean) for one in usual):
                yield Oddity(
                    Statistic("stuck", feature, measure), values.mean, 0, 0, len(usual), 1, 1
                )


def odd_additions(own: InputPartition, was: InputPartition, deviations: float) -> Iterator[Oddity]:
    """Judges the records of the files that came late, which the others of their day would hide."""
    for feature, measures in own.numbers.items() if own.files > was.files else ():
        for measure, (_, now, *_) in measures.items():
            before = was.numbers.get(feature, {}).get(measure)
            if not (now and before and (old := before.sizes)) or now.total - old.total < _FEW:
                continue
            added = now.total - old.total
            distance = (now.mean - old.mean) * now.total / added
            noise = old.std * math.sqrt(1 / added + 1 / old.total)
            if (excess := abs(distance) / (max(_GROSS / 5, noise) * deviations or 1e-9)) > 1:
                found, usual = math.exp(min(old.mean + distance, 700)), math.exp(old.mean)
                yield Oddity(
                    Statistic("added", feature, measure), found, usual, usual, 1, distance, excess
                )


def _varying(one: InputPartition) -> tuple[Spread, ...]:
    every = (x.values for own in one.numbers.values() for x in own.values())
    return tuple(x for x in every if x.std > _CLOSE * abs(x.mean))
