"""Searches records for a value or a source, a slice of time at once, so that it can be stopped."""

import contextlib
import datetime
import operator
import re
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from schemas.errors import DatasetError, quoted
from schemas.example import parse_foreign
from schemas.foreign import Fault

from .records import SOURCE, Records, Step

SLICE_SECONDS = 0.4
FEW_ITEMS, ALL_ITEMS = 16, 2000  # of a list: in a table, and on its record's page
NUMBER = "\0number"  # stands for a feature's name, to reach a record that no index leads to

_COMPARISON = re.compile(r"(?s)\s*(<=|>=|<|>|=|)\s*(.*?)\s*")
_OPERATORS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_WORDS = {"true": "1", "false": "0"}
_TIME = re.compile(
    r"\d{4}-?\d\d-?\d\d([T ]\d\d(?P<minute>:\d\d)((?P<second>:\d\d)(\.(?P<fraction>\d+))?)?"
    r"(Z|[-+]\d\d:?\d\d)?)?"
)
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_LINE = re.compile(r"(?s)(.*?)(?:(?::|,? (?:line|row|record) )(\d{1,18}))?")


def search(records: Records, feature: str, text: str, start: int, most: int) -> Step:
    deadline = time.monotonic() + SLICE_SECONDS
    if feature == SOURCE:
        return records.find_source(text, start, most, deadline)
    passes = None if feature == NUMBER else records.matcher(feature, text)
    found: list[int] = []
    with contextlib.closing(records.read(start)) as rest:
        for number, payload in rest:
            if passes is None:
                if str(number) == text:
                    return Step([number], number + 1, 1, True)
            elif isinstance(payload, Fault) or ((own := parse_foreign(payload)) and passes(own)):
                found.append(number)  # a damaged one is shown, since it might have passed
            if len(found) >= most or time.monotonic() > deadline:
                return Step(found, number + 1, records.share_before(number + 1))
    if passes is None:
        raise DatasetError(f"There is no record {text}. There are {records.count or 0:,}.")
    return Step(found, start, 1, True)


def source_and_line(text: str) -> tuple[str, int | None]:
    """Reads `a.csv:12`, and `a.csv, line 12` as messages give it."""
    found = _LINE.fullmatch(text.strip())
    assert found is not None
    return found[1], int(found[2]) if found[2] else None


def is_source(name: str, part: str, line: int | None) -> bool:
    """With a line, one file is meant, so `sales.csv` is not `presales.csv`."""
    return part in name if line is None or not part else f"/{name}".endswith(f"/{part.lstrip('/')}")


def number_test(text: str) -> Callable[[Any], bool]:
    """Whether any of some numbers is as `5` or `>= 5` says."""
    sign, word = _sign_and_word(text)
    try:  # an integer stays one, since a float would round a long id
        bound = (
            int(word) if word.lstrip("+-").isdecimal() else float(_WORDS.get(word.lower(), word))
        )
    except ValueError:
        raise DatasetError(f"{quoted(word)} is not a number.") from None
    if bound != bound:
        return lambda values: bool(np.any(values != values))
    compare = _OPERATORS.get(sign, operator.eq)
    return lambda values: bool(np.any(compare(values, bound)))


def time_test(text: str, unit: str) -> Callable[[Any], bool]:
    """A time stands for all of its last part: a date for that whole day."""
    sign, word = _sign_and_word(text)
    if re.fullmatch(r"-?\d{9,19}", word):  # as it is stored
        return number_test(text)
    found = _TIME.fullmatch(word)
    try:
        time = datetime.datetime.fromisoformat(word if found else "")
    except ValueError:
        raise DatasetError(
            f"{quoted(word)} is not a time such as 2026-12-24 or 2026-12-24T18:30."
        ) from None
    assert found is not None
    whole = time.replace(tzinfo=time.tzinfo or datetime.UTC, microsecond=0) - _EPOCH
    digits = (found["fraction"] or "")[:9]
    first = whole // datetime.timedelta(seconds=1) * 10**9 + int(digits.ljust(9, "0"))
    seconds = 1 if found["second"] else 60 if found["minute"] else 86_400
    span = seconds * 10 ** (9 - len(digits))
    start, stop = (-(-end // _NANOSECONDS[unit]) for end in (first, first + span))
    ends = {
        "<": (-(2**64), start),
        "<=": (-(2**64), stop),
        ">": (stop, 2**64),
        ">=": (start, 2**64),
    }
    low, high = ends.get(sign, (start, stop))
    return lambda values: any(low <= one < high for one in values.tolist())


def _sign_and_word(text: str) -> tuple[str, str]:
    found = _COMPARISON.fullmatch(text)
    assert found is not None
    return found[1], found[2]


def text_test(text: str) -> Callable[[Any], bool]:
    """Whether any of some byte strings has this text in it, in any case; or, after =, is it."""
    if text.startswith("="):
        return lambda values: text[1:].encode() in values
    folded = text.casefold()
    return lambda values: any(folded in x.decode(errors="replace").casefold() for x in values)


def values_of(feature: Any) -> Any:
    """An Example's list: of bytes, or as an array."""
    kind = feature.WhichOneof("kind")
    if kind == "float_list":
        return np.array(feature.float_list.value[:], np.uint32).view(np.float32)
    return (
        np.array(feature.int64_list.value[:]) if kind == "int64_list" else feature.bytes_list.value
    )
