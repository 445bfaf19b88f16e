"""What `report.json` says."""

from collections.abc import Sequence
from typing import Any

from schemas.documents import FORMAT_VERSION
from schemas.version.manifest import Manifest
from transforms.job.job import Job
from transforms.stages.gate import Verdict
from transforms.stats.examples import RecordRef
from transforms.stats.printed import json_line

from .checklist import checklist
from .understood import understood


def report_json(
    verdict: Verdict, features: Sequence[str], manifest: Manifest | None, job: Job
) -> bytes:
    """A line for each feature and finding, since a line for each number would be millions."""
    values = {
        key: _list([*map(json_line, value)]) if isinstance(value, list) else json_line(value)
        for key, value in _content(verdict, manifest, job).items()
    }
    entries = (
        f'  "{key}": {text}' for key, text in (values | {"features": _list(features)}).items()
    )
    return ("{\n" + ",\n".join(entries) + "\n}\n").encode(errors="backslashreplace")


def _content(verdict: Verdict, manifest: Manifest | None, job: Job) -> dict[str, Any]:
    account, evidence = verdict.plan.account, verdict.evidence
    judged = evidence.judgement
    reasons = sorted(account.rejects.items(), key=lambda item: (-item[1].count, item[0]))
    return {
        "format_version": FORMAT_VERSION,
        "status": verdict.status,
        "version": job.version,
        "baseline": evidence.baseline and evidence.baseline.version,
        "counts": account.counts,
        **({"objects": verdict.plan.object_counts} if account.objects else {}),
        "findings": list(verdict.findings),
        # The places among those of the ones that the baseline had too.
        "earlier_findings": tuple(
            at
            for at, one in enumerate(verdict.findings)
            if evidence.baseline and evidence.baseline.had(one)
        ),
        "checks": checklist(verdict),
        "accepted": verdict.accepted,
        "understood": understood(verdict, job),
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
        "copies": [
            {
                "code": found.code,
                "groups": pairs.groups,
                "records": pairs.records,
                "pairs": [list(map(_record, pair)) for pair in pairs.first],
            }
            for found, pairs in sorted(verdict.measures.copies.items(), key=lambda x: x[0].code)
            if pairs.groups
        ],
        "splits": {
            name: {
                "records": stats.records,
                "shards": len(manifest.splits[name].shards) if manifest else 0,
                "bytes": manifest.splits[name].num_bytes if manifest else 0,
            }
            for name, stats in verdict.splits()
        },
        "partitions": [
            {
                "name": one.name,
                "records": one.records,
                "new": one.name in judged.new,
                "odd": bool(one.odd),
            }
            for one in judged.timeline.partitions
        ],
    }


def _record(ref: RecordRef) -> dict[str, Any]:
    return {"source": ref.source, "line": ref.line, "split": ref.split}


def _list(lines: Sequence[str]) -> str:
    return "[\n    " + ",\n    ".join(lines) + "\n  ]" if lines else "[]"
