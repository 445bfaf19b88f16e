"""Words what the search for copies found."""

from collections.abc import Iterator

from schemas.errors import quoted

from ..core.findings import Example, Finding, FindingType, count_of, examples_of
from ..duplicates.pairs import (
    CONFLICTING_LABELS,
    DUPLICATE_ACROSS_SPLITS,
    DUPLICATES,
    NEAR_DUPLICATE_ACROSS_SPLITS,
    Pairs,
)
from ..stats.examples import RecordRef
from .evidence import Evidence, check

DUPLICATES_DROPPED = FindingType("duplicates_dropped", "note")


@check
def copies(evidence: Evidence) -> Iterator[Finding]:
    image, every = evidence.plan.medium, evidence.measures.copies
    found = {code: pairs for code, pairs in every.items() if evidence.exceeds(code, pairs.records)}
    noun = evidence.plan.noun
    if pairs := found.get(DUPLICATE_ACROSS_SPLITS):
        remedy = "Drop the copies with --deduplicate, or remove them from one split."
        if evidence.settings.deduplicate:
            remedy = f"Their records differ, so none was dropped. Keep each {noun} to one split."
        message = (
            f"{_are(pairs.groups, noun)} in more than one split, such as {_in_splits(pairs)}. A "
            f"model would be tested on what it was trained on. {remedy}"
        )
        yield DUPLICATE_ACROSS_SPLITS(image, message, _examples(pairs))
    if pairs := found.get(NEAR_DUPLICATE_ACROSS_SPLITS):
        message = (
            f"Images in different splits look alike: {count_of(pairs.groups, 'pair')}, such as "
            f"{_in_splits(pairs)}. Compare them in the report, and remove one of each that is a "
            "copy; or give --severity near_duplicate_across_splits=off."
        )
        yield NEAR_DUPLICATE_ACROSS_SPLITS(image, message, _examples(pairs))
    if pairs := found.get(CONFLICTING_LABELS):
        left, right = pairs.first[0]
        message = (
            f"{_are(pairs.groups, noun)} labelled in more than one way, such as "
            f"{_labelled(left)} and {_labelled(right)}. Keep the right label, and remove the other."
        )
        label = evidence.plan.labels[0]
        yield CONFLICTING_LABELS(label, message, _examples(pairs))
    if pairs := found.get(DUPLICATES):
        left, right = pairs.first[0]
        message = (
            f"{_are(pairs.records - pairs.groups, 'record')} the same as an earlier one of "
            f"that split; {right.place} repeats {left.place}. --deduplicate drops the copies."
        )
        yield DUPLICATES(None, message, _examples(pairs))
    if (dropped := evidence.plan.account.origins.copies).count:
        message = (
            f"--deduplicate dropped {count_of(dropped.count, 'record')}, such as "
            f"{dropped.refs[0].place}. duplicates.jsonl says what each is a copy of."
        )
        yield DUPLICATES_DROPPED(None, message, examples_of(dropped.refs))


def _are(count: int, noun: str) -> str:
    return f"{count_of(count, noun)} {'is' if count == 1 else 'are'}"


def _labelled(ref: RecordRef) -> str:
    """The label of a record that an earlier build wrote is not at hand."""
    return f"{quoted(ref.text) if ref.text else 'that'} at {ref.place}"


def _in_splits(pairs: Pairs) -> str:
    def placed(ref: RecordRef) -> str:
        return f"{ref.place} ({ref.split})"

    return " and ".join(map(placed, pairs.first[0]))


def _examples(pairs: Pairs) -> tuple[Example, ...]:
    return examples_of(ref for pair in pairs.first for ref in pair)
