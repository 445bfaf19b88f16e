"""All that a build knows of one kind of feature, in one entry.

A new kind needs its class in `schemas/kinds`, its name in that package's union, and a module in
this folder with a `FeatureType` and an `Encoder`. Override only what differs from the defaults.
"""

import abc
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa

from schemas.kinds import Kind

from ..core.findings import Finding
from ..core.summary import Seen
from ..media.cache import ImageCache
from ..settings.features import AudioSettings, ImageSettings
from ..stats.columns import ColumnTally
from ..stats.measure import Measurer
from .encoder import Encoder


@dataclass(frozen=True)
class InferredType:
    type: str  # a dtype, a word of --type, "list" or "grid"
    detail: str = ""  # such as the dtype of a list's items, or a unit
    order: str | None = None  # of a date's parts
    finding: Finding | None = None
    lost_paths: Seen | None = None  # they name files, of which none exists

    @property
    def name(self) -> str:
        """As the manifest stores it."""
        return " ".join(filter(None, (self.type, self.detail, self.order)))

    @classmethod
    def named(cls, name: str) -> "InferredType":
        kind, detail, order, *_ = [*name.split(), "", ""]
        return cls(kind, detail, order or None)


@dataclass(frozen=True)
class ColumnOptions:
    """What the settings, or a saved schema, say of one column."""

    type: str | None = None
    is_target: bool = False
    detail: str = ""  # as in InferredType
    separator: str | None = None
    classes: tuple[str, ...] = ()
    first_id: int = 0
    id_names: tuple[str, ...] = ()  # of the integers in its cells, from `first_cell_id` on
    first_cell_id: int = 0
    is_set: bool = False  # a class counts once in each list
    is_multi_hot: bool = False
    is_numeric: bool = False  # 1 and 1.0 are one class
    needs_numbers: bool = False  # so a code among integers is a reject, and not a sign of text
    settles_late: bool = False  # no stage before Decide needs to know if it is numbers or text


@dataclass(frozen=True)
class TypedColumn:
    """A column whose type is settled, and what its encoder may need."""

    key: str
    tally: ColumnTally
    type: InferredType
    options: ColumnOptions
    is_declared: bool
    images: ImageCache
    audio: AudioSettings


class FeatureType(abc.ABC):
    kinds: ClassVar[tuple[Any, ...]]  # in `schemas.kinds`, with their type names and suffixes
    other_names: ClassVar[tuple[str, ...]] = ()  # that only inference gives it
    takes_lists: ClassVar[bool] = False  # its type name may also stand for a list's items
    reads_null_words: ClassVar[bool] = False  # its encoder takes NA as missing, so a note says so
    is_quantity: ClassVar[bool] = True  # so its values have a mean, and should not drift

    @property
    def names(self) -> tuple[str, ...]:
        return *(name for kind in self.kinds for name in kind.type_names), *self.other_names

    # Inference

    def recognize(self, column: ColumnTally, before: InferredType | None) -> InferredType | None:
        """The type of a column that nobody declared, if its cells look like this kind's."""
        return None

    def declared(
        self,
        column: ColumnTally,
        detail: str,
        came: InferredType | None,
        before: InferredType | None,
    ) -> InferredType | None:
        """Fills in what --type leaves open, such as a timestamp's unit. None means nothing is.

        `came` is the type that the input gave the column, and `before` the previous version's.
        """
        return None

    def widest(self, details: Sequence[str]) -> str | None:
        """Of the details that several files give one column, such as units, one that holds all."""
        return None

    def findings(self, column: TypedColumn) -> tuple[Finding, ...]:
        """What the user should know of how the column is read."""
        return ()

    @abc.abstractmethod
    def encoder(self, column: TypedColumn) -> Encoder: ...

    # --schema

    def options_for(self, kind: Any, own: ColumnOptions, images: ImageSettings) -> ColumnOptions:
        """How to read a column as a saved schema's feature. `own` are the settings' options."""
        return ColumnOptions(kind.type_names[0])

    def misfits(self, values: pa.Array, kind: Any) -> Mapping[int, str]:
        """What each admitted value is that does not fit the saved feature, by its row."""
        return {}

    # Statistics, and compatibility with the baseline

    def measure(self, measurer: Measurer, values: pa.Array, kind: Any) -> None:
        measurer.scalars(values)

    def meaning(self, kind: Any) -> object:
        """What a reader relies on besides the stored fields."""
        return None

    def conflict(self, old: Any, new: Any) -> tuple[str, str] | None:
        """Words for the old and the new feature, if the change would break a reader of the old."""
        return None

    # The report, and `show`

    def figure_text(self, kind: Any, measure: str, value: float) -> str | None:
        """A statistic, where a plain number will not do."""
        return None

    def value_text(self, kind: Any, value: Any) -> str | None:
        """A record's value as NumPy gives it, where that alone would say too little."""
        return None


@functools.cache
def feature_types() -> tuple[FeatureType, ...]:
    """An entry for each subclass in this folder."""
    return tuple(entry() for entry in FeatureType.__subclasses__())


def type_of(kind: Kind) -> FeatureType:
    return next(entry for entry in feature_types() if type(kind) in entry.kinds)


@functools.cache
def type_named(name: str) -> FeatureType:
    """The entry for an InferredType's `type`. Any other name is that of a scalar's dtype."""
    entries = {name: entry for entry in feature_types() for name in entry.names}
    return entries.get(name, entries["string"])
