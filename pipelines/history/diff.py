"""Finds what changed between two versions: records, schema and statistics."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest as digest

from schemas import Dataset, Shard, records
from schemas.example import Example
from schemas.fields import Field
from schemas.kinds import Kind
from schemas.readers.numpy import decode
from schemas.readers.partition import select
from schemas.readers.payloads import Payloads
from schemas.version import index, layout
from transforms.core.arrow import Array

_FIGURES = ("min", "mean", "max", "std")


@dataclass(frozen=True)
class _Record:
    split: str
    source: str
    line: int | None
    key: tuple[str, ...]
    features: dict[str, int]  # a hash of each stored value

    def place(self) -> dict[str, Any]:
        return {"split": self.split, "source": self.source, "line": self.line}


def diff(before: Dataset, after: Dataset) -> dict[str, Any]:
    """Compares two versions. Records with the same split and bytes are the same.

    Two others are one changed record if they share content, key, image or place, in that order.
    """
    hashes = [_hashes(dataset) for dataset in (before, after)]
    old = list(_records(before, _unmatched(hashes[0], hashes[1])))
    new = list(_records(after, _unmatched(hashes[1], hashes[0])))
    same, changed = len(hashes[0]) - len(old), []
    images = [field.key for f in after.schema.features if f.kind == "image" for field in f.fields()]
    for identity in (
        lambda record: tuple(sorted(record.features.items())),
        lambda record: record.key,
        lambda record: tuple(record.features[key] for key in images if key in record.features),
        lambda record: () if record.key else (record.source, record.line),
    ):
        pairs, old, new = _paired(old, new, identity)
        changed += [{**b.place(), "was": a.place(), "features": _differing(a, b)} for a, b in pairs]
    return {
        "before": before.manifest.version,
        "after": after.manifest.version,
        "same": same,
        "added": _in_order([record.place() for record in new]),
        "removed": _in_order([record.place() for record in old]),
        "changed": _in_order(changed),
        "schema": list(_schema_changes(before, after)),
        "statistics": list(_changed_figures(before, after)),
    }


def _shards(dataset: Dataset) -> Iterator[tuple[str, Shard, Iterator[bytes]]]:
    compression, spec = dataset.manifest.compression, dataset.description()
    for name, split in dataset.splits.items():
        payloads = Payloads(dataset.folder, select(spec, [name]))
        for number, shard in enumerate(split.shards):
            if dataset.manifest.container == "tfrecord":
                yield name, shard, records.read_shard(dataset.folder / shard.name, compression)
            else:
                yield name, shard, payloads.run(number, 0, shard.num_records)


def _hashes(dataset: Dataset) -> Array:
    """Hashes each record with the name of its split."""
    seeds = {split: digest(split.encode()) for split in dataset.splits}
    found = (digest(one, seeds[split]) for split, _, some in _shards(dataset) for one in some)
    return np.fromiter(found, np.uint64)


def _unmatched(ours: Array, theirs: Array) -> Array:
    """Marks each hash of `ours` that `theirs` lacks. With three copies against two, marks one."""
    order, theirs = np.argsort(ours, kind="stable"), np.sort(theirs)
    ordered, marks = ours[order], np.empty(len(ours), bool)
    copies = np.searchsorted(theirs, ordered, "right") - np.searchsorted(theirs, ordered)
    marks[order] = np.arange(len(ours)) - np.searchsorted(ordered, ordered) >= copies
    return marks


def _key_fields(dataset: Dataset) -> list[Field]:
    """Returns the identifiers that tell one record from another: a key or a path."""
    options = dataset.manifest.options
    renamed = {old.casefold(): new for old, new in options.get("rename", {}).items()}
    given = (name.casefold() for name in (*options.get("key", ()), "path"))
    names = {renamed.get(name, name).casefold() for name in given}
    identifiers = (f for f in dataset.schema.fields() if f.name in dataset.schema.identifiers)
    return [field for field in identifiers if field.name.casefold() in names]


def _records(dataset: Dataset, wanted: Array) -> Iterator[_Record]:
    keys = _key_fields(dataset)
    for split, shard, payloads in _shards(dataset):
        own, wanted = wanted[: shard.num_records], wanted[shard.num_records :]
        if not own.any():
            continue
        origins = index.read_origins(dataset.folder, shard.name, np.flatnonzero(own))
        chosen = (payload for payload, mark in zip(payloads, own, strict=True) if mark)
        for payload, origin in zip(chosen, origins, strict=True):
            stored = Example.FromString(payload).features.feature
            features = {key: digest(stored[key].SerializeToString()) for key in stored}
            key = tuple(map(str, decode(payload, keys).values()))
            yield _Record(split, origin.source, origin.line, key, features)


def _paired(
    old: list[_Record], new: list[_Record], identity: Any
) -> tuple[list[tuple[_Record, _Record]], list[_Record], list[_Record]]:
    """The pairs that have the same identity, and what is left on each side."""
    waiting = defaultdict(list)
    for record in old:
        waiting[identity(record)].append(record)
    pairs, rest = [], []
    for record in new:
        if (found := identity(record)) and waiting.get(found):
            pairs.append((waiting[found].pop(), record))
        else:
            rest.append(record)
    return pairs, [record for some in waiting.values() for record in some], rest


def _differing(old: _Record, new: _Record) -> list[str]:
    return sorted({key for key, _ in old.features.items() ^ new.features.items()})


def _in_order(places: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(places, key=lambda place: (place["source"], place["line"] or 0))


def _schema_changes(before: Dataset, after: Dataset) -> Iterator[dict[str, Any]]:
    old, new = ({f.name: f for f in dataset.schema.features} for dataset in (before, after))
    classes = before.schema.classes(), after.schema.classes()
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            was, now = _described(old.get(name)), _described(new.get(name))
            known = set(classes[0].get(name, ()))
            added = [one for one in classes[1].get(name, ()) if one not in known]
            yield {"feature": name, "before": was, "after": now, "new_classes": added}


def _described(kind: Kind | None) -> str | None:
    return None if kind is None else kind.describe() + (", optional" if kind.optional else "")


def _changed_figures(before: Dataset, after: Dataset) -> Iterator[dict[str, Any]]:
    old, new = _figures(before), _figures(after)
    for key in {**old, **new}:
        shared = key in old and key in new
        if old.get(key) != new.get(key) and (shared or key[0] is None):
            feature, split, figure = key
            about = {"feature": feature, "split": split, "figure": figure}
            yield {**about, "before": old.get(key), "after": new.get(key)}


def _figures(dataset: Dataset) -> dict[tuple[str | None, str, str], Any]:
    report = json.loads((dataset.folder / layout.REPORT_JSON).read())
    found: dict[tuple[str | None, str, str], Any] = {
        (None, name, "records"): split.num_records for name, split in dataset.splits.items()
    }
    for feature in report["features"]:
        for split, stats in feature["splits"].items():
            found[feature["name"], split, "missing"] = stats["missing"]
            found[feature["name"], split, "distinct"] = stats.get("distinct")
            for measure, figures in stats["measures"].items():
                for figure in _FIGURES:
                    label = figure if measure == "value" else f"{figure} {measure}"
                    found[feature["name"], split, label] = figures[figure]
    return found
