"""Applies an EXIF orientation. From 5 on, it swaps the sides."""

from schemas.pixels import Pixels

Size = tuple[int, int]  # width, height


def turned(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if orientation > 4 else size


def upright(pixels: Pixels, orientation: int) -> Pixels:
    if orientation == 1:
        return pixels
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    flip_rows, flip_columns = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return pixels[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
