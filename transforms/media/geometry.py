"""Resizes pictures, and says where their pixels go."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from schemas.pixels import Pixels

from ..core.arrow import Array
from .orientation import Size, turned, upright
from .picture import Picture, check_size

_FEW_VALUES = 64  # a scene seldom shows more classes, and a photograph seldom has fewer colours
_SAMPLED_ROWS = 256  # enough to judge by, and they bound the cost


def least_scale(size: Size, orientation: int, target: Size, mode: str) -> float:
    """The smallest scale at which an image still has every pixel that the result needs."""
    width, height = turned(target, orientation)
    if mode == "shorter":
        return min(target) / min(size)
    scales = width / size[0], height / size[1]
    return min(scales) if mode == "pad" else max(scales)


@dataclass(frozen=True)
class Placement:
    """How resizing maps an upright image onto its result. Boxes and keypoints move by it too."""

    cropped: tuple[float, float]  # the width and height that are kept, about the centre
    given: Size
    scaled: Size  # of the part that is kept
    result: Size  # with any padding

    @classmethod
    def of(cls, size: Size, target: Size, mode: str) -> "Placement":
        scale, (width, height) = least_scale(size, 1, target, mode), size
        if mode == "crop":
            kept = min(width, target[0] / scale), min(height, target[1] / scale)
            return cls(kept, size, target, target)
        scaled = max(1, round(width * scale)), max(1, round(height * scale))
        scaled = target if mode == "stretch" else scaled
        return cls(size, size, scaled, scaled if mode == "shorter" else target)

    @property
    def margin(self) -> Size:
        """The padding on the left and at the top."""
        return (self.result[0] - self.scaled[0]) // 2, (self.result[1] - self.scaled[1]) // 2

    def moved(self, points: Array) -> Array:
        """Maps points, with x and y on the last axis, from the input's pixels to the result's."""
        corner = np.subtract(self.given, self.cropped) / 2
        moved: Array = (points - corner) * np.divide(self.scaled, self.cropped) + self.margin
        return moved


def shaped(picture: Picture, target: Size | None, mode: str, nearest: bool = False) -> Pixels:
    """Returns the picture upright, and resized as its `Placement` says if there is a target."""
    assert picture.pixels is not None
    if target is None:
        return upright(picture.pixels, picture.orientation)
    (height, width, _), orientation = picture.shape, picture.orientation
    placed = Placement.of(turned((width, height), orientation), target, mode)
    if mode in ("pad", "shorter"):
        check_size(*placed.scaled)
    kept = placed.cropped[::-1] if orientation > 4 else placed.cropped
    # A reduced decode rounds its size up, so the true picture ends inside its last pixels.
    left, top = (width - kept[0]) / 2, (height - kept[1]) / 2
    box = [edge * picture.scale for edge in (left, top, width - left, height - top)]
    pixels = _resized(picture.pixels, turned(placed.scaled, orientation), box, nearest)
    pixels = upright(pixels, orientation)
    if picture.white:  # bicubic weights overshoot at edges
        pixels = pixels.clip(max=picture.white)
    if placed.result == placed.scaled:
        return pixels
    (left, top), (columns, rows) = placed.margin, np.subtract(placed.result, placed.scaled)
    return np.pad(pixels, ((top, rows - top), (left, columns - left), (0, 0)))


def would_blur_ids(picture: Picture, target: Size, mode: str) -> bool:
    """Whether the picture is areas of a few flat values, and resizing would interpolate it."""
    size = picture.shape[1], picture.shape[0]
    if mode == "stretch":
        scaled = turned(size, picture.orientation) != target
    else:
        scaled = least_scale(size, picture.orientation, target, mode) != 1
    if not scaled or picture.pixels is None or picture.format == "jpeg":
        return False
    rows = picture.pixels[:: -(-size[1] // _SAMPLED_ROWS)].astype(np.uint64)
    values = rows @ (np.uint64(1) << np.arange(rows.shape[-1], dtype=np.uint64) * np.uint64(16))
    changes = np.count_nonzero(values[:, 1:] != values[:, :-1])
    return bool(changes <= values.size // 2) and 1 < len(np.unique(values)) <= _FEW_VALUES


def _resized(pixels: Pixels, size: Size, box: list[float], nearest: bool) -> Pixels:
    method = Image.Resampling.NEAREST if nearest else Image.Resampling.BICUBIC

    def resize(plane: Pixels) -> Pixels:
        area = box[0], box[1], box[2], box[3]
        return np.asarray(Image.fromarray(plane).resize(size, method, area))

    if pixels.dtype == np.uint8:
        return np.atleast_3d(resize(pixels[..., 0] if pixels.shape[-1] == 1 else pixels))
    planes = [resize(plane.astype(np.float32)) for plane in np.moveaxis(pixels, -1, 0)]
    return np.stack(planes, axis=-1).round().clip(0, 65535).astype(np.uint16)
