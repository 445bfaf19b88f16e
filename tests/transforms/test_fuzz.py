"""A few of the fuzzer's inputs for each format. `python -m tests.fuzz` tries thousands."""

import contextlib

import pytest

from tests import fuzz


@pytest.mark.slow
@pytest.mark.parametrize("name", fuzz.FORMATS)
def test_damaged_input_gives_records_rejects_or_exit_2(name, tmp_path):
    for seed in *range(5), 909:
        (folder := tmp_path / str(seed)).mkdir()
        with contextlib.chdir(folder):
            assert fuzz.try_one(name, seed) in ("published", "refused", "invalid")
