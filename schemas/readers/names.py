"""Names for features that Keras, and a model exported from it, accept."""

import itertools
import keyword
import re
import unicodedata
from collections.abc import Sequence

_ACCEPTED = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")


def keras_names(names: Sequence[str]) -> dict[str, str]:
    """Maps each name, and its `_present`, to a unique one that Keras accepts: itself if it can."""
    result = {name: name for name in names if _is_accepted(name) and name == _parameter(name)}
    taken = {*result, *(f"{name}_present" for name in result)}
    for name in sorted(names, key=lambda name: not _is_accepted(name)):
        if name in result:
            continue
        letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
        stem = "_".join(re.findall("[A-Za-z0-9]+", "".join(letters))) or "feature"
        numbered = (f"{stem}_{number}" for number in itertools.count(2))
        for new in itertools.chain(
            [name, f"{stem}_" if keyword.iskeyword(stem) else stem], numbered
        ):
            pair = _parameter(new), _parameter(f"{new}_present")
            if _is_accepted(new) and taken.isdisjoint(pair):
                break
        result[name] = new
        taken.update(pair)
    return {f"{name}_present": f"{new}_present" for name, new in result.items()} | result


def _is_accepted(name: str) -> bool:
    return bool(_ACCEPTED.fullmatch(name)) and not keyword.iskeyword(name)


def _parameter(name: str) -> str:
    """What an exported model's signature makes of a name. No two inputs may share one."""
    return re.sub("[.-]", "_", f"arg_{name}" if name[:1].isdigit() else name)
