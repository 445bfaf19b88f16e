"""Gives each finding the severity that the user asked for."""

from collections.abc import Iterable
from dataclasses import replace

from schemas.errors import suggestion

from ..core.errors import InvalidInput
from ..core.findings import Finding
from ..settings import Settings
from ..settings.validation import THRESHOLDS
from .notes import WORDING

# Every code that a setting may name. A test holds this to the source.
CODES = {
    *THRESHOLDS,
    *WORDING,
    *("records_rejected", "empty_split", "too_few_records", "fewer_shards", "duplicates_dropped"),
    *("constant_feature", "class_missing_from_split", "similar_labels"),
    *("schema_change", "new_class", "drift_unchecked", "not_pruned"),
    *("splits_changed", "split_size_off", "partial_dataset"),
    *("column_in_some_files", "numbers_as_text", "paths_not_found", "type_kept"),
    *("column_in_some_splits", "unlabelled_split", "sorted_by_class", "not_in_schema"),
    *("dates_read", "dtype_widened", "kept_as_text", "mixed_types", "read_as_missing"),
    "thousands_marked",
    "tfds_limit",
    *("decimal_point_assumed", "paths_as_bytes", "target_may_pick_split", "ids_differ"),
    *("coordinates_not_resized", "separator_not_found", "stale_latest"),
}
_ORDER = ("error", "warning", "note")


def require_known_codes(settings: Settings) -> None:
    """A misspelt code would leave a gate open without a word."""
    for flag, codes in (("accept", settings.accept), ("severity", settings.severity)):
        for code in codes:
            if code not in CODES:
                hint = suggestion(code, CODES) or " The docs list them."
                raise InvalidInput(f'--{flag}: no finding has the code "{code}".{hint}')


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
        level = "error" if level == "warning" and settings.strict else level
        if level == "error" and code in settings.accept:
            level, message = "warning", f"{message} It was accepted with --accept."
            accepted.add(code)
        elif level == "error" and has_records and "--max_rejects" not in message:
            message = f"{message} To publish anyway, give --accept {code}."
        settled.append(replace(finding, severity=level, message=message))
    settled.sort(key=lambda f: (_ORDER.index(f.severity), f.code, f.feature or "", f.message))
    return tuple(settled), tuple(sorted(accepted))
