"""`python -m tests.benchmarks.table`: a build of a large CSV, beside the usual Example loop."""

import argparse
import hashlib
import platform
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .measure import measure

BLOCK = 100_000


def block_of(rows, first, chance):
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


def generate(path, rows):
    chance = np.random.default_rng(0)
    with open(path, "wb") as file:
        for first in range(0, rows, BLOCK):
            options = pyarrow.csv.WriteOptions(include_header=not first, quoting_style="none")
            pyarrow.csv.write_csv(block_of(min(BLOCK, rows - first), first, chance), file, options)


def content(files):
    """The number of records, and a digest that ignores the order of records and of keys."""
    import tensorflow as tf

    count = total = 0
    for batch in tf.data.TFRecordDataset(list(map(str, files))).batch(4096).as_numpy_iterator():
        for record in batch:
            canonical = tf.train.Example.FromString(record).SerializeToString(deterministic=True)
            count, total = count + 1, total + int(hashlib.md5(canonical).hexdigest(), 16)
    return count, total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table, ours, theirs = (Path(scratch, name) for name in ("t.csv", "out", "loop.tfrecord"))
        generate(table, options.rows)
        loop = [sys.executable, Path(__file__).with_name("example_loop.py"), table, theirs]
        build = [sys.executable, "-m", "pipelines.build", "--input", table, "--output", ours]
        commands = {
            "Example loop": loop,
            "Shardsmith, with --splits": [*build, "--splits", "train=0.8,test=0.2"],
            "Shardsmith": build,
        }
        runs = {name: [] for name in commands}
        for _ in range(options.repeats):
            for name, command in commands.items():
                shutil.rmtree(ours, ignore_errors=True)
                runs[name].append(measure(command))
        written = content(ours.glob("latest/*.tfrecord"))
        if written != content([theirs]) or written[0] != options.rows:
            sys.exit("The two outputs do not hold the same records.")
        size = table.stat().st_size

    print(f"{options.rows:,} rows x 20 columns, {size / 1e6:.0f} MB; both hold the same records")
    print(f"{psutil.cpu_count()} cores, {platform.machine()}, median of {options.repeats}")
    medians = {name: statistics.median(run.seconds for run in runs[name]) for name in runs}
    for name, seconds in medians.items():
        peak = max(run.peak_bytes for run in runs[name]) / 1e9
        print(
            f"{name:26} {seconds:6.1f} s {medians['Example loop'] / seconds:5.1f}x {peak:5.2f} GB"
        )


if __name__ == "__main__":
    main()
