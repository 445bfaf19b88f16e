"""Class labels, one or several in a record, and their vocabulary."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import listed, quoted, suggestion
from schemas.kinds import Label, LabelList

from ..core.arrow import regrouped, to_numpy, valid
from ..core.batch import Batch, Spelling
from ..core.errors import InvalidInput, Reject, type_flag
from ..core.findings import FindingType
from ..parsing.forms import Form, classify
from ..parsing.lists import read_texts, split_lists
from ..parsing.plain import plain_text
from ..settings.features import ImageSettings
from ..stats.features import Frequencies
from ..stats.measure import Measurer
from .encoder import Encoder, Intake, Previous, Profile
from .feature_type import ColumnOptions, FeatureType, TypedColumn

CLASSES_AS_NUMBERS = FindingType(
    "classes_as_numbers",
    "note",
    "The classes are read as numbers, so {detail} at {place}. To keep their spelling, list "
    "them as they are spelt with --classes, and build into a new --output.",
)

DEFAULT_SEPARATOR = "|"
_MAX_CLASSES = 1_000_000  # the vocabulary travels to every worker and is in every log entry
_SUGGESTED_AMONG = 1000  # past this, finding a close name would slow each reject


@dataclass(frozen=True)
class LabelEncoder(Encoder):
    numeric: bool = False  # so 1 and 1.0 are one class, and NA is missing
    classes: tuple[str, ...] = ()  # all that are allowed, in order; or none, to find them
    first_id: int = 0
    categories: tuple[str, ...] = ()  # the input's own order, if it has one
    id_names: tuple[str, ...] = ()  # of the integers in its cells, from `first_cell_id` on
    first_cell_id: int = 0

    def admit(self, intake: Intake) -> pa.Array:
        cells = intake.column(self.columns[0])
        spelling = intake.spelling(self.columns[0])
        names = cells.cast(pa.string())
        names = self._named(self._as_numbers(intake, names) if self.numeric else names, spelling)
        self._reject_unknown(intake, names, np.arange(len(names)))
        return names

    def _as_numbers(self, intake: Intake, cells: pa.Array) -> pa.Array:
        """Notes a fraction that loses a zero, since 3.10 may be a version or a section."""
        names = plain_text(cells, intake.spelling(self.columns[0]))
        shortened = pc.and_(pc.ends_with(cells, "0"), pc.invert(pc.ends_with(names, "0")))
        shortened = pc.and_(shortened, pc.match_substring(names, "."))
        if len(rows := np.flatnonzero(to_numpy(shortened.fill_null(False)))):
            row = int(rows[0])
            text = f"{quoted(cells[row].as_py())} is the class {quoted(names[row].as_py())}"
            intake.note(CLASSES_AS_NUMBERS, self.name, row, len(rows), text, self.columns[0])
        return names

    def _named(self, cells: pa.Array, spelling: Spelling) -> pa.Array:
        """The cells, with its name in place of each id."""
        if not self.id_names:
            return cells
        ids = pa.array(np.arange(len(self.id_names)) + self.first_cell_id).cast(pa.string())
        numbers = pc.replace_substring_regex(plain_text(cells, spelling), "^0+([0-9])", r"\1")
        names = pa.array(self.id_names, pa.string()).take(pc.index_in(numbers, ids))
        is_name = pc.is_in(cells, pa.array(self.id_names, pa.string()))
        return pc.coalesce(names, pc.if_else(pc.or_(numbers.is_valid(), is_name), cells, None))

    def _reject_unknown(self, intake: Intake, names: pa.Array, rows: np.ndarray) -> None:
        if not self.classes:
            return
        unknown = valid(names) & ~to_numpy(pc.is_in(names, pa.array(self.classes, pa.string())))
        for name, row in zip(names.filter(unknown).to_pylist(), rows[unknown], strict=True):
            close = suggestion(name, self.classes) if len(self.classes) <= _SUGGESTED_AMONG else ""
            message = f"{quoted(name)} is not in the list of classes.{close} Fix it, or add it."
            intake.reject(int(row), self.columns[0], Reject("unknown_class", message))

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        return {"names": Frequencies.of(values.drop_null(), _MAX_CLASSES)}

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Label | LabelList:
        return Label(self.name, self._vocabulary(profile, previous), optional, self.first_id)

    def _vocabulary(self, profile: Profile, previous: Previous) -> tuple[str, ...]:
        names = profile["names"].counts if profile else {}
        if names is None:
            raise InvalidInput(
                f"{quoted(self.name)} has over {_MAX_CLASSES:,} different values, or very long "
                f"ones, so they are not classes.\nKeep them with {type_flag(self.name)}string."
            )
        issued = previous.classes
        shared = min(len(issued), len(self.classes))
        if issued[:shared] != self.classes[:shared] or previous.first_id not in (
            None,
            self.first_id,
        ):
            raise InvalidInput(
                f"The classes of {quoted(self.name)} would get other ids than earlier versions "
                "gave them, and a trained model would mix them up.\nKeep their order and "
                "--first_id, and add new classes at the end; or build into a new --output."
            )
        found = (
            self.classes[shared:]
            if self.classes
            else sorted(names.keys() - {*issued}, key=class_order)
        )
        return (*issued, *found)

    def encode(self, values: pa.Array, kind: Label | LabelList) -> list[pa.Array]:
        places = pc.index_in(values, pa.array(kind.classes, pa.string())).cast(pa.int64())
        return [pc.add(places, kind.first_id) if kind.first_id else places]


@dataclass(frozen=True)
class LabelListEncoder(LabelEncoder):
    separator: str | None = None  # None if the cells are lists in brackets
    is_set: bool = False  # so a class counts once in a record; otherwise it is a sequence

    def admit(self, intake: Intake) -> pa.Array:
        lists = self._lists(intake)
        names, rows = lists.flatten().cast(pa.string()), to_numpy(pc.list_parent_indices(lists))
        names = pc.utf8_trim_whitespace(names)
        names = pc.coalesce(self._named(names, Spelling()), names)
        if self.is_set:
            codes = to_numpy(names.dictionary_encode().indices.fill_null(-1))
            keep = np.zeros(len(names), bool)
            keep[np.unique(rows.astype(np.int64) << 32 | codes + 1, return_index=True)[1]] = True
            keep &= to_numpy(pc.not_equal(names, "").fill_null(False))
            names, rows = names.filter(keep), rows[keep]
        self._reject_unknown(intake, names, rows)
        return regrouped(names, np.bincount(rows, minlength=len(lists)), valid(lists))

    def _cells(self, intake: Intake) -> pa.Array:
        return intake.column(self.columns[0])

    def _lists(self, intake: Intake) -> pa.Array:
        cells = self._cells(intake)
        if pa.types.is_large_list(cells.type):
            return cells
        cells = cells.cast(pa.string())
        forms = classify(cells, intake.spelling(self.columns[0]))
        lists = pc.split_pattern(cells, self.separator or "\0")
        if self.separator is None:
            unfit = valid(cells) & ~forms.where(Form.LIST, Form.TEXT_LIST)
            unfit &= to_numpy(pc.starts_with(cells, "[").fill_null(False))
            message = "is not a list of texts. Fix the cell."
            intake.reject_where(
                unfit, self.columns[0], lambda cell: Reject("wrong_type", f"{cell} {message}")
            )
        if (plain := forms.where(Form.LIST)).any():
            lists = pc.if_else(plain, split_lists(pc.if_else(plain, cells, None)), lists)
        if (texts := forms.where(Form.TEXT_LIST)).any():
            read = [c and read_texts(c) for c in pc.if_else(texts, cells, None).to_pylist()]
            lists = pc.if_else(texts, pa.array(read, lists.type), lists)
        return lists

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        return super().profile(values.flatten(), batch)

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> LabelList:
        return LabelList(self.name, self._vocabulary(profile, previous), optional, self.first_id)

    def encode(self, values: pa.Array, kind: Label | LabelList) -> list[pa.Array]:
        lengths = to_numpy(pc.list_value_length(values).fill_null(0))
        return [regrouped(super().encode(values.flatten(), kind)[0], lengths, valid(values))]


class LabelType(FeatureType):
    kinds = (Label, LabelList)
    takes_lists = True

    def encoder(self, column: TypedColumn) -> Encoder:
        options, orders = column.options, column.tally.categories
        common: dict[str, Any] = {
            "name": column.tally.name,
            "columns": (column.key,),
            "classes": options.classes,
            "first_id": options.first_id,
            "categories": min(orders) if len(orders) == 1 else (),
            "id_names": options.id_names,
            "first_cell_id": options.first_cell_id,
        }
        if column.type.type == "list" or options.separator:
            return LabelListEncoder(**common, separator=options.separator, is_set=options.is_set)
        return LabelEncoder(**common, numeric=options.is_numeric)

    def options_for(self, kind: Any, own: ColumnOptions, images: ImageSettings) -> ColumnOptions:
        options = ColumnOptions("class", classes=kind.classes, first_id=kind.first_id)
        if isinstance(kind, Label):
            return options
        return replace(options, separator=own.separator or DEFAULT_SEPARATOR, is_set=own.is_set)

    def measure(self, measurer: Measurer, values: pa.Array, kind: Label | LabelList) -> None:
        measurer.classes(values, kind)

    def meaning(self, kind: Label | LabelList) -> object:
        return kind.kind, kind.first_id

    def conflict(self, old: Label | LabelList, new: Label | LabelList) -> tuple[str, str] | None:
        return renumbered(old.classes, new.classes, old.first_id)

    def value_text(self, kind: Label | LabelList, value: Any) -> str:
        names = (kind.classes[one - kind.first_id] for one in np.atleast_1d(value))
        return f"{value.tolist()} ({listed(names)})"


def renumbered(old: Sequence[str], new: Sequence[str], first_id: int) -> tuple[str, str] | None:
    """Words for the first id that has gone to another class."""
    for class_id, (was, now) in enumerate(zip(old, new, strict=False), first_id):
        if was and was != now:
            return f"gave the id {class_id} to {quoted(was)}", f"gives it to {quoted(now)}"
    return None


def class_order(name: str) -> tuple[float, str]:
    """Numbers come first, by value; then text, by code point."""
    try:
        value = float(name)
    except ValueError:
        return math.inf, name
    return value if math.isfinite(value) else math.inf, name
