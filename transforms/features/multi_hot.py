"""A record's classes, stored as a vector with a one or a zero for each class."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import listed, quoted
from schemas.kinds import MultiHot

from ..core.arrow import regrouped, to_numpy, valid, with_items
from ..core.errors import InvalidInput, option
from ..parsing.plain import plain_text
from ..settings.features import ImageSettings
from ..stats.measure import Measurer
from .encoder import Encoder, Intake, Previous, Profile
from .feature_type import ColumnOptions, FeatureType, TypedColumn, type_named
from .label import DEFAULT_SEPARATOR, LabelEncoder, LabelListEncoder, renumbered

MAX_CLASSES = 32_768  # each takes a byte in every record. ImageNet-21k and Open Images are within


@dataclass(frozen=True)
class MultiHotEncoder(LabelListEncoder):
    """It admits and encodes a set of classes. Only the records hold that as a vector."""

    def admit(self, intake: Intake) -> pa.Array:
        """Sorts each set, so that records with one vector are taken for copies."""
        lists = super().admit(intake)
        items = pa.table({"row": pc.list_parent_indices(lists), "name": lists.flatten()})
        order = pc.sort_indices(items, [("row", "ascending"), ("name", "ascending")])
        return with_items(lists, lists.flatten().take(order))

    def _cells(self, intake: Intake) -> pa.Array:
        cells = super()._cells(intake)
        if not self.numeric or pa.types.is_large_list(cells.type):
            return cells
        return plain_text(cells.cast(pa.string()), intake.spelling(self.columns[0]))

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> MultiHot:
        classes = self._vocabulary(profile, previous)
        if len(classes) > MAX_CLASSES:
            raise InvalidInput(
                f"{quoted(self.name)} has {len(classes):,} classes, and a multi-hot vector has at "
                f"most {MAX_CLASSES:,} places.\nStore their ids, with "
                f"{option('multi_label', self.name, self.separator or DEFAULT_SEPARATOR)} in place "
                "of --multi_hot."
            )
        if profile and not classes:
            raise InvalidInput(
                f"No record has a class in {quoted(self.name)}, so its vector would be empty.\n"
                f"List the classes with {option('classes', self.name, 'FILE')}."
            )
        return MultiHot(self.name, classes, optional, self.first_id)

    def added_items(self, kind: MultiHot) -> int:
        return kind.num_classes

    def expanded(self, values: pa.Array, kind: MultiHot) -> pa.Array:
        present = valid(values)
        vectors = np.zeros((int(present.sum()), kind.num_classes), np.int64)
        lists = values.drop_null()
        rows = np.repeat(np.arange(len(lists)), to_numpy(pc.list_value_length(lists)))
        vectors[rows, to_numpy(lists.flatten()) - kind.first_id] = 1
        return regrouped(pa.array(vectors.ravel()), present * kind.num_classes, present)


class MultiHotType(FeatureType):
    kinds = (MultiHot,)
    other_names = ("multi_hot",)

    def encoder(self, column: TypedColumn) -> Encoder:
        label = type_named("class").encoder(column)
        own: dict[str, Any] = {one.name: getattr(label, one.name) for one in fields(LabelEncoder)}
        separator = column.options.separator or DEFAULT_SEPARATOR
        # With another separator, such as a comma, a list could be taken for one number.
        own["numeric"] = column.options.is_numeric and separator == DEFAULT_SEPARATOR
        return MultiHotEncoder(**own, separator=separator, is_set=True)

    def options_for(self, kind: Any, own: ColumnOptions, images: ImageSettings) -> ColumnOptions:
        options = type_named("class").options_for(kind, own, images)
        return replace(options, separator=own.separator, is_multi_hot=True)

    def measure(self, measurer: Measurer, values: pa.Array, kind: MultiHot) -> None:
        measurer.classes(values, kind)

    def meaning(self, kind: MultiHot) -> object:
        return kind.kind

    def conflict(self, old: MultiHot, new: MultiHot) -> tuple[str, str] | None:
        return renumbered(old.classes, new.classes, old.first_id)

    def value_text(self, kind: MultiHot, value: Any) -> str:
        shown = np.array2string(value, 200, threshold=16, separator=", ")
        return f"{shown} ({listed(kind.names_in(value)) or 'no class'})"
