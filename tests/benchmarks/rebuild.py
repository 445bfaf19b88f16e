"""`python -m tests.benchmarks.rebuild`: a cold build of photos, then rebuilds with little to do."""

import argparse
import io
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from schemas import open_dataset

from .measure import measure

SCENES = 40  # each photo is one of these with a comment of its own, which is as dear to decode


def scene(chance):
    """One megapixel with detail at every scale, which makes a JPEG of a photo's size."""
    pixels = np.full((866, 1155, 3), 128.0)
    for side, strength in (4, 70), (16, 40), (64, 25), (256, 18), (866, 10):
        coarse = Image.fromarray(chance.integers(0, 256, (side, side * 4 // 3, 3), np.uint8))
        pixels += (np.asarray(coarse.resize((1155, 866))) / 128 - 1) * strength
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=90)
    return file.getvalue()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    chance = np.random.default_rng(0)
    scenes = [scene(chance) for _ in range(SCENES)]
    with tempfile.TemporaryDirectory() as scratch:
        photos, output = Path(scratch, "photos"), Path(scratch, "out")

        def put(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            data = scenes[chance.integers(SCENES)]
            path.write_bytes(data[:2] + b"\xff\xfe\0\x0a" + chance.bytes(8) + data[2:])

        for number in range(options.photos):
            put(photos / f"class{number % 10}" / f"{number}.jpg")
        build = [sys.executable, "-m", "pipelines.build", "--input", photos, "--output", output]
        build += ["--resize=224x224", "--splits=train=0.8,test=0.2"]
        runs = {"Cold": [], "1% changed": [], "Nothing changed": []}
        for repeat in range(options.repeats):
            shutil.rmtree(output, ignore_errors=True)
            runs["Cold"].append(measure(build))
            files = sorted(photos.glob("*/*"))
            for turn, path in enumerate(chance.choice(files, options.photos // 100, replace=False)):
                added = path.with_name(f"new{repeat}-{path.name}")
                path.unlink() if turn % 3 == 2 else put([added, path][turn % 3])
            runs["1% changed"].append(measure(build))
            runs["Nothing changed"].append(measure(build))
            written = open_dataset(output).manifest.counts.written
            if written != len(list(photos.glob("*/*"))) or len(list(output.glob("log/*"))) != 2:
                sys.exit("The rebuilds did not give what they should.")

    size = statistics.mean(map(len, scenes)) / 1000
    print(f"{options.photos:,} photos of {size:.0f} kB, {psutil.cpu_count()} cores")
    medians = {name: statistics.median(run.seconds for run in runs[name]) for name in runs}
    for name, seconds in medians.items():
        print(f"{name:16} {seconds:6.1f} s {seconds / medians['Cold']:5.0%}")


if __name__ == "__main__":
    main()
