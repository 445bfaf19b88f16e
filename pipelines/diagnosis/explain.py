"""Explains one of TensorFlow's error messages from what the files hold.

A rule answers only if the files hold what would cause the message, so that it never guesses.
Rules are tried in the order written: reshaping and batching, parsing specs, and then decoding.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from schemas.errors import listed, quoted, suggestion
from transforms.core.errors import place
from transforms.core.findings import count_of

from .code import decode_line, literal, reader, spec_line, value
from .examine import Examination
from .features import DTYPES, Feature, axes_text, span, verdict
from .raw import WIDTHS


@dataclass(frozen=True)
class Explanation:
    cause: str
    lines: tuple[str, ...] = ()  # of code, to use in place of the reader's own
    feature: str | None = None


@dataclass(frozen=True)
class Case:
    text: str
    found: Examination
    features: Sequence[Feature]

    def named(self, key: str) -> list[Feature]:
        return [feature for feature in self.features if feature.key == key and feature.types]

    def holding(self, *sorts: str) -> list[Feature]:
        return [feature for feature in self.features if feature.holds in sorts]


Answers = Iterator[Explanation]
Answerer = Callable[[re.Match[str], Case], Answers]
PROTO_NAMES = {"float": "float32", "double": "float64", "half": "float16", "bytes": "string"}
_RULES: list[tuple[str, Answerer]] = []
_SHOWN = 4


def rule(*patterns: str) -> Callable[[Answerer], None]:
    """Registers a function that explains the messages which match one of the patterns."""
    return lambda answer: _RULES.extend((pattern, answer) for pattern in patterns)


def about(feature: Feature, cause: str, *lines: str | None) -> Explanation:
    return Explanation(f"Feature {feature.name} {cause}", tuple(filter(None, lines)), feature.key)


def explain(text: str, found: Examination, features: Sequence[Feature]) -> list[Explanation]:
    """Returns the possible causes, from the first rule that finds any."""
    if impostors := [one for one in found.files if one.impostor]:
        return [Explanation(f"{place(impostors[0].file.name, None)} is {impostors[0].impostor}.")]
    case = Case(text, found, features)
    unwrapped = " ".join(text.split())  # a terminal or a web page may have wrapped it
    for pattern, answer in _RULES:
        for form in (text, unwrapped):
            if (match := re.search(pattern, form)) and (answers := list(answer(match, case))):
                return answers[:_SHOWN]
    return []


def _not_raw(feature: Feature) -> Explanation:
    cause = f"is not a raw array, so decode_raw misreads it. It holds: {feature.inside()}."
    return about(feature, cause, decode_line(feature))


@rule(
    r"(\d{1,20}) values, but the requested shape (has|requires a multiple of) (\d{1,20})",
    r"tensor with (\d{1,20}) elements to shape (\[.*?\]) \((\d{1,20}) elements\)",
)
def _reshape(match: re.Match[str], case: Case) -> Answers:
    have, want, exact = int(match[1]), int(match[3]), "multiple" not in match[2]
    if not have or not want or have == want:
        return
    raws = case.holding("raw")
    for widths in ((1, 4, 8), (2,)) if exact else ():  # few decode as a 2-byte type by mistake
        if dtypes := [one for f in raws for one in _wrong_dtype(f, have, want, widths)]:
            yield from dtypes
            return
    for feature in raws:
        yield from _wrong_shape(feature, have, want)
    for feature in case.holding("image", "tensor", "npy"):
        if any(have * width in feature.tally.sizes.counts for width in (1, 2, 4, 8)):
            yield _not_raw(feature)
        elif (cause := _decoded_size(feature, have, want)) is not None:
            yield about(feature, cause, *_to_size(feature, want))
    for feature in case.features:
        if have > 1 and have in feature.lengths and len(feature.types) == 1:
            cause = f"has {span(feature.lengths)} values in a record, and not {want:,}."
            yield about(feature, cause, spec_line(feature))


def _to_size(feature: Feature, want: int) -> Iterator[str | None]:
    """Lines that decode the feature; and that give an image `want` values, if a square can."""
    if feature.holds != "image" or feature.shape is None:
        yield decode_line(feature)
        return
    data, (height, width) = value(feature.key), feature.shape[:2]
    kept = [n for n in (3, 1, 4) if height and width and height * width * n == want]
    squares = [(n, math.isqrt(want // n)) for n in (3, 1) if math.isqrt(want // n) ** 2 * n == want]
    channels, side = (kept[0], 0) if kept else next(iter(squares), (3, 224))
    yield f"{data} = tf.io.decode_image({data}, channels={channels}, expand_animations=False)"
    if side:
        yield f"{data} = tf.image.resize({data}, [{side}, {side}])"


def _wrong_dtype(feature: Feature, have: int, want: int, widths: Sequence[int]) -> Answers:
    """Finds a dtype in which the bytes, decoded as `have` values, are `want` values."""
    raw = feature.raw
    for guess in raw.plausible:
        total = want * WIDTHS[guess.dtype]
        width, rest = divmod(total, have)
        sizes = feature.tally.sizes.counts
        batched = len(sizes) == 1 and 0 < min(sizes) < total <= 4096 * min(sizes)
        fits = total in sizes or (batched and raw.dtype_is_clear and total % min(sizes) == 0)
        if not rest and width in widths and fits:
            family = "float" if "float" in guess.dtype or guess.dtype == "uint8" else "int"
            used = "uint8" if width == 1 else f"{family}{8 * width}"
            holds = "holds" if raw.dtype_is_clear else "seems to hold"
            cause = (
                f"{holds} {guess.dtype} and was decoded as {used}, or another {width}-byte type: "
                f"{total:,} bytes are {want:,} values of {guess.dtype}, and {have:,} of {used}."
            )
            if not raw.dtype_is_clear:
                cause += " Its values do not settle the dtype."
            data = value(feature.key)
            yield about(feature, cause, f"{data} = tf.io.decode_raw({data}, tf.{guess.dtype})")
            return


def _wrong_shape(feature: Feature, have: int, want: int) -> Answers:
    sizes, raw = feature.tally.sizes, feature.raw
    for guess in raw.plausible:
        width = WIDTHS[guess.dtype]
        if have * width not in sizes.counts:
            continue
        cause = f"has {have:,} values of {guess.dtype} at {sizes.first[have * width]}"
        if len(sizes.counts) == 1:
            cause += f", as in every record, and the shape asks for {want:,}."
        elif other := sizes.first.get(want * width):
            cause += f", and {want:,} at {other}. One record was reshaped with another's size."
        else:
            cause += ". Its size differs between records, so no fixed shape fits them all."
        if isinstance(guess.shape[0], str):
            cause += f" Use each record's own: {axes_text(guess.shape)}."
        elif len(sizes.counts) > 1 and not raw.sizing:
            cause += " No feature gives the size: write each record's height and width beside it."
        else:
            cause += " " + " ".join(verdict(feature))
        yield about(feature, cause, decode_line(feature, guess.dtype))
        return


def _decoded_size(feature: Feature, have: int, want: int) -> str | None:
    """Blames a value that has this size as it is, before one that has it with other channels."""
    for channels in (None, 1, 3, 4) if feature.holds == "image" else (None,):
        for content in feature.contents:
            shape = (*content.shape[:2], channels) if channels else content.shape
            if math.prod(shape) == have:
                where, counts = feature.tally.contents.first[content], feature.tally.contents.counts
                only = ", the only such record" if counts[content] == 1 < len(counts) else ""
                return (
                    f"decodes to {axes_text(shape)} at {where}{only}, which is {have:,} values and "
                    f"not {want:,}. It holds: {feature.inside()}."
                )
    return None


@rule(r"DecodeRaw has length (\d{1,20}) that is not a multiple of (\d{1,2})")
def _undivided(match: re.Match[str], case: Case) -> Answers:
    size = int(match[1])
    for feature in case.features:
        if where := feature.tally.sizes.first.get(size):
            cause = f"has {size:,} bytes at {where}, so its values are not {match[2]} wide."
            if feature.holds == "raw":
                yield about(feature, " ".join([cause, *verdict(feature)]), decode_line(feature))
            else:
                yield _not_raw(feature)


@rule(
    r"all be the same size, but element \d+ has size (\d{1,20}) != (\d{1,20})",
    r"\[tensor\]: \[([\d,]{1,99})\], \[batch\]: \[([\d,]{1,99})\]",
    r"First element had shape \[([\d,]{1,99})\] and element \d+ had shape \[([\d,]{1,99})\]",
)
def _batched(match: re.Match[str], case: Case) -> Answers:
    shapes = [tuple(map(int, re.findall(r"\d+", group))) for group in match.groups()]
    counts = set(map(math.prod, shapes))
    for feature in case.features:
        sizes, known = feature.tally.sizes.counts, {c.shape[:2] for c in feature.contents}
        width = WIDTHS[feature.raw.guesses[0].dtype] if feature.holds == "raw" else 0
        width = 1 if "same size" in match[0] else width
        fits = counts <= feature.lengths or all(n * width in sizes and width for n in counts)
        if (len(counts) > 1 and fits) or all(shape[:2] in known for shape in shapes):
            cause = (
                "differs in size between records, and a batch needs one size. Decode before you "
                "batch, and then resize it, or pad it:"
            )
            yield about(feature, cause, "dataset = dataset.padded_batch(32)")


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
        shown = f'[f"column_{{n}}" for n in range({len(names)})]'
        if len(names) <= 6:
            shown = f"[{', '.join(map(literal, names))}]"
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


@rule(r"(?:corrupted|truncated) record at (\d{1,20})", r"inflate\(\) failed|incorrect header check")
def _unreadable(match: re.Match[str], case: Case) -> Answers:
    offset = int(match[1]) if match.groups() else None
    wrong_header = offset is None and "header check" in case.text
    files = [file for file in case.found.files if file.records]
    for damage in case.found.damage:
        start = damage.place.offset
        in_stream = " stream is " in damage.problem
        # TensorFlow gives a record's offset or its payload's, and drops a block that it inflated.
        if (in_stream and offset != 0) or (offset is not None and offset in (start, start + 12)):
            yield Explanation(
                f"{damage.place}, offset {start}, is damaged: {damage.problem}. Copy or write "
                "the file again, or save its whole records with `shardsmith build`."
            )
            return
    suspects = files if wrong_header else [f for f in files if f.compression != "none"]
    if (offset == 0 and match[0].startswith("corrupted")) or wrong_header:
        for compression, file in {f.compression: f for f in reversed(suspects)}.items():
            state = "not compressed" if compression == "none" else f"compressed with {compression}"
            read = "as if it were not" if offset == 0 else "with the wrong compression_type"
            cause = f"{place(file.file.name, None)} is {state}, and was read {read}."
            yield Explanation(cause, (f"records = {reader('files', compression)}",))
    elif offset == 0:
        for damage in case.found.damage:
            if " stream is " in damage.problem:
                yield Explanation(f"{damage.place} is damaged: {damage.problem}. Copy it again.")


@rule(r"Could not parse example input", r"Error parsing message")
def _no_example(match: re.Match[str], case: Case) -> Answers:
    others = Feature(case.found.others, case.found.records)
    if others.tally.present:
        where = next(iter(others.tally.lengths.first.values()))
        count = f"{others.tally.present:,} of {others.records:,} records"
        yield Explanation(
            f"{count} are not Examples, such as {where}. They hold: {others.inside()}."
        )


@rule(
    r"Unknown image file format|Invalid (?:JPEG|PNG) (?:data|header)|jpeg::Uncompress failed",
    r"Expected image \(JPEG, PNG, or GIF\)|Input is empty|Could not parse `serialized` as Tensor",
)
def _no_image(match: re.Match[str], case: Case) -> Answers:
    wanted = "tensor" if "Tensor" in match[0] else "image"
    if re.match("Invalid|jpeg", match[0]):
        broken = (damage for damage in case.found.damage if damage.feature is not None)
        yield from (Explanation(f"{d.place}, {d.problem}.", (), d.feature) for d in broken)
        return
    odd = []
    for feature in case.holding(wanted, "mixed"):
        firsts = feature.tally.contents.first
        for content, where in firsts.items() if any(c.sort == wanted for c in firsts) else ():
            fits = content.sort == "empty" if "empty" in match[0] else not content.decodes
            if fits and content.sort != "broken image":
                what = content.format.upper() or content.sort.replace("raw", "other binary data")
                odd.append(about(feature, f"is {what} at {where}, which does not decode."))
                break
    yield from odd
    if not odd and "empty" not in match[0]:
        for feature in case.holding(*{"raw", "tensor", "npy", "image"} - {wanted}):
            cause = f"is not an encoded {wanted}. It holds: {feature.inside()}."
            yield about(feature, cause, decode_line(feature))


@rule(r"Type mismatch between parsed tensor \((\w+)\) and dtype \((\w+)\)")
def _tensor_dtype(match: re.Match[str], case: Case) -> Answers:
    stored, asked = (PROTO_NAMES.get(name, name) for name in match.groups())
    for feature in case.holding("tensor"):
        if any(content.dtype == stored for content in feature.contents):
            cause = f"holds a serialized tensor of {stored}, and was parsed as {asked}."
            yield about(feature, cause, decode_line(feature))


@rule(r"ndarray'?>?, but expected one of: \(?(?:<\w+ ')?(?:bytes|str)|expected bytes, numpy\.")
def _array_as_bytes(match: re.Match[str], case: Case) -> Answers:
    cause = (
        "This comes from writing, so the files cannot show it: a BytesList was given an array. "
        "Give it the image file's own bytes; or the array with its dtype and shape:"
    )
    yield Explanation(cause, ("tf.train.BytesList(value=[tf.io.serialize_tensor(array).numpy()])",))


@rule(r"label value of (-?\d{1,20}) which is outside the valid range of \[0, (\d{1,20})\)")
def _label_range(match: re.Match[str], case: Case) -> Answers:
    label, outputs = int(match[1]), int(match[2])
    spans = [
        (feature, least, greatest)
        for feature in case.features
        if (least := feature.tally.least) and (greatest := feature.tally.greatest)
        if least[0] <= label <= greatest[0] and not 0 <= label < outputs
    ]
    named = [one for one in spans if re.search("(?i)label|class|target|categ|^y$", one[0].key)]
    for feature, (low, lowest), (high, highest) in named or spans:
        data, cause = value(feature.key), f"runs from {low:,} to {high:,}, and a model with "
        cause += f"{count_of(outputs, 'output')} takes 0 to {outputs - 1:,}. "
        if label < 0:
            cause += f"It is {low:,} at {lowest}. If that means no label, leave such records out."
            yield about(feature, cause, f"dataset = dataset.filter(lambda example: {data} >= 0)")
        elif low > 0 and high - low < outputs:
            cause += f"Subtract {low:,}, or use {high + 1:,} outputs."
            yield about(feature, cause, f"{data} = {data} - {low}")
        else:
            yield about(feature, f"{cause}It is {high:,} at {highest}. Use {high + 1:,} outputs.")
