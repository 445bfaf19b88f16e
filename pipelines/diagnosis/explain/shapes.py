"""Messages from reshaping, batching and decode_raw."""

import math
import re
from collections.abc import Sequence

from ..code import decode_line, spec_line, value
from ..features import Feature, axes_text, span, verdict
from ..raw import WIDTHS
from .rules import Answers, Case, Explanation, about, rule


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
            resize = f"{value(feature.key)} = tf.image.resize({value(feature.key)}, [224, 224])"
            varies = feature.holds == "image" and None in (feature.shape or ())[:2]
            yield about(feature, cause, decode_line(feature), resize if varies else None)
    for feature in case.features:
        if have > 1 and have in feature.lengths and len(feature.types) == 1:
            cause = f"has {span(feature.lengths)} values in a record, and not {want:,}."
            yield about(feature, cause, spec_line(feature))


def _wrong_dtype(feature: Feature, have: int, want: int, widths: Sequence[int]) -> Answers:
    """The bytes that are `have` values of one width are `want` values of their own."""
    raw = feature.raw
    for guess in raw.guesses[:1] if raw.dtype_is_clear else raw.guesses:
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
            doubt = " Its values do not settle the dtype." * (not raw.dtype_is_clear)
            line = (
                f"{value(feature.key)} = tf.io.decode_raw({value(feature.key)}, tf.{guess.dtype})"
            )
            yield about(feature, cause + doubt, line)
            return


def _wrong_shape(feature: Feature, have: int, want: int) -> Answers:
    sizes, raw = feature.tally.sizes, feature.raw
    for guess in raw.guesses[:1] if raw.dtype_is_clear else raw.guesses:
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
    for content in feature.contents:
        shapes = [content.shape]
        if feature.holds == "image":
            shapes += [(*content.shape[:2], channels) for channels in (1, 3, 4)]
        for shape in shapes:
            if math.prod(shape) == have:
                where = feature.tally.contents.first[content]
                return (
                    f"decodes to {axes_text(shape)} at {where}, which is {have:,} values and not "
                    f"{want:,}. It holds: {feature.inside()}."
                )
    return None


@rule(r"DecodeRaw has length (\d{1,20}) that is not a multiple of (\d{1,2})")
def _undivided(match: re.Match[str], case: Case) -> Answers:
    for feature in case.features:
        if where := feature.tally.sizes.first.get(int(match[1])):
            cause = (
                f"has {int(match[1]):,} bytes at {where}, so its values are not {match[2]} wide."
            )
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


RULES = _reshape, _undivided, _batched
