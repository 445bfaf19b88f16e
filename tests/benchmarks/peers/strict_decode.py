"""`PHOTOS`: only a strict decode of each JPEG, at the smallest scale, on all cores."""

import multiprocessing
import sys
from pathlib import Path

import simplejpeg


def check(file):
    simplejpeg.decode_jpeg(file.read_bytes(), "GRAY", min_height=1, min_width=1, strict=True)


if __name__ == "__main__":
    with multiprocessing.Pool() as pool:
        pool.map(check, Path(sys.argv[1]).glob("*/*.jpg"), 64)
