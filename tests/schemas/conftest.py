import pytest

from tests.harness import build, write
from tests.schemas.made import make


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """A dataset of every kind, and its records: five in train, and two in test."""
    return make(tmp_path_factory.mktemp("made"))


@pytest.fixture(scope="session")
def numbers(tmp_path_factory):
    """By compression: n from 0 to 46 in order, in three shards."""
    folder = tmp_path_factory.mktemp("numbers")
    source = write(folder / "t.csv", "n,y\n" + "".join(f"{n},{n % 2}\n" for n in range(47)))
    options = {"target": "y", "num_shards": 3, "no_shuffle": True}
    return {
        form: build(source, str(folder / form), compression=form, **options)
        for form in ("none", "gzip")
    }
