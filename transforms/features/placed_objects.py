"""Checks a batch's objects against their images, and moves them onto the stored pixels."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.pixels import Pixels, png_of, resized

from ..core.arrow import Array, Mask, list_lengths, regrouped, to_numpy, valid
from ..core.errors import Reject
from ..core.findings import FindingType
from ..core.summary import Seen, note
from ..media import boxes, geometry, outlines
from ..media.picture import picture_of
from ..parsing.annotations import DropReason
from ..parsing.paths import fetch_file
from ..settings.annotations import AnnotationSettings
from ..settings.features import ImageSettings
from .encoder import Intake
from .mask import read_mask

BOXES_CLIPPED = FindingType("boxes_clipped", "note", "Clipped at the image's edge: {some_objects}.")
BOXES_ROTATED = FindingType(
    "boxes_rotated",
    "warning",
    "A rotated box is stored as the upright one around it, for {some_objects}. To keep their "
    "shapes, export them as polygons.",
)
BOXES_REPEATED = FindingType(
    "boxes_repeated",
    "warning",
    "The same box with the same class is already in the image for {some_objects}. All are kept. "
    "Remove the repeats.",
)
BOXES_RESCALED = FindingType(
    "boxes_rescaled",
    "warning",
    "The stated size is not the image's for {some_images}: {detail}. The boxes are taken to be "
    "drawn at the stated size, and are scaled. Look at the report's pictures, and then give "
    "--size_from annotation, or --size_from image.",
)
STATED_SIZE_IGNORED = FindingType(
    "stated_size_ignored",
    "warning",
    "The stated size is not the image's for {some_images}: {detail}. The boxes are taken to be "
    "drawn on the image as it is. Look at the report's pictures, and then give --size_from image, "
    "or --size_from annotation.",
)
STATED_SIZE_IS_RAW = FindingType(
    "stated_size_is_raw",
    "warning",
    "The stated size fits only the pixels before their EXIF rotation for {some_images}: {detail}. "
    "The boxes are taken to be upright. Look at the report's pictures, and then give --coordinates "
    "upright, or --coordinates raw.",
)
BOXES_MAY_BE_TURNED = FindingType(
    "boxes_may_be_turned",
    "warning",
    "EXIF turns or mirrors {some_images}, and their boxes are taken to be upright. Look at the "
    "report's pictures, and then give --coordinates upright, or --coordinates raw.",
)
KEYPOINTS_OUTSIDE = FindingType(
    "keypoints_outside",
    "warning",
    "Keypoints outside the image are stored as unlabelled, for {some_objects}. Correct them.",
)

PLACED = pa.struct(
    {
        "name": pa.string(),
        **dict.fromkeys(("xmin", "ymin", "xmax", "ymax", "area"), pa.float32()),
        **dict.fromkeys(("is_crowd", "difficult"), pa.int64()),
        "mask": pa.large_binary(),
        "keypoints": pa.large_list(pa.float32()),
    }
)
_OUTLINES = ("polygons", "rle", "mask_file", "mask_png")
_FRACTIONS = 1.5  # a box whose pixels all lie below this was surely meant as fractions


class PlacedObjects:
    """The objects of all records, one after another. Each step works on those still kept."""

    def __init__(
        self, intake: Intake, feature: str, annotations: pa.Array, images: pa.Array
    ) -> None:
        self._intake, self._feature, self._annotations = intake, feature, annotations
        lists = pc.struct_field(annotations, "objects")
        self._given, self._counts = lists.flatten(), list_lengths(lists)
        self._rows = np.repeat(np.arange(len(lists)), self._counts)
        self._reasons: dict[int, tuple[str, str]] = {}
        self._has_image = valid(images)
        self.kept = self._has_image[self._rows]
        self.names = self._part("name")
        self._upright, self._stored = (self._sizes(images, one) for one in ("given", "shape"))
        self._orientations = to_numpy(pc.struct_field(images, "orientation").fill_null(1))
        reasons, messages = self._part("reason"), self._part("message")
        for at in np.flatnonzero(valid(reasons)).tolist():
            self._reasons[at], self.kept[at] = (reasons[at].as_py(), messages[at].as_py()), False

    def __len__(self) -> int:
        return len(self._rows)

    def drop(self, which: Mask, reason: DropReason, message: Callable[[int], str]) -> None:
        for at in np.flatnonzero(which & self.kept).tolist():
            self._reasons[at], self.kept[at] = (reason, message(at)), False

    def dropped(self, rejects: Mapping[int, Reject]) -> Iterator[tuple[int, dict[str, Any]]]:
        """The lines of dropped_objects.jsonl, each with its record's sequence."""
        lost, starts = np.isin(self._rows, list(rejects)), np.cumsum(self._counts) - self._counts
        for at in np.flatnonzero(lost | ~self.kept).tolist():
            row, seen = int(self._rows[at]), self._seen(at)
            reason, message = self._reasons.get(at, ("", ""))
            if lost[at]:
                reason, message = "record_rejected", rejects[row].message
            line = {"source": seen.source, "line": seen.line, "id": self._part("id")[at].as_py()}
            line |= {"object": at - int(starts[row]) + 1, "record": self._intake.batch.source(row)}
            line |= {"class": self.names[at].as_py(), "reason": reason, "message": message}
            yield seen.sequence, line

    def place(
        self, formats: Mapping[str, str], settings: AnnotationSettings, images: ImageSettings
    ) -> pa.Array:
        """A list of PLACED for each record. `formats` gives the box format for each claim."""
        rows, is_raw = self._rows, settings.coordinates == "raw"
        turns = self._orientations if is_raw else np.ones_like(self._orientations)
        pixels = np.where((turns > 4)[:, None], self._upright[:, ::-1], self._upright)
        given, is_relative = self._corners(formats)
        frames = self._frames(given, is_relative, pixels, settings)
        units = np.where(is_relative[:, None], 1, frames)  # of the input's coordinates
        found = given / np.tile(units[rows], 2)
        masks, filled = self._masks(found, units, pixels, frames, turns, settings, images)
        self._check(found, frames[rows], ~is_relative[rows] & ~np.isnan(given[:, 0]), settings)

        moves = boxes.Moves.of(self._upright, turns, images.resize, images.resize_mode)
        moved = moves.boxes(np.nan_to_num(found).clip(0, 1), rows).clip(0, 1).astype(np.float32)
        is_gone = boxes.any_in_row(boxes.sides(moved) <= 0) | (filled == -1)
        self.drop(is_gone, "cropped_out", lambda _: "--resize_mode crop leaves nothing of it.")
        self._note_repeats(moved)
        areas = boxes.sides(moved).prod(axis=1, dtype=float) * self._stored[rows].prod(axis=1)
        stated = to_numpy(self._part("area").fill_null(np.nan))
        with np.errstate(all="ignore"):  # of those that are dropped
            shares = stated / (boxes.sides(found.clip(0, 1)) * frames[rows]).prod(axis=1)
            scaled = np.minimum(areas * shares, 1e38)
        areas = np.where(np.isfinite(shares), scaled, np.where(filled > 0, filled, areas))
        flags = (
            self._part(one).fill_null(False).cast("int64") for one in ("is_crowd", "difficult")
        )
        parts = [
            self.names,
            *np.ascontiguousarray(moved.T),
            areas.astype(np.float32),
            *flags,
            masks,
        ]
        parts.append(self._keypoints(units, frames, moves))
        placed = pa.StructArray.from_arrays(parts, fields=list(PLACED)).filter(self.kept)
        counts = np.bincount(rows[self.kept], minlength=len(self._counts))
        return regrouped(placed, counts, np.ones(len(counts), bool))

    def _part(self, name: str) -> pa.Array:
        return self._given.field(name)

    @staticmethod
    def _sizes(images: pa.Array, field: str) -> Array:
        """Each image's width and height; 1 for a missing one."""
        shapes = pc.struct_field(images, field)
        sides = [to_numpy(pc.list_element(shapes, axis).fill_null(1)) for axis in (1, 0)]
        return np.column_stack(sides).astype(float)

    def _seen(self, at: int, count: int = 1) -> Seen:
        row = int(self._rows[at])
        seen, source = self._intake.batch.seen(row), self._annotations.field("source")[row].as_py()
        line = self._part("line")[at].as_py() if source else seen.line
        return Seen(count, seen.sequence, source or seen.source, line)

    def _note(self, finding: FindingType, which: Mask) -> None:
        if len(found := np.flatnonzero(which & self.kept)):
            note(self._intake.notes, finding, self._seen(found[0], len(found)), self._feature)

    def _corners(self, formats: Mapping[str, str]) -> tuple[Array, Mask]:
        """Each box in the input's units, or NaN; and which records' units are fractions."""
        given, has_box = np.full((len(self), 4), np.nan), valid(self._part("box"))
        given[has_box] = to_numpy(self._part("box").flatten()).reshape(-1, 4).clip(-1e12, 1e12)
        claims, is_relative = self._annotations.field("claim"), np.zeros(len(self._counts), bool)
        for claim, form in formats.items():
            own = to_numpy(pc.equal(claims, claim).fill_null(False))
            given[own[self._rows]] = boxes.corners(
                given[own[self._rows]], form.removeprefix("rel_")
            )
            is_relative |= own & form.startswith("rel_")
        degrees = to_numpy(self._part("rotation").fill_null(0))
        is_rotated = (degrees % 180 != 0) & (boxes.sides(given) > 0).all(axis=1)
        given[is_rotated] = boxes.around_rotated(given[is_rotated], degrees[is_rotated])
        self._note(BOXES_ROTATED, is_rotated)
        return given, is_relative

    def _frames(
        self, given: Array, is_relative: Mask, pixels: Array, settings: AnnotationSettings
    ) -> Array:
        """The size of the picture that each record's objects were drawn on."""
        sides = (self._annotations.field(side).fill_null(np.nan) for side in ("width", "height"))
        stated = np.column_stack(list(map(to_numpy, sides)))
        is_known = self._has_image & ~np.isnan(stated).any(axis=1)
        stated = np.where(is_known[:, None], stated, pixels)
        differs = (stated != pixels).any(axis=1)
        is_swapped = differs & (stated == pixels[:, ::-1]).all(axis=1)
        is_raw = is_swapped & (self._orientations > 4)

        def fit(sizes: Array) -> Mask:
            outside = ~boxes.are_inside(np.nan_to_num(given), sizes[self._rows]) & self.kept
            return ~np.isin(np.arange(len(sizes)), self._rows[outside])

        scales = differs & ~is_raw & ~is_relative & (settings.size_from != "image")
        if scales.any() and settings.size_from is None:
            fits = fit(stated)
            scales &= np.where(fits == fit(pixels), boxes.have_same_aspect(stated, pixels), fits)
        is_shown = is_known & ~differs & (self._orientations > 4) & (pixels[:, 0] != pixels[:, 1])
        is_turned = (self._orientations > 1) & (self._counts > 0) & ~is_shown & ~is_raw
        for finding, which, is_settled in (
            (BOXES_RESCALED, scales, settings.size_from),
            (STATED_SIZE_IGNORED, differs & ~scales & ~is_raw, settings.size_from),
            (STATED_SIZE_IS_RAW, is_raw, settings.coordinates),
            (BOXES_MAY_BE_TURNED, is_turned, settings.coordinates),
        ):
            if not is_settled and len(found := np.flatnonzero(which)):
                row = int(found[0])
                text = "{:g} x {:g}, against {:g} x {:g}".format(*stated[row], *pixels[row])
                self._intake.note(finding, self._feature, row, len(found), text)
        return np.where(scales[:, None], stated, pixels)

    def _masks(
        self,
        found: Array,
        units: Array,
        pixels: Array,
        frames: Array,
        turns: Array,
        settings: AnnotationSettings,
        images: ImageSettings,
    ) -> tuple[pa.Array, Array]:
        """Each stored mask, and its pixels: -1 if a crop took them all. Fills in missing boxes."""
        masks: list[bytes | None] = [None] * len(self)
        filled, wanted = np.zeros(len(self)), np.zeros(len(self), bool)
        for part in _OUTLINES:
            wanted |= valid(self._part(part))
        wanted &= self.kept & (np.isnan(found[:, 0]) | (not settings.no_masks))
        for at in np.flatnonzero(wanted).tolist():
            row = self._rows[at]
            try:
                mask, around = self._drawn(at, units[row], pixels[row], frames[row])
            except outlines.BadOutline as error:
                self._reasons[at], self.kept[at] = ("bad_mask", f"{error}. Correct it."), False
                continue
            if np.isnan(found[at, 0]):
                found[at] = around or outlines.extent(mask)
            if not settings.no_masks:
                picture = picture_of(mask)._replace(orientation=int(turns[row]))
                stored = geometry.shaped(picture, images.resize, images.resize_mode, nearest=True)
                masks[at], filled[at] = (
                    png_of(np.ascontiguousarray(stored)),
                    np.count_nonzero(stored),
                )
                if not filled[at] and images.resize_mode == "crop" and mask.any():
                    filled[at] = -1
        return pa.array(masks, pa.large_binary()), filled

    def _drawn(
        self, at: int, unit: Array, pixels: Array, frame: Array
    ) -> tuple[Pixels, list[float] | None]:
        """An object's mask at its image's size; and the box around it, if it has polygons."""
        polygons, rle, file, data = (self._part(part)[at].as_py() for part in _OUTLINES)
        width, height = pixels.astype(int).tolist()
        if polygons:
            shapes = [np.reshape(one, (-1, 2)) for one in polygons]
            points = np.concatenate(shapes) / unit
            mask = outlines.from_polygons([x * (pixels / unit) for x in shapes], (width, height))
            return mask, [*points.min(axis=0), *points.max(axis=0)]
        if rle:
            mask = outlines.from_rle(rle)
        else:
            data = data or fetch_file(file, "", self._intake.folder, None).content
            try:
                if isinstance(data, Reject):
                    raise data
                picture = read_mask(data)[0]
            except Reject as reject:
                raise outlines.BadOutline(f"Its mask is of no use: {reject.message[:-1]}") from None
            values = geometry.shaped(picture, None, "stretch").max(axis=2)
            # JPEG and smoothing leave values between the two.
            mask = (values > values.max() // 2).astype(np.uint8)
        if mask.shape[::-1] == tuple(frame) != (width, height):
            mask = resized(mask[..., None], (height, width), "nearest")[..., 0]
        if mask.shape != (height, width):
            raise outlines.BadOutline(
                f"Its mask is {mask.shape[1]} x {mask.shape[0]}, and its image {width} x {height}"
            )
        return mask, None

    def _check(
        self, found: Array, sizes: Array, in_pixels: Mask, settings: AnnotationSettings
    ) -> None:
        own = np.nan_to_num(found) * np.tile(sizes, 2)
        inner = boxes.sides(np.nan_to_num(found).clip(0, 1).astype(np.float32))

        def said(problem: str, remedy: str) -> Callable[[int], str]:
            text = "Its box, from ({:g}, {:g}) to ({:g}, {:g}) in an image of {:g} x {:g}, "
            return lambda at: f"{text.format(*own[at], *sizes[at])}{problem}. {remedy}"

        other_format = "Correct it; or if many are so, give their --box_format."
        is_swapped, is_flat = (
            boxes.any_in_row(boxes.sides(own) < 0),
            boxes.any_in_row(boxes.sides(own) == 0),
        )
        self.drop(is_swapped, "swapped_corners", said("has its corners swapped", other_format))
        self.drop(is_flat, "no_area", said("has no area", "Correct it, or remove it."))
        is_speck = (
            in_pixels & (own.max(axis=1, initial=0) < _FRACTIONS) & (own % 1 != 0).any(axis=1)
        )
        self.drop(is_speck, "no_area", said("looks like fractions, not pixels", other_format))
        self.drop(boxes.any_in_row(inner <= 0), "far_outside", said("lies outside", other_format))
        if not settings.clip_boxes:
            remedy = f"{other_format} To keep what is inside, give --clip_boxes."
            self.drop(
                ~boxes.are_inside(own, sizes), "far_outside", said("reaches far outside", remedy)
            )
        self._note(BOXES_CLIPPED, boxes.pass_the_edge(own, sizes))

    def _note_repeats(self, moved: Array) -> None:
        classes = to_numpy(self.names.dictionary_encode().indices.fill_null(-1))
        kept = np.flatnonzero(self.kept)
        keys = np.column_stack([self._rows, classes, moved])[kept]
        order, again = np.lexsort(keys.T), np.zeros(len(self), bool)
        again[kept[order[1:]]] = (keys[order[1:]] == keys[order[:-1]]).all(axis=1)
        self._note(BOXES_REPEATED, again)

    def _keypoints(self, units: Array, frames: Array, moves: boxes.Moves) -> pa.Array:
        """An unlabelled point is at 0, 0. So is one that lies outside the stored image."""
        lists = self._part("keypoints")
        counts = list_lengths(lists)
        triples = to_numpy(lists.flatten()).reshape(-1, 3)
        owners = np.repeat(np.arange(len(self)), counts // 3)
        rows = self._rows[owners]
        points, sizes = triples[:, :2].clip(-1e12, 1e12) / units[rows], frames[rows]
        is_inside = boxes.are_inside(np.tile(points * sizes, 2), sizes)
        strays = owners[~is_inside & (triples[:, 2] > 0)]
        self._note(KEYPOINTS_OUTSIDE, np.bincount(strays, minlength=len(self)) > 0)
        points = moves.points(points.clip(0, 1), rows)
        is_shown = is_inside & (triples[:, 2] > 0) & (np.abs(points - 0.5) <= 0.500001).all(axis=1)
        stored = np.column_stack([points.clip(0, 1), triples[:, 2]]) * is_shown[:, None]
        return regrouped(pa.array(stored.ravel().astype(np.float32)), counts, valid(lists))
