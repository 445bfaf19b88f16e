"""`build_dataset` leaves its caller's process alone, and speaks of arguments."""

import pydoc
import subprocess
import sys

import pandas as pd
import pytest

import shardsmith
from pipelines.arguments import as_arguments
from pipelines.options import BuildOptions
from tests.harness import table, write

HOST = """
import logging, multiprocessing, sys, threading, time, shardsmith

def build(name):
    return shardsmith.build_dataset([{"n": 1}], name).status

if __name__ == "__main__":
    heard, sent = [], 0
    logging.getLogger().addFilter(heard.append)
    thread = threading.Thread(target=build, args=["in_a_thread"])
    thread.start()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        result = pool.map_async(build, ["in_a_pool"])
        while thread.is_alive():
            logging.getLogger().warning("still here")
            sent += 1
            time.sleep(0.02)
        print(result.get(), len(heard) == sent > 0, "apache_beam" in sys.modules)
"""


@pytest.mark.slow
def test_it_builds_in_a_pool_and_in_a_thread_and_the_hosts_logging_goes_on():
    line = [sys.executable, write("host.py", HOST)]
    done = subprocess.run(line, capture_output=True, text=True, timeout=100)
    assert (done.stdout, done.stderr) == ("['published'] True False\n", "")
    assert len(shardsmith.open_dataset("in_a_thread").numpy()) == 1


def failing():
    yield {"n": 1}
    raise KeyError("mine")


@pytest.mark.parametrize(
    ("records", "options", "said"),
    [
        (pd.DataFrame({"z": [1j]}), {}, 'The column "z" is complex128'),
        ([{"s": "\ud800"}], {}, '"s" has a value that cannot be stored'),
        ([{"s": {1}}], {}, '"s" is a set'),
        (failing(), {}, "KeyError: 'mine'"),
        ("t.csv", {"target": (name for name in "a")}, "target: a generator will not do"),
        ([{"n": 1}], {"resize_mode": "pad"}, 'resize_mode= needs resize="WIDTHxHEIGHT"'),
    ],
)
def test_every_failure_is_a_build_error(records, options, said):
    with pytest.raises(shardsmith.BuildError) as caught:
        shardsmith.build_dataset(records, "out", **options)
    assert said in str(caught.value)


@pytest.mark.slow
def test_a_refusal_names_the_feature_and_an_argument_that_works():
    records = [{"n": n, "same": 1} for n in range(10)]
    with pytest.raises(shardsmith.BuildError, match=r'^"same": .* type={"same": "drop"}') as caught:
        shardsmith.build_dataset(records, "out", strict=True)
    assert 'accept="constant_feature"' in str(caught.value) and "--" not in str(caught.value)
    assert shardsmith.build_dataset(records, "out", strict=True, type={"same": "drop"}).path


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("give --type 'a b'=string.", 'give type={"a b": "string"}.'),
        ("give --type 'it'\"'\"'s'=drop, or", 'give type={"it\'s": "drop"}, or'),
        ("give --multi_label 'tags=|'.", 'give multi_label={"tags": "|"}.'),
        ("Give --header yes or --header no. If", 'Give header="yes" or header="no". If'),
        ("--decimal , or --decimal . If", 'decimal="," or decimal="." If'),
        ("give --max_rejects 0.4.", "give max_rejects=0.4."),
        ("give --force to go on", "give force=True to go on"),
        ("give --key, or --splits and --folds.", "give key=, or splits= and folds=."),
        ("give --quote '\"'.", 'give quote="\\"".'),
        ("--target: t.csv has no column", "target: t.csv has no column"),
        ("--split_input a PATH --split_input b PATH", 'split_input={"a": PATH, "b": PATH}'),
        ('The cell "give --force" at a--b.csv', 'The cell "give --force" at a--b.csv'),
        ("`shardsmith doctor --json` does", "`shardsmith doctor --json` does"),
    ],
)
def test_flags_become_arguments(flags, arguments):
    assert as_arguments(flags) == arguments


def test_help_lists_every_option():
    text = pydoc.plain(pydoc.render_doc(shardsmith.build_dataset))
    names = BuildOptions.flags_by_key().keys() - {"input", "output", "json"}
    assert [name for name in names if f" {name}=" not in text] == []


def test_a_dataset_prints_as_a_short_table():
    head = ",".join(f"c{n}" for n in range(30))
    lines = repr(table(f"y,{head}\ncat{',1' * 30}\n", target="y")).splitlines()
    assert "  train  1" in lines and '  y        class label, 1 class, target: "cat"' in lines
    assert len(lines) < 20 and lines[-1] == "  and 19 more"
