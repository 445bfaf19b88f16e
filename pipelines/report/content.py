"""What the report says, as plain data."""

import dataclasses
import math
from typing import Any

from schemas.documents import FORMAT_VERSION
from schemas.kinds import Kind, Label
from schemas.manifest import Manifest
from transforms.encode import SplitStats
from transforms.gate import Verdict
from transforms.job import Job
from transforms.stats.features import Moments

_TOP_VALUES = 40


def report_content(verdict: Verdict, manifest: Manifest | None, job: Job) -> dict[str, Any]:
    account, schema = verdict.plan.account, verdict.plan.schema
    reasons = sorted(account.rejects.items(), key=lambda item: (-item[1].count, item[0]))
    return {
        "format_version": FORMAT_VERSION,
        "status": "refused" if verdict.refused else "published",
        "version": job.version,
        "counts": dataclasses.asdict(account.counts),
        "findings": list(map(dataclasses.asdict, verdict.findings)),
        "rejects": [
            {
                "reason": reason,
                "count": seen.count,
                "source": seen.source,
                "line": seen.line,
                "message": seen.text,
            }
            for reason, seen in reasons
        ],
        "splits": {
            name: {
                "records": stats.records,
                "shards": len(manifest.splits[name].shards) if manifest else 0,
                "bytes": manifest.splits[name].num_bytes if manifest else 0,
            }
            for name, stats in verdict.splits()
        },
        "features": [
            {
                "name": feature.name,
                "type": feature.describe(),
                "optional": feature.optional,
                "target": feature.name in schema.targets,
                "splits": {name: _statistics(feature, stats) for name, stats in verdict.splits()},
            }
            for feature in schema.features
        ],
    }


def _statistics(feature: Kind, split: SplitStats) -> dict[str, Any]:
    stats = split.features[feature.name]
    content: dict[str, Any] = {"count": stats.present, "missing": split.records - stats.present}
    content["measures"] = {name: _moments(moments) for name, moments in stats.moments.items()}
    if stats.frequencies and (counts := stats.frequencies.counts) is not None:
        top = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        if isinstance(feature, Label):
            top = [(feature.classes[value], count) for value, count in top]
        else:
            top = top[:_TOP_VALUES]
        content["distinct"] = len(counts)
        content["top"] = [{"value": value, "count": count} for value, count in top]
    return content


def _moments(moments: Moments) -> dict[str, Any]:
    figures = {"min": None, "max": None, "mean": None, "std": None}
    if moments.count:
        rounded = {"mean": _rounded(moments.mean), "std": _rounded(moments.deviation)}
        return {
            "min": moments.low,
            "max": moments.high,
            **rounded,
            "zeros": moments.zeros,
            "non_finite": moments.non_finite,
        }
    return {**figures, "zeros": 0, "non_finite": moments.non_finite}


def _rounded(value: float) -> float | None:
    """The digits after these depend on the order in which chunks were merged."""
    return float(f"{value:.9g}") if math.isfinite(value) else None
