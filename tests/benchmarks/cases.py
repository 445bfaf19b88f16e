"""Each benchmark: its input, its commands, its check of their outputs, and its ratios."""

import itertools
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from schemas import open_dataset

from . import content, data
from .bench import OUT, ratio, require
from .measure import measure
from .viewer import viewer

US, ALONE, LOOP, BEAM = "Shardsmith", "Shardsmith, one worker", "Example loop", "Empty Beam run"
LEAN = "Lean loop"
ONE_WORKER, SPLITS = "--direct_num_workers=1", "--splits=train=0.8,test=0.2"


def table(bench):
    rows = bench.size(1_000_000)
    source = data.table(bench.folder, rows)
    commands = {LOOP: bench.peer("example_loop", source, OUT), US: bench.ours(source)}
    commands[LEAN] = bench.peer("lean_loop", source, OUT)
    commands[f"{US}, with --splits"] = bench.ours(source, SPLITS)
    if bench.tfx_python:
        commands["tfx-bsl"] = bench.peer("tfx_bsl_encoder", source, OUT, python=bench.tfx_python)
    seconds = bench.run(f"{rows:,} rows of 20 columns", commands)
    found = {content.digest(bench.output(name), name == "tfx-bsl") for name in commands}
    require(len(found) == 1 and found.pop()[0] == rows, "records")
    for peer in sorted({LOOP, LEAN, "tfx-bsl"} & commands.keys()):
        ratio(f"As fast as {peer}", seconds[peer] / seconds[US])


def formats(bench):
    rows = bench.size(1_000_000)
    makers = {"CSV": data.table, "Parquet": data.parquet, "JSON Lines": data.json_lines}
    commands = {name: bench.ours(make(bench.folder, rows)) for name, make in makers.items()}
    seconds = bench.run(f"{rows:,} rows of 20 columns, in each format", commands)
    found = {content.id_sum(bench.output(name)) for name in commands}
    require(found == {(rows, rows * (rows - 1) // 2)}, "ids as the input")
    for name in "Parquet", "JSON Lines":
        ratio(f"{name}, in the time of CSV", seconds[name] / seconds["CSV"])


def tfrecords(bench):
    rows = bench.size(1_000_000)
    source = bench.folder / "old.tfrecord"
    measure(bench.peer("lean_loop", data.table(bench.folder, rows), source))
    commands = {
        US: bench.ours(source),
        "Doctor": [sys.executable, "-m", "pipelines.doctor", source],
    }
    seconds = bench.run(f"{rows:,} Examples of 20 features, as input", commands)
    require(content.digest(bench.output(US)) == content.digest(source), "records")
    for name in commands:
        print(f"  {name}: {rows / seconds[name]:,.0f} records a second")


def large_table(bench):
    source = data.table(bench.folder, rows := bench.size(10_000_000))
    commands = {US: bench.ours(source), ALONE: bench.ours(source, ONE_WORKER)}
    commands[LEAN] = bench.peer("lean_loop", source, OUT)
    seconds = bench.run(f"{rows:,} rows of 20 columns", commands)
    require(_shards(bench, US) == _shards(bench, ALONE), "bytes")
    require(content.id_sum(bench.output(US)) == (rows, rows * (rows - 1) // 2), "ids as the input")
    ratio(f"As fast as {LEAN}", seconds[LEAN] / seconds[US])
    ratio("As fast as one worker", seconds[ALONE] / seconds[US])


def join(bench):
    rows = bench.size(10_000_000)
    left, right = data.both_sides(bench.folder, rows)
    commands = {US: bench.ours(left, "--join", right, "key"), "With no join": bench.ours(left)}
    bench.run(f"{rows:,} rows, joined to as many", commands)
    joined = open_dataset(bench.output(US)).numpy()
    some = (joined[n] for n in range(0, rows, rows // 1000 + 1))
    require(len(joined) == rows and all(r["twice"] == 2 * r["key"] for r in some), "partners")


def vocabulary(bench):
    source, ids = data.users(bench.folder, distinct := bench.size(10_000_000))
    commands = {US: bench.ours(source, "--vocabulary=user"), "With none": bench.ours(source)}
    bench.run(f"A vocabulary of {distinct:,} users, in {len(ids):,} rows", commands)
    found, counts = open_dataset(bench.output(US)).vocabulary("user"), np.bincount(ids)
    expected = sorted((-count, f"user_{n}") for n, count in enumerate(counts.tolist()))
    listed = zip(found.counts(), Path(found.path).read_text().splitlines(), strict=True)
    require([(-count, name) for count, name in listed] == expected, "counts and order as NumPy's")


def jpegs(bench):
    count = bench.size(20_000)
    source = data.photos(bench.folder, count, 500, 375)
    commands = {US: bench.ours(source), ALONE: bench.ours(source, ONE_WORKER)}
    commands |= {"TFDS": bench.peer("tfds_builder", source, OUT), BEAM: bench.peer("empty_beam")}
    commands["Strict decode"] = bench.peer("strict_decode", source)
    seconds = bench.run(f"{count:,} JPEGs of 500 x 375, stored as they are", commands)
    found = {content.digest(bench.output(name)) for name in (US, ALONE, "TFDS")}
    require(len(found) == 1 and found.pop()[0] == count, "records")
    ratio("As fast as TFDS", seconds["TFDS"] / seconds[US])
    ratio("The time of a decode and Beam", seconds[US] / (seconds["Strict decode"] + seconds[BEAM]))
    ratio("As fast as one worker", seconds[ALONE] / seconds[US])


def archives(bench):
    source = data.photos(bench.folder, count := bench.size(20_000), 500, 375)
    commands = {"Folder": bench.ours(source)}
    for name, form in {"Zip": "zip", "Tar": "tar"}.items():
        commands[name] = bench.ours(shutil.make_archive(bench.folder / "packed", form, source))
    seconds = bench.run(f"{count:,} JPEGs of 500 x 375, from an archive", commands)
    require(_shards(bench, "Folder") == _shards(bench, "Zip") == _shards(bench, "Tar"), "bytes")
    for name in "Zip", "Tar":
        ratio(f"{name}, in the time of the folder", seconds[name] / seconds["Folder"])


def tiny_images(bench):
    count = bench.size(500_000)
    source = data.tiny_images(bench.folder, count)
    commands = {US: bench.ours(source), "TFDS": bench.peer("tfds_builder", source, OUT)}
    seconds = bench.run(f"{count:,} JPEGs of 32 x 32", commands)
    found = {content.digest(bench.output(name)) for name in commands}
    require(len(found) == 1 and found.pop()[0] == count, "records")
    ratio("As fast as TFDS", seconds["TFDS"] / seconds[US])


def resize(bench):
    count, loop = bench.size(2000), "Pillow and TensorFlow"
    source = data.photos(bench.folder, count, 1920, 1280)
    commands = {
        US: bench.ours(source, "--resize=224"),
        loop: bench.peer("resize_loop", source, OUT),
    }
    commands[ALONE] = bench.ours(source, "--resize=224", ONE_WORKER)
    seconds = bench.run(f"{count:,} photos of 1920 x 1280, resized to 224", commands)
    (ours, our_db), (theirs, their_db) = (content.psnr(bench.output(n), source) for n in (US, loop))
    require(ours == theirs and len(ours) == count, "paths and labels")
    print(f"  PSNR: {our_db:.1f} dB, and the loop's {their_db:.1f} dB")
    ratio("As fast as the loop", seconds[loop] / seconds[US])
    ratio("As fast as one worker", seconds[ALONE] / seconds[US])


def boxes(bench):
    source = data.annotated(bench.folder, count := bench.size(20_000))
    photos, script, plain = source / "JPEGImages", "The usual script", "The images alone"
    commands = {"VOC": bench.ours(source), plain: bench.ours(photos)}
    commands["COCO"] = bench.ours(bench.folder / "coco.json", "--path_root", photos)
    commands[script] = bench.peer("voc_script", source, OUT)
    seconds = bench.run(f"{count:,} JPEGs of 500 x 375, with 7 boxes each", commands)
    voc, coco, theirs = (content.objects(bench.output(n)) for n in ("VOC", "COCO", script))
    require(voc == coco == theirs and len(voc) == count, "images, classes and boxes")
    for name in "VOC", "COCO":
        ratio(f"{name}, in the time of the images alone", seconds[name] / seconds[plain])
    ratio("As fast as the script", seconds[script] / seconds["VOC"])


def large_coco(bench):
    source = data.large_coco(bench.folder, count := bench.size(118_000))
    commands = {US: bench.ours(source), "With --no_masks": bench.ours(source, "--no_masks")}
    size = (source / "instances.json").stat().st_size / 1e6
    bench.run(f"A COCO file of {size:.0f} MB, for {count:,} images of 64 x 64", commands)
    found = [sum(len(x[0]) for x in content.objects(bench.output(n)).values()) for n in commands]
    require(found == [count * 7] * 2, "count of objects as the input")


def arrays(bench):
    rows = bench.size(61_000)
    source = data.array(bench.folder, rows, 1 << 16)
    commands = {US: bench.ours(source), "Copy and hash": bench.peer("copy_and_hash", source, OUT)}
    seconds = bench.run(
        f"{source.stat().st_size / 1e9:.1f} GB of .npy, in rows of 64 KiB", commands
    )
    stored = (
        e.features.feature["array"].bytes_list.value[0] for e in content.examples(bench.output(US))
    )
    given = np.load(source, "r")
    require(content.array_digest(stored) == content.array_digest(given), "rows as the input")
    ratio("The time of a copy", seconds[US] / seconds["Copy and hash"])


def demo(bench):
    commands = {US: [sys.executable, "-m", "pipelines.build"], BEAM: bench.peer("empty_beam")}
    made = bench.folder / "shardsmith-demo"
    seconds = bench.run("The demo", commands, lambda _: shutil.rmtree(made, ignore_errors=True))
    print(f"  Longer than Beam by {seconds[US] - seconds[BEAM]:.1f} s")


def rebuild(bench):
    count, chance = bench.size(10_000), np.random.default_rng(1)
    source, scene = data.photos(bench.folder, count, 1155, 866), data.scene(chance, 1155, 866)
    output = bench.folder / "dataset"
    build = [output if part is OUT else part for part in bench.ours(source, "--resize=224", SPLITS)]

    def prepare(name):
        if name == "Cold":
            shutil.rmtree(output, ignore_errors=True)
        some = chance.choice(sorted(source.glob("*/*")), max(3, count // 100), replace=False)
        for turn, path in enumerate(some if name == "1% changed" else ()):
            added = path.with_name(f"{chance.bytes(8).hex()}.jpg")
            path.unlink() if turn % 3 == 2 else data.put_photo(
                [added, path][turn % 3], scene, chance
            )

    commands = dict.fromkeys(("Cold", "1% changed", "Nothing changed"), build)
    seconds = bench.run(f"{count:,} photos of one megapixel, resized", commands, prepare)
    written = open_dataset(output).manifest.counts.written
    require(written == len([*source.glob("*/*")]) and len([*output.glob("log/*")]) == 2, "count")
    ratio("A rebuild's share of a cold build", seconds["1% changed"] / seconds["Cold"])


def nightly(bench):
    for count in 30, 365:
        source, output = bench.folder / f"days-{count}", bench.folder / f"dataset-{count}"
        numbers, rows = itertools.count(), bench.size(30_000)
        for _ in range(count):
            data.day(source, next(numbers), rows)
        full = bench.ours(source, SPLITS)
        append = [output if part is OUT else part for part in [*full, "--append"]]
        seconds = bench.run(f"{count} days of {rows:,} rows", {"A full build": full})
        shutil.rmtree(bench.output("A full build"))
        replace(bench, repeats=1).run("The first with --append", {"Everything": append})
        before = _disk(output)
        seconds |= bench.run(
            "One more day",
            {"With --append": append},
            lambda _, known=(source, numbers, rows): data.day(known[0], next(known[1]), known[2]),
        )
        manifest = open_dataset(output).manifest
        require(manifest.counts.written == (count + bench.repeats) * rows, "count")
        require(manifest.appends == bench.repeats, "number of appends")
        print(
            f"  Its share of a full build: {seconds['With --append'] / seconds['A full build']:.1%}"
        )
        print(
            f"  More disk: {(_disk(output) / before - 1) / bench.repeats:.2%} of {before:,} bytes"
        )


def _disk(folder):
    """A file with several names counts once."""
    return sum(
        {one.st_ino: one.st_blocks * 512 for one in map(Path.lstat, folder.rglob("*"))}.values()
    )


_SHAPES = {
    "5,000 columns": (data.wide, 4000, 1),
    "A unique text column": (data.unique_text, 1_000_000, 1),
    "Every cell quoted": (data.quoted, 1_000_000, 1),
    "Small CSVs of 100 rows": (data.small_tables, 10_000, 100),
    "10,000 classes": (data.many_classes, 1_000_000, 1, "--target=label", "--stratify", SPLITS),
    "50 MB records": (lambda folder, rows: data.array(folder, rows, 50_000_000), 20, 1),
    "gzip in and out": (data.gzipped, 1_000_000, 1, "--compression=gzip"),
}


def shapes(bench):
    """Each at a quarter of its size and at the whole, to show how time and memory grow."""
    for title, (make, full, records_each, *flags) in _SHAPES.items():
        sizes, commands = {f"{n:,}": n for n in (bench.size(full // 4), bench.size(full))}, {}
        for name, size in sizes.items():
            (folder := bench.folder / "inputs" / name).mkdir(parents=True)
            commands[name] = bench.ours(make(folder, size), *flags)
        bench.run(title, commands)
        counted = [sum(1 for _ in content.records(bench.output(name))) for name in sizes]
        require(counted == [size * records_each for size in sizes.values()], "counts as the inputs")
        for folder in (bench.folder / "inputs", *map(bench.output, sizes)):
            shutil.rmtree(folder)


def _shards(bench, name):
    return open_dataset(bench.output(name)).splits


_TABLES = table, large_table, formats, tfrecords, join, vocabulary, nightly, viewer
_IMAGES = jpegs, archives, tiny_images, resize, rebuild, boxes, large_coco
CASES = {case.__name__: case for case in (*_TABLES, *_IMAGES, arrays, demo, shapes)}
