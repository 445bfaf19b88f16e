"""One spelling for each value, so that how a file was saved does not change a record's hash."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrow import buffers, spread
from ..core.batch import Spelling
from .forms import MISSING, NUMBERS, TIMES, Form, Forms, classify
from .times import read_times


def plain_text(cells: pa.Array, spelling: Spelling) -> pa.Array:
    """1.50, +1.5 and 1,5 all give 1.5. Dates stay as they are spelt."""
    return _plain(cells, classify(cells, spelling))


def hashed_text(cells: pa.Array, spelling: Spelling) -> pa.Array:
    """The plain text, with dates in one spelling too."""
    forms = classify(cells, spelling)
    plain, dates = _plain(cells, forms), forms.where(*TIMES)
    if not dates.any():
        return plain
    return pc.coalesce(spread(_plain_dates(cells.filter(dates)), dates), plain)


def _plain_dates(cells: pa.Array) -> pa.Array:
    """The smaller of month and day comes first, since the cell alone may not say which is which."""
    days, clock = np.divmod(read_times(cells).in_first_order(), 86_400_000_000)
    dates = pa.array(days.astype(np.int32), pa.date32())
    year, month, day = pc.year(dates), pc.month(dates), pc.day(dates)
    parts = year, pc.min_element_wise(month, day), pc.max_element_wise(month, day), pa.array(clock)
    return pc.binary_join_element_wise(*(part.cast(pa.string()) for part in parts), "/")


def _plain(cells: pa.Array, forms: Forms) -> pa.Array:
    plain = pc.if_else(forms.where(*NUMBERS), forms.numbers, cells)
    offsets, data = buffers(plain)
    if len(data) and (decimals := forms.where(Form.DECIMAL)).any():
        last = data.take(offsets[1:] - 1, mode="clip")
        padded = decimals & ((last == ord("0")) | (last == ord(".")))
        some = plain.filter(padded)
        fixed = pc.and_(pc.match_substring(some, "."), pc.invert(_has_exponent(some)))
        some = pc.if_else(fixed, pc.ascii_rtrim(pc.ascii_rtrim(some, "0"), "."), some)
        plain = pc.coalesce(spread(some, padded), plain)
    if (bools := forms.where(Form.BOOL)).any():
        plain = pc.if_else(bools, pc.ascii_lower(plain), plain)
    absent = forms.where(*MISSING)
    return pc.if_else(absent, None, plain) if absent.any() else plain


def _has_exponent(numbers: pa.Array) -> pa.Array:
    return pc.or_(pc.match_substring(numbers, "e"), pc.match_substring(numbers, "E"))
