"""Finds the columns that the settings name."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from schemas.errors import quoted

from ..core.errors import InvalidInput, type_flag
from ..features.feature_type import ColumnOptions
from ..job.job import Job
from ..settings.inputs import BLANK
from .column_names import Columns, find_column
from .packs import expand

T = TypeVar("T")
_ANNOTATED = {"objects", "mask"}


@dataclass(frozen=True)
class ResolvedOptions:
    """The settings that name columns, by each column's key or each pack's name."""

    packs: dict[str, tuple[str, ...]]
    options: dict[str, ColumnOptions]
    targets: tuple[str, ...]
    renames: dict[str, str]
    fills: dict[str, str]
    hashed: tuple[str, ...]  # whose values pick the split
    identifiers: frozenset[str]
    named: frozenset[str] = field(default_factory=frozenset)  # by any setting

    @property
    def declared(self) -> dict[str, str]:
        return {key: wish.type for key, wish in self.options.items() if wish.type}


class Finder:
    """Finds a column's key by its own name, or by the one that --rename gives it."""

    def __init__(self, columns: Columns, job: Job, aliases: Mapping[str, str]) -> None:
        """`aliases` are keys by other names, which are case-folded."""
        self._columns, self._settings, self._aliases = columns, job.settings, aliases
        self._old = {new: old for old, new in job.settings.rename.items()}
        self.found: set[str] = set()

    def one(self, name: str, flag: str, or_pack: bool = False) -> str:
        if name.casefold() not in self._columns and name not in self._settings.pack:
            name = self._old.get(name) or self._aliases.get(name.casefold(), name)
        is_pack = or_pack and name in self._settings.pack
        self.found.add(key := name if is_pack else find_column(name, self._columns, flag))
        return key

    def keyed(self, values: Mapping[str, T], flag: str, or_pack: bool = False) -> dict[str, T]:
        return {self.one(name, flag, or_pack): value for name, value in values.items()}


def resolve(columns: Columns, find: Finder, consumed: Container[str], job: Job) -> ResolvedOptions:
    """`consumed` are the case-folded names that the user's function was given."""
    settings, returned = job.settings, {key.casefold() for key in columns}
    types = {
        name: kind
        for name, kind in settings.type.items()
        if name.casefold() in returned or name.casefold() not in consumed or kind == "class"
    }
    packs = {name: expand(parts, columns, name) for name, parts in settings.pack.items()}
    declared: dict[str, str] = dict(find.keyed(types, "--type", True))
    targets = [find.one(name, "--target", True) for name in settings.target] or [
        key
        for key, column in columns.items()
        if column.roles & {"label", "target", *_ANNOTATED} and declared.get(key) != "drop"
    ]
    if annotated := [key for key in targets if key in columns and columns[key].roles & _ANNOTATED]:
        targets = targets if settings.target else annotated  # and not also a joined `label`
    separators = find.keyed(settings.multi_label, "--multi_label")
    multi_hot = {find.one(name, "--multi_hot") for name in settings.multi_hot}
    if other := min(
        (key for key in multi_hot if declared.get(key, "class") != "class"), default=""
    ):
        raise InvalidInput(
            f"--multi_hot stores classes, and {type_flag(columns[other].name)}{declared[other]} "
            "says otherwise.\nLeave out one of them."
        )
    if packed := sorted(multi_hot & {key for pack in packs.values() for key in pack}):
        raise InvalidInput(
            f"--multi_hot and --pack both store {quoted(columns[packed[0]].name)}.\nLeave it out "
            "of one of them."
        )
    classes = find.keyed(job.loaded.classes, "--classes")
    fills = find.keyed(settings.fill, "--fill")
    expected = {name.casefold(): rules for name, rules in settings.expect.items()}
    ranged = {name for name, rules in expected.items() if (rules.min, rules.max) != (None, None)}
    renames = find.keyed(settings.rename, "--rename", True)
    options = {
        key: ColumnOptions(
            type=declared.get(key),
            is_target=key in targets,
            separator=separators.get(key),
            classes=classes.get(key, ()),
            first_id=settings.first_id,
            is_set=key in separators,
            is_multi_hot=key in multi_hot,
            needs_numbers=renames.get(key, key).casefold() in ranged,
            settles_late=not (
                key in fills
                or renames.get(key, key).casefold() in expected
                or (settings.first_id and key in targets)
            ),
        )
        for key in (*columns, *packs)
    }
    keys = tuple(find.one(name, "--key") for name in settings.key)
    groups = tuple(find.one(name, "--group_by") for name in settings.group_by)
    naming = (key for key, c in columns.items() if c.roles & {"path", "row_names", "key"})
    identifiers = {*keys, *groups, *naming}
    if settings.split_column:
        identifiers.add(find.one(settings.split_column, "--split_column"))
    templates = (text for one in settings.each_input() for text in one.path_template.values())
    ids = {name.casefold() for text in templates for name in BLANK.findall(text)}
    identifiers |= {key for key in ids & columns.keys() if "file" not in columns[key].roles}
    return ResolvedOptions(
        packs,
        options,
        tuple(dict.fromkeys(targets)),
        renames,
        fills,
        groups or keys,
        frozenset(identifiers - {*targets}),
        frozenset(find.found),
    )
