"""Finds a CSV's records in its bytes, without parsing their cells.

The grammar is that of Arrow and of Python's `csv`: a quote opens a cell only at the cell's
start, where spaces may come before it; inside, two quotes stand for one. A line ends in LF,
CRLF or a bare CR.
"""

import functools
import re
from dataclasses import dataclass

import numpy as np

from ...core.arrow import Array, Mask

_LF, _CR = 10, 13


@dataclass(frozen=True)
class Syntax:
    delimiter: str
    quote: str | None
    is_one_column: bool = False  # so `""` is a record with no value, as pandas writes it

    @property
    def padding(self) -> bytes:
        return b" \t".replace(self.delimiter.encode(), b"")

    @property
    def borders(self) -> bytes:
        return b"\r\n" + self.delimiter.encode()


@dataclass(frozen=True)
class RecordBounds:
    """The records that start in some bytes, blank ones left out."""

    starts: Array
    stops: Array  # before the line end
    lines: Array  # counted from 0
    last_lines: Array
    blank: int  # records that hold only delimiters, spaces or empty quotes
    boundary: tuple[int, int] | None  # offset and line of the first record, blank or not
    num_lines: int  # line ends, in quotes or not
    ends_inside: bool

    def __len__(self) -> int:
        return len(self.starts)

    def holding(self, offsets: Array) -> Array:
        """The record that each of these bytes is in."""
        return np.searchsorted(self.starts, offsets, side="right") - 1


class Scanner:
    """Reads bytes that start at the beginning of a line, which may be inside quotes."""

    def __init__(self, data: bytes, syntax: Syntax) -> None:
        self.data, self.syntax = data, syntax
        self.bytes = np.frombuffer(data, np.uint8)
        # Quotes come in runs. An even run changes nothing. An odd one flips the state if it is
        # at a cell's start, and otherwise leaves it outside: it either closes or is mere text.
        self._firsts, self._afters = _runs(self.find((syntax.quote or "").encode()))
        self._odd = ((self._afters - self._firsts) & 1).astype(bool)
        self._at_start = self._meets_border(self._firsts - 1, -1)
        self._states: dict[bool, Mask] = {}

    def find(self, values: bytes) -> Array:
        """The offsets of any of these bytes."""
        masks = [self.bytes == value for value in values if value in self.data]
        return np.flatnonzero(functools.reduce(np.logical_or, masks)) if masks else np.zeros(0, int)

    def unquoted(self, offsets: Array, inside: bool = False) -> Mask:
        """Which of these bytes, none of them a quote, lie outside quotes."""
        return ~self._state(inside)[np.searchsorted(self._firsts, offsets)]

    @functools.cached_property
    def _line_ends(self) -> tuple[Array, Array]:
        """The offsets of each line end's last byte, and of its first."""
        ends = self.find(b"\n")
        stops = ends
        if b"\r" in self.data:
            returns = self.find(b"\r")
            bare = returns[self.bytes.take(returns + 1, mode="clip") != _LF]
            ends = np.union1d(ends, bare) if len(bare) else ends
            paired = (self.bytes[ends] == _LF) & (self.bytes.take(ends - 1, mode="clip") == _CR)
            stops = ends - paired
        return ends, stops

    def records(self, inside: bool = False) -> RecordBounds:
        ends, stops = self._line_ends
        breaks = np.flatnonzero(self.unquoted(ends, inside))
        starts, lines = np.append(0, ends[breaks] + 1), np.append(0, breaks + 1)
        stops, last_lines = np.append(stops[breaks], len(self.data)), np.append(breaks, len(ends))
        begun = starts < len(self.data)
        begun[0] &= not inside
        first = np.flatnonzero(begun)[:1]
        filled = begun & (starts < stops)
        blank = self._blank(starts, stops, filled)
        filled[blank] = False
        return RecordBounds(
            starts[filled],
            stops[filled],
            lines[filled],
            last_lines[filled],
            len(blank),
            (int(starts[first[0]]), int(lines[first[0]])) if len(first) else None,
            len(ends),
            bool(self._state(inside)[-1]),
        )

    def closing_quotes(self) -> tuple[Array, Mask]:
        """Where each quoted cell closes, and whether the cell ends there as it should."""
        before = self._state(False)[:-1]
        afters = self._afters[np.where(before, self._odd, self._at_start & ~self._odd)]
        return afters - 1, self._meets_border(afters, 1)

    def without_padding(self) -> bytes:
        """The data without the spaces around its cells. Those in quotes stay."""
        spaces = self.find(self.syntax.padding)
        firsts, afters = _runs(spaces)
        padding = self._is_border(firsts - 1) | self._is_border(afters)
        padding[padding] = self.unquoted(firsts[padding])
        if not padding.any():
            return self.data
        return np.delete(self.bytes, spaces[np.repeat(padding, afters - firsts)]).tobytes()

    def _state(self, inside: bool) -> Mask:
        """Whether we are inside quotes before each run, and after the last."""
        if inside not in self._states:
            flips = np.logical_xor.accumulate(np.append(inside, self._odd & self._at_start))
            resets = np.flatnonzero(self._odd & ~self._at_start) + 1
            spans = np.diff(resets, prepend=0, append=len(flips))
            self._states[inside] = flips ^ np.repeat(np.append(False, flips[resets]), spans)
        return self._states[inside]

    def _is_border(self, offsets: Array) -> Mask:
        beyond = (offsets < 0) | (offsets >= len(self.data))
        found: Mask = beyond | self._is_one_of(offsets, self.syntax.borders)
        return found

    def _is_one_of(self, offsets: Array, values: bytes) -> Mask:
        table = np.zeros(256, bool)
        table[list(values)] = True
        return table[self.bytes.take(offsets, mode="clip")] if len(offsets) else table[:0]

    def _meets_border(self, offsets: Array, step: int) -> Mask:
        """Whether a cell's border is the next thing in that direction, spaces aside."""
        found = self._is_border(offsets)
        padded = np.flatnonzero(~found & self._is_one_of(offsets, self.syntax.padding))
        if len(padded):
            firsts, afters = _runs(self.find(self.syntax.padding))
            run = np.searchsorted(firsts, offsets[padded], side="right") - 1
            found[padded] = self._is_border(afters[run] if step > 0 else firsts[run] - 1)
        return found

    def _blank(self, starts: Array, stops: Array, filled: Mask) -> list[int]:
        quote, delimiter = (self.syntax.quote or "").encode(), self.syntax.delimiter.encode()
        quote = b"" if self.syntax.is_one_column else quote
        idle = self.syntax.padding + delimiter + quote
        rows = np.flatnonzero(filled)
        for offset in (0, 1, 2, 3, 5, 8, 13):  # a glance at a few bytes clears nearly all records
            rows = rows[self._is_one_of(np.minimum(starts[rows] + offset, stops[rows] - 1), idle)]
        space = b"[" + self.syntax.padding + b"]*+"
        cell = space + b"(?:" + quote * 2 + b")?+" + space
        empty = re.compile(cell + b"(?:" + re.escape(delimiter) + cell + b")*+")
        return [row for row in rows.tolist() if empty.fullmatch(self.data, starts[row], stops[row])]


def _runs(offsets: Array) -> tuple[Array, Array]:
    """Where each run of consecutive offsets starts, and the offset after it."""
    if not len(offsets):
        return offsets, offsets
    apart = offsets[1:] != offsets[:-1] + 1
    return offsets[np.append(True, apart)], offsets[np.append(apart, True)] + 1
