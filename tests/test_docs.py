"""The manual's examples run, and its lists are whole."""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from tests import nights
from tests.annotated import voc
from tests.harness import build, image_bytes, noise, write
from transforms.core.errors import RejectReason
from transforms.core.findings import FINDING_TYPES

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/configuration.md",
        "docs/conventions.md",
        "docs/detection.md",
        "docs/nightly.md",
        "docs/python.md",
        "docs/reading.md",
        "docs/rebuilds.md",
    ],
)
def test_the_examples_run(page):
    for n in range(10):
        write(f"photos/{n % 2}/{n}.png", image_bytes(noise(8, 8, seed=n)))
    rows = "".join(f"0{n},{n},2,3,{['no', 'yes'][n % 2]}\n" for n in range(10))
    source = write("sales.csv", "zip,width,height,depth,sold\n" + rows)
    build(source, "out/sales", target="sold", splits="train=0.8,test=0.2")
    voc(root="cells")
    for number in range(3):
        write(f"sales/dt=2026-12-2{number}/part-0.csv", nights.HEADER + nights.rows(number))
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    blocks = re.findall(r"```(sh|python|yaml)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    examples = [(language, code) for language, code in blocks if "-m venv" not in code]
    assert examples
    for language, code in examples:
        if language == "python":
            exec(code, {})
        elif language == "yaml":
            assert build(config=write("config.yaml", code), output="out/yaml").schema.packs()
        else:
            subprocess.run(["sh", "-ec", code], env=environment, check=True, timeout=100)


def test_every_finding_and_reject_is_listed():
    importlib.import_module("pipelines.diagnosis.findings")  # which declares the doctor's
    codes = {*FINDING_TYPES, *get_args(RejectReason)}
    manual = "\n".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    page = "".join(re.findall(r"(?ms)^\| (?:Code|Reason) \|.*?\n(?!\|)", manual))
    assert codes == set(re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\|[^|]*", page))))


def test_ci_runs_the_readmes_test_command():
    (line,) = re.findall(r"(?m)^.*\.venv/bin/pytest$", (ROOT / "README.md").read_text())
    assert line in (ROOT / ".ci/run").read_text().splitlines()
