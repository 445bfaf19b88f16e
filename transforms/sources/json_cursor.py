"""Steps through a JSON document, holding one value at a time and keeping its exact text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..core.errors import InvalidInput, place
from ..core.limits import MAX_NESTING, MAX_ROW_BYTES, row_too_long

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_COMMA = re.compile(r"[ \t\r\n]*,[ \t\r\n]*(?=[{\[])")
_TAIL = 32  # characters; a value or an error this near the buffer's end may only be cut short
_DECODER = json.JSONDecoder()


class Cursor:
    """Reads from blocks of text. After `items` or `members` yields, read that value."""

    def __init__(self, blocks: Iterator[str], source: str) -> None:
        self._blocks, self.source = blocks, source
        self._text, self._at, self._lines, self._depth = "", 0, 1, 0

    def peek(self) -> str:
        """The next character that is not a space, or "" at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read():
                return self._text[self._at : self._at + 1]

    def value(self) -> tuple[Any, str]:
        """The next value, and its text on one line."""
        self.peek()
        return self._value_here()

    def _value_here(self) -> tuple[Any, str]:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_short = error.pos > len(self._text) - _TAIL or "Unterminated" in error.msg
                if not (is_short and self._read()):
                    raise self._invalid(error.msg, error.pos) from None
            except (RecursionError, ValueError):
                raise self._invalid("a value is nested too deep, or too long", self._at) from None
            else:
                if end <= len(self._text) - _TAIL or not self._read():
                    text, self._at = self._text[self._at : end], end
                    return value, text.replace("\n", " ").replace("\r", " ")

    def skip(self) -> None:
        """Passes a value of any size."""
        if self.peek() == "{":
            for _ in self.members():
                self.skip()
        elif self.peek() == "[":
            for _ in self.values():
                pass
        else:
            self.value()

    def items(self) -> Iterator[None]:
        return self._between("[", "]")

    def values(self) -> Iterator[tuple[Any, str]]:
        """Each item of a list, as `value` gives it. Steps over most commas by itself, for speed."""
        for _ in self.items():
            yield self.value()
            while comma := _COMMA.match(self._text, self._at):
                self._at = comma.end()
                yield self._value_here()

    def members(self) -> Iterator[str]:
        """Each key of an object."""
        for _ in self._between("{", "}"):
            if self.peek() != '"':
                raise self._invalid("Expecting a name in double quotes", self._at)
            key = self.value()[0]
            self._take(":")
            yield key

    def require_end(self) -> None:
        if self.peek():
            raise self._invalid("more follows the end of the document", self._at)

    def _between(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self._invalid(f"it is nested over {MAX_NESTING} deep", self._at)
        is_first = True
        while self.peek() != closing:
            if not is_first:
                self._take(",")
            is_first = False
            yield
        self._take(closing)
        self._depth -= 1

    def _take(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            raise self._invalid(f"Expecting '{mark}'" if found else "it is cut off", self._at)
        self._at += 1

    def _read(self) -> bool:
        """At least doubles what is left in the buffer, so a long value is parsed few times."""
        parts, size = [rest := self._text[self._at :]], 0
        if len(rest) > MAX_ROW_BYTES:
            raise row_too_long(self._place(self._at))
        while size <= len(rest) and (block := next(self._blocks, "")):
            parts.append(block)
            size += len(block)
        if size:
            self._lines += self._text.count("\n", 0, self._at)
            self._text, self._at = "".join(parts), 0
        return bool(size)

    def _place(self, at: int) -> str:
        return place(self.source, self._lines + self._text.count("\n", 0, at))

    def _invalid(self, problem: str, at: int) -> InvalidInput:
        return InvalidInput(
            f"{self._place(at)}: this is not valid JSON ({problem.removesuffix(' at')}).\n"
            "Correct it, or fetch the file again."
        )
