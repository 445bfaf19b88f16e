"""Installs Shardsmith in a clean environment, outside the checkout, and uses it there."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
READ = """
import runpy, sys
from schemas import open_dataset
import pipelines, schemas, shardsmith, transforms
for package in (pipelines, schemas, shardsmith, transforms):
    assert package.__file__.startswith(sys.prefix), package.__file__
    assert __import__("os").path.exists(package.__path__[0] + "/py.typed")
    assert all(getattr(package, name) for name in package.__all__)
dataset = open_dataset("project/out")
first, parser = dataset.numpy("train")[0], runpy.run_path(dataset.path + "/parse.py")
for data in (dataset.tf("train"), parser["load"]("train")):
    assert (next(iter(data))["image"].numpy() == first["image"]).all()
print(first["n"], dataset.schema["label"].classes)
"""
EVERY_SOURCE = """
import importlib.util, json
import numpy as np, pyarrow as pa, pyarrow.parquet as pq
from PIL import Image
from pipelines import build_dataset
from schemas import open_dataset

assert importlib.util.find_spec("pandas") is None

def step(row):
    return {"x": int(np.ravel(np.asarray(row.get("x", row.get("image"))))[0]) + 1}

times = pa.array([1, 2], "timestamp[ns]")
table = pa.table({"x": np.int16([1, 2]), "y": [[0.5], [1.5]], "t": times})
pq.write_table(table, "t.parquet")
np.save("x.npy", np.float32([1, 2]))
open("t.csv", "w").write("x,day\\n1,2026-01-31\\n2,2026-02-01\\n")
open("t.jsonl", "w").write('{"x": 1}\\n{"x": 2}\\n')
for n in (1, 2):
    Image.new("L", (2, 2), n).save(f"{n}.png")
shards = build_dataset("t.csv", "plain").path + "/*.tfrecord"
sources = ["t.csv", "t.jsonl", "t.parquet", "x.npy", "*.png", shards, table, [{"x": 1}, {"x": 2}]]
for n, source in enumerate(sources):
    dataset = open_dataset(build_dataset(source, f"out{n}", transform=step).path)
    print(sorted(int(record["x"]) for record in dataset.numpy()))
"""


def run(*line, **options):
    done = subprocess.run(line, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_builds_and_reads(source, monkeypatch):
    uv, programs = [sys.executable, "-m", "uv", "-q"], Path("env/bin").absolute()
    run(*uv, "venv", "--python", sys.executable, "env")
    if source == "wheel":
        run(*uv, "build", "--wheel", "--out-dir", "dist", ROOT)
    wanted = next(Path().glob("dist/*.whl"), f"git+{ROOT.as_uri()}")
    run(*uv, "pip", "install", "--python", programs / "python", wanted, "ipykernel", "nbclient")
    monkeypatch.delenv("PYTHONPATH", raising=False)

    demo = json.loads(run(programs / "python", "-m", "pipelines.build", "--json"))
    assert demo["status"] == "published" and "hexagon" in Path(demo["report"]).read_text()

    # A training project, with modules that have the names of ours and of Python's own.
    for name in ("transforms.py", "schemas.py", "pipelines.py", "random.py"):
        Path("project").mkdir(exist_ok=True)
        Path("project", name).write_text("raise SystemExit('the wrong module')")
    for n in range(6):
        Path(f"project/photos/{'ab'[n % 2]}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((8, 8, 3), n * 40, "u1")).save(
            f"project/photos/{'ab'[n % 2]}/{n}.png"
        )
    Path("project/steps.py").write_text("def step(row): return {**row, 'n': row['image'].width}")
    build = ["build", "--input=photos", "--output=out", "--transform=steps.py:step"]
    run(programs / "shardsmith", *build, cwd="project")
    for name in ("pipelines.py", "random.py"):
        Path("project", name).unlink()
    on_path = {**os.environ, "PYTHONPATH": "."}
    run(programs / "shardsmith", *build, "--force", cwd="project", env=on_path)
    run(programs / "shardsmith", "--version")
    run(programs / "shardsmith", "verify", "out", cwd="project", env=on_path)
    assert run(programs / "python", "-c", READ) == "8 ('a', 'b')\n"
    assert run(programs / "python", "-c", EVERY_SOURCE) == "[2, 3]\n" * 8
    run(programs / "python", "-P", ROOT / "tests" / "notebook.py")  # with no pandas
