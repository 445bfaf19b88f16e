"""Shows how far a local build is: a bar on a terminal, and plain lines in a log."""

import sys
import threading
import time
from collections import Counter
from typing import Any, Self

from tqdm import tqdm

_LINE = "{desc}: {percentage:.0f}% of {total_fmt}B in {elapsed}, {rate_fmt}, {remaining} left"
_LOG_SECONDS = 10  # between lines about one step
_QUICK_SECONDS = 1  # a step that takes less gets no line
_BYTES: dict[str, Any] = {"unit": "B", "unit_scale": True}


class Silent:
    """A `Progress` that shows nothing."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None: ...
    def expect(self, step: str, cost: int) -> None: ...
    def advance(self, step: str, cost: int) -> None: ...


class _Shown(Silent):
    """Shows one step at a time. A step's work is all announced before any of it is done."""

    def __init__(self, on_terminal: bool) -> None:
        self._on_terminal, self._lock = on_terminal, threading.Lock()
        self._totals: Counter[str] = Counter()
        self._step, self._done, self._started, self._logged = "", 0, 0.0, 0.0
        self._bar: Any = None
        self._shown: set[str] = set()

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def expect(self, step: str, cost: int) -> None:
        with self._lock:
            if self._step not in (step, "") and step in self._shown:  # again, as in a second join
                self._shown.remove(step)
                self._totals[step] = 0
            self._totals[step] += max(1, cost)

    def advance(self, step: str, cost: int) -> None:
        with self._lock:
            now, total = time.monotonic(), self._totals[step]
            if step != self._step:
                self._shown.add(step)
                self._step, self._done, self._started, self._logged = step, 0, now, now
                if self._on_terminal:
                    self.__exit__()
                    self._bar = tqdm(desc=step, total=total, leave=False, smoothing=0, **_BYTES)
            self._done += cost
            if self._on_terminal:
                self._bar.update(cost)
            elif now - self._logged >= _LOG_SECONDS or (
                self._done >= total and now - self._started >= _QUICK_SECONDS
            ):
                self._logged, elapsed = now, now - self._started
                line = tqdm.format_meter(
                    self._done, total, elapsed, prefix=step, bar_format=_LINE, **_BYTES
                )
                print(line, file=sys.stderr, flush=True)


def for_stderr(in_notebook: bool = False) -> Silent:
    return _Shown(on_terminal=in_notebook or sys.stderr.isatty())
