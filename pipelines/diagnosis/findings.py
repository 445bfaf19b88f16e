"""Warns of what reads without an error but harms training, such as sorted records."""

import re
from collections.abc import Iterator, Sequence

from schemas.errors import listed
from transforms.core.errors import place
from transforms.core.findings import Finding, FindingType, count_of

from .examine import Examination
from .features import Feature
from .tally import Classes, Place

MIXED_COMPRESSION = FindingType("mixed_compression", "warning")
MIXED_TYPES = FindingType("mixed_types", "warning")
UNEQUAL_SHARDS = FindingType("unequal_shards", "warning")
SORTED_BY_CLASS = FindingType("sorted_by_class", "warning")

_UNEQUAL = 1.25  # the largest shard over the smallest
_REBUILD = "shardsmith build --input FILES --output DIR"


def judge(found: Examination, features: Sequence[Feature]) -> Iterator[Finding]:
    yield from _unequal(found)
    if found.complete:  # the starts of files say little about their order
        yield from _sorted(features)
    compressions = sorted({file.compression for file in found.files if file.records})
    if len(compressions) > 1:
        message = f"The files differ in compression ({', '.join(compressions)}), so one "
        message += "TFRecordDataset cannot read them all."
        yield MIXED_COMPRESSION(None, message)
    for feature in features:
        if len(feature.types) > 1:
            firsts: dict[str, Place] = {}
            for (kind, _), where in feature.tally.lengths.first.items():
                firsts.setdefault(kind, where)
            places = ", and ".join(f"{kind} at {where}" for kind, where in firsts.items() if kind)
            message = f"{feature.name} is {places}. No parser reads both: write it as one type."
            yield MIXED_TYPES(feature.key, message)


def _unequal(found: Examination) -> Iterator[Finding]:
    """Compares files whose names differ only in numbers, since splits are meant to differ."""
    sets: dict[tuple[str, str], list[tuple[int, str]]] = {}
    counted = [(file.records, file.file) for file in found.files]
    for amount, file in counted if found.complete else [(f.size, f) for f in found.listed]:
        folder, _, name = file.name.rpartition("/")
        sets.setdefault((folder, re.sub(r"\d+", "0", name)), []).append((amount, file.name))
    for shards in sets.values():
        (least, small), (most, large) = min(shards), max(shards)
        if most > max(least + 1, least * _UNEQUAL):
            unit = "record" if found.complete else "byte"
            message = (
                f"The shards are unequal: {place(small, None)} has {count_of(least, unit)} and "
                f"{place(large, None)} has {most:,}. Workers that share them out finish at "
                f"different times. Even them with: {_REBUILD}"
            )
            yield UNEQUAL_SHARDS(None, message)


def _sorted(features: Sequence[Feature]) -> Iterator[Finding]:
    keys = [f.key for f in features if f.tally.classes and _is_sorted(f.tally.classes)]
    keys.sort(key=lambda key: not re.search(r"(?i)label|class|target|^y$", key))
    if keys:
        message = (
            f"The records are sorted or grouped by {listed(keys)}. If that is the class, batches "
            f"will hold few classes, whatever a small buffer shuffles. Mix them with: {_REBUILD}"
        )
        yield SORTED_BY_CLASS(keys[0], message)


def _is_sorted(classes: Classes) -> bool:
    """Whether like values run together, or keep to their own files, far more than by chance."""
    total, distinct = classes.totals.total(), len(classes.totals)
    if distinct < 2 or total < 2 * distinct:
        return False
    by_chance = (total - 1) * (1 - sum((n / total) ** 2 for n in classes.totals.values()))
    if_sorted = distinct - 1 if total > 4 * distinct else 0
    if by_chance >= 8 and classes.changes <= max(by_chance / 4, if_sorted):
        return True
    chi_square = total * (sum(classes.squares[v] / n for v, n in classes.totals.items()) - 1)
    freedom = (distinct - 1) * (classes.files - 1)
    return chi_square > max(total / 4, 2 * freedom + 30)
