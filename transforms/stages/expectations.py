"""Rejects the records that break what the config expects of them, or that do not fit --schema."""

import contextlib
import decimal
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import listed, quoted, suggestion
from schemas.fields import shape_text
from schemas.schema import Schema

from ..core.arrow import Array, Mask, to_numpy, valid
from ..core.errors import InvalidInput, Reject
from ..features.encoder import Encoder, Intake
from ..features.feature_type import type_of
from ..features.scalar import ScalarEncoder
from ..inference.infer import InferredSchema
from ..parsing.arrays import to_array
from ..settings.validation import Expectation
from ..stats.features import real

_REMEDY = "Correct it, or change what the config expects."

# The rows that break a rule, what is wrong in each, and the reject for one of those.
Breach = tuple[Array, list[str], Callable[[str], Reject]]


def reject_misfits(intake: Intake, encoder: Encoder, schema: Schema) -> None:
    kind, values = schema[encoder.name], intake.values[encoder.name]
    may_lack = kind.optional or kind.name in (*schema.targets, *schema.identifiers)
    present = valid(values)
    problems = {} if may_lack else {int(row): "it is missing" for row in np.flatnonzero(~present)}
    rows, misfits = np.flatnonzero(present), type_of(kind).misfits(values.drop_null(), kind)
    problems |= {int(rows[place]): f"it is {found}" for place, found in misfits.items()}
    for row, problem in problems.items():
        message = f"{problem}, and the schema needs {kind.describe()}. Fix it, or edit the schema."
        intake.reject(row, next(iter(encoder.columns), ""), Reject("schema_mismatch", message))


def enforce(intake: Intake, expect: Mapping[str, Expectation], inferred: InferredSchema) -> None:
    for name, rules in expect.items() if inferred.encoders else ():
        column = expected_values(name, intake.values, inferred)
        # A pack's column has no encoder of its own, and any plain one reads its bounds.
        plain = ScalarEncoder(name, (), "float64")
        encoder = next((one for one in inferred.encoders if one.name == name), plain)
        for rows, shown, reject in _breaches(name, column, rules, encoder):
            for row, text in zip(rows.tolist(), shown, strict=True):
                found = reject(text)
                message = f"Feature {quoted(name)}: {found.message} {_REMEDY}"
                intake.rejects.setdefault(row, Reject(found.reason, message))


def expected_values(
    name: str, values: Mapping[str, pa.Array], inferred: InferredSchema
) -> pa.Array:
    """A feature's values, or those of one column of a packed vector, where NaN is a gap."""
    packed = {
        column: (encoder.name, place)
        for encoder in inferred.encoders
        for place, column in enumerate(getattr(encoder, "names", ()))
    }
    if name and name in values:
        return values[name]
    if name in packed:
        column = pc.list_element(values[packed[name][0]], packed[name][1])
        return pc.if_else(pc.is_nan(column), None, column)
    names = [*(encoder.name for encoder in inferred.encoders), *packed]
    raise InvalidInput(
        f"The config expects something of {quoted(name)}, and there is no such feature."
        f"{suggestion(name, names)}\nThere are: {listed(names)}."
    )


def _breaches(
    name: str, column: pa.Array, rules: Expectation, encoder: Encoder
) -> Iterator[Breach]:
    present = valid(column)
    if rules.required:
        rows = np.flatnonzero(~present)
        yield rows, [""] * len(rows), lambda _: Reject("missing_value", "a value is required.")
    owners, column = np.flatnonzero(present), column.drop_null()
    if rules.shape is not None:
        yield _shapes(column, owners, rules.shape)
    column = _unwrapped(column)
    is_array = pa.types.is_struct(column.type)
    if is_array and (rules.values is not None or rules.pattern is not None):
        raise _unfit(name, "an array or an image has no list of values, and no pattern")
    if is_array and (rules.min, rules.max) != (None, None):
        column, owners = _extremes(name, column), np.repeat(owners, 2)
    elif pa.types.is_nested(column.type) and not is_array:
        column, owners = column.flatten(), owners[to_numpy(pc.list_parent_indices(column))]

    def breach(fits: Mask, reject: Callable[[str], Reject]) -> Breach:
        found = column.filter(~fits)
        return owners[~fits], [quoted(_shown(value, encoder)) for value in found], reject

    if rules.min is not None:
        low = f"is not at least {rules.min}."
        fits = _within(name, column, rules.min, encoder, decimal.ROUND_CEILING)
        yield breach(fits, lambda value: Reject("out_of_range", f"{value} {low}"))
    if rules.max is not None:
        high = f"is not at most {rules.max}."
        fits = _within(name, column, rules.max, encoder, decimal.ROUND_FLOOR)
        yield breach(fits, lambda value: Reject("out_of_range", f"{value} {high}"))
    if rules.values is not None:
        allowed = f"is not one of {listed(rules.values)}."
        try:
            texts = [_stored(name, text, encoder) for text in rules.values]
            fits = to_numpy(pc.is_in(column, pa.array(texts, pa.string()).cast(column.type)))
        except pa.ArrowInvalid as error:
            raise _unfit(name, f"its values are {column.type} ({error})") from None
        yield breach(fits, lambda value: Reject("not_allowed", f"{value} {allowed}"))
    if rules.pattern is not None:
        pattern = f"does not match {quoted(rules.pattern)}."
        cells = column.cast(pa.large_string()) if pa.types.is_primitive(column.type) else column
        try:
            pc.match_substring_regex(pa.array([""]), rules.pattern)
            fits = to_numpy(pc.match_substring_regex(cells, rf"\A(?:{rules.pattern})\z"))
        except pa.ArrowInvalid as error:
            raise _unfit(name, f"its pattern must be in RE2's syntax ({error})") from None
        yield breach(fits, lambda value: Reject("pattern_mismatch", f"{value} {pattern}"))


def _unwrapped(column: pa.Array) -> pa.Array:
    """Bytes from TFRecord files come as lists, beside what is known if they are an image."""
    wrapped = pa.types.is_struct(column.type) and column.type.get_field_index("lists") >= 0
    return column.field("lists") if wrapped else column


def _shapes(column: pa.Array, owners: Array, wanted: tuple[int | None, ...]) -> Breach:
    if pa.types.is_struct(column.type):
        own = pc.struct_field(column, "shape").to_pylist()
        shapes = [
            (len(_unwrapped(column)[row]),) if shape is None else tuple(shape)
            for row, shape in enumerate(own)
        ]
    elif pa.types.is_nested(column.type):
        shapes = [(length,) for length in pc.list_value_length(column).to_pylist()]
    else:
        shapes = [()] * len(column)
    wrong = {
        shape
        for shape in set(shapes)
        if len(shape) != len(wanted)
        or any(size not in (None, found) for size, found in zip(wanted, shape, strict=True))
    }
    rows = [row for row, shape in enumerate(shapes) if shape in wrong]
    return (
        owners[rows],
        [shape_text(shapes[row]) for row in rows],
        lambda shape: Reject("wrong_shape", f"the shape is {shape}, not {shape_text(wanted)}."),
    )


def _extremes(name: str, arrays: pa.Array) -> pa.Array:
    """The least and then the greatest value of each array; nulls for an empty one."""
    if arrays.type.get_field_index("format") >= 0:
        raise _unfit(name, "an image has a shape, but no range")
    numbers = (real(to_array(value.as_py())) for value in arrays)
    ends = [end for one in numbers for end in ((one.min(), one.max()) if one.size else [None] * 2)]
    kind = np.result_type(*{type(end) for end in ends if end is not None} or [float])
    return pa.array(
        [None if end is None else kind.type(end) for end in ends], pa.from_numpy_dtype(kind)
    )


def _within(name: str, column: pa.Array, text: str, encoder: Encoder, rounding: str) -> Mask:
    """Compares in the column's own type: float32's 0.1 is at most 0.1, and integers are exact."""
    if not pa.types.is_integer(column.type) and not pa.types.is_floating(column.type):
        raise _unfit(name, "it is not read as numbers, so it has no range. Expect a type too")
    numbers, bound = to_numpy(column.fill_null(0)), _number(name, text, encoder)
    edge: Any = float(bound)
    if numbers.dtype.kind != "f" and abs(edge) < 2**65:
        edge = int(bound.to_integral_value(rounding))
    with np.errstate(all="ignore"):
        fits: Mask = numbers >= edge if rounding == decimal.ROUND_CEILING else numbers <= edge
    return fits | ~valid(column)


def _stored(name: str, text: str, encoder: Encoder) -> str:
    try:
        return encoder.to_stored(text)
    except ValueError as wanted:
        raise _unfit(name, f"{quoted(text)} is not {wanted}") from None


def _number(name: str, text: str, encoder: Encoder) -> decimal.Decimal:
    with contextlib.suppress(decimal.InvalidOperation):
        if not (number := decimal.Decimal(_stored(name, text, encoder))).is_nan():
            return number
    raise _unfit(name, f"{quoted(text)} is not a number")


def _shown(value: pa.Scalar, encoder: Encoder) -> str:
    if isinstance(content := value.as_py(), bytes):
        return content.decode(errors="backslashreplace")
    return str(
        np.float32(value.as_py()) if value.type == pa.float32() else encoder.from_stored(content)
    )


def _unfit(name: str, problem: str) -> InvalidInput:
    return InvalidInput(f"What the config expects of {quoted(name)} cannot be checked: {problem}.")
