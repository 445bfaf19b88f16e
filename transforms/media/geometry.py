"""Rotates and resizes pixels."""

import numpy as np
from PIL import Image

from schemas.pixels import Pixels

from .orientation import Size, turned, upright
from .picture import Picture, check_size


def least_scale(size: Size, orientation: int, target: Size, mode: str) -> float:
    """The smallest scale at which an image still has every pixel that the result needs."""
    width, height = turned(target, orientation)
    if mode == "shorter":
        return min(target) / min(size)
    scales = width / size[0], height / size[1]
    return min(scales) if mode == "pad" else max(scales)


def shaped(picture: Picture, target: Size | None, mode: str, nearest: bool = False) -> Pixels:
    """The picture upright, and resized if there is a target."""
    assert picture.pixels is not None
    if target is None:
        return upright(picture.pixels, picture.orientation)
    height, width, _ = picture.shape
    size, scale = turned(target, picture.orientation), 1.0
    kept = float(width), float(height)
    if mode != "stretch":
        scale = least_scale((width, height), picture.orientation, target, mode)
    if mode == "crop":
        kept = min(width, size[0] / scale), min(height, size[1] / scale)
    elif mode != "stretch":
        size = max(1, round(width * scale)), max(1, round(height * scale))
        check_size(*size)
    # A reduced decode rounds its size up, so the true picture ends inside its last pixels.
    left, top = (width - kept[0]) / 2, (height - kept[1]) / 2
    box = [edge * picture.scale for edge in (left, top, width - left, height - top)]
    pixels = upright(_resized(picture.pixels, size, box, nearest), picture.orientation)
    if picture.white:  # bicubic weights overshoot at edges
        pixels = pixels.clip(max=picture.white)
    if mode != "pad":
        return pixels
    rows, columns = target[1] - pixels.shape[0], target[0] - pixels.shape[1]
    margins = (rows // 2, rows - rows // 2), (columns // 2, columns - columns // 2), (0, 0)
    return np.pad(pixels, margins)


def _resized(pixels: Pixels, size: Size, box: list[float], nearest: bool) -> Pixels:
    method = Image.Resampling.NEAREST if nearest else Image.Resampling.BICUBIC

    def resize(plane: Pixels) -> Pixels:
        area = box[0], box[1], box[2], box[3]
        return np.asarray(Image.fromarray(plane).resize(size, method, area))

    if pixels.dtype == np.uint8:
        return np.atleast_3d(resize(pixels[..., 0] if pixels.shape[-1] == 1 else pixels))
    planes = [resize(plane.astype(np.float32)) for plane in np.moveaxis(pixels, -1, 0)]
    return np.stack(planes, axis=-1).round().clip(0, 65535).astype(np.uint16)
