"""Generates the benchmarks' inputs, the same on every run."""

import datetime
import gzip
import io
import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from PIL import Image

from tests.annotated import voc_xml

_BLOCK = 100_000
_SCENES = 40  # each photo is one of these with a comment of its own, which is as dear to decode


def _block(rows, first, chance):
    """8 integer, 7 decimal and 5 text columns. Every third has 5% of its cells empty."""
    columns = {"i0": pa.array(np.arange(first, first + rows))}
    for number, high in enumerate([2, 24, 100, 1000, 10**5, 10**7, 10**10], 1):
        columns[f"i{number}"] = pa.array(chance.integers(-high // 10, high, rows))
    for number, digits in enumerate([1, 2, 2, 3, 4, 5, 6]):
        columns[f"f{number}"] = pa.array(chance.normal(50, 30, rows).round(digits))
    for number, distinct in enumerate([3, 20, 200, 5000, 10**6]):
        ids = pa.array(chance.integers(0, distinct, rows)).cast(pa.string())
        columns[f"t{number}"] = pc.binary_join_element_wise(f"value{number}", ids, "_")
    for name in list(columns)[1::3]:
        columns[name] = pc.if_else(chance.random(rows) < 0.05, None, columns[name])
    return pa.table(columns)


def _write(path, blocks, quoting="none"):
    with open(path, "wb") as file:
        for number, block in enumerate(blocks):
            options = pyarrow.csv.WriteOptions(include_header=not number, quoting_style=quoting)
            pyarrow.csv.write_csv(block, file, options)
    return path


def _blocks(rows):
    chance = np.random.default_rng(0)
    return (_block(min(_BLOCK, rows - at), at, chance) for at in range(0, rows, _BLOCK))


def table(folder, rows):
    return _write(folder / f"{rows}.csv", _blocks(rows))


def parquet(folder, rows):
    """With Arrow's defaults, which put a million rows in one row group."""
    pyarrow.parquet.write_table(pa.concat_tables(_blocks(rows)), folder / "t.parquet")
    return folder / "t.parquet"


def json_lines(folder, rows):
    with open(folder / "t.jsonl", "w") as file:
        for block in _blocks(rows):
            file.writelines(json.dumps(row) + "\n" for row in block.to_pylist())
    return folder / "t.jsonl"


def quoted(folder, rows):
    return _write(folder / "quoted.csv", _blocks(rows), "all_valid")


def gzipped(folder, rows):
    with open(table(folder, rows), "rb") as plain, gzip.open(folder / "t.csv.gz", "wb", 1) as file:
        shutil.copyfileobj(plain, file)
    return folder / "t.csv.gz"


def unique_text(folder, rows):
    def with_text(block):
        text = pc.binary_repeat(
            pc.binary_join_element_wise(block["i0"].cast("string"), "", " w "), 10
        )
        return block.append_column("text", text)

    return _write(folder / "unique.csv", map(with_text, _blocks(rows)))


def both_sides(folder, rows):
    """Two tables with the same keys, each in its own order."""
    chance = np.random.default_rng(0)
    ours, theirs = chance.permutation(rows), chance.permutation(rows)
    names = pc.binary_join_element_wise("name", pa.array(theirs).cast("string"), "_")
    left = pa.table({"key": ours, "x": chance.normal(size=rows).round(3)})
    right = pa.table({"key": theirs, "twice": theirs * 2, "name": names})
    return _write(folder / "left.csv", [left]), _write(folder / "right.csv", [right])


def users(folder, distinct):
    """Each user once, and a fifth as many rows more, most of which are of a few users."""
    chance = np.random.default_rng(0)
    ids = chance.permutation(np.append(range(distinct), chance.zipf(1.3, distinct // 5) % distinct))
    names = pc.binary_join_element_wise("user", pa.array(ids).cast("string"), "_")
    return _write(folder / "users.csv", [pa.table({"user": names, "n": range(len(ids))})]), ids


def wide(folder, rows, columns=5000):
    values = np.random.default_rng(0).normal(50, 30, (columns, rows)).round(2)
    named = {f"c{n}": one if n % 2 else one.astype(int) for n, one in enumerate(values)}
    return _write(folder / "wide.csv", [pa.table(named)])


def many_classes(folder, rows):
    classes = min(10_000, rows // 25)

    def with_label(block):
        ids = pa.array(block["i0"].to_numpy() * 7919 % classes).cast("string")
        return block.append_column("label", pc.binary_join_element_wise("class", ids, "_"))

    return _write(folder / "classes.csv", map(with_label, _blocks(rows)))


def small_tables(folder, files, rows=100):
    (folder := folder / "tables").mkdir()
    for number, block in enumerate(_blocks(files * rows)):
        for at in range(0, len(block), rows):
            _write(folder / f"{number}-{at}.csv", [block[at : at + rows]])
    return folder


def day(folder, number, rows):
    """A Hive folder with one day's rows."""
    path = folder / f"dt={datetime.date(2025, 1, 1) + datetime.timedelta(number)}"
    path.mkdir(parents=True)
    return _write(path / "part.csv", [_block(rows, number * rows, np.random.default_rng(number))])


def scene(chance, width, height):
    """Detail at every scale, which makes a JPEG of a photo's size."""
    pixels = np.full((height, width, 3), 128.0)
    for side, strength in (4, 70), (16, 40), (64, 25), (height // 3, 18), (height, 10):
        coarse = Image.fromarray(chance.integers(0, 256, (side, side * 4 // 3, 3), np.uint8))
        pixels += (np.asarray(coarse.resize((width, height))) / 128 - 1) * strength
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=90)
    return file.getvalue()


def put_photo(path, jpeg, chance):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jpeg[:2] + b"\xff\xfe\0\x0a" + chance.bytes(8) + jpeg[2:])


def photos(folder, count, width, height):
    chance, folder = np.random.default_rng(0), folder / "photos"
    scenes = [scene(chance, width, height) for _ in range(min(count, _SCENES))]
    for n in range(count):
        put_photo(folder / f"class{n % 10}" / f"{n}.jpg", scenes[n % len(scenes)], chance)
    return folder


def tiny_images(folder, count):
    return photos(folder, count, 32, 32)


def _boxes(chance, count, width, height):
    """Each one's class, left, top, right and bottom."""
    corners = chance.integers(0, [width // 2, height // 2], (count, 2))
    sides = chance.integers(8, [width // 2, height // 2], (count, 2))
    return np.column_stack([chance.integers(0, 20, count), corners, corners + sides]).tolist()


def annotated(folder, count, width=500, height=375):
    """Photos with 7 boxes each, as Pascal VOC; and beside that folder, as `coco.json`."""
    chance, root, every = np.random.default_rng(0), folder / "voc", []
    scenes = [scene(chance, width, height) for _ in range(min(count, _SCENES))]
    (root / "Annotations").mkdir(parents=True)
    for n in range(count):
        put_photo(root / "JPEGImages" / f"{n}.jpg", scenes[n % len(scenes)], chance)
        every.append(_boxes(chance, 7, width, height))
        objects = [(f"class{number:02}", *box) for number, *box in every[-1]]
        text = voc_xml(objects, (width, height), f"{n}.jpg")
        (root / "Annotations" / f"{n}.xml").write_text(text)
    items = ({"image_id": n, **_coco_object(*one)} for n in range(count) for one in every[n])
    _write_coco(folder / "coco.json", count, width, height, items)
    return root


def large_coco(folder, count, side=64):
    """Small photos with 7 objects each, out of order. Polygons make it over 4 KB for each photo."""
    chance, root = np.random.default_rng(0), folder / "coco"
    jpeg, turns = scene(chance, side, side), np.linspace(0, 2 * np.pi, 37, endpoint=False)
    circle = (np.column_stack([np.cos(turns), np.sin(turns)]) + 1) / 2
    for n in range(count):
        put_photo(root / "images" / f"{n}.jpg", jpeg, chance)

    def items():
        owners = chance.permutation(count * 7) // 7
        for owner, one in zip(owners.tolist(), _boxes(chance, count * 7, side, side), strict=True):
            start, end = np.reshape(one[1:], (2, 2))
            points = start + (end - start) * circle
            outline = points.round(2).ravel().tolist()
            yield {"image_id": owner, **_coco_object(*one), "segmentation": [outline]}

    _write_coco(root / "instances.json", count, side, side, items())
    return root


def _coco_object(number, x, y, right, bottom):
    return {"category_id": number + 1, "bbox": [x, y, right - x, bottom - y], "iscrowd": 0}


def _write_coco(path, count, width, height, items):
    images = [
        {"id": n, "file_name": f"{n}.jpg", "width": width, "height": height} for n in range(count)
    ]
    classes = [{"id": n + 1, "name": f"class{n:02}"} for n in range(20)]
    with open(path, "w") as file:
        file.write(f'{{"images": {json.dumps(images)}, "annotations": [')
        for n, item in enumerate(items):
            file.write(f"{', ' if n else ''}{json.dumps({'id': n, **item})}")
        file.write(f'], "categories": {json.dumps(classes)}}}')


def array(folder, rows, row_bytes):
    path, chance = folder / "array.npy", np.random.default_rng(0)
    values = np.lib.format.open_memmap(path, "w+", np.float32, (rows, row_bytes // 4))
    step = max(1, (64 << 20) // row_bytes)
    for at in range(0, rows, step):
        values[at : at + step] = chance.random(values[at : at + step].shape, np.float32)
    values.flush()
    return path
