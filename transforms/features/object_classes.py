"""Gives each class of objects its id: an earlier version's, else the input's own, else the next."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence

from ..core.limits import MAX_CLASS_ID
from .label import class_order

Classes = tuple[str, ...]  # by id, from 1; an unused id has an empty name


def by_id(names: Mapping[int, str]) -> Classes:
    """The input's own ids where they start at 1 or above, and each plus one where they start at 0.

    Ids that are negative or very large only give the order.
    """
    if not names or not 0 <= min(names) <= max(names) <= MAX_CLASS_ID:
        return tuple(names[number] for number in sorted(names))
    return tuple(names.get(number, "") for number in range(min(*names, 1), max(names) + 1))


def numbered(names: Collection[str]) -> Classes:
    """The ids of classes that are all named by numbers; or else none."""
    are_numbers = all(
        n.isascii() and n.isdecimal() and len(n) < 9 and n == str(int(n)) for n in names
    )
    return by_id({int(name): name for name in names}) if are_numbers else ()


def settle_classes(
    issued: Classes, offered: Sequence[Classes], found: Iterable[str]
) -> tuple[Classes, dict[str, int]]:
    """The classes; and the id that each was offered, if it could not have it."""
    names = {number: name for number, name in enumerate(issued, 1) if name}
    ids, refused = {name: number for number, name in names.items()}, dict[str, int]()
    for number, name in (one for classes in offered for one in enumerate(classes, 1) if one[1]):
        if name not in ids and name not in refused and number not in names:
            names[number], ids[name] = name, number
        elif ids.get(name) != number:
            refused.setdefault(name, number)
    rest = dict.fromkeys([*refused, *sorted(found, key=class_order)])
    names |= zip(itertools.count(max(names, default=0) + 1), (n for n in rest if n not in ids))
    return tuple(names.get(n, "") for n in range(1, max(names, default=0) + 1)), refused
