"""Packed vectors, and lists."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.kinds import Kind, List, Vector

from ..core.arrow import list_lengths, regrouped, to_numpy, valid
from ..core.batch import Batch, Spelling
from ..core.errors import Reject, type_flag
from ..core.findings import FindingType, some_of
from ..core.summary import Span
from ..parsing.forms import MISSING, Form, Forms, classify
from ..parsing.lists import read_texts, split_lists
from ..settings.features import ImageSettings
from ..stats.columns import ColumnTally
from ..stats.measure import Measurer
from .encoder import Encoder, Intake, Previous, Profile
from .feature_type import ColumnOptions, FeatureType, InferredType, TypedColumn
from .scalar import PRECISION_LOST, as_dtype, read_scalars

MISSING_IN_PACK = FindingType(
    "missing_in_pack",
    "warning",
    "NaN stands for {cells} with no value, such as in {text} at {place}. Fill them, or leave that"
    " column out of the pack.",
)


@dataclass(frozen=True)
class PackEncoder(Encoder):
    dtype: str
    names: tuple[str, ...]
    dtypes: tuple[str, ...]  # that each column has on its own
    fills: tuple[float | None, ...] = ()

    def admit(self, intake: Intake) -> pa.Array:
        packed = np.empty((len(intake.batch), len(self.columns)), self.dtype)
        for place, (key, own) in enumerate(zip(self.columns, self.dtypes, strict=True)):
            values = read_scalars(intake, key, "bool" if own == "bool" else self.dtype, self.name)
            if self.fills and self.fills[place] is not None:
                gaps = pc.is_null(values, nan_is_null=True)
                values = pc.if_else(gaps, pa.scalar(self.fills[place]).cast(values.type), values)
            gaps = ~valid(values)
            gaps[list(intake.rejects)] = False
            if gaps.any() and self.dtype == "int64":
                message = "the cell is empty, and integers cannot mark a gap. Fill it, or give "
                gap = Reject("missing_value", f"{message}{type_flag(self.name)}float64.")
                for row in np.flatnonzero(gaps).tolist():
                    intake.reject(row, key, gap)
            elif gaps.any():
                first, count = int(gaps.argmax()), int(gaps.sum())
                intake.note(MISSING_IN_PACK, self.name, first, count, self.names[place], key)
            fill = 0 if self.dtype == "int64" else np.nan
            packed[:, place] = to_numpy(values.cast(self.dtype).fill_null(fill))
        return pa.FixedSizeListArray.from_arrays(packed.reshape(-1), len(self.columns))

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        return {"gaps": int(np.isnan(to_numpy(values.flatten())).sum())}

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> Vector:
        before = previous.kind
        gaps = bool(profile.get("gaps")) or (isinstance(before, Vector) and before.gaps)
        return Vector(self.name, self.dtype, self.names, gaps=gaps)


@dataclass(frozen=True)
class ListEncoder(Encoder):
    dtype: str
    declared: bool = False  # so the user needs no note about lost digits
    is_spaced: bool = False  # so a cell needs no brackets

    def admit(self, intake: Intake) -> pa.Array:
        key = self.columns[0]
        lists = cells = intake.column(key)
        unfit = np.zeros(len(cells), bool)
        if not pa.types.is_large_list(cells.type):
            cells = cells.cast(pa.string())
            forms = classify(cells, intake.spelling(key))
            lists = self._split(cells, forms)
            if self.is_spaced:
                bare = pc.if_else(forms.where(Form.LIST, *MISSING), None, cells)
                lists = pc.coalesce(
                    lists, pc.ascii_split_whitespace(pc.ascii_trim_whitespace(bare))
                )
            unfit = ~valid(lists) & ~forms.where(*MISSING)
        lengths = list_lengths(lists)
        items, owners = lists.flatten(), np.repeat(np.arange(len(lists)), lengths)
        converted = as_dtype(items, self.dtype, Spelling())
        unfit[owners[~valid(converted.values)]] = True
        remedy = f"Fix the cell, or read the column as text with {type_flag(self.name)}string."
        intake.reject_where(
            unfit,
            key,
            lambda cell: Reject("wrong_type", f"{cell} is not a list of {self.dtype}. {remedy}"),
        )
        rounded = None if self.declared else converted.rounded
        if rounded is not None and self.dtype == "float32":
            text = str(items[rounded].as_py())
            intake.note(PRECISION_LOST, self.name, int(owners[rounded]), 0, text, key)
        return regrouped(converted.values, lengths, valid(lists))

    def _split(self, cells: pa.Array, forms: Forms) -> pa.Array:
        """Null where the cell is no list of the right sort."""
        if self.dtype not in ("string", "bytes"):
            return split_lists(pc.if_else(forms.where(Form.LIST), cells, None))
        lists = pc.if_else(forms.where(Form.LIST, Form.TEXT_LIST), cells, None).to_pylist()
        texts = [cell and (read_texts(cell) if cell[1:-1].strip() else []) for cell in lists]
        return pa.array(texts, pa.large_list(pa.string()))

    def profile(self, values: pa.Array, batch: Batch) -> Profile:
        return {"length": length_span(values)}

    def decide(self, profile: Profile, optional: bool, previous: Previous) -> List:
        length = settled_length(profile.get("length"), previous.kind, None)
        return List(self.name, self.dtype, length, optional)


class VectorType(FeatureType):
    """A pack is made from several columns by `inference.packs`, so no one column asks for it."""

    kinds = (Vector,)

    def encoder(self, column: TypedColumn) -> Encoder:
        raise AssertionError("no column has the type of a pack")

    def measure(self, measurer: Measurer, values: pa.Array, kind: Vector) -> None:
        measurer.pack(values, kind.columns)

    def conflict(self, old: Vector, new: Vector) -> tuple[str, str] | None:
        if old.columns == new.columns:
            return None
        return f"packed {some_of(old.columns)}", f"packs {some_of(new.columns)}"


class ListType(FeatureType):
    kinds = (List,)
    other_names = ("list",)
    takes_lists = reads_null_words = True

    def declared(self, column: ColumnTally, detail: str, *_: object) -> InferredType:
        return InferredType("list", detail)

    def encoder(self, column: TypedColumn) -> Encoder:
        tally, dtype = column.tally, column.type.detail
        is_spaced = column.is_declared and dtype != "string" and tally.cells.are_spaced_numbers
        return ListEncoder(tally.name, (column.key,), dtype, column.is_declared, is_spaced)

    def options_for(self, kind: List, own: ColumnOptions, images: ImageSettings) -> ColumnOptions:
        return ColumnOptions("list", detail=kind.dtype)

    def misfits(self, values: pa.Array, kind: List) -> Mapping[int, str]:
        lengths = list_lengths(values)
        unfit = np.flatnonzero(lengths != kind.length).tolist() if kind.length else []
        return {row: f"{lengths[row]} long" for row in unfit}

    def measure(self, measurer: Measurer, values: pa.Array, kind: List) -> None:
        measurer.lists(values)


def length_span(lists: pa.Array) -> Span | None:
    low, high = pc.min_max(pc.list_value_length(lists)).as_py().values()
    return None if low is None else Span(low, high)


def settled_length(span: Span | None, before: Kind | None, if_unseen: int | None) -> int | None:
    """The one length that all lists have, or None. Lists that varied before go on varying."""
    if isinstance(before, List) and (before.length is None or span is None):
        return before.length
    if span is None:
        return if_unseen
    return int(span.low) if span.low == span.high > 0 else None
