"""Rewrites what Arrow cannot parse as plain CSV: long separators, runs of spaces, and `\\"`.

Every line end stays where it is, so that records keep their line numbers.
"""

import functools
import re
from dataclasses import dataclass

from .scanner import Syntax

SPACES = "spaces"  # the word for any run of spaces and tabs
_UNIT = "\x1f"  # ASCII's own separator, which takes the place of one that is not a single byte
_ESCAPED = re.compile(rb"""\\([\\"'])""")
_RUN = re.compile(rb" +")


@dataclass(frozen=True)
class Notation:
    """How a file separates and quotes its cells."""

    separator: str
    quote: str | None
    backslash: bool = False  # escapes a quote within a cell, in place of a second quote
    is_one_column: bool = False

    @property
    def syntax(self) -> Syntax:
        """That of `as_plain`'s result."""
        delimiter = self.separator if len(self.separator.encode()) == 1 else _UNIT
        return Syntax(delimiter, self.quote, self.is_one_column)

    def in_place(self, data: bytes) -> tuple[bytes, Syntax]:
        """Bytes with records at the same offsets, for the scanner. They may start within quotes."""
        if self.backslash and self.quote:
            quote = self.quote.encode()
            data = _ESCAPED.sub(lambda found: quote * 2 if found[1] == quote else b"..", data)
        if self.separator == SPACES:
            return data.replace(b"\t", b" "), Syntax(" ", self.quote, self.is_one_column)
        if len(own := self.separator.encode()) > 1:
            data = data.replace(own, _UNIT.encode() * len(own))
        return data, self.syntax

    def as_plain(self, data: bytes) -> bytes:
        """The same cells in `syntax`. The data starts with a record."""
        if self.syntax.delimiter == self.separator and not (self.backslash and b"\\" in data):
            return data
        quote = (self.quote or "").encode()
        parts = self._quoted.split(data) if quote and quote in data else [data]
        cells, last = parts[1::2], len(parts) - 1
        if self.backslash:
            cells = [_ESCAPED.sub(self._unescaped, cell) for cell in cells]
        parts[1::2] = cells
        parts[::2] = [self._unquoted(parts[n], n == 0, n == last) for n in range(0, last + 1, 2)]
        return b"".join(parts)

    def _unescaped(self, found: re.Match[bytes]) -> bytes:
        quote = (self.quote or "").encode()
        return {quote: quote * 2, b"\\": b"\\"}.get(found[1], found[0])

    def _unquoted(self, text: bytes, is_first: bool, is_last: bool) -> bytes:
        """Rewrites what lies between two quoted cells."""
        unit = self.syntax.delimiter.encode()
        if self.backslash and self.quote:
            text = text.replace(b"\\" + self.quote.encode(), self.quote.encode())
        if self.separator != SPACES:
            return text.replace(self.separator.encode(), unit)
        text = _RUN.sub(unit, text.replace(b"\t", b" "))
        for end in b"\n", b"\r":  # a CR that is alone must not come to stand before an LF
            text = text.replace(b"\r" + unit + b"\n", b"\r \n")
            text = text.replace(unit + end, end).replace(end + unit, end)
        text = text.removeprefix(unit) if is_first else text
        return text.removesuffix(unit) if is_last else text

    @functools.cached_property
    def _quoted(self) -> re.Pattern[bytes]:
        """Matches a quoted cell, with any spaces before it."""
        quote, escape = (self.quote or "").encode(), rb"\\" if self.backslash else b""
        inside = b"[^%b%b]++|%b" % (quote, escape, quote * 2) + (rb"|\\." if escape else b"")
        if self.separator == SPACES:
            start = rb"(?<![^ \t\r\n])"
        else:
            start = rb"(?:(?<![^\r\n])|(?<=%b)) *+" % re.escape(self.separator.encode())
        return re.compile(b"(?s)(%b%b(?:%b)*+%b)" % (start, quote, inside, quote))
