"""Checks on class labels."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from schemas.kinds import Classed, Kind, LabelList, Objects, Scalar

from ..core.findings import Finding, FindingType, count_of, examples_of, some_of
from ..stats.examples import EXAMPLES, RecordRef
from ..stats.figures import Figures
from ..stats.measure import has_classes
from .evidence import Evidence, check

CLASS_IMBALANCE = FindingType("class_imbalance", "warning", threshold=10)
CLASS_MISSING_FROM_SPLIT = FindingType("class_missing_from_split", "warning")
SIMILAR_LABELS = FindingType("similar_labels", "warning")

# A target of whole numbers from 0 may be a count or an age. With this many values, it likely is.
_MOST_NUMBERED_CLASSES = 20
_AFTER_A_LETTER = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])")


def class_counts(splits: Mapping[str, Figures]) -> Counter[Any]:
    totals: dict[Any, int] = {}
    for figures in splits.values():
        for one in figures.top:
            totals[one.value] = totals.get(one.value, 0) + one.count
    return Counter(totals)


def is_quantity(kind: Kind) -> bool:
    return isinstance(kind, Scalar) and (kind.num_classes or 0) > _MOST_NUMBERED_CLASSES


def first_records(evidence: Evidence, kind: Kind, names: list[Any]) -> list[RecordRef]:
    """Returns the first record of each of the first few of these classes."""
    ids = names[:EXAMPLES]
    if isinstance(kind, Classed):
        ids = [kind.classes.index(name) + kind.first_id for name in ids]
    return [evidence.first_of_class(kind.name, int(one)) for one in ids]


@check
def imbalance(evidence: Evidence) -> Iterator[Finding]:
    for kind, splits in _class_targets(evidence):
        counts = sorted(class_counts(splits).items(), key=lambda item: (item[1], item[0]))
        if isinstance(kind, LabelList | Objects) or not counts:  # tags are uneven by their nature
            continue
        (rarest, fewest), (commonest, most) = counts[0], counts[-1]
        ratio = evidence.settings.threshold_of(CLASS_IMBALANCE)
        if most > ratio * fewest:
            rare = [name for name, count in counts if most > ratio * count]
            refs = first_records(evidence, kind, rare)
            message = (
                f"{some_of([commonest])} has {count_of(most, 'record')}, and {some_of([rarest])} "
                f"only {fewest:,}, such as {refs[0].place}. Gather more of the rare classes, or "
                "weight them in training and measure each class on its own."
            )
            yield CLASS_IMBALANCE(kind.name, message, examples_of(refs))


@check
def missing_from_split(evidence: Evidence) -> Iterator[Finding]:
    for kind, splits in _class_targets(evidence):
        every = class_counts(splits)
        for split, figures in splits.items():
            absent = sorted(every.keys() - {one.value for one in figures.top})
            if figures.count and absent:
                refs = first_records(evidence, kind, absent)
                cuts = evidence.plan.division.cuts
                could_stratify = cuts and not cuts.stratum and split in evidence.settings.shares
                stratify = ", or split with --stratify" if could_stratify else ""
                message = (
                    f'The split "{split}" has no record of {some_of(absent)}, as another has at '
                    f"{refs[0].place}. Check the spelling, or add records{stratify}."
                )
                examples = examples_of(refs)
                yield CLASS_MISSING_FROM_SPLIT(kind.name, message, examples)


@check
def similar(evidence: Evidence) -> Iterator[Finding]:
    for kind, splits in evidence.judged():
        if not isinstance(kind, Classed):
            continue
        counts, spellings = class_counts(splits), defaultdict(list)
        for name in sorted(counts, key=lambda name: (counts[name], name)):
            spellings[_plain(name)].append(name)
        if groups := sorted(names for names in spellings.values() if len(names) > 1):
            refs = first_records(evidence, kind, [name for names in groups for name in names])
            more = f"; and {len(groups) - 3:,} more" if len(groups) > 3 else ""
            message = (
                "These are separate classes, and differ only in case, spaces or punctuation: "
                f"{'; '.join(map(some_of, groups[:3]))}{more}. See {refs[0].place}. If they mean "
                "the same, spell them alike."
            )
            yield SIMILAR_LABELS(kind.name, message, examples_of(refs))


def _plain(name: str) -> str:
    """Keeps what may carry meaning: C++ and C#, A and A-, <=50K and >50K, a and A, .5 and 5."""
    text = unicodedata.normalize("NFKC", name).strip().rstrip(".,;:!").strip("\"' ")
    text = _AFTER_A_LETTER.sub("", text)
    return " ".join(text.casefold().split()) if len(text) > 1 else text or name


def _class_targets(evidence: Evidence) -> Iterator[tuple[Kind, dict[str, Figures]]]:
    for kind, splits in evidence.judged():
        if (
            kind.name in evidence.plan.schema.targets
            and has_classes(kind)
            and not is_quantity(kind)
        ):
            yield kind, splits
