"""`import shardsmith`, on its own and in a project that has modules with our packages' names."""

import subprocess
import sys

import pytest

import pipelines
import schemas
import shardsmith
import transforms
from tests.harness import column, write

MAIN = """
import shardsmith, transforms, schemas, pipelines.etl

def step(row):
    if row["n"] == 9:
        raise shardsmith.Reject("no nines")
    return {"n": transforms.double(row["n"])}

if __name__ == "__main__":
    from torch.utils.data import DataLoader

    outcome = shardsmith.build_dataset("t.csv", "out", transform=step, no_shuffle=True)
    dataset = shardsmith.open_dataset("out")
    loader = DataLoader(dataset.torch(), num_workers=1, multiprocessing_context="spawn")
    for records in dataset.numpy(), dataset.tf(), loader:
        print([int(record["n"]) for record in records])
    print(outcome.counts.rejected, schemas.OWNER, pipelines.etl.OWNER)
"""


def python(*line):
    return subprocess.run([sys.executable, *line], capture_output=True, text=True, timeout=110)


def test_the_new_names_are_the_old_objects():
    for name in set(shardsmith.__all__) - {"__version__"}:
        homes = [home for home in (pipelines, schemas, transforms) if name in home.__all__]
        assert homes and all(getattr(home, name) is getattr(shardsmith, name) for home in homes)
    assert (
        python("-m", "shardsmith", "--version").stdout == f"shardsmith {shardsmith.__version__}\n"
    )


def project(folder="."):
    write("t.csv", "n\n1\n2\n9\n")
    write(f"{folder}/transforms.py", "def double(n): return 2 * n")


@pytest.mark.slow
def test_a_project_with_all_three_names_builds_and_reads():
    project()
    for name in "schemas.py", "pipelines/__init__.py", "pipelines/etl.py":
        write(name, "OWNER = 'theirs'")
    done = python(write("main.py", MAIN))
    assert done.stdout == "[2, 4]\n" * 3 + "1 theirs theirs\n", done.stderr


def test_old_imports_that_are_free_give_the_same_objects_there():
    project()
    program = (
        "import shardsmith; new = shardsmith.open_dataset, shardsmith.BuildError\n"
        "import schemas.dataset, pipelines, transforms\n"
        "print(new == (schemas.dataset.open_dataset, pipelines.BuildError), transforms.double(2))"
    )
    assert python("-c", program).stdout == "True 4\n"


STEP = """
from transforms import Reject
from transforms import double

def step(row):
    if row["n"] == 9:
        raise Reject("no nines")
    return {"n": double(row["n"])}
"""
BUILD = "-m", "shardsmith", "build", "--input=t.csv", "--output=out", "--no_shuffle"


@pytest.mark.slow
def test_a_transform_gets_its_own_neighbour_or_a_remedy_that_works():
    project("code"), write("code/steps.py", STEP)
    config = write("c.yaml", "transform: code/steps.py:step")
    said = python(*BUILD, "--config", config).stderr
    assert "hides yours" in said and "--transform on the command line" in said
    assert python(*BUILD, "--transform", "code/steps.py:step").returncode == 0
    assert column(shardsmith.open_dataset("out"), "n") == [2, 4]


@pytest.mark.slow
def test_mypy_follows_the_names():
    pytest.importorskip("mypy")
    program = "import shardsmith\nreveal_type(shardsmith.open_dataset('x').splits)\nshardsmith.opn"
    said = python("-m", "mypy", "-c", program).stdout
    assert "manifest.Split]" in said and 'has no attribute "opn"' in said


CONFIG = """
import threading
STEP, LOCK, UNSET = 1, threading.Lock(), object()
class Scale:
    by = 1
def add(row, given=UNSET):
    assert given is UNSET
    return {"n": row["n"] * Scale.by + STEP}
"""
SESSION = """
import shardsmith, config
from config import add

for step, by in (7, 1), (7, 1), (8, 10):
    config.STEP, config.Scale.by = step, by
    outcome = shardsmith.build_dataset("t.csv", "out", transform=lambda r: add(r), no_shuffle=True)
    print(outcome.status, [int(r["n"]) for r in shardsmith.open_dataset("out").numpy()])
"""


@pytest.mark.slow
def test_a_function_sees_what_was_set_in_the_users_modules():
    write("t.csv", "n\n1\n2\n")
    write("config.py", CONFIG)
    done = python(write("main.py", SESSION))
    assert done.stdout == "published [8, 9]\nunchanged [8, 9]\npublished [18, 28]\n", done.stderr


@pytest.mark.slow
def test_the_installed_command_gives_a_function_the_modules_of_the_working_folder():
    project()
    write("jobs/etl.py", "import transforms\ndef f(row): return {'n': transforms.double(row['n'])}")
    flags = "--input=t.csv", "--output=out", "--transform=jobs/etl.py:f", "--no_shuffle"
    done = python("-P", "-m", "shardsmith", "build", *flags)  # like a script, without the folder
    assert done.returncode == 0, done.stderr
    assert column(shardsmith.open_dataset("out"), "n") == [2, 4, 18]
