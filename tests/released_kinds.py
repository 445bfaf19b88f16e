"""The inputs and options of the datasets in `tests/released/format-1-kinds`.

Each was built from `make(8)`; one that appends, first from `make(4)`. Their report.html is
left out. `make` also returns each record's expected values, by its `n` or its `path`.
"""

import json

import numpy as np

from tests import annotated
from tests.harness import image_bytes, write
from tests.sounds import sound

SPLITS = "train=0.6,test=0.4"


def objects(count):
    scenes = {f"{n}": [(["dog", "cat"][n % 2], n, 2, n + 15, 22)] * (n != 2) for n in range(count)}
    document, expected = annotated.coco_document(scenes), {}
    for one in document["annotations"]:
        x, y, width, height = one["bbox"]
        one["segmentation"] = [[x, y, x + width, y, x + width, y + height, x, y + height]]
        one["keypoints"] = [x + 3, 10, 2]
    for category in document["categories"]:
        category["keypoints"] = ["nose"]
    for n, (name, own) in enumerate(scenes.items()):
        pixels, mask = np.full((40, 60, 3), n * 9, "u1"), np.zeros((len(own), 40, 60))
        write(f"in/images/{name}.png", image_bytes(pixels))
        document["images"][n]["file_name"], mask[:, 2:22, n : n + 15] = f"{name}.png", 1
        found = {"boxes": [[2, n, 22, n + 15]] * len(own), "labels": [2 - n % 2] * len(own)}
        expected[f"{name}.png"] = {"image": pixels, "objects": found | {"masks": mask}}
    write("in/annotations/all.json", json.dumps(document))
    return expected


def audio(count):
    expected = {}
    for n in range(count):
        samples = np.arange(2 * (50 + n), dtype=np.int16).reshape(-1, 2) * 100
        write(f"in/{'ab'[n % 2]}/{n}.wav", sound(samples))
        expected[f"{n}.wav"] = {"audio": samples / 32768, "label": n % 2}
    return expected


def days(count):
    expected = {}
    for day in range(count // 4):
        rows = "n,user,tags\n"
        for n in range(day * 4, day * 4 + 4):
            rows += f"{n},u{99 - n // 2},{['q', 'p|q'][n % 2]}\n"
            expected[n] = {"user": f"u{99 - n // 2}", "tags": [n % 2, 1]}
        write(f"in/dt=2026-01-{day + 1:02}/part.csv", rows)
    return expected


_TABLE = {"key": "n", "multi_hot": "tags", "vocabulary": "user"}
CASES = {
    "objects": (objects, {}),
    "audio": (audio, {}),
    "appended": (
        days,
        _TABLE | {"append": True, "compression": "zlib", "shard_names": "{split}_{index}.tfrec"},
    ),
    "array_record": (days, _TABLE | {"container": "array_record", "compression": "zstd"}),
}
