"""Turns cells into values of a chosen type, and marks those that do not fit it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrow import Mask, buffers, spread, to_numpy, valid
from ..core.batch import Spelling
from .forms import NUMBERS, Form, classify


@dataclass(frozen=True)
class Converted:
    values: pa.Array  # null where the cell is missing or unfit
    unfit: Mask
    rounded: int | None = None  # the first row that lost digits


def convert(
    cells: pa.Array, dtype: str, spelling: Spelling, parsed: pa.Array | None = None
) -> Converted:
    """Reads cells as bools, or as numbers of any dtype that Arrow has.

    `parsed` are their `Forms.values`, if those are known already.
    """
    forms = None if parsed is not None and parsed.type == dtype else classify(cells, spelling)
    values = forms.values if forms else parsed
    if values is not None and values.type == dtype:
        rounded = None if dtype == "int64" else _first_rounded(cells, values)
        return Converted(values, np.zeros(len(cells), bool), rounded)
    assert forms is not None
    missing = forms.where(Form.EMPTY, Form.NULL_WORD, Form.NAN)
    if dtype == "bool":
        words = pc.ascii_lower(cells)
        true, false = (pc.is_in(words, pa.array(x)) for x in (("true", "1"), ("false", "0")))
        values = pc.if_else(pc.or_(true, false), true, None)
    elif "int" in dtype:
        values = _integers(forms.numbers, forms.where(*NUMBERS, Form.CODE), dtype)
    else:
        values = forms.numbers.cast(dtype)  # straight from text, since two roundings can differ
        if pc.any(infinite := pc.is_inf(values)).as_py():
            spelt = pc.match_substring(forms.numbers, "inf", ignore_case=True)
            values = pc.if_else(pc.and_not(infinite, spelt), None, values)
        rounded = _first_rounded(forms.numbers, values)
        return Converted(values, ~missing & ~valid(values), rounded)
    return Converted(values, ~missing & ~valid(values))


def _integers(numbers: pa.Array, is_number: Mask, dtype: str) -> pa.Array:
    """Takes 7, 007 and 7.0, but neither 7.5 nor what is past the dtype."""
    text = pc.replace_substring_regex(numbers.filter(is_number), r"\.0*$", "")
    text = pc.if_else(pc.match_substring_regex(text, "^-?0*[0-9]{1,20}$"), text, None)
    wide = text.cast(pa.decimal128(38))
    bounds = pa.array([str(np.iinfo(dtype).min), str(np.iinfo(dtype).max)]).cast(wide.type)
    fits = pc.and_(pc.greater_equal(wide, bounds[0]), pc.less_equal(wide, bounds[1]))
    return spread(pc.if_else(fits, wide, None).cast(dtype), is_number)


def _first_rounded(text: pa.Array, values: pa.Array) -> int | None:
    """The first row whose value, printed again, is not the number that was written."""
    sizes = np.abs(values.to_numpy(zero_copy_only=False))  # NaN where it is null
    if values.type == pa.float64():  # only integers are promised every digit
        rows = np.flatnonzero(np.isfinite(sizes) & (sizes >= 2.0**53))
        cells = ((int(row), text[row].as_py().lstrip("-0")) for row in rows)
        return next((r for r, c in cells if c.isdigit() and int(c) != int(sizes[r])), None)
    offsets = buffers(text)[0]
    lengths = offsets[1:] - offsets[:-1]
    # float32 keeps any six digits, down to 1e-37. Seven bytes below a million have a mark too.
    long = (lengths > 7) | ((lengths == 7) & (sizes >= 1e6)) | ((lengths > 4) & (sizes < 1e-37))
    rows = np.flatnonzero(long & np.isfinite(sizes))
    start, step = 0, 64
    while start < len(rows):
        some = rows[start : start + step]
        exact = to_numpy(text.take(some).cast(pa.float64()))
        doubtful = ~_six_digits(exact)
        if len(some := some[doubtful]):
            printed = to_numpy(values.take(some).cast(pa.string()).cast(pa.float64()))
            if len(lost := some[printed != exact[doubtful]]):
                return int(lost[0])
        start, step = start + step, step * 16
    return None


def _six_digits(values: np.ndarray) -> Mask:
    """Which values surely have at most six significant digits. It spares most of the printing."""
    size = np.abs(values)
    usual = (size > 1e-12) & (size < 1e6)
    scale = 10.0 ** (5 - np.floor(np.log10(np.where(usual, size, 1))))
    sure: Mask = usual & (np.rint(np.where(usual, values, 0) * scale) / scale == values)
    return sure
