"""The census: what Survey counted in every column, from which Infer chooses the types."""

from dataclasses import dataclass, field

from schemas.storage import Location

from ..core.batch import key_of
from ..core.summary import Summary, merge_into
from ..stats.account import Account
from ..stats.columns import ColumnTally
from .hashed_columns import Hashing


@dataclass(frozen=True)
class FunctionInput:
    """What Infer must know of the records that the user's function was given."""

    names: frozenset[str]  # case-folded
    types: dict[str, str]  # for the next build to inherit
    hashing: Hashing
    object_classes: tuple[tuple[str, ...], ...] | None = None  # on offer, if it got objects


@dataclass(frozen=True)
class Census(Summary):
    account: Account
    columns: dict[str, ColumnTally] = field(default_factory=dict)  # by exact name
    rows: int = 0  # that the source did not reject
    splits: frozenset[str | None] = frozenset()  # of those rows; None is undecided
    cased: frozenset[str] = frozenset()  # the case-folded names that need their letter case
    given: FunctionInput | None = None  # if these records came from the user's function
    sorts: dict[str, frozenset[str]] = field(default_factory=dict)  # each source's columns, folded
    joined: frozenset[str] = frozenset()  # the keys of the columns that came from other tables
    joins: int = 0  # how many are done
    with_objects: tuple[tuple[int, Location], ...] = ()  # the staged batches that may have some

    def in_order(self) -> dict[str, ColumnTally]:
        """By key."""
        columns: dict[str, ColumnTally] = {}
        for name, column in sorted(self.columns.items(), key=lambda item: item[1].first):
            merge_into(columns, {key_of(name, self.cased): column})
        return columns
