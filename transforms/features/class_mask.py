"""The masks of a segmentation dataset, which are stored as ids even if they come as colours."""

import functools
import itertools
import operator
import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted
from schemas.kinds import Mask
from schemas.pixels import Pixels, decode_stored, png_of

from ..core.arrow import Array, list_lengths, to_numpy
from ..core.batch import Batch
from ..core.errors import InvalidInput, Reject
from ..core.findings import FindingType, some_of
from ..core.summary import Notes, Seen, Summary, merge_into
from ..media.picture import Picture
from .encoder import Previous, Profile
from .mask import MASK, MaskEncoder

COLORS_NUMBERED = FindingType(
    "colors_numbered", "note", "Each colour is stored as an id: {detail}. The schema lists them."
)
STRAY_IDS = FindingType(
    "stray_ids",
    "warning",
    "Masks have values that {detail}, as that of {source} has. Smoothing and JPEG make such "
    "values. Correct the masks, or the list of classes.",
)
PALETTES_DIFFER = FindingType(
    "palettes_differ",
    "error",
    "The masks' palettes differ: {detail}. If the colours are the classes, save the masks as RGB. "
    "If the indices are, they are read rightly.",
)
WHITE_IS_IGNORED = FindingType(
    "white_is_ignored",
    "warning",
    "The masks have the values {detail}, and 255, as in that of {source}, is the id that training "
    "ignores. If it is a class, save all masks with the same small ids; or name each grey level in "
    "--classes mask=FILE, with lines like: #808080 edge",
)

IGNORED = 255  # the id that training code passes over
_MOST_VALUES = 1 << 14  # in one mask; more make a photograph
_FACTS = ("values", "pixels", "solid", "shown")  # a list of each, for the values in a mask
_NO_COLOR = -1
_LEVEL_GAP = 16  # values that all lie so far apart are grey levels, and not ids
_GREY = 0x010101
_SOLID_SHARE = 0.1  # a value with fewer of its pixels in blocks of four lies only along edges
_COLOR_CLASS = re.compile(r"(?s)(#[0-9a-f]{6}) (.*)")


@dataclass(frozen=True)
class _Use(Summary):
    """Of one value, in all masks."""

    pixels: int
    solid: int
    mixed: int  # masks that have it beside two other values or more
    seen: Seen


@dataclass(frozen=True)
class ClassMaskEncoder(MaskEncoder):
    value_type: ClassVar[pa.StructType] = pa.struct(
        [*MASK, *((name, pa.list_(pa.int64())) for name in _FACTS)]
    )

    classes: tuple[str, ...] = ()  # by id; each is like "#ff0000 car" if the list gives colours
    colors: tuple[str, ...] = ()  # by id, of the previous version

    def facts(self, picture: Picture, palette: list[int] | None) -> dict[str, Any]:
        assert picture.pixels is not None
        values = _packed(picture.pixels) if picture.shape[2] == 3 else picture.pixels[..., 0]
        corner = values[:-1, :-1]
        is_solid = (corner == values[1:, :-1]) & (corner == values[:-1, 1:])
        is_solid &= corner == values[1:, 1:]
        # The other pixels are few, and every value is among them or in the last row or column.
        edges = np.concatenate([corner[~is_solid], values[-1], values[:-1, -1]])
        found, thin = np.unique(edges, return_counts=True)
        if len(found) > _MOST_VALUES:
            message = f"it has {len(found):,} colours, so it is no mask. Replace or remove it."
            raise Reject("unsupported_image", message)
        solid = np.bincount(np.searchsorted(found, corner[is_solid]), minlength=len(found))
        shown = np.append(_packed(np.reshape(palette or [], (-1, 3))), _NO_COLOR)
        facts = found.astype(np.int64), solid + thin, solid, shown.take(found, mode="clip")
        return dict(zip(_FACTS, facts, strict=True))

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        uses: dict[tuple[int, int], _Use] = {}  # by the number of channels, and the value
        lists = [pc.struct_field(values, name) for name in _FACTS]
        counts = list_lengths(lists[0])
        rows = np.repeat(np.arange(len(values)), counts)
        channels = [shape and shape[-1] for shape in values.field("shape").to_pylist()]
        parts = (to_numpy(part.flatten()).tolist() for part in lists)
        shown: dict[tuple[int, int], Seen] = {}  # by a palette's index, and its colour
        for row, value, pixels, solid, color in zip(rows.tolist(), *parts, strict=True):
            seen, mixed = batch.seen(row), int(counts[row] > 2)
            merge_into(uses, {(channels[row], value): _Use(pixels, solid, mixed, seen)})
            if color != _NO_COLOR:
                shown.setdefault((value, color), seen)
        return {"shapes": super().profile(values, batch), "uses": uses, "shown": shown}

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Mask:
        kind = super().decide(profile.get("shapes", {}), optional, previous)
        listed = [_COLOR_CLASS.fullmatch(one) for one in self.classes]
        names = tuple(
            one[2] if one else name for one, name in zip(listed, self.classes, strict=True)
        )
        uses, is_palette = profile.get("uses", {}), "palette" in profile.get("shapes", {})
        # Masks of one class are often black and white. The values between come from smoothing.
        ids = {
            value for (_, value), use in uses.items() if not _is_thin(use) or value in (1, IGNORED)
        }
        is_binary = ids - {0} == {IGNORED} and len(names) < 3 and not is_palette
        colors = [one[1] for one in listed if one]
        are_levels = not is_palette and max(ids, default=0) >= len(names) > 0
        are_levels &= {f"#{value * _GREY:06x}" for value in ids} <= {*colors}
        if kind.shape[-1] == 1 and not (self.colors or is_binary or are_levels):
            return replace(kind, classes=names, colors=())
        if is_palette or kind.dtype != "uint8":
            raise InvalidInput(
                f"{quoted(self.name)} had masks of colours, and now has masks of ids.\nSave them "
                "all alike, or build into a new --output."
            )
        if len(colors) < len(listed) or not colors:
            solid = sorted(color for color, use in _by_color(uses).items() if not _is_thin(use))
            solid = [IGNORED * _GREY] if is_binary and kind.shape[-1] == 1 else solid
            colors = ["#000000", *(f"#{color:06x}" for color in solid)]
        named = {one[1]: one[2] for one in listed if one}
        colors = list(dict.fromkeys([*self.colors, *colors]))
        if len(colors) > IGNORED:
            raise InvalidInput(
                f"{quoted(self.name)} has {len(colors):,} colours, and at most {IGNORED} can be "
                "classes.\nSave the masks as PNG without smoothing, with one colour for each class."
            )
        if names and not named and len(colors) > 2:
            raise InvalidInput(
                f"The masks have colours, and the list of classes for {quoted(self.name)} does not "
                "say which has which.\nWrite each line like: #ff0000 car"
            )
        names = tuple(named.get(color, color) for color in colors) if named or not names else names
        return replace(kind, shape=(*kind.shape[:2], 1), classes=names, colors=tuple(colors))

    def changes(self, profile: Profile, kind: Mask) -> Notes:
        if not (uses := profile.get("uses")):
            return {}
        notes: Notes = {}
        if clash := _palettes_clash(profile["shown"]):
            notes[PALETTES_DIFFER, self.name] = clash
        if not (kind.colors or profile["shown"]) and (white := _white_as_a_class(uses)):
            notes[WHITE_IS_IGNORED, self.name] = white
        if kind.colors:
            text = ", ".join(f"{color} as {n}" for n, color in enumerate(kind.colors[:6]))
            text += ", and so on" if len(kind.colors) > 6 else ""
            notes[COLORS_NUMBERED, self.name] = replace(_first(uses), text=text)
            by_name = {f"#{color:06x}": use for color, use in _by_color(uses).items()}
            strays = {name: use for name, use in by_name.items() if name not in kind.colors}
            problem = f"are no class's colour, and are stored as {IGNORED}"
        elif kind.classes:
            known = {IGNORED, 0, *(n for n, name in enumerate(kind.classes) if name)}
            strays = {str(value): use for (_, value), use in uses.items() if value not in known}
            problem = "are not in the list of classes"
        else:
            strays = {str(n): use for (_, n), use in uses.items() if _is_thin(use) and n != IGNORED}
            problem = "lie only along edges or in specks"
        if strays:
            text = f"{problem}: {some_of(sorted(strays, key=lambda name: (len(name), name)))}"
            notes[STRAY_IDS, self.name] = replace(_first(strays), text=text)
        return notes

    def encode(self, values: pa.Array, kind: Mask) -> list[pa.Array]:
        if not kind.colors:
            return super().encode(values, kind)
        colors = np.array([int(color[1:], 16) for color in kind.colors])
        order, masks = np.argsort(colors), values.to_pylist()
        for mask in filter(None, masks):
            found = _packed(decode_stored(mask["data"], 3))
            near = order.take(np.searchsorted(colors[order], found), mode="clip")
            ids = np.where(colors[near] == found, near, IGNORED).astype(np.uint8)[..., None]
            mask.update(data=png_of(ids), shape=ids.shape)
        return [pa.array(masks, self.value_type)]


def _packed(pixels: Pixels) -> Array:
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    packed: Array = red << 16 | green << 8 | blue
    return packed


def _by_color(uses: dict[tuple[int, int], _Use]) -> dict[int, _Use]:
    """Among masks of colours, a grey one has colours too."""
    found: dict[int, _Use] = {}
    for (channels, value), use in uses.items():
        merge_into(found, {value if channels == 3 else value * _GREY: use})
    return found


def _palettes_clash(shown: dict[tuple[int, int], Seen]) -> Seen | None:
    """Where one index has two colours."""
    for (one, color), (other, second) in itertools.pairwise(sorted(shown)):
        if one == other:
            here, there = shown[one, color], shown[one, second]
            text = f"{one} is #{color:06x} for {here.place}, and #{second:06x} for {there.place}"
            return replace(there, text=text)
    return None


def _white_as_a_class(uses: dict[tuple[int, int], _Use]) -> Seen | None:
    """Where 255 is one of a few grey levels, or is the only class of some black and white masks."""
    values = sorted(value for (_, value), use in uses.items() if not _is_thin(use))
    if IGNORED not in values:
        return None
    white = uses[1, IGNORED]
    are_levels = len(values) > 2 and np.diff(values).min() >= _LEVEL_GAP
    if are_levels or (values == [0, 1, IGNORED] and not white.mixed):
        return replace(white.seen, text=", ".join(map(str, values)))
    return None


def _is_thin(use: _Use) -> bool:
    return use.solid < _SOLID_SHARE * use.pixels


def _first(uses: dict[Any, _Use]) -> Seen:
    first: Seen = functools.reduce(operator.add, (use.seen for use in uses.values()))
    return first
