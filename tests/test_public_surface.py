"""Every name, argument, flag and exit status of each release is still there."""

import dataclasses
import json
import pkgutil
from pathlib import Path

import pytest

from tests import surface
from tests.harness import command

RELEASES = sorted(Path(__file__).with_name("released").glob("surface-*.json"))
each_release = pytest.mark.parametrize("file", RELEASES, ids=lambda file: file.stem)


def look_up(path):
    owner, _, name = path.rpartition(".")
    found = pkgutil.resolve_name(owner)
    fields = dataclasses.fields(found) if dataclasses.is_dataclass(found) else ()
    return None if name in {one.name for one in fields} else getattr(found, name)


def takes_every_old_call(old, new):
    places = [name.rstrip("=") for name in old if not name.startswith("*")]
    now = {name.strip("*="): name for name in new}
    return (
        [name.rstrip("=") for name in new[: len(places)]] == places
        and all(name.strip("*=") in now for name in old)
        and all(name.endswith("=") or name in old or name.lstrip("*") in old for name in new)
    )


@each_release
def test_each_name_takes_the_arguments_that_it_took(file):
    # Only Beam calls a PTransform's `expand`, and by position.
    released = {
        k: v for k, v in json.loads(file.read_text())["names"].items() if ".expand" not in k
    }
    now = {path: surface.parameters(look_up(path)) for path in released}
    assert len(released) > 100
    assert {
        p: (old, now[p]) for p, old in released.items() if not takes_every_old_call(old, now[p])
    } == {}


@each_release
def test_each_flag_and_exit_status_is_still_there(file):
    released = json.loads(file.read_text())
    for words, flags in released["flags"].items():
        assert flags and set(flags) <= set(surface.flags(*words.split())), words
    assert released["exit"].items() <= surface.exit_statuses().items()


@pytest.mark.parametrize("module", [one for (one,) in surface.COMMANDS])
def test_each_command_runs_as_a_module(module):
    assert command(module, "--help").stdout.startswith(f"usage: python -m pipelines.{module}")
