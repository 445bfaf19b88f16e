"""What every kind of feature states."""

from typing import ClassVar


class FeatureKind:
    type_names: ClassVar[tuple[str, ...]] = ()  # the words that ask for it in --type
    suffixes: ClassVar[tuple[str, ...]] = ()  # of the files that a cell may name as its value
