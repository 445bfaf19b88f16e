"""Keeps libraries from loading others that a build does not need."""

import contextlib
import sys
from collections.abc import Iterator


def spare_pandas() -> None:
    """Arrow loads pandas, which takes half a second, to ask if a list is a Series. None is."""
    import pyarrow as pa

    with as_if_absent("pandas"):
        pa.array([0])  # it remembers the answer, until some code really needs pandas


@contextlib.contextmanager
def as_if_absent(*modules: str) -> Iterator[None]:
    """Spares the time that a library takes to load these, if it can do without them."""

    class Absent:
        def find_spec(self, name: str, *_: object) -> None:
            if name in modules:
                raise ModuleNotFoundError(name, name=name)

    sys.meta_path.insert(0, finder := Absent())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
