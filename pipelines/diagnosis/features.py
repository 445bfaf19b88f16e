"""Works out each feature's type, length and content from its tally."""

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from schemas.errors import quoted
from schemas.fields import Shape, shape_text

from .contents import Content
from .examine import Examination
from .raw import Axis, RawGuess, rank
from .tally import Tally

DTYPES = {"int64_list": "int64", "float_list": "float32", "bytes_list": "string"}


@dataclass(frozen=True)
class Feature:
    tally: Tally
    records: int  # that could have had it
    uneven: frozenset[str] = frozenset()  # the features beside it that some records lack

    @property
    def key(self) -> str:
        return self.tally.key

    @property
    def name(self) -> str:
        return quoted(self.key)

    @functools.cached_property
    def types(self) -> list[str]:
        """TensorFlow's dtype for each type of list that it comes as, the commonest first."""
        kinds = self.tally.lengths.grouped(lambda kind_and_length: kind_and_length[0])
        return [DTYPES[kind] for kind, _ in kinds.most_common() if kind]

    @property
    def lengths(self) -> set[int]:
        return {length for _, length in self.tally.lengths.counts}

    @property
    def length(self) -> int | None:
        """How many values it has, if that is always the same."""
        return min(self.lengths) if len(self.lengths) == 1 else None

    @property
    def always(self) -> bool:
        return self.tally.present == self.records

    @functools.cached_property
    def holds(self) -> str | None:
        """What its bytes are: text, image, tensor, npy, raw or mixed. None if it has none."""
        counts = self.tally.contents.grouped(lambda content: content.sort.removeprefix("broken "))
        sorts = counts.keys() - {"empty"}
        if sorts == {"raw", "text"}:  # a few raw values are text by chance, and the other way
            one_size = len(self.tally.sizes.counts) == 1
            return "mixed" if counts["text"] > counts["raw"] and not one_size else "raw"
        if sorts == {"text"} and len(self.tally.sizes.counts) == 1 and self._is_flat():
            return "raw"
        return "mixed" if len(sorts) > 1 else min(sorts, default="text" if counts else None)

    def _is_flat(self) -> bool:
        """Whether each value repeats one byte. Pixels of one mid grey are valid text too."""
        return all(size > 64 and len(set(part)) == 1 for size, part in self.tally.samples)

    @property
    def contents(self) -> list[Content]:
        return [content for content in self.tally.contents.counts if content.sort == self.holds]

    @property
    def shape(self) -> Shape | None:
        """The shape of its images or tensors, or None if they differ in rank."""
        shapes = [content.shape for content in self.contents]
        if len(set(map(len, shapes))) != 1:
            return None
        return tuple(axis[0] if len(set(axis)) == 1 else None for axis in zip(*shapes, strict=True))

    @functools.cached_property
    def raw(self) -> RawGuess:
        return rank(self.tally)

    def inside(self) -> str:
        """Describes its bytes in a few words."""
        dtypes = " or ".join(sorted({content.dtype for content in self.contents}))
        array = f"{dtypes} {'of several ranks' if self.shape is None else shape_text(self.shape)}"
        sizes = f"{span(self.tally.sizes.counts)} bytes" if self.holds else ""
        if self.holds == "image":
            formats = " or ".join(sorted({content.format.upper() for content in self.contents}))
            return f"{formats} image, {array}" if formats else "broken images"
        if self.holds == "mixed":
            counts = self.tally.contents.grouped(lambda one: one.sort.replace("raw", "binary"))
            return "a mix: " + ", ".join(f"{n:,} {sort}" for sort, n in counts.most_common())
        return {
            "tensor": f"serialized tensor, {array}",
            "npy": f".npy file, {array}",
            "raw": f"raw array or other binary data, {sizes}",
            "text": f"text, {sizes}",
        }.get(self.holds or "", "")


def features_of(found: Examination) -> list[Feature]:
    """Returns the features by name, with feature lists last."""
    groups = (sorted(group.items()) for group in (found.features, found.lists))
    uneven = frozenset(key for key, one in found.features.items() if one.present < found.examples)
    return [Feature(tally, found.examples, uneven) for group in groups for _, tally in group]


def span(numbers: Collection[int]) -> str:
    low, high = min(numbers), max(numbers)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def axes_text(shape: Iterable[Axis]) -> str:
    shown = (quoted(a) if isinstance(a, str) else "?" if a < 0 else str(a) for a in shape)
    return f"[{', '.join(shown)}]"


def verdict(feature: Feature) -> list[str]:
    """Sentences on a raw array's likely dtypes and shapes, and on how sure they are."""
    raw = feature.raw
    best, *others = (f"{guess.dtype} {axes_text(guess.shape)}" for guess in raw.guesses)
    lines = [f"{'Very likely' if raw.dtype_is_clear else 'Best guess'}: {best}."]
    if others:
        lines.append(f"{'Less likely' if raw.dtype_is_clear else 'Or'}: {'; '.join(others)}.")
    if not raw.dtype_is_clear:
        lines.append("Cannot be sure of the dtype: look at the code that wrote it.")
    if not isinstance(raw.guesses[0].shape[0], str):
        seen = len(raw.guesses[0].shape) > 1
        why = "it is read from the rows in the values" if seen else "no feature gives it"
        fit = ", ".join(map(axes_text, raw.other_shapes))
        others_fit = f" These fit too: {fit}." if fit else ""
        lines.append(f"Cannot be sure of the shape: {why}.{others_fit}")
    if raw.sizing and raw.sizing.first_miss:
        keys = " x ".join(map(quoted, raw.sizing.keys))
        lines.append(f"Its size follows {keys} at first, but not at {raw.sizing.first_miss}.")
    return lines
