"""Checks on each feature's values."""

from collections.abc import Iterator

from schemas.errors import quoted
from schemas.kinds import Vector

from ..core.errors import type_flag
from ..core.findings import Finding, FindingType, count_of, examples_of, percent
from ..features.feature_type import type_of
from ..features.vector import MISSING_IN_PACK
from .evidence import Evidence, check

CONSTANT_FEATURE = FindingType("constant_feature", "warning")
MOSTLY_MISSING = FindingType("mostly_missing", "warning", threshold=0.5)
NON_FINITE = FindingType("non_finite", "warning", threshold=0)

_FEW = 10  # fewer records may well agree by chance


@check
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
        if type_of(kind).is_quantity and not any(field.shape for field in kind.fields()):
            known = [x.value for x in figures.top] or [figures.measures.get("value")]
            shown = getattr(known[0], "min", known[0])
            value = value if shown is None else f"the value {quoted(str(shown))}"
        remedy = f"Check its source, or leave it out with {type_flag(kind.name)}drop."
        if kind.name in evidence.plan.schema.targets:
            remedy = "A model can learn nothing from that. Check the input and --target."
        message = f"Every record has {value}. {remedy}"
        examples = examples_of([min(one.notable["present"].refs[0] for one in stats)])
        yield CONSTANT_FEATURE(kind.name, message, examples)


@check
def mostly_missing(evidence: Evidence) -> Iterator[Finding]:
    for kind, splits in evidence.judged():
        is_target = kind.name in evidence.plan.schema.targets  # which a test set may well lack
        counted = [one for one in splits.values() if one.count or not is_target]
        missing = sum(one.missing for one in counted)
        records = missing + sum(one.count for one in counted)
        if missing > evidence.settings.threshold_of(MOSTLY_MISSING) * records:
            refs = evidence.notable(kind.name, "missing").refs
            message = (
                f"{missing:,} of {count_of(records, 'record')} ({percent(missing / records)}) "
                f"have no value, such as {refs[0].place}. Fill it in, or leave it out with "
                f"{type_flag(kind.name)}drop."
            )
            yield MOSTLY_MISSING(kind.name, message, examples_of(refs))


@check
def non_finite(evidence: Evidence) -> Iterator[Finding]:
    for kind, splits in evidence.judged():
        found = evidence.notable(kind.name, "non_finite")
        if not evidence.exceeds(NON_FINITE, found.count):
            continue
        measures = [one.measures["value"] for one in splits.values() if "value" in one.measures]
        nan = sum(one.nan for one in measures)
        infinite = sum(one.non_finite for one in measures) - nan
        gaps = evidence.plan.account.notes.get((MISSING_IN_PACK, kind.name))
        if isinstance(kind, Vector) and gaps and not infinite and nan <= gaps.count:
            continue  # that finding says it already
        counts = [f"{n:,} {what}" for n, what in ((nan, "NaN"), (infinite, "infinite")) if n]
        verb, noun = ("is", "value") if nan + infinite == 1 else ("are", "values")
        message = (
            f"There {verb} {' and '.join(counts)} {noun}, such as at {found.refs[0].place}. One is "
            "enough to make a loss NaN. Correct them, or expect a min and a max to reject those "
            "records."
        )
        yield NON_FINITE(kind.name, message, examples_of(found.refs))
