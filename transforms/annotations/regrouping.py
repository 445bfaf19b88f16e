"""Joins objects, which come in any order, to their images without holding them in memory."""

import array
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from ..sources.source import MAX_GROUP_FILES


class ObjectsByImage:
    """Sets each object's JSON aside in a file, and keeps only its size and its image's number."""

    def __init__(self) -> None:
        self.keys: dict[str, int] = {}  # each image's number, in order of appearance
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._owners, self._sizes = array.array("i"), array.array("i")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, key: str, text: str) -> None:
        self._owners.append(self.keys.setdefault(key, len(self.keys)))
        self._sizes.append(self._file.write(text.encode()))

    def partitions(
        self, images: Iterable[tuple[str | None, Any]], budget: int
    ) -> Iterator[tuple[int, bytes]]:
        """For each image, a line of JSON with its facts and its objects. Gives some at a time.

        `images` have their keys and their facts. Each partition comes with its number of lines.
        """
        self._file.flush()
        owners, sizes = np.frombuffer(self._owners, np.int32), np.frombuffer(self._sizes, np.int32)
        order, starts = np.argsort(owners, kind="stable"), np.cumsum(sizes, dtype=np.int64) - sizes
        ends = np.append(0, np.cumsum(np.bincount(owners, minlength=len(self.keys))))
        lines, size, file = [], 0, self._file.fileno()
        for key, facts in images:
            number = self.keys.get(key) if key is not None else None
            own = order[:0] if number is None else order[ends[number] : ends[number + 1]]
            places = zip(sizes[own].tolist(), starts[own].tolist(), strict=True)
            objects = b",".join(os.pread(file, length, start) for length, start in places)
            lines.append(b"[%b,[%b]]\n" % (json.dumps(facts).encode(), objects))
            if (size := size + len(lines[-1])) >= budget or len(lines) == MAX_GROUP_FILES:
                yield len(lines), b"".join(lines)
                lines, size = [], 0
        if lines:
            yield len(lines), b"".join(lines)
