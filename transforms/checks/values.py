"""Checks on each feature's values."""

from collections.abc import Iterator

from schemas.errors import quoted
from schemas.kinds import Timestamp, Vector

from ..core.errors import type_flag
from ..core.findings import Finding, count_of, examples_of, percent
from .evidence import Evidence

_FEW = 10  # fewer records may well agree by chance


def constant(evidence: Evidence) -> Iterator[Finding]:
    for kind, splits in evidence.judged() if evidence.records >= _FEW else ():
        # A feature that is either one value or missing still tells records apart.
        if any(figures.missing for figures in splits.values() if figures.count):
            continue
        stats = [one for one in evidence.stats(kind.name) if one.distinct]
        hashes = {x for one in stats if one.distinct for x in one.distinct.hashes[:2].tolist()}
        if len(hashes) != 1:
            continue
        figures = next(one for one in splits.values() if one.count)
        value = "the same value"
        if not kind.fields()[0].shape and not isinstance(kind, Timestamp):
            known = [x.value for x in figures.top] or [figures.measures.get("value")]
            shown = getattr(known[0], "min", known[0])
            value = value if shown is None else f"the value {quoted(str(shown))}"
        remedy = f"Check its source, or leave it out with {type_flag(kind.name)}drop."
        if kind.name in evidence.plan.schema.targets:
            remedy = "A model can learn nothing from that. Check the input and --target."
        message = f"Every record has {value}. {remedy}"
        examples = examples_of([min(one.notable["present"].refs[0] for one in stats)])
        yield Finding("constant_feature", "warning", kind.name, message, examples)


def mostly_missing(evidence: Evidence) -> Iterator[Finding]:
    for kind, splits in evidence.judged():
        is_target = kind.name in evidence.plan.schema.targets  # which a test set may well lack
        counted = [one for one in splits.values() if one.count or not is_target]
        missing = sum(one.missing for one in counted)
        records = missing + sum(one.count for one in counted)
        if missing > evidence.settings.threshold_of("mostly_missing") * records:
            refs = evidence.notable(kind.name, "missing").refs
            message = (
                f"{missing:,} of {count_of(records, 'record')} ({percent(missing / records)}) "
                f"have no value, such as {refs[0].place}. Fill it in, or leave it out with "
                f"{type_flag(kind.name)}drop."
            )
            yield Finding("mostly_missing", "warning", kind.name, message, examples_of(refs))


def non_finite(evidence: Evidence) -> Iterator[Finding]:
    for kind, splits in evidence.judged():
        found = evidence.notable(kind.name, "non_finite")
        if not evidence.exceeds("non_finite", found.count):
            continue
        measures = [one.measures["value"] for one in splits.values() if "value" in one.measures]
        nan = sum(one.nan for one in measures)
        infinite = sum(one.non_finite for one in measures) - nan
        gaps = evidence.plan.account.notes.get(("missing_in_pack", kind.name))
        if isinstance(kind, Vector) and gaps and not infinite and nan <= gaps.count:
            continue  # that finding says it already
        counts = [f"{nan:,} NaN"] * bool(nan) + [f"{infinite:,} infinite"] * bool(infinite)
        message = (
            f"There {'is' if nan + infinite == 1 else 'are'} {' and '.join(counts)} "
            f"value{'s' * (nan + infinite != 1)}, such as at {found.refs[0].place}. One is enough "
            "to make a loss NaN. Correct them, or expect a min and a max to reject those records."
        )
        yield Finding("non_finite", "warning", kind.name, message, examples_of(found.refs))
