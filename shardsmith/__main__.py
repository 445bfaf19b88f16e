"""`python -m shardsmith`, and the `shardsmith` command."""

import os
import sys

from .packages import expect_transform, load


def main() -> int:
    for flag, value in zip(sys.argv, [*sys.argv[1:], ""], strict=True):
        if flag.partition("=")[0] == "--transform":
            expect_transform(flag.partition("=")[2] or value)
            sys.path.append(os.getcwd())  # so that its imports work as under `python -m`
    status: int = load("pipelines.cli").main()
    return status


if __name__ == "__main__":
    sys.exit(main())
