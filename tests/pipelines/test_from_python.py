"""Records that are in Python already, through real Beam runs."""

import os
import signal
import subprocess
import sys
import time

import apache_beam as beam
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from PIL import Image

from pipelines import BuildDataset, build_dataset
from pipelines.options import make_options
from schemas import open_dataset
from schemas.storage import locate
from tests.harness import build, column, image_bytes, noise, read, same, shard_bytes, write
from transforms.core.errors import InvalidInput
from transforms.sources.spool import is_data, spool


def spooled(data, **options):
    """What `build_dataset` does with data, less Beam."""
    assert is_data(data)
    locate("spool").remove_tree()
    spool(data, locate("spool"), make_options({"input": "spool", "output": "o", **options})[0])
    return build("spool", **options)


def test_a_dataframe_an_arrow_table_and_dicts_give_the_same_shards():
    columns = {"n": np.int16([1, 2, 3]), "x": np.array([0.1, 0.2, 0.3]), "y": ["b", "a", "007"]}
    dicts = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    forms = [pd.DataFrame(columns), pa.table(columns), dicts, iter(dicts)]
    first, *others = (spooled(data, target="y") for data in forms)
    assert all(
        (one.schema, shard_bytes(one)) == (first.schema, shard_bytes(first)) for one in others
    )
    assert sorted(column(first, "x")) == [0.1, 0.2, 0.3] and first.schema["n"].dtype == "int16"


def test_a_dataframe_may_hold_gaps_arrays_images_and_a_named_index():
    frame = pd.DataFrame(
        {
            "grid": [np.ones((2, 2), "u1"), None],
            "age": [np.nan, 3.0],
            "photo": [Image.fromarray(noise(2, 2))] * 2,
            "count": pd.array([None, 2**60], "Int64"),
            0: pd.Categorical(["a", "b"]),
        },
        index=pd.to_datetime(["1970-01-01", "1970-01-02"]).as_unit("s").rename("day"),
    )
    dataset = spooled(frame, no_shuffle=True)
    assert list(dataset.schema) == ["day", "grid", "age", "photo", "count", "0"]
    first, second = read(dataset)
    assert (first["age"], first["count"], second["grid"]) == (None, None, None)
    assert (second["day"], second["count"], second["0"]) == (86_400, 2**60, "b")
    assert same(first["photo"], noise(2, 2)) and same(first["grid"], np.ones((2, 2), "u1"))


@pytest.mark.slow
def test_a_script_needs_no_main_guard_and_its_function_may_be_a_closure():
    script = """
import pandas as pd
from pipelines import Reject, build_dataset
print("started")
FACTOR = 10
def step(row):
    if row["n"] == 2:
        raise Reject("no twos")
    return {"n": row["n"] * FACTOR}
frame = pd.DataFrame({"n": [1, 2, 3]})
print(build_dataset(frame, "out", transform=step, no_shuffle=True).counts.rejected)
"""
    done = subprocess.run(
        [sys.executable, write("script.py", script)], capture_output=True, text=True, timeout=100
    )
    assert done.stdout.split() == ["started", "1"], done.stderr
    assert column(open_dataset("out"), "n") == [10, 30]


@pytest.mark.slow
def test_a_pcollection_of_dicts_becomes_a_dataset_whatever_its_order():
    def record(n):
        own = {
            "signal": np.full((n % 3 + 1, 2), n, "f8"),
            "drawn": Image.fromarray(noise(2, 2, seed=n)),
        }
        return {
            **own,
            "file": "a.png",
            "n": n,
            "y": "ab"[n % 2],
            **({"rare": 1.5} if n == 7 else {}),
        }

    write("a.png", image_bytes(noise(3, 3)))
    with beam.Pipeline(FnApiRunner()) as pipeline:
        for name, numbers in ("up", range(20)), ("down", range(19, -1, -1)):
            records = (
                pipeline
                | f"{name} numbers" >> beam.Create(numbers, False)
                | f"{name} dicts" >> beam.Map(record)
            )
            records | name >> BuildDataset(name, target="y", splits="train=0.8,test=0.2")
    up, down = open_dataset("up"), open_dataset("down")
    assert (up.schema, shard_bytes(up)) == (down.schema, shard_bytes(down))
    assert up.splits["test"].num_records == 4 and column(up, "n") != sorted(column(up, "n"))
    for found in read(up):
        given = record(int(found["n"]))
        assert same(found["signal"], given["signal"]) and same(
            found["drawn"], np.asarray(given["drawn"])
        )
        assert same(found["file"], noise(3, 3)) and found["rare"] == given.get("rare")
    with pytest.raises(InvalidInput, match="no order"):
        BuildDataset("out", no_shuffle=True)


@pytest.mark.slow
def test_copies_are_dropped_where_steps_pass_values_as_on_a_cluster():
    with beam.Pipeline(FnApiRunner()) as pipeline:
        records = pipeline | beam.Create([{"n": n % 4} for n in range(10)], False)
        records | BuildDataset("out", deduplicate=True)
    assert sorted(column(open_dataset("out"), "n")) == [0, 1, 2, 3]


@pytest.mark.slow
def test_an_interrupted_call_does_not_go_on_to_publish():
    caller = os.getpid()

    def interrupting(row):
        os.kill(caller, signal.SIGINT)
        time.sleep(60)

    before, family = (
        signal.signal(signal.SIGINT, signal.default_int_handler),
        psutil.Process().children(),
    )
    try:
        with pytest.raises(KeyboardInterrupt):
            build_dataset(write("t.csv", "a,b\n1,2\n"), "out", transform=interrupting)
    finally:
        signal.signal(signal.SIGINT, before)
    assert set(psutil.Process().children()) <= set(family) and not locate("out/log").children()


@pytest.mark.slow
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_a_pipeline_reads_each_record_of_a_version_once(compression, monkeypatch):
    import apache_beam as beam
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner
    from apache_beam.testing.util import assert_that, equal_to

    from pipelines import ReadDataset, read_ptransform
    from tests import harness

    monkeypatch.setattr(read_ptransform, "_RANGE_BYTES", 100)
    source = harness.write("t.csv", "n\n" + "".join(f"{n}\n" for n in range(40)))
    harness.build(source, "out", splits="train=0.5,test=0.5", num_shards=2, compression=compression)
    with beam.Pipeline(FnApiRunner()) as pipeline:
        numbers = pipeline | ReadDataset("out", "test+train") | beam.Map(lambda one: int(one["n"]))
        assert_that(numbers, equal_to(range(40)))
