"""What the data must be like for a build to be published."""

import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from ..core.findings import FindingType
from .flag import VALIDATION, Flag, Model, Names, Path, as_list, assignments, comma_list

Level = Literal["error", "warning", "note", "off"]


def _text(value: Any) -> Any:
    """Python's values as a config file would give them."""
    if isinstance(value, datetime.date):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else value


def _sizes(value: Any) -> Any:
    sizes = as_list(comma_list(value))
    return [None if size in ("?", "null", "None", "~", "-1", -1) else size for size in sizes]


def _codes(value: Any) -> Any:
    return [code for text in as_list(value) for code in comma_list(str(text))]


def _minimums(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    return assignments([text if "=" in text else f"*={text}" for text in _codes(value)])


Text = Annotated[str, BeforeValidator(_text)]


class Expectation(Model):
    """What one feature must be in every record. A missing value breaks only `required`."""

    type: str | None = None
    required: bool = False
    min: Text | None = None  # a number, or a time
    max: Text | None = None
    values: Annotated[tuple[Text, ...], BeforeValidator(as_list)] | None = None
    pattern: str | None = None
    unique: bool = False
    shape: Annotated[tuple[NonNegativeInt | None, ...], BeforeValidator(_sizes)] | None = None


class Validation(Model):
    max_rejects: Annotated[
        Annotated[float, Field(ge=0, le=1)] | None,
        Flag(
            VALIDATION,
            "share of inputs that may be rejected (default 0.01, and always one)",
            "SHARE",
        ),
    ] = None
    check: Annotated[
        bool,
        Flag(VALIDATION, "validate, and publish nothing", takes="nothing", affects_output=False),
    ] = False
    strict: Annotated[
        bool, Flag(VALIDATION, "make warnings errors", takes="nothing", affects_output=False)
    ] = False
    accept: Annotated[
        Names,
        BeforeValidator(_codes),
        Flag(VALIDATION, "publish in spite of this finding", "CODE", "many", affects_output=False),
    ] = ()
    severity: Annotated[
        dict[str, Level],
        BeforeValidator(assignments),
        Flag(
            VALIDATION,
            "of a finding: error, warning, note or off",
            "CODE=LEVEL",
            "many",
            by_name=True,
        ),
    ] = {}
    threshold: Annotated[
        dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]],
        BeforeValidator(assignments),
        Flag(
            VALIDATION,
            "past which a finding is made, such as drift=0.2",
            "CODE=X",
            "many",
            by_name=True,
        ),
    ] = {}
    min_records: Annotated[
        dict[str, NonNegativeInt],  # "*" is for all splits together
        BeforeValidator(_minimums),
        Flag(VALIDATION, "the fewest records, in all or in one split", "[SPLIT=]N", "many"),
    ] = {}
    baseline: Annotated[
        Path | None,
        Flag(
            VALIDATION, "compare with this dataset, not the previous version", "DIR", is_path=True
        ),
    ] = None
    deduplicate: Annotated[
        bool, Flag(VALIDATION, "drop exact copies of a record, and list them", takes="nothing")
    ] = False
    expect: Annotated[
        dict[str, Expectation],
        Flag(VALIDATION, "what each feature must be", takes="config", by_name=True),
    ] = {}

    @model_validator(mode="before")
    @classmethod
    def _read_as_expected(cls, given: Any) -> Any:
        """An expected type is the one that the column is read as, so other cells are rejects."""
        expect = given.get("expect") if isinstance(given, dict) else None
        if not isinstance(expect, dict):
            return given
        types = dict(assignments(given.get("type", {})))
        columns = {new: old for old, new in assignments(given.get("rename", {})).items()}
        for name, rules in expect.items():
            wanted = rules.get("type") if isinstance(rules, dict) else None
            if wanted and (found := types.setdefault(columns.get(name, name), wanted)) != wanted:
                raise ValueError(f'"{name}" is expected to be {wanted}, and --type says {found}')
        return {**given, "type": types}

    @property
    def unique_features(self) -> list[str]:
        return [name for name, rules in self.expect.items() if rules.unique]

    @property
    def compares_records(self) -> bool:
        """Whether some records may have to go because of others."""
        return self.deduplicate or bool(self.unique_features)

    def threshold_of(self, finding: FindingType) -> float:
        return self.threshold.get(finding.code, finding.threshold or 0)
