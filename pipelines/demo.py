"""Generates the demo's input: a table of shapes, with a picture and an outline for each."""

import csv
import io
import math
import random
import sys

import numpy as np
from PIL import Image, ImageDraw

from schemas.storage import locate

from .options import BuildOptions

FOLDER = "shardsmith-demo"
_CORNERS = {"triangle": 3, "square": 4, "hexagon": 6}
_COLORS = {"red": (214, 69, 65), "green": (60, 160, 90), "blue": (65, 105, 225)}
_ROWS, _SIDE = 303, 96  # three are bad, which is just within the default --max_rejects
_COPIES = range(290, 298)  # each repeats an earlier row with a coarser JPEG, to be found out


def prepare(options: BuildOptions) -> BuildOptions:
    """Writes the input, and points the options at it. The user's other flags still count."""
    print(f"No input was given, so this is the demo. It generates {FOLDER}/input.", file=sys.stderr)
    folder = locate(FOLDER) / "input"
    for name, content in _files().items():
        file = folder / name
        if not file.stat() or file.read() != content:
            file.write(content, durable=False)
    defaults = {"target": ("shape",), "splits": {"train": 0.8, "test": 0.2}}
    unset = {key: value for key, value in defaults.items() if key not in options.model_fields_set}
    paths = {"input": (f"{FOLDER}/input/shapes.csv",), "output": f"{FOLDER}/dataset"}
    return options.model_copy(update={**unset, **paths})


def _files() -> dict[str, bytes]:
    chance, files, table = random.Random(0), {}, io.StringIO()
    rows = csv.writer(table)
    rows.writerow(["image", "shape", "color", "radius", "turns", "filled", "outline"])
    drawn = []
    for number in range(_ROWS):
        shape, color = chance.choice(list(_CORNERS)), chance.choice(list(_COLORS))
        radius, filled = round(chance.uniform(16, 34), 1), chance.random() < 0.7
        angles = (
            chance.uniform(0, math.tau) + np.arange(_CORNERS[shape]) * math.tau / _CORNERS[shape]
        )
        middle = [chance.uniform(radius, _SIDE - radius) for _ in "xy"]
        outline = (middle + radius * np.column_stack([np.cos(angles), np.sin(angles)])).astype("f4")
        tints = bytes(chance.randrange(190, 256) for _ in range(4 * 4 * 3))
        picture = Image.frombytes("RGB", (4, 4), tints).resize((_SIDE, _SIDE))
        ink = _COLORS[color]
        ImageDraw.Draw(picture).polygon(outline.ravel().tolist(), ink if filled else None, ink, 4)
        drawn.append((picture, shape, color, radius, filled, outline))
        if number in _COPIES:
            picture, shape, color, radius, filled, outline = drawn[number - _COPIES.start]

        image_name, outline_name = f"images/{number:03d}.jpg", f"outlines/{number:03d}.npy"
        image_file, outline_file = io.BytesIO(), io.BytesIO()
        picture.save(image_file, "JPEG", quality=40 if number in _COPIES else 90)
        np.save(outline_file, outline)
        files[image_name], files[outline_name] = image_file.getvalue(), outline_file.getvalue()
        turns = chance.randrange(12) if chance.random() < 0.9 else None
        measured = "#DIV/0!" if number == 40 else radius
        rows.writerow([image_name, shape, color, measured, turns, filled, outline_name])
    files["images/120.jpg"] = files["images/120.jpg"][:-150]
    del files["images/200.jpg"]
    return {**files, "shapes.csv": table.getvalue().encode()}
