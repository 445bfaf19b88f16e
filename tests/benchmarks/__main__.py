"""`python -m tests.benchmarks`: generates the data, and runs Shardsmith and its peers in turn."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

os.environ.update(NO_GCE_CHECK="true", AWS_EC2_METADATA_DISABLED="true", TF_CPP_MIN_LOG_LEVEL="2")

from .bench import Bench
from .cases import CASES


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"{', '.join(CASES)} (default: all)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="of every input's size")
    parser.add_argument("--tfx_python", help="the Python of an environment that has tfx-bsl")
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"there is no case {unknown.pop()}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, medians of {options.repeats}")
    for name in options.cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            CASES[name](Bench(Path(folder), options.repeats, options.scale, options.tfx_python))


if __name__ == "__main__":
    main()
