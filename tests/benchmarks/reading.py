"""`python -m tests.benchmarks.reading`: `.tf()` beside hand-tuned pipelines on the same shards."""

import argparse
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import tensorflow as tf
from PIL import Image

from schemas import open_dataset

from .data import table as generate_table

AUTOTUNE = tf.data.AUTOTUNE
SIZE = (224, 224)
WINDOW_BYTES = 256 << 20  # as in `.tf()`, so that both shuffle equally well
_MISSING = {"int64": -(2**63), "float32": -np.inf, "string": b""}


def generate_photos(folder, count):
    """Smooth noise, which makes JPEG files of about a photo's size."""
    chance = np.random.default_rng(0)
    for number in range(count):
        coarse = Image.fromarray(chance.integers(0, 256, (60, 80, 3), np.uint8))
        path = Path(folder, f"class{number % 5}", f"{number}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        coarse.resize((int(chance.integers(320, 500)), 333), Image.BICUBIC).save(path, quality=85)


def build(source, output, *flags):
    line = [sys.executable, "-m", "pipelines.build", "--input", source, "--output", output]
    subprocess.run([*line, "--num_shards", "8", *flags], check=True, capture_output=True)
    return open_dataset(output)


def records(dataset, shuffle):
    """The faster of one reader and of several in parallel is not known in advance."""
    split = dataset.splits["train"]
    files = tf.data.Dataset.from_tensor_slices([f"{dataset.path}/{s.name}" for s in split.shards])
    files = files.shuffle(len(split.shards)) if shuffle else files
    window = min(split.num_records, WINDOW_BYTES * split.num_records // split.num_bytes)
    for data in (
        tf.data.TFRecordDataset(files),
        files.interleave(tf.data.TFRecordDataset, num_parallel_calls=AUTOTUNE),
    ):
        yield data.shuffle(window) if shuffle else data


def tuned_table(dataset, data, batch_size):
    """Parses by batch, and tells a missing value by a default that no cell has."""
    fields = dataset.schema.fields()
    wanted = {
        f.name: tf.io.FixedLenFeature([], f.dtype, _MISSING[f.dtype] if f.optional else None)
        for f in fields
    }

    def parse(serialized):
        batch = tf.io.parse_example(serialized, wanted)
        for field in fields:
            if field.optional:
                values = batch[field.name]
                present = batch[f"{field.name}_present"] = values != _MISSING[field.dtype]
                if field.dtype != "string":
                    batch[field.name] = tf.where(present, values, tf.zeros([], values.dtype))
        return batch

    return data.batch(batch_size).map(parse, AUTOTUNE).prefetch(AUTOTUNE)


def tuned_photos(dataset, data, batch_size):
    wanted = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }

    def parse(serialized):
        record = tf.io.parse_single_example(serialized, wanted)
        image = tf.io.decode_jpeg(record["image"], 3, dct_method="INTEGER_ACCURATE")
        return tf.cast(tf.image.resize(image, SIZE) + 0.5, tf.uint8), record["label"]

    return data.map(parse, AUTOTUNE).batch(batch_size).prefetch(AUTOTUNE)


def check_same(ours, theirs):
    for pair in tf.data.Dataset.zip(ours, theirs).take(20).as_numpy_iterator():
        tf.nest.map_structure(np.testing.assert_array_equal, *pair)


def timed(data):
    """Seconds of one epoch, by the clock and of CPU. Python would be slower than the pipeline."""
    clock, cpu = time.perf_counter(), time.process_time()
    data.reduce(0, lambda count, _: count + 1).numpy()
    return time.perf_counter() - clock, time.process_time() - cpu


def compare(name, dataset, tuned, repeats, batch_size, **options):
    in_order = tuned(dataset, next(records(dataset, False)), batch_size)
    check_same(dataset.tf(batch_size=batch_size, **options), in_order)
    for shuffle in (False, True):
        pipelines = [
            dataset.tf(batch_size=batch_size, shuffle=shuffle, **options),
            *(tuned(dataset, data, batch_size) for data in records(dataset, shuffle)),
        ]
        runs = [[timed(data) for data in pipelines] for _ in range(repeats)]
        medians = [
            list(map(statistics.median, zip(*one, strict=True))) for one in zip(*runs, strict=True)
        ]
        (clock, cpu), (best_clock, best_cpu) = medians[0], np.min(medians[1:], axis=0)
        count = dataset.splits["train"].num_records
        print(
            f"{name + ', shuffled' * shuffle:32} {count / clock:10,.0f} {count / best_clock:10,.0f}"
            f" {best_clock / clock:6.2f}x {best_cpu / cpu:6.2f}x",
            flush=True,
        )


def time_input_order(source, scratch):
    for form in "none", "gzip":
        dataset = build(source, f"{scratch}/{form}", "--compression", form)
        start = time.perf_counter()
        data = dataset.tf(batch_size=1024, order="input")
        ready = time.perf_counter() - start
        print(f"Compression {form}: {ready:.1f} s to order, {timed(data)[0]:.1f} s for a pass")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--photos", type=int, default=3000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--order", action="store_true", help='time only order="input"')
    options = parser.parse_args()
    if options.order:
        with tempfile.TemporaryDirectory() as scratch:
            time_input_order(generate_table(Path(scratch), options.rows), scratch)
        return
    print(f"{psutil.cpu_count()} cores, {platform.machine()}, median of {options.repeats}")
    print(f"{'Records a second':32} {'.tf()':>10} {'hand-tuned':>10} {'clock':>7} {'CPU':>7}")
    with tempfile.TemporaryDirectory() as scratch:
        if options.rows:
            table = build(generate_table(Path(scratch), options.rows), f"{scratch}/table")
            for size in (64, 1024):
                compare(f"Table, batches of {size}", table, tuned_table, options.repeats, size)
        if options.photos:
            generate_photos(f"{scratch}/in", options.photos)
            photos = build(f"{scratch}/in", f"{scratch}/photos")
            compare(
                "Photos", photos, tuned_photos, options.repeats, 32, supervised=True, resize=SIZE
            )


if __name__ == "__main__":
    main()
