"""Tries the rules in turn."""

import re
from collections.abc import Sequence

from ..examine import Examination
from ..features import Feature
from . import payloads, shapes, specs
from .rules import Case, Explanation

_SHOWN = 4


def explain(text: str, found: Examination, features: Sequence[Feature]) -> list[Explanation]:
    """The causes that fit, by the first rule that has any. Several mean that any may be it."""
    case = Case(text, found, features)
    unwrapped = " ".join(text.split())  # a terminal or a web page may have wrapped it
    for rule in (*shapes.RULES, *specs.RULES, *payloads.RULES):
        matches = (re.search(one, form) for one in rule.patterns for form in (text, unwrapped))
        for match in filter(None, matches):
            if answers := list(rule.answer(match, case)):
                return answers[:_SHOWN]
    return []
