"""Searches records for a value or a source, a slice of time at once, so that it can be stopped."""

import contextlib
import operator
import re
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from schemas.errors import DatasetError, quoted
from schemas.example import parse_foreign

from .records import SOURCE, Records, Step

SLICE_SECONDS = 0.4
NUMBER = "\0number"  # stands for a feature's name, to reach a record that no index leads to

_COMPARISON = re.compile(r"(?s)\s*(<=|>=|<|>|=|)\s*(.*?)\s*")
_OPERATORS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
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
            elif isinstance(payload, bytes) and (message := parse_foreign(payload)):
                found += [number] if passes(message.context.feature) else []
            if len(found) >= most or time.monotonic() > deadline:
                return Step(found, number + 1, records.share_before(number + 1))
    return Step(found, start, 1, True)


def source_and_line(text: str) -> tuple[str, int | None]:
    """Reads `a.csv:12`, and `a.csv, line 12` as messages give it."""
    found = _LINE.fullmatch(text.strip())
    assert found is not None
    return found[1], int(found[2]) if found[2] else None


def comparison(text: str, convert: Callable[[str], Any], wanted: str) -> Callable[[Any], bool]:
    """Whether any of some numbers is as `5` or `>= 5` says."""
    found = _COMPARISON.fullmatch(text)
    assert found is not None
    try:
        with np.errstate(all="ignore"):
            bound = convert(found[2])
    except (ValueError, OverflowError, KeyError):
        raise DatasetError(f"{quoted(found[2])} is not {wanted}.") from None
    compare = _OPERATORS.get(found[1], operator.eq)
    return lambda values: bool(np.any(compare(values, bound)))


def number_of(text: str) -> int | float:
    """An integer stays one, since a float would round a long id."""
    try:
        return int(text)
    except ValueError:
        return float({"true": 1, "false": 0}.get(text.lower(), text))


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
