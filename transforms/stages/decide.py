"""Decide: everything that needs all records in view. Its plan is all that Encode is told."""

import functools
import math
from dataclasses import dataclass
from typing import Any

from schemas.kinds import Image, Label, LabelList, Scalar
from schemas.schema import Schema

from ..core import file_ranges
from ..core.batch import Batch
from ..features import Encoder, NumberOrTextEncoder
from ..inference.infer import InferredSchema
from ..inference.split_rules import SplitRules
from ..job.job import Job
from ..splitting.cut_points import Division, settle_cuts
from ..stats.account import Account
from .admit import Admission

# Of sort keys. Neighbouring parts both read the bucket between them, so it should be small.
_BUCKET_BYTES = 256 << 10
_MAX_BUCKET_BITS = 20  # keeps a histogram to 24 MB; at 10 TB a bucket is then 10 MB


@dataclass(frozen=True)
class Plan:
    account: Account
    schema: Schema
    encoders: tuple[Encoder, ...]
    division: Division
    column_types: dict[str, str]
    input_types: dict[str, str] | None
    follows_paths: bool
    bucket_shift: int  # a sort key without this many low bits names its bucket
    rules: SplitRules

    @functools.cached_property
    def image(self) -> str | None:
        """The feature that shows what a record is: the first image that is not a target."""
        images = (kind.name for kind in self.schema.features if isinstance(kind, Image))
        return next((name for name in images if name not in self.schema.targets), None)

    @functools.cached_property
    def labels(self) -> list[str]:
        """The targets that are one class, number or text, or a list of classes."""
        kinds = map(self.schema.__getitem__, self.schema.targets)
        return [kind.name for kind in kinds if isinstance(kind, Label | LabelList | Scalar)]

    def value(self, batch: Batch, feature: str, row: int) -> Any:
        """One value of a batch from `read_unfilled` as it is stored; but a class by its name."""
        kind, values = self.schema[feature], batch.columns[feature][row : row + 1]
        if (ranges := batch.ranges_in_use().get(feature)) is not None:
            values = file_ranges.with_bytes(values, ranges[row : row + 1])
        if not isinstance(kind, Label | LabelList):
            values = self.encoders[self.schema.features.index(kind)].encode(values, kind)
        return values[0].as_py()

    @property
    def numeric_labels(self) -> dict[str, bool]:
        pairs = zip(self.encoders, self.schema.features, strict=True)
        return {k.name: getattr(e, "numeric", False) for e, k in pairs if isinstance(k, Label)}

    def expected_records(self, split: str) -> float:
        """About how many a split will have; 0 if there is no telling."""
        accepted, cuts = self.account.origins.accepted, self.division.cuts
        shares = cuts.shares if cuts else {}
        return accepted.get(split, 0) + accepted.get(None, 0) * shares.get(split, 0)


def decide(admission: Admission, inferred: InferredSchema, job: Job) -> Plan:
    account, kinds, encoders = inferred.account + admission.account, [], []
    column_types = dict(inferred.column_types)
    for encoder in inferred.encoders:
        profile = admission.profiles.get(encoder.name, {})
        before = job.inherited.kinds.get(encoder.name)
        optional = encoder.name in admission.optional or bool(before and before.optional)
        if isinstance(encoder, NumberOrTextEncoder):
            encoder = encoder.settled(profile)
            column_types[encoder.columns[0]] = encoder.choice.type
            is_identifier = encoder.is_text and encoder.name in inferred.identifiers  # may be text
            account += Account(findings=() if is_identifier else encoder.findings())
        encoders.append(encoder)
        kinds.append(encoder.decide(profile, optional, job))
        if notes := encoder.changes(profile, kinds[-1]):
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
