"""Hides an object store's latency when many small objects are read."""

import collections
import contextvars
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 16  # with 30 ms a request, about as many small images as one core can check


def overlapped(function: Callable[[T], R], items: Iterable[T], remote: bool) -> Iterator[R]:
    """`map`, with a few calls under way at once if they are remote."""
    if not remote:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        pending: collections.deque[Future[R]] = collections.deque()
        for item in items:
            pending.append(threads.submit(contextvars.copy_context().run, function, item))
            if len(pending) == _AT_ONCE:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
