"""Decide: everything that needs all records in view. Its plan is all that Encode is told."""

import math
from dataclasses import dataclass

from schemas.manifest import Cuts
from schemas.schema import Schema

from . import splits
from .admit import Admission
from .encoders import Encoder
from .infer import Reading
from .job import Job
from .stats.account import Account

# Of sort keys. Neighbouring parts both read the bucket between them, so it should be small.
_BUCKET_BYTES = 256 << 10
_MAX_BUCKET_BITS = 20  # keeps a histogram to 24 MB; at 10 TB a bucket is then 10 MB


@dataclass(frozen=True)
class Plan:
    account: Account
    schema: Schema
    encoders: tuple[Encoder, ...]
    cuts: Cuts | None
    column_types: dict[str, str]
    follows_paths: bool
    bucket_shift: int  # a sort key without this many low bits names its bucket


def decide(admission: Admission, reading: Reading, job: Job) -> Plan:
    account, kinds = reading.account + admission.account, []
    for encoder in reading.encoders:
        profile = admission.profiles.get(encoder.name, {})
        before = job.heritage.kinds.get(encoder.name)
        optional = encoder.name in admission.optional or bool(before and before.optional)
        kinds.append(encoder.decide(profile, optional, job))
        if notes := encoder.changes(profile, kinds[-1]):
            account += Account(notes=notes)
    schema = Schema(tuple(kinds), reading.targets, reading.identifiers)

    cuts, findings = splits.settle_cuts(admission.digests, reading, job)
    account += Account(findings=findings)

    buckets = max(256, admission.num_bytes / _BUCKET_BYTES, 4 * job.settings.most_shards)
    bits = min(math.ceil(math.log2(buckets)), _MAX_BUCKET_BITS)
    return Plan(
        account,
        schema,
        reading.encoders,
        cuts,
        reading.column_types,
        reading.follows_paths,
        64 - bits,
    )
