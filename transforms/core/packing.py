"""Keeps a large value, such as a long list of files, small while it waits or travels."""

import pickle
from typing import Generic, TypeVar

import pyarrow as pa

T = TypeVar("T")


class Packed(Generic[T]):
    """A value that is pickled and compressed once, however many stages it passes."""

    def __init__(self, value: T) -> None:
        pickled = pickle.dumps(value)
        self._size, self._data = len(pickled), pa.compress(pickled, "zstd", asbytes=True)

    def unpack(self) -> T:
        value: T = pickle.loads(pa.decompress(self._data, self._size, "zstd"))
        return value
