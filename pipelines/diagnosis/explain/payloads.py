"""Messages about bytes that do not decode: files, records, images and tensors."""

import re

from transforms.core.errors import place

from ..code import decode_line, reader
from ..features import Feature
from .rules import PROTO_NAMES, Answers, Case, Explanation, about, rule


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


RULES = _unreadable, _no_example, _no_image, _tensor_dtype, _array_as_bytes
