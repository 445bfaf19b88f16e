"""Rejects the records that break what the config expects of them."""

import datetime
import decimal
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import listed, quoted, suggestion
from schemas.fields import shape_text

from ..core.arrow import Array, Mask, to_numpy, valid
from ..core.errors import InvalidInput, Reject
from ..features import Intake
from ..inference.infer import InferredSchema
from ..parsing.arrays import to_array
from ..settings.validation import Expectation
from ..stats.features import real

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_REMEDY = "Correct it, or change what the config expects."

# The rows that break a rule, what is wrong in each, and the reject for one of those.
Breach = tuple[Array, list[str], Callable[[str], Reject]]


def enforce(intake: Intake, values: Mapping[str, pa.Array], inferred: InferredSchema) -> None:
    """`values` are the batch's typed values, by feature."""
    for name, rules in intake.job.settings.expect.items() if inferred.encoders else ():
        column = expected_values(name, values, inferred)
        unit = next((getattr(e, "unit", None) for e in inferred.encoders if e.name == name), None)
        for rows, shown, reject in _breaches(name, column, rules, unit):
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
    name: str, column: pa.Array, rules: Expectation, unit: str | None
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
    if pa.types.is_timestamp(column.type):
        column, unit = column.cast(pa.int64()), column.type.unit

    def breach(fits: Mask, reject: Callable[[str], Reject]) -> Breach:
        found = column.filter(~fits)
        return owners[~fits], [quoted(_shown(value, unit)) for value in found], reject

    if rules.min is not None:
        low = f"is not at least {rules.min}."
        fits = _within(name, column, rules.min, unit, decimal.ROUND_CEILING)
        yield breach(fits, lambda value: Reject("out_of_range", f"{value} {low}"))
    if rules.max is not None:
        high = f"is not at most {rules.max}."
        fits = _within(name, column, rules.max, unit, decimal.ROUND_FLOOR)
        yield breach(fits, lambda value: Reject("out_of_range", f"{value} {high}"))
    if rules.values is not None:
        allowed = f"is not one of {listed(rules.values)}."
        try:
            texts = [str(_number(name, text, unit)) if unit else text for text in rules.values]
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


def _within(name: str, column: pa.Array, text: str, unit: str | None, rounding: str) -> Mask:
    """Compares in the column's own type: float32's 0.1 is at most 0.1, and integers are exact."""
    if not pa.types.is_integer(column.type) and not pa.types.is_floating(column.type):
        raise _unfit(name, "it is not read as numbers, so it has no range. Expect a type too")
    numbers, bound = to_numpy(column.fill_null(0)), _number(name, text, unit)
    edge: Any = float(bound)
    if numbers.dtype.kind != "f" and abs(edge) < 2**65:
        edge = int(bound.to_integral_value(rounding))
    with np.errstate(all="ignore"):
        fits: Mask = numbers >= edge if rounding == decimal.ROUND_CEILING else numbers <= edge
    return fits | ~valid(column)


def _number(name: str, text: str, unit: str | None) -> decimal.Decimal:
    try:
        if unit is None:
            if (number := decimal.Decimal(text)).is_nan():
                raise ValueError
            return number
        time = datetime.datetime.fromisoformat(text)
    except (ValueError, decimal.InvalidOperation):
        wanted = "a time such as 2024-01-31T12:00" if unit else "a number"
        raise _unfit(name, f"{quoted(text)} is not {wanted}") from None
    since = time.replace(tzinfo=time.tzinfo or datetime.UTC) - _EPOCH
    return decimal.Decimal(since // datetime.timedelta(microseconds=1) * _PER_SECOND[unit]) / 10**6


def _shown(value: pa.Scalar, unit: str | None) -> str:
    if unit:
        return str(np.array(value.as_py()).astype(f"datetime64[{unit}]"))
    if isinstance(content := value.as_py(), bytes):
        return content.decode(errors="backslashreplace")
    return str(np.float32(value.as_py()) if value.type == pa.float32() else value.as_py())


def _unfit(name: str, problem: str) -> InvalidInput:
    return InvalidInput(f"What the config expects of {quoted(name)} cannot be checked: {problem}.")
