"""Which features get a vocabulary, and how large each may be."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PositiveInt, model_validator

from .flag import FEATURES, Flag, Model, Names, as_list, assignments

ALL = "*"  # in place of a column


def _by_column(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    return assignments([one if "=" in one else f"{ALL}={one}" for one in map(str, as_list(value))])


ByColumn = Annotated[dict[str, PositiveInt], BeforeValidator(_by_column)]


class Vocabularies(Model):
    vocabulary: Annotated[
        Names,
        Flag(FEATURES, "list its values in the training split, commonest first", "COLUMN", "many"),
    ] = ()
    vocabulary_min_count: Annotated[
        ByColumn, Flag(FEATURES, "leave out rarer values", "[COLUMN=]N", "many", by_name=True)
    ] = {}
    vocabulary_max_size: Annotated[
        ByColumn, Flag(FEATURES, "list at most N values", "[COLUMN=]N", "many", by_name=True)
    ] = {}

    @model_validator(mode="after")
    def _vocabularies_agree(self) -> Self:
        for flag in "vocabulary_min_count", "vocabulary_max_size":
            if getattr(self, flag) and not self.vocabulary:
                raise ValueError(f"--{flag} needs --vocabulary COLUMN")
        return self
