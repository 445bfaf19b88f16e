"""The schema: the one description of a dataset's records that writer and readers share."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import pydantic

from . import documents
from .errors import DatasetError, listed, quoted, suggestion
from .fields import Field
from .kinds import Classed, Kind, Objects, Vector


@dataclass(frozen=True)
class Schema:
    """Features in the input's order. `schema["age"]` gives one, and iteration their names."""

    features: tuple[Annotated[Kind, pydantic.Field(discriminator="kind")], ...]
    targets: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()  # not a model's inputs: paths, keys, what a test set lacks

    def __post_init__(self) -> None:
        owners: dict[str, int] = {}
        for place, feature in enumerate(self.features):
            for key in _keys_of(feature):
                if owners.setdefault(key, place) != place:
                    other = self.features[owners[key]]
                    raise DatasetError(
                        f"The features {quoted(other.name)} and {quoted(feature.name)} both need "
                        f"the key {quoted(key)}. Rename one of them in the input."
                    )

    def __getitem__(self, name: str) -> Kind:
        if name not in self._by_name:
            raise KeyError(
                f"No feature {quoted(name)}.{suggestion(name, self)} There are: {listed(self)}."
            )
        return self._by_name[name]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._by_name

    @functools.cached_property
    def _by_name(self) -> dict[str, Kind]:
        return {feature.name: feature for feature in self.features}

    def __iter__(self) -> Iterator[str]:
        return (feature.name for feature in self.features)

    def fields(self) -> tuple[Field, ...]:
        return tuple(field for feature in self.features for field in feature.fields())

    def to_json(self) -> bytes:
        """`schema.json`. It also spells out the fields, for readers in other languages."""
        return documents.dump(self, fields=[documents.plain(field) for field in self.fields()])

    def classes(self) -> dict[str, tuple[str, ...]]:
        """Each class label's vocabulary, in order of id."""
        return {f.name: f.classes for f in self.features if isinstance(f, Classed)}

    def first_ids(self) -> dict[str, int]:
        """The id of each class label's first class."""
        return {f.name: f.first_id for f in self.features if isinstance(f, Classed)}

    def objects(self) -> Objects | None:
        return next((f for f in self.features if isinstance(f, Objects)), None)

    def packs(self) -> dict[str, tuple[str, ...]]:
        """Each packed vector's columns, in order."""
        return {f.name: f.columns for f in self.features if isinstance(f, Vector)}


def _keys_of(feature: Kind) -> Iterator[str]:
    """Every name that a feature takes, in the Example or in a reader's dict."""
    yield feature.name
    for field in feature.fields():
        yield from (field.name, *field.keys)
        if field.optional:
            yield f"{field.name}_present"
    if isinstance(feature, Vector):
        yield from feature.columns
