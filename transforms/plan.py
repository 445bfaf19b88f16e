"""The plan: what Decide settled with all records in view. It is all that later stages are told."""

import functools
from dataclasses import dataclass, field
from typing import Any

from schemas.kinds import Audio, Classed, Image, Label, Mask, Objects, Scalar
from schemas.schema import Schema
from schemas.version.manifest import ObjectCounts, VocabularyFiles

from .core import file_ranges
from .core.batch import Batch
from .core.findings import count_of
from .features.encoder import Encoder, as_one
from .inference.split_rules import SplitRules
from .splitting.cut_points import Division
from .stats.account import Account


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
    vocabularies: dict[str, VocabularyFiles] = field(default_factory=dict)  # once they are staged
    vocabulary_sums: dict[str, str] = field(default_factory=dict)  # the SHA-256 of their files

    @functools.cached_property
    def image(self) -> str | None:
        """The feature that shows what a record is: the first image that is not a target."""
        images = (kind.name for kind in self.schema.features if isinstance(kind, Image))
        return next((name for name in images if name not in self.schema.targets), None)

    @functools.cached_property
    def medium(self) -> str | None:
        """The feature by which two records are copies, whatever their labels: image or audio."""
        clips = (kind.name for kind in self.schema.features if isinstance(kind, Audio))
        return self.image or next((name for name in clips if name not in self.schema.targets), None)

    @property
    def noun(self) -> str:
        """What messages call that feature's values."""
        return "image" if self.image else "clip" if self.medium else "record"

    @functools.cached_property
    def labels(self) -> list[str]:
        """The targets that are one class, number or text, or a list of classes."""
        kinds = map(self.schema.__getitem__, self.schema.targets)
        return [kind.name for kind in kinds if isinstance(kind, Classed | Scalar)]

    @functools.cached_property
    def overlays(self) -> list[Objects | Mask]:
        """The features that can be drawn on that image."""
        return [kind for kind in self.schema.features if isinstance(kind, Objects | Mask)]

    @property
    def object_counts(self) -> ObjectCounts | None:
        return self.account.objects.counts if self.account.objects else None

    def label_text(self, batch: Batch, row: int) -> str:
        labels = (self.value(batch, name, row) for name in self.labels)
        texts = (
            count_of(len(one["objects"]), "object") if isinstance(one, dict) else str(one)
            for one in labels
            if one is not None
        )
        return ", ".join(texts)[:200]

    def value(self, batch: Batch, feature: str, row: int) -> Any:
        """One value of a batch from `read_unfilled` as it is stored; but a class by its name."""
        kind, values = self.schema[feature], batch.columns[feature][row : row + 1]
        if (ranges := batch.ranges_in_use().get(feature)) is not None:
            values = file_ranges.with_bytes(values, ranges[row : row + 1])
        if not isinstance(kind, Classed):
            values = as_one(self.encoders[self.schema.features.index(kind)].encode(values, kind))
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
