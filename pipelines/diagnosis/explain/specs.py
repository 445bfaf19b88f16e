"""Messages from a parsing spec or a model that does not fit the features."""

import math
import re

from schemas.errors import listed, quoted, suggestion
from transforms.core.findings import count_of

from ..code import decode_line, literal, spec_line, value
from ..features import DTYPES
from .rules import PROTO_NAMES, Answers, Case, Explanation, about, rule


@rule(
    r"Key: (?P<key>.*?), Index: \d+\.\s+Number of (?:\w+ )?values",
    r"Key: (?P<key>.*?)\.\s+Can't parse serialized Example",
    r"number of elements for feature (?P<key>.*?): expected \d+, but found [1-9]",
    r"Number of (?P<type>float|int64|bytes) values != expected",
)
def _length(match: re.Match[str], case: Case) -> Answers:
    seen = re.search(r"(?:[Vv]alues size:|Saw|but found) (\d{1,20})", case.text)
    asked = re.search(r"output shape: \[([\d,]{0,99})\]", case.text)
    wanted = math.prod(map(int, re.findall(r"\d+", asked[1]))) if asked else None
    if "key" in match.groupdict():
        suspects = case.named(match["key"])
    elif "Key: " in case.text:
        return
    else:
        dtype = PROTO_NAMES.get(match["type"], match["type"])
        suspects = [f for f in case.features if f.types == [dtype] and f.length != (wanted or 1)]
    for feature in suspects:
        if seen and int(seen[1]) not in feature.lengths:
            continue
        how = "a fixed number" if wanted is None else f"{wanted:,}" if wanted != 1 else "a scalar"
        if feature.length is None:
            firsts = sorted((n, where) for (_, n), where in feature.tally.lengths.first.items())
            held = " and ".join(f"{n:,} at {where}" for n, where in (firsts[0], firsts[-1]))
            cause = f"varies in length, with {held}, and was read as {how}."
        else:
            noun = f"{feature.types[0]} value"
            each = "step" if feature.tally.is_list else "record"
            how = "another number" if wanted is None else how
            cause = f"has {count_of(feature.length, noun)} in each {each}, and was read as {how}."
        decoded = decode_line(feature) if feature.length == 1 else None
        yield about(feature, cause, spec_line(feature), decoded)


@rule(r"(?:Key|Feature list|Context feature): (.*?)(?:, Index: \d+)?\.\s+Data types don't match")
def _wrong_type(match: re.Match[str], case: Case) -> Answers:
    asked = re.search(r"[Ee]xpected type: (\w+)", case.text)
    wanted = PROTO_NAMES.get(asked[1], asked[1]) if asked else "another type"
    for feature in case.named(match[1]):
        firsts = feature.tally.lengths.first.items()
        if len(feature.types) > 1:
            odd, where = next((k, w) for (k, _), w in firsts if k and DTYPES[k] != feature.types[0])
            cause = f"is mostly {feature.types[0]}, but {DTYPES[odd]} at {where}. No parser reads "
            yield about(feature, cause + "both. `shardsmith build` sets the odd records aside.")
        elif feature.types != [wanted]:
            cause = f"is stored as {feature.types[0]}, and was read as {wanted}."
            yield about(feature, cause, spec_line(feature), decode_line(feature))


@rule(
    r"Feature: (.*?) \(data type: \w+\) is required but could not be found",
    r"Feature list '(.*?)' is required but could not be found",
    r"number of elements for feature (.*?): expected \d+, but found 0",
)
def _required(match: re.Match[str], case: Case) -> Answers:
    key, as_list = match[1], match[0].startswith("Feature list")
    named = case.named(key)
    for feature in [f for f in named if f.tally.is_list == as_list] or named:
        if feature.tally.is_list != as_list:
            cause = "is in the context, and was asked for among the feature lists."
            if feature.tally.is_list:
                cause = "is a feature list: the records are SequenceExamples. Read them with "
                cause += "tf.io.parse_single_sequence_example, and this in sequence_features:"
            yield about(feature, cause, spec_line(feature))
        elif not feature.always or 0 in feature.lengths:
            missing = f"{feature.records - feature.tally.present:,} of {feature.records:,} records"
            cause = "is sometimes empty." if feature.always else f"is missing from {missing}."
            yield about(feature, cause, spec_line(feature))
    if not named and case.features:
        yield Explanation(_no_such(key, case))


def _no_such(key: str, case: Case) -> str:
    keys = [feature.key for feature in case.features if feature.types]
    read = "No record" if case.found.complete else "No record of the sample"
    return f"{read} has a feature {quoted(key)}.{suggestion(key, keys)} There are: {listed(keys)}."


@rule(r"Feature (.*?) is not in features dictionary", r"features should be a dictionary")
def _by_name(match: re.Match[str], case: Case) -> Answers:
    key = match[1] if match.groups() else None
    if key is not None and (named := case.named(key)):
        cause = "is in the files, but not in the dict that the model got. Parse it, and pass it on."
        yield about(named[0], cause, spec_line(named[0]))
        return
    absent = "" if key is None else f" {_no_such(key, case)}"
    packs = [f for f in case.features if (f.length or 0) > 1 and f.always and not f.holds]
    for feature in packs:
        names = [f"column_{n + 1}" for n in range(feature.length or 0)]
        shown = ", ".join(map(literal, names))
        shown = (
            f"[{shown}]" if len(names) <= 6 else f'[f"column_{{n}}" for n in range({len(names)})]'
        )
        cause = (
            f"packs {feature.length} values into one vector, and the model wants a dict with each "
            f"column by name.{absent} The files do not keep the columns' names: put in your own, "
            "in the order in which they were written."
        )
        unpack = f"features = dict(zip(names, tf.unstack({value(feature.key)}, axis=-1)))"
        yield about(feature, cause, spec_line(feature), f"names = {shown}", unpack)
    if not packs and case.features:
        keys = listed(feature.key for feature in case.features)
        whole = f"The model was given one tensor. Give it the parsed dict, which has: {keys}."
        yield Explanation(absent.strip() or whole)


RULES = _length, _wrong_type, _required, _by_name
