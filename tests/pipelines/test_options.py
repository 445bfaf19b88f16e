"""Flags, config keys and Python arguments."""

import json
import os
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from PIL import Image

from pipelines import BuildError, build_dataset
from pipelines.commands.flags import parse_flags
from pipelines.options import BuildOptions, make_options
from pipelines.runners.beam_flags import beam_options
from pipelines.runners.beam_names import beam_parser
from tests.harness import build, write
from transforms.core.errors import InvalidInput


def parsed(line):
    given, rest = parse_flags(line.split(), "build")
    options, from_config = make_options(given)
    return options, beam_options([*from_config, *rest])


def test_no_flag_of_ours_is_one_of_beams():
    theirs = {flag.lstrip("-").replace("-", "_") for flag in beam_parser()._option_string_actions}
    assert {"runner", "label", "direct_num_workers"} <= theirs
    assert not theirs & BuildOptions.flags_by_key().keys()


def test_flags_config_and_arguments_say_the_same():
    flags, beam = parsed(
        "--input a --input b c --split-input val v1 v2 --output o --target no --type a=b=int64 "
        "--pack v=p..q,r --splits train=0.8,test=0.2 --resize 4x3 --no-shuffle --null -999 "
        "--direct-num-workers 3 --json"
    )
    write(
        "c.yaml",
        "input: [a, b, c]\nsplit_input: {val: [v1, v2]}\noutput: o\ntarget: no\n"
        "type: {a=b: int64}\npack: {v: [p..q, r]}\nsplits: {train: 0.8, test: 0.2}\n"
        "resize: 4x3\nno_shuffle: true\nnull: -999\ndirect_num_workers: 3\njson: true\n",
    )
    config, config_beam = parsed("--config c.yaml")
    assert config.model_copy(update={"config": None}).model_dump() == flags.model_dump()
    assert (flags.resize, flags.type, flags.target) == ((4, 3), {"a=b": "int64"}, ("no",))
    for options in (beam, config_beam):
        assert options.get_all_options()["direct_num_workers"] == 3


def test_flags_win_and_config_paths_start_from_the_file():
    write("etc/c.yaml", "input: data\noutput: /out\nseed: 1\ntype: {a: string, b: string}\n")
    options, _ = parsed("--config etc/c.yaml --seed 2 --type b=int64")
    assert (options.input, options.output, options.seed) == (("etc/data",), "/out", 2)
    assert options.type == {"a": "string", "b": "int64"}


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--tagret y", "Did you mean --target?"),
        ("--num_shard 2", "Did you mean --num_shards?"),
        ("--direct_num_wokers 2", "Did you mean --direct_num_workers?"),
        ("--label y", "--target"),
        ("--seed 1 stray.csv", "stray.csv belongs to no flag"),
        ("--splits train=80,test=20", "add up to 100"),
        ("--splits ../x=1", "cannot name a split"),
        ("--type a=int", "'int64'"),
        ("--type a", "NAME=VALUE"),
        ("--resize big", "224x224"),
        ("--encoding hex", "not a text encoding"),
        ("--num_shards 0", "--num_shards: it should be greater than 0"),
        ("--num_shards 3 --train_workers 2", "multiple"),
        ("--split_input test", "then its paths"),
        ("--config none.yaml", "cannot be read"),
        ("--config bad.yaml", "bad.yaml, seed:"),
        ("--config typo.yaml", "typo.yaml: Neither Shardsmith nor Beam has an option splts. Did"),
        ("--config typo.yaml", "Did you mean splits?"),
        ("--config off.yaml", "Did you mean no_shuffle?"),
    ],
)
def test_a_mistake_gets_a_remedy(line, said):
    write("bad.yaml", "seed: x")
    write("off.yaml", "shuffle: false")
    write("typo.yaml", "splts: train=1")
    with pytest.raises(InvalidInput) as caught:
        parsed(f"--input a --output o {line}")
    assert said in str(caught.value)


@pytest.mark.slow
@pytest.mark.parametrize("value", [False, [], True])
def test_an_unknown_argument_is_refused_whatever_its_value(value):
    with pytest.raises(BuildError, match="Did you mean no_shuffle"):
        build_dataset(write("t.csv", "x\n1\n"), "out", shuffle=value)


@pytest.mark.slow
def test_python_callers_get_an_exception_with_the_outcome():
    with pytest.raises(BuildError, match='no column "y"') as caught:
        build_dataset(write("t.csv", "x\n1\n"), "out", target="y")
    assert caught.value.outcome.exit_code == 2


def test_the_json_schema_takes_the_manuals_configs_and_finds_mistakes(capsys):
    with pytest.raises(SystemExit):
        parse_flags(["--config_schema"], "build")
    validator = jsonschema.Draft202012Validator(json.loads(capsys.readouterr().out))
    validator.check_schema(validator.schema)
    manual = "".join(page.read_text() for page in Path(__file__).parents[2].glob("docs/*.md"))
    configs = re.findall(r"(?s)```yaml\n(.*?)```", manual)
    assert len(configs) > 2
    for config in (*configs, "split_at: {day: 2026}\nfill: {n: 0}\nresize: 224\nrunner: x"):
        validator.validate(yaml.safe_load(re.sub(r"\boff\b", "'off'", config)))  # as YAML 1.2
    wrong = ["resize_mode: squash", "type: {a: text}", "per_split: {a: {shufle: true}}", "seed: x"]
    wrong += ["resize: [4, 3]"]
    assert not any(validator.is_valid(yaml.safe_load(config)) for config in wrong)


@pytest.mark.slow
def test_one_resize_means_the_same_in_a_build_and_a_reader():
    os.mkdir("in")
    Image.new("RGB", (9, 9), "red").save("in/a.png")
    whole = build("in")
    for size, shape in ("4x3", (3, 4, 3)), (5, (5, 5, 3)), ((2, 2), (2, 2, 3)):
        small = build("in", resize=size)
        assert next(iter(small.tf()))["image"].shape == shape
        assert next(iter(whole.tf(resize=size)))["image"].shape == shape
    with pytest.raises(BuildError, match=r'"4x3" if the width is 4, or "3x4" if the height is'):
        build_dataset("in", "out", resize=(4, 3))
