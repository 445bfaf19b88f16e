"""Turns surveyed rows into the dicts that the user's function is called with."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

from ..core.findings import Finding
from ..core.suffixes import READ_FROM_FILES
from ..features.encoder import Encoder, Intake, by_need
from ..features.feature_type import ColumnOptions
from ..features.label import LabelEncoder
from ..features.objects import ObjectsEncoder
from ..features.picture import PictureEncoder
from ..features.scalar import ScalarEncoder
from ..inference.annotated import with_formats
from ..inference.census import Census, FunctionInput
from ..inference.choose import choose_encoder
from ..inference.class_ids import require_one_meaning
from ..inference.decimal_marks import check_decimal_marks
from ..inference.hashed_columns import by_content
from ..inference.infer import InferredSchema, require_records
from ..job.job import Job
from ..stats.account import Account

# These say what the input is. Any other --type is about what the function returns, unless it
# returns no such column.
_INPUT_TYPES = ("string", "bytes", *READ_FROM_FILES)


@dataclass(frozen=True)
class InputSchema:
    """How the function's input is to be read."""

    inferred: InferredSchema
    typed: frozenset[str]  # the columns whose NumPy dtype is to be kept
    given: FunctionInput
    undecided: frozenset[str]  # the keys of those with a --type that may be for either side


def read_input(census: Census, consumed: Container[str], job: Job) -> InputSchema:
    """`consumed` are the keys of the columns that the function is known not to return."""
    require_records(census.account)
    settings, inherited = job.settings, job.inherited.input_types
    declared = {name.casefold(): kind for name, kind in settings.type.items()}
    old_names = {new: old for old, new in settings.rename.items()}
    targets = {
        one.casefold() for name in settings.target for one in (name, old_names.get(name, name))
    }
    encoders: list[Encoder] = []
    findings: list[Finding] = []
    columns, types, undecided = census.in_order(), {}, set()
    offered = None
    for key, column in columns.items():
        kind = declared.get(key.casefold())
        if kind is None:
            require_one_meaning(column)
        applies = kind in _INPUT_TYPES or key in consumed
        options = ColumnOptions(kind if applies else None, needs_numbers=inherited is None)
        if "objects" in column.roles:
            classes = job.loaded.classes.get(key, ())
            options = replace(options, classes=classes, first_id=settings.first_id)
        chosen = choose_encoder(key, column, options, (inherited or {}).get(key), job)
        if chosen.inheritable:
            types[key] = chosen.inheritable
        if not applies and kind not in (None, "drop", "class", "objects", chosen.inheritable):
            undecided.add(key)
        encoder, is_target = (
            chosen.encoder,
            bool(column.roles & {"label", "target", "objects", "mask"}),
        )
        if isinstance(encoder, LabelEncoder):
            encoder = ScalarEncoder(encoder.name, encoder.columns, "string")
        elif isinstance(encoder, ObjectsEncoder):
            encoder, more = with_formats(encoder, column, "image", census, job)
            findings, offered = findings + more, encoder.offered
        elif getattr(encoder, "dtype", None) == "float32" and not column.dtypes:
            encoder = replace(encoder, dtype="float64")  # type: ignore[call-arg]
        encoders.append(replace(encoder, is_target=key.casefold() in targets or is_target))
        findings += chosen.findings
    findings += check_decimal_marks(columns, encoders, census.account, job)
    dropped = [key for key in columns if declared.get(key.casefold()) == "drop"]
    hashing = by_content(columns, encoders, census.rows, dropped, census.joined, job)
    account = census.account + Account(findings=tuple(findings))
    return InputSchema(
        inferred=InferredSchema(account, tuple(encoders), cased=census.cased, hashing=hashing),
        typed=frozenset(key for key, column in columns.items() if column.dtypes),
        given=FunctionInput(frozenset(map(str.casefold, columns)), types, hashing, offered),
        undecided=frozenset(undecided),
    )


def arguments(intake: Intake, known: InputSchema) -> list[dict[str, Any]]:
    """A dict for each row, with every column. Some rows become rejects of `intake`."""
    columns = {
        encoder.name: encoder.arguments(intake, encoder.columns[0] in known.typed)
        for encoder in by_need(known.inferred.encoders)
    }
    names = [encoder.name for encoder in known.inferred.encoders]
    rows = zip(*(columns[name] for name in names), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows] or [{}] * len(intake.batch)


def image_identities(intake: Intake, known: InputSchema) -> None:
    """Gives `intake` the digests of the images' files, which the split's hash needs."""
    for encoder in known.inferred.encoders:
        if isinstance(encoder, PictureEncoder):
            intake.values[encoder.name] = encoder.digests(intake)
