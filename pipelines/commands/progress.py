"""Shows how far a local build is: a bar on a terminal, and plain lines in a log."""

import sys
import threading
import time
from collections import Counter
from typing import Any, Self

from tqdm import tqdm

_LINE = "{desc}: {percentage:.0f}% of {total_fmt}B in {elapsed}, {rate_fmt}, {remaining} left"
_LOG_SECONDS = 10  # between lines about one step


class Silent:
    """Takes the news of every step, in bytes of work, and shows nothing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None: ...
    def expect(self, step: str, cost: int) -> None: ...
    def advance(self, step: str, cost: int) -> None: ...


class _Counting(Silent):
    """A step's work is all announced before any of it is done, and steps do not overlap."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._totals: Counter[str] = Counter()
        self._step, self._done, self._started = "", 0, 0.0

    def expect(self, step: str, cost: int) -> None:
        with self._lock:
            self._totals[step] += max(1, cost)

    def advance(self, step: str, cost: int) -> None:
        with self._lock:
            if step != self._step:
                self._step, self._done, self._started = step, 0, time.monotonic()
                self._begin()
            self._done += cost
            self._show()

    def _begin(self) -> None: ...
    def _show(self) -> None: ...


class Bar(_Counting):
    _bar: Any = None

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def _begin(self) -> None:
        self.__exit__()
        total = self._totals[self._step]
        self._bar = tqdm(
            desc=self._step, total=total, unit="B", unit_scale=True, leave=False, smoothing=0
        )

    def _show(self) -> None:
        self._bar.update(self._done - self._bar.n)


class LogLines(_Counting):
    _shown = 0.0

    def _begin(self) -> None:
        self._shown = self._started

    def _show(self) -> None:
        now, total = time.monotonic(), self._totals[self._step]
        if self._done >= total or now - self._shown >= _LOG_SECONDS:
            self._shown = now
            line = tqdm.format_meter(
                self._done,
                total,
                now - self._started,
                prefix=self._step,
                unit="B",
                unit_scale=True,
                bar_format=_LINE,
            )
            print(line, file=sys.stderr, flush=True)


def for_stderr() -> Silent:
    return Bar() if sys.stderr.isatty() else LogLines()
