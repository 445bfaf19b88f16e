"""From the settings to the vocabularies to make, each with the one that it continues."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

from schemas.errors import listed, quoted, suggestion
from schemas.kinds import Classed, Kind, List, Scalar
from schemas.readers.names import keras_names

from ...core import work_sizes
from ...core.errors import InvalidInput, type_flag
from ...job.job import Job
from ...plan import Plan
from ...settings.vocabularies import ALL
from ..admit import Admission
from .previous import Previous, find_previous

_MOST_PARTITIONS = 256  # every batch has a block for each, and a number must fit a byte
_GROWTH = 3  # a short value takes so many times its own bytes with its count and place
_INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Wanted:
    feature: str
    stem: str  # of its files' names
    is_text: bool
    min_count: int
    max_size: int | None
    partitions: int
    previous: Previous

    @property
    def schema(self) -> pa.Schema:
        """Of the tables between steps. `place` is that in the previous vocabulary, if any."""
        value = pa.large_string() if self.is_text else pa.int64()
        return pa.schema({"value": value, "count": pa.int64(), "place": pa.int64()})


Vocabularies = dict[str, Wanted]  # by stem


def plan_vocabularies(plan: Plan, admission: Admission, job: Job) -> Vocabularies:
    if not plan.account.written:  # the gate will say so
        return {}
    settings = job.settings
    features = list(dict.fromkeys(_find(x, plan, "--vocabulary") for x in settings.vocabulary))
    least = _each(settings.vocabulary_min_count, features, plan, "--vocabulary_min_count")
    most = _each(settings.vocabulary_max_size, features, plan, "--vocabulary_max_size")
    found = {}
    for feature, stem in zip(features, _stems(features), strict=True):
        is_text = _is_text(plan.schema[feature])
        column = next(one.columns[0] for one in plan.encoders if one.name == feature)
        previous = find_previous(feature, column, is_text, job)
        size = _GROWTH * (admission.num_bytes + sum(piece.cost for piece in previous.pieces))
        count = min(_MOST_PARTITIONS, max(1, math.ceil(size / work_sizes.COUNTED_BYTES)))
        found[stem] = Wanted(
            feature=feature,
            stem=stem,
            is_text=is_text,
            min_count=least.get(feature, 1),
            max_size=most.get(feature),
            partitions=count,
            previous=previous,
        )
    return found


def _find(name: str, plan: Plan, flag: str) -> str:
    """The feature that has this name, or that a column of this name became."""
    if name in plan.schema:
        return name
    key = name.strip().casefold()
    for encoder in plan.encoders:
        if key == encoder.name.casefold() or {name, key} & {*encoder.columns}:
            return encoder.name
    raise InvalidInput(
        f"{flag}: no feature is stored as {quoted(name)}.{suggestion(name, plan.schema)}\n"
        f"Use one of: {listed(plan.schema)}."
    )


def _each(given: Mapping[str, int], features: list[str], plan: Plan, flag: str) -> dict[str, int]:
    own = {_find(name, plan, flag): number for name, number in given.items() if name != ALL}
    if others := [name for name in own if name not in features]:
        raise InvalidInput(f"{flag} names {listed(others)}.\nGive that to --vocabulary too.")
    return (dict.fromkeys(features, given[ALL]) if ALL in given else {}) | own


def _is_text(kind: Kind) -> bool:
    """Raises unless its values are text or integers."""
    if isinstance(kind, Scalar | List) and kind.dtype in ("string", *_INTEGERS):
        return kind.dtype == "string"
    if isinstance(kind, Classed):
        remedy = "Its classes are in the schema already, so leave it out."
        remedy += f" Or store the text, with {type_flag(kind.name)}string."
    elif isinstance(kind, Scalar) or kind.kind == "timestamp":
        remedy = f"If its values are names, give {type_flag(kind.name)}string or =int64."
    else:
        remedy = "Leave it out. A packed column can have one once it is taken out of --pack."
    raise InvalidInput(
        f"--vocabulary takes text, integers or lists of them, and {quoted(kind.name)} is "
        f"{kind.describe()}.\n{remedy}"
    )


def _stems(features: list[str]) -> Iterator[str]:
    """Names that any file system takes, and that differ in more than case."""
    safe, taken = keras_names(features), set[str]()
    for feature in features:
        stem = safe[feature].replace(".", "_")[:_LONGEST_NAME]
        numbered = (f"{stem}_{number}" for number in itertools.count(2))
        free = next(one for one in itertools.chain([stem], numbered) if one.lower() not in taken)
        taken.add(free.lower())
        yield free
