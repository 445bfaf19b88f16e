"""What a transform does to the processes that run it."""

import asyncio
import json
import os
import random

import numpy as np
import pytest

from pipelines import build_dataset
from schemas import open_dataset
from tests.harness import build, column, command, findings, table, write
from transforms.job.user_code import TransformFailed

# Neither worker goes on until both have a task.
BOTH = """
import os, random, time
import numpy as np
{top}
def step(row):
    open(f"worker-{{os.getpid()}}", "w").close()
    while sum(name.startswith("worker-") for name in os.listdir()) < 2:
        time.sleep(0.01)
    return {{"x": int({draw} * 2**53)}}
"""
ROWS = "id\n" + "".join(f"{n}\n" for n in range(400))


@pytest.mark.slow
@pytest.mark.parametrize(
    "top, draw, repeats",
    [
        ("rng = np.random.default_rng(0)", "rng.random()", True),
        ("random.seed(0)", "random.random()", True),
        ("idle = random.Random(0); rng = np.random.default_rng()", "rng.random()", False),
        ("np.random.seed(0)", "np.random.default_rng(row['id']).random()", False),
    ],
)
def test_random_numbers_that_workers_repeat_are_a_warning(top, draw, repeats):
    write("t.py", BOTH.format(top=top, draw=draw))
    flags = ["--transform=t.py:step", "--chunk_bytes=400", "--direct_num_workers=2"]
    assert command("build", "--input", write("t.csv", ROWS), "--output=out", *flags).returncode == 0
    dataset = open_dataset("out")
    assert (len(set(column(dataset, "x"))) < 400) == repeats
    assert ("random_numbers_repeat" in findings(dataset)) == repeats


@pytest.mark.slow
@pytest.mark.parametrize("draw", [random.random, np.random.default_rng().random])
def test_so_are_those_of_a_generator_that_is_pickled_with_a_callable(draw):
    exec(BOTH.format(top="", draw="draw()"), space := {"draw": draw, "__name__": "__main__"})
    options = {"transform": space["step"], "chunk_bytes": 400, "direct_num_workers": 2}
    dataset = open_dataset(build_dataset(write("t.csv", ROWS), "out", **options).path)
    assert len(set(column(dataset, "x"))) < 400 and "random_numbers_repeat" in findings(dataset)


def test_one_process_repeats_none_until_it_appends():
    write("in/2024-01-01.csv", ROWS)
    source = "import random\nr = random.Random(0)\nstep = lambda row: {'x': r.random()}"
    options = {"transform": f"{write('t.py', source)}:step", "chunk_bytes": 400, "append": True}
    assert "random_numbers_repeat" not in findings(build("in", "out", **options))
    write("in/2024-01-02.csv", ROWS)
    flags = ["--transform=t.py:step", "--append", "--direct_num_workers=1"]
    assert command("build", "--input=in", "--output=out", *flags).returncode == 0
    assert len(set(column(dataset := open_dataset("out"), "x"))) == 400
    assert "random_numbers_repeat" in findings(dataset)


@pytest.mark.parametrize("error", [KeyboardInterrupt, asyncio.CancelledError])
def test_any_exception_names_its_record(error):
    def step(row):
        raise error

    with pytest.raises(TransformFailed, match=r"t\.csv, line 2"):
        table("n\n1\n", transform=step)


@pytest.mark.slow
@pytest.mark.parametrize("closed", [(), (2,), (0, 2)])
def test_json_is_alone_on_stdout_whatever_is_printed_or_closed(closed):
    write("t.py", "print('top')\ndef step(row):\n    print('row', flush=True)\n    return row")
    flags = ["--input", write("t.csv", "n\n1\n"), "--output=out", "--transform=t.py:step", "--json"]
    done = command("build", *flags, preexec_fn=lambda: list(map(os.close, closed)))
    assert (done.returncode, json.loads(done.stdout)["status"]) == (0, "published")
    assert closed or "row\n" in done.stderr
