"""Decide: settles vocabularies, shapes and cut points, which need all accepted records in view."""

import math
from dataclasses import replace
from typing import Any

from schemas.schema import Schema

from ..core.findings import count_of
from ..features.encoder import Previous
from ..features.number_or_text import NumberOrTextEncoder
from ..features.source_id import SourceIdEncoder
from ..inference.infer import InferredSchema
from ..job.job import Job
from ..plan import Plan
from ..rebuilds.source_ids import SOURCE_IDS_DIFFER, settle_source_ids
from ..splitting.cut_points import settle_cuts
from ..stats.account import Account
from .admit import Admission

# Of sort keys. Neighbouring parts both read the bucket between them, so it should be small.
_BUCKET_BYTES = 256 << 10
_MAX_BUCKET_BITS = 20  # keeps a histogram to 24 MB; at 10 TB a bucket is then 10 MB


def decide(admission: Admission, inferred: InferredSchema, job: Job) -> Plan:
    account, kinds, encoders = inferred.account + admission.account, [], []
    column_types = dict(inferred.column_types)
    for encoder in inferred.encoders:
        profile = admission.profiles.get(encoder.name, {})
        before = job.inherited.kinds.get(encoder.name)
        former = job.former_label(next(iter(encoder.columns), ""), encoder.name)
        previous = Previous(before, job.issued_classes(former), job.inherited.first_ids.get(former))
        optional = encoder.name in admission.optional or bool(before and before.optional)
        if isinstance(encoder, NumberOrTextEncoder):
            encoder = encoder.settled(profile)
            column_types[encoder.columns[0]] = encoder.choice.type
            is_identifier = encoder.is_text and encoder.name in inferred.identifiers  # may be text
            account += Account(findings=() if is_identifier else encoder.findings())
        if isinstance(encoder, SourceIdEncoder) and profile:
            ids, changed = settle_source_ids(profile["files"], job)
            encoder, seen = (
                replace(encoder, ids=ids),
                replace(profile["first"], text=count_of(changed, "image")),
            )
            account += Account(notes={(SOURCE_IDS_DIFFER, encoder.name): seen} if changed else {})
        encoders.append(encoder)
        kind: Any = encoder.decide(profile, optional, previous)
        kinds.append(replace(kind, key=encoder.key) if hasattr(kind, "key") else kind)
        if notes := encoder.changes(profile, kind):
            account += Account(notes=notes)
    division = settle_cuts(admission.digests, inferred, job)
    buckets = max(256, admission.num_bytes / _BUCKET_BYTES, 4 * job.settings.most_shards)
    return Plan(
        account=account + Account(findings=division.findings),
        schema=Schema(tuple(kinds), inferred.targets, inferred.identifiers),
        encoders=tuple(encoders),
        division=division,
        column_types=column_types,
        input_types=inferred.input_types,
        follows_paths=inferred.follows_paths,
        bucket_shift=64 - min(math.ceil(math.log2(buckets)), _MAX_BUCKET_BITS),
        rules=inferred.rules,
    )
