"""Writes small detection datasets in each format, and reads their objects back."""

import json
from pathlib import Path

import numpy as np

from tests.harness import examples, image_bytes, noise, write

WIDTH, HEIGHT = 60, 40
# By image: each object's class, left, top, right and bottom.
SCENES = {
    "a": [("cat", 3, 4, 30, 20), ("dog", 33, 10, 57, 38)],
    "b": [("dog", 0, 0, 15, 30)],
    "c": [],
}


def photo(path, width=WIDTH, height=HEIGHT):
    pixels = noise(height, width, seed=list(str(path).encode()))
    return write(path, image_bytes(pixels, "PNG" if str(path).endswith("png") else "JPEG"))


def photos(folder, scenes=SCENES):
    for name in scenes:
        photo(f"{folder}/{name}.jpg")


def voc_xml(objects, size=(WIDTH, HEIGHT), name="x.jpg"):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    items = (
        f"<object><name>{c}</name><bndbox>{box.format(*b)}</bndbox></object>" for c, *b in objects
    )
    sides = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation><filename>{name}</filename>{sides}{''.join(items)}</annotation>"


def voc(scenes=SCENES, root="d"):
    photos(f"{root}/JPEGImages", scenes)
    for name, objects in scenes.items():
        write(f"{root}/Annotations/{name}.xml", voc_xml(objects))
    return root


def coco_document(scenes=SCENES, ids=None, first=1):
    ids = ids or {"cat": 1, "dog": 2}
    objects = [(n, one) for n, own in enumerate(scenes.values(), first) for one in own]
    return {
        "images": [
            {"id": n, "file_name": f"{name}.jpg", "width": WIDTH, "height": HEIGHT}
            for n, name in enumerate(scenes, first)
        ],
        "annotations": [
            {"id": n, "image_id": image, "category_id": ids[c], "bbox": [x, y, r - x, b - y]}
            for n, (image, (c, x, y, r, b)) in enumerate(objects)
        ],
        "categories": [{"id": n, "name": name} for name, n in ids.items()],
    }


def coco(scenes=SCENES, root="d", document=None):
    photos(f"{root}/images", scenes)
    write(f"{root}/annotations/all.json", json.dumps(document or coco_document(scenes)))
    return root


def yolo_text(objects):
    lines = (
        [
            ["cat", "dog"].index(c),
            (x + r) / 2 / WIDTH,
            (y + b) / 2 / HEIGHT,
            (r - x) / WIDTH,
            (b - y) / HEIGHT,
        ]
        for c, x, y, r, b in objects
    )
    return "".join(" ".join(f"{n:g}" for n in line) + "\n" for line in lines)


def yolo(scenes=SCENES, root="d"):
    photos(f"{root}/images", scenes)
    write(f"{root}/data.yaml", "names: [cat, dog]\n")
    for name, objects in scenes.items():
        write(f"{root}/labels/{name}.txt", yolo_text(objects))
    return root


def box_table(scenes=SCENES, root="d", header="filename,class,xmin,ymin,xmax,ymax"):
    photos(f"{root}/images", scenes)
    rows = [(f"{name}.jpg", *one) for name, own in scenes.items() for one in own or [[""] * 5]]
    write(f"{root}/boxes.csv", "\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return root


def scenes_of(dataset, split="train"):
    """The stored objects in pixels, as TensorFlow's own parser gives them."""
    found = {}
    for one in examples(dataset, split):
        sides = [one[f"image/{side}"].int64_list.value[0] for side in ("width", "height")]
        edges = [
            one[f"image/object/bbox/{e}"].float_list.value for e in ("xmin", "ymin", "xmax", "ymax")
        ]
        boxes = (np.array(edges).T * (sides * 2)).round(2).tolist()
        names = [name.decode() for name in one["image/object/class/text"].bytes_list.value]
        ids = one["image/object/class/label"].int64_list.value
        assert [dataset.schema["objects"].classes[n - 1] for n in ids] == names
        stem = Path(one["image/filename"].bytes_list.value[0].decode()).stem
        assert stem not in found
        found[stem] = [(name, *box) for name, box in zip(names, boxes, strict=True)]
    return found


def dropped(built):
    with open(Path(built.path, "dropped_objects.jsonl"), encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def source_ids(dataset):
    records = (
        one
        for split in dataset.splits
        for one in dataset.numpy(split, features=["path", "image/source_id"])
    )
    return {one["path"]: one["image/source_id"] for one in records}
