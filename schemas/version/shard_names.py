"""A user's pattern for the names of shards, such as `{split}.record-{index:05d}-of-{count:05d}`."""

import re
from dataclasses import dataclass

from ..errors import quoted
from . import layout

EXAMPLE = "{split}-{index:05d}-of-{count:05d}.tfrecord"

_BLANK = re.compile(r"(\{split\}|\{(?:index|count)(?::(?:0[1-9])?d|:0[1-9])?\})")
_LONGEST = 100  # with the longest split and a suffix, a name is then within a disk's 255 bytes
_TFDS_WIDTH = 5
_TFDS_BLANKS = {"split": "{SPLIT}", "index": "{SHARD_INDEX}", "count": "{NUM_SHARDS}"}


@dataclass(frozen=True)
class _Blank:
    name: str  # split, index or count
    width: int  # zeros pad a number to this many digits


@dataclass(frozen=True)
class ShardNames:
    """A parsed pattern. No two shards get one name from it, nor one of a version's other names."""

    parts: tuple[str | _Blank, ...]  # text and blanks in turn, with text at both ends

    @classmethod
    def parse(cls, pattern: str) -> "ShardNames":
        """Raises ValueError with the reason and a remedy."""
        pieces = _BLANK.split(pattern)
        texts, blanks = pieces[::2], [_blank(one) for one in pieces[1::2]]
        _check_text(pattern, texts)
        _check_blanks([blank.name for blank in blanks], texts[1:-1])
        pairs = zip(blanks, texts[1:], strict=True)
        names = cls((texts[0], *(part for pair in pairs for part in pair)))
        if taken := next(filter(names.matches, layout.OWN_NAMES), None):
            raise ValueError(
                f"a shard could get the name {quoted(taken)}, which a version uses. "
                "Add a suffix, as in {split}.record"
            )
        return names

    @property
    def is_numbered(self) -> bool:
        """Whether it can name more than one shard of a split."""
        return any(isinstance(part, _Blank) and part.name == "index" for part in self.parts)

    def name(self, split: str, index: int, count: int) -> str:
        if count > 1 and not self.is_numbered:
            raise AssertionError(f"{count} shards of {split} would have one name.")
        values = {"split": split, "index": str(index), "count": str(count)}
        return "".join(
            part if isinstance(part, str) else values[part.name].zfill(part.width)
            for part in self.parts
        )

    def matches(self, name: str) -> bool:
        """Whether a shard could have this name, in any letter case."""
        return bool(self._form().fullmatch(name))

    def is_globbed(self, name: str) -> bool:
        """Whether a glob for the shards would take it, as `train-*` takes a copy with a suffix."""
        return name not in layout.OWN_NAMES and "/" not in name and bool(self._form().match(name))

    def _form(self) -> re.Pattern[str]:
        forms = {"split": r"\w+", "index": "[0-9]+", "count": "[0-9]+"}
        parts = (re.escape(x) if isinstance(x, str) else forms[x.name] for x in self.parts)
        return re.compile("".join(parts), re.IGNORECASE)

    def tfds_template(self) -> str | None:
        """The same as TFDS's `filepathTemplate`; or None, since that has only one width."""
        numbers = (x for x in self.parts if isinstance(x, _Blank) and x.name != "split")
        if any(number.width != _TFDS_WIDTH for number in numbers):
            return None
        return "".join(x if isinstance(x, str) else _TFDS_BLANKS[x.name] for x in self.parts)


def shard_name(
    pattern: str | None, split: str, index: int, count: int, compression: str, container: str
) -> str:
    """A shard's name by the pattern, or the default name if there is none."""
    if pattern is None:
        return layout.shard_name(split, index, count, compression, container)
    return ShardNames.parse(pattern).name(split, index, count)


def _blank(text: str) -> _Blank:
    name, _, form = text.strip("{}").partition(":")
    return _Blank(name, int(form.rstrip("d") or 0))


def _check_text(pattern: str, texts: list[str]) -> None:
    if unknown := next(filter(None, (re.search(r"\{[^{}]*\}?|\}", x) for x in texts)), None):
        raise ValueError(
            f"{quoted(unknown[0])} is not known. Use {{split}}, {{index}} and {{count}}; "
            "{index:05d} pads with zeros"
        )
    if odd := re.search(r"[^A-Za-z0-9_.-]", "".join(texts)):
        raise ValueError(
            f"a shard's name cannot hold {quoted(odd[0])}. Use letters, digits, _, - and ., and "
            "give any folder in --output"
        )
    if pattern.startswith((".", "-")) or pattern.endswith("."):
        raise ValueError("a shard's name cannot start with . or -, or end with a dot. Remove it")
    if len(pattern) > _LONGEST:
        raise ValueError(f"the pattern has over {_LONGEST} characters. Shorten it")


def _check_blanks(names: list[str], between: list[str]) -> None:
    """With these rules a name can be read back in only one way, so no two are alike."""
    if "split" not in names:
        raise ValueError(f"the shards of two splits would share names. Add {{split}}: {EXAMPLE}")
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"{{{twice}}} is there twice. Remove one")
    for first, text, second in zip(names, between, names[1:], strict=False):
        if not text.strip("0123456789"):
            raise ValueError(
                f"{{{first}}} and {{{second}}} run together, so two shards could share a name. "
                "Put - or _ between them"
            )
