"""Runs some commands in turn, and prints their medians."""

import os
import shutil
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from .measure import measure

OUT = object()  # stands in a command for its own output


@dataclass(frozen=True)
class Bench:
    folder: Path
    repeats: int
    scale: float
    tfx_python: str | None

    def size(self, full):
        return max(1, round(full * self.scale))

    def ours(self, source, *flags):
        return [sys.executable, "-m", "pipelines.build", "--input", source, "--output", OUT, *flags]

    def peer(self, name, *arguments, python=None):
        return [
            python or sys.executable,
            Path(__file__).parent / "peers" / f"{name}.py",
            *arguments,
        ]

    def output(self, name):
        return self.folder / f"out-{''.join(filter(str.isalnum, name))}"

    def run(self, title, commands, prepare=None):
        """The median seconds of each command, which finds no output of an earlier run."""
        runs = {name: [] for name in commands}
        for _ in range(self.repeats):
            for name, command in commands.items():
                output = self.output(name)
                output.unlink() if output.is_file() else shutil.rmtree(output, ignore_errors=True)
                if prepare:
                    prepare(name)
                os.sync()  # or this command would pay for the writes of the one before
                line = [output if part is OUT else part for part in command]
                runs[name].append(measure(line, cwd=self.folder))
        print(f"\n{title}")
        for name, own in runs.items():
            figures = zip(*((run.seconds, run.cpu, run.serial) for run in own), strict=True)
            seconds, cpu, serial = map(statistics.median, figures)
            peak = max(run.peak_bytes for run in own) / 1e9
            line = (
                f"{seconds:7.1f} s {peak:6.2f} GB {cpu:7.1f} s of CPU, {serial:.1f} in the driver"
            )
            print(f"  {name:32} {line}", flush=True)
        return {name: statistics.median(run.seconds for run in own) for name, own in runs.items()}


def require(condition, what):
    if not condition:
        sys.exit(f"The outputs do not hold the same {what}.")
    print(f"  The outputs hold the same {what}.")


def ratio(name, value):
    print(f"  {name}: {value:.2f}x", flush=True)
