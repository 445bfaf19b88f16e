"""Gives each finding the severity that the user asked for."""

from collections.abc import Iterable
from dataclasses import replace

from schemas.errors import suggestion

from ..core.errors import InvalidInput
from ..core.findings import FINDING_TYPES, Finding
from ..settings import Settings
from .counts import SMALL_SHARDS, TOO_MANY_REJECTS

# These are the doctor's. A build makes neither, and has always let a setting name them.
_UNUSED_CODES = ("sorted_by_class", "mixed_types")
_ORDER = ("error", "warning", "note")


def require_known_codes(settings: Settings) -> None:
    """A misspelt code would leave a gate open without a word."""
    for flag, codes in (("accept", settings.accept), ("severity", settings.severity)):
        for code in codes:
            if code not in FINDING_TYPES and code not in _UNUSED_CODES:
                hint = suggestion(code, FINDING_TYPES) or " The docs list them."
                raise InvalidInput(f'--{flag}: no finding has the code "{code}".{hint}')
    defaults = {c: one.threshold for c, one in FINDING_TYPES.items() if one.threshold is not None}
    for code, value in settings.threshold.items():
        if code not in defaults:
            raise InvalidInput(f'"{code}" has no threshold. These do: {", ".join(defaults)}.')
        if value > 1 >= defaults[code]:
            raise InvalidInput(f"The threshold of {code} is a share, from 0 to 1, not {value:g}.")


def settle(
    findings: Iterable[Finding], settings: Settings, has_records: bool
) -> tuple[tuple[Finding, ...], tuple[str, ...]]:
    """The findings, the gravest first; and the codes of the errors that were accepted."""
    settled, accepted = [], set()
    for finding in findings:
        code, message = finding.code, finding.message
        if finding.severity == "error" and not has_records:  # there is nothing to publish
            settled.append(finding)
            continue
        if (level := settings.severity.get(code, finding.severity)) == "off":
            continue
        if level == "warning" and settings.strict and code != SMALL_SHARDS.code:  # not of the data
            level = "error"
        if level == "error" and code in settings.accept:
            level, message = "warning", f"{message} It was accepted with --accept."
            accepted.add(code)
        elif level == "error" and has_records and code != TOO_MANY_REJECTS.code:  # it has its own
            message = f"{message} To publish anyway, give --accept {code}."
        settled.append(replace(finding, severity=level, message=message))
    settled.sort(key=lambda f: (_ORDER.index(f.severity), f.code, f.feature or "", f.message))
    return tuple(settled), tuple(sorted(accepted))
