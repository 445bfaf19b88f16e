"""Turns an Arrow table of any types into the few that a batch holds, with no value changed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas.errors import quoted

from ..core.arrow import Array, binary, list_lengths, single, spread, to_numpy, valid, with_items
from ..core.batch import Heading, Role, column_keys
from ..core.errors import InvalidInput, Reject, type_flag
from ..core.limits import MAX_COLUMNS, too_many_columns
from ..settings import Settings
from ..settings.inputs import BLANK
from .arrays import ARRAY, rows_column
from .class_labels import class_labels
from .clips import AUDIO_START

_types = pa.types
_STRINGS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_IMAGE_FIELDS = {"bytes", "path"}


class _Leaf(NamedTuple):
    values: pa.Array
    categories: tuple[str, ...] = ()


@dataclass
class Flattened:
    names: dict[str, str] = field(default_factory=dict)
    columns: dict[str, pa.Array] = field(default_factory=dict)
    roles: dict[str, Role] = field(default_factory=dict)
    rejects: dict[int, Reject] = field(default_factory=dict)
    # Of each ordered dictionary column, as text and in the user's order.
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def heading(self, split: str | None) -> Heading:
        categories = {key: list(names) for key, names in self.categories.items()}
        return Heading(self.names, split, roles=self.roles, categories=categories)


def dropped_names(settings: Settings) -> frozenset[str]:
    """The columns that need not be read, case-folded."""
    named = (*settings.key, *settings.group_by, *settings.split_at, settings.split_column or "")
    templates = (text for one in settings.each_input() for text in one.path_template.values())
    named += tuple(join.ours for join in settings.join)
    used = {name.casefold() for name in (*named, str(settings.stratify))}
    used |= {name.casefold() for text in templates for name in BLANK.findall(text)}
    dropped = {name.casefold() for name, kind in settings.type.items() if kind == "drop"}
    return frozenset(() if settings.transform else dropped - used)


def decoded_size(values: pa.Array) -> int:
    """About how many bytes the values take once every repeat is written out."""
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        return decoded_size(values.storage)
    if _types.is_dictionary(kind) and (lengths := byte_lengths(values.dictionary)) is not None:
        return 8 * len(values) + int(lengths[to_numpy(values.indices.drop_null())].sum())
    if (lengths := byte_lengths(values)) is not None:
        return 8 * len(values) + int(lengths.sum())
    if _types.is_map(kind):
        return decoded_size(_pairs(values))
    if _types.is_struct(kind):
        return sum(map(decoded_size, values.flatten()))
    return 8 * len(values) + decoded_size(values.flatten()) if _is_list(kind) else values.nbytes


def byte_lengths(values: pa.Array) -> Array | None:
    """The length of each text or binary value, or None for another type."""
    kind = values.type
    if kind in _VIEWS:  # Arrow has no kernel for these. A view is four int32, the length first.
        start, stop = 4 * values.offset, 4 * (values.offset + len(values))
        views = np.frombuffer(values.buffers()[1] or b"", np.int32, stop)
        return np.where(valid(values), views[start::4], 0)
    if kind in _STRINGS or _types.is_fixed_size_binary(kind):
        return to_numpy(pc.binary_length(values).fill_null(0))
    return None


def bounded_slices(table: pa.Table, budget: int) -> Iterator[pa.Table]:
    """The table in slices of about `budget` decoded bytes, and of no more than twice that."""
    size = sum(decoded_size(chunk) for column in table.columns for chunk in column.chunks)
    if size > 2 * budget and len(table) > 1:
        step = max(1, len(table) * budget // size)
        for start in range(0, len(table), step):
            yield from bounded_slices(table.slice(start, step), budget)
    elif len(table):
        yield table


def dropped_leaves(name: str, kind: pa.DataType, dropped: frozenset[str]) -> list[bool]:
    """For each primitive field of a column, in order, whether `flatten_table` can do without it."""
    if name.casefold() in dropped:
        return [True] * _count_leaves(kind)
    if _is_list(kind):
        return dropped_leaves(name, kind.value_type, dropped)
    # Without its other fields, a struct that has these two would be taken for an image.
    if _types.is_struct(kind) and not set(kind.names) >= _IMAGE_FIELDS:
        fields = (dropped_leaves(f"{name}.{one.name}", one.type, dropped) for one in kind)
        return [leaf for leaves in fields for leaf in leaves]
    return [False] * _count_leaves(kind)


def _count_leaves(kind: pa.DataType) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_count_leaves(kind.field(n).type) for n in range(kind.num_fields)) or 1


def flatten_table(
    table: pa.Table, source: str, dropped: frozenset[str], schema: pa.Schema | None = None
) -> Flattened:
    """A struct's fields become `a.b`. `dropped` names, case-folded, may be of any type.

    If the table was read without its dropped fields, `schema` has them all.
    """
    found = _all_leaves(table.column_names, map(single, table.columns), dropped)
    if schema is not None:
        read, unread = dict(found), _Leaf(pa.nulls(len(table)))
        empty = (pa.nulls(0, kind) for kind in schema.types)
        found = [(n, read.get(n, unread)) for n, _ in _all_leaves(schema.names, empty, dropped)]
    if len(found) > MAX_COLUMNS:
        raise too_many_columns(source)
    names = [name for name, _ in found]
    flat = Flattened(column_keys(names))
    if len(flat.names) < len(found):
        twice = next(name for n, name in enumerate(names) if name in names[:n])
        raise InvalidInput(f"{source} has two columns named {quoted(twice)}. Rename one of them.")
    labels = class_labels(table.schema)
    for key, (name, (values, categories)) in zip(flat.names, found, strict=True):
        if name in labels and _types.is_integer(getattr(values.type, "value_type", values.type)):
            categories, flat.roles[key] = labels[name], "class_ids"
            if _types.is_signed_integer(values.type):
                values = pc.if_else(pc.equal(values, -1), None, values)  # no label
        if categories:
            flat.categories[key] = categories
        if _is_image(values.type):
            flat.columns[key] = pc.struct_field(values, "bytes").cast(pa.large_binary())
            flat.roles[key] = "audio" if _is_audio(values) else "image"
            absent = valid(values) & ~valid(flat.columns[key])
            message = f"{quoted(name)} holds only a path. Save the table with its files' bytes."
            _reject(flat, absent, Reject("missing_file", f"Column {message}"))
        elif (column := _column(name, values, flat)) is not None:
            flat.columns[key] = column
            if _is_list(values.type) and column.type == ARRAY:
                flat.roles[key] = "lists"
        else:
            raise InvalidInput(
                f"{source}: the column {quoted(name)} is {values.type}, which no feature can hold."
                f"\nSave it as another type, or leave it out with {type_flag(name)}drop."
            )
    return flat


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_image(kind: pa.DataType) -> bool:
    """Whether this is the struct that Hugging Face stores an image as."""
    return bool(_types.is_struct(kind)) and set(kind.names) == _IMAGE_FIELDS


def _is_audio(structs: pa.Array) -> bool:
    """Hugging Face stores a sound in the same way. The first few say which these are."""
    starts = pc.binary_slice(pc.struct_field(structs, "bytes").cast("large_binary"), 0, 12)
    found = [bool(AUDIO_START.match(start)) for start in starts.drop_null()[:16].to_pylist()]
    return 2 * sum(found) > len(found)


def _all_leaves(
    names: Iterable[str], columns: Iterable[pa.Array], dropped: frozenset[str]
) -> list[tuple[str, _Leaf]]:
    named = zip(names, columns, strict=True)
    return [leaf for name, values in named for leaf in _leaves(name or "unnamed", values, dropped)]


def _leaves(name: str, values: pa.Array, dropped: frozenset[str]) -> Iterator[tuple[str, _Leaf]]:
    kind = values.type
    if name.casefold() in dropped:
        yield name, _Leaf(pa.nulls(len(values)))
    elif isinstance(kind, pa.FixedShapeTensorType):
        yield name, _Leaf(values)
    elif isinstance(kind, pa.BaseExtensionType):
        yield from _leaves(name, values.storage, dropped)
    elif _types.is_dictionary(kind):
        entries = values.dictionary
        if entries.type in _VIEWS:  # as Polars gives them. Arrow cannot take from views.
            entries = entries.cast(_VIEWS[entries.type])
        categories = _as_text(entries) if kind.ordered else ()
        for inner_name, leaf in _leaves(name, entries.take(values.indices), dropped):
            yield inner_name, _Leaf(leaf.values, categories)
    elif _types.is_map(kind):
        yield from _leaves(name, _pairs(values), dropped)
    elif _types.is_struct(kind) and not _is_image(kind):
        for part, inner in zip(kind.names, values.flatten(), strict=True):
            yield from _leaves(f"{name}.{part}", inner, dropped)
    elif _is_list(kind):
        for inner_name, (items, categories) in _leaves(name, values.flatten(), dropped):
            lists = values if items.type == kind.value_type else with_items(values, items)
            yield inner_name, _Leaf(lists, categories)
    else:
        yield name, _Leaf(values)


def _pairs(maps: pa.Array) -> pa.Array:
    return maps.cast(pa.list_(pa.struct({"key": maps.type.key_type, "value": maps.type.item_type})))


def _as_text(categories: pa.Array) -> tuple[str, ...]:
    """Returns the categories as text; none if they have no text, as intervals do not."""
    try:
        return tuple(categories.drop_null().cast(pa.large_string()).to_pylist())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return ()


def _column(name: str, values: pa.Array, flat: Flattened) -> pa.Array | None:
    kind = values.type
    if isinstance(kind, pa.FixedShapeTensorType):
        present = values.drop_null()
        rows = rows_column(present.to_numpy_ndarray()) if len(present) else pa.nulls(0, ARRAY)
        return spread(rows, valid(values))
    if _types.is_float16(kind):
        return spread(rows_column(to_numpy(values.drop_null())), valid(values))
    if _types.is_decimal(kind):  # its digits are exact, like those of a cell
        return pa.array([v if v is None else f"{v:f}" for v in values.to_pylist()], pa.string())
    if _types.is_null(kind):
        return values.cast(pa.string())
    return _lists(name, values, flat) if _is_list(kind) else _scalars(values)


def _scalars(values: pa.Array) -> pa.Array | None:
    kind = values.type
    if _types.is_integer(kind) or _types.is_boolean(kind) or kind in (pa.float32(), pa.float64()):
        return values
    if kind in (pa.string(), pa.large_string(), pa.string_view()) or _types.is_time(kind):
        return values.cast(pa.large_string())
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return values.cast(pa.large_binary())
    if _types.is_fixed_size_binary(kind):
        return values.cast(pa.large_binary())
    if _types.is_timestamp(kind) or _types.is_date(kind):  # a zone is only for display
        return values.cast(pa.timestamp(getattr(kind, "unit", "us")))
    return values.cast(pa.int64()) if _types.is_duration(kind) else None


def _lists(name: str, lists: pa.Array, flat: Flattened) -> pa.Array | None:
    """Lists of scalars stay lists, and lists of lists become arrays."""
    rows, items = len(lists), lists.flatten()
    owners, shape = np.repeat(np.arange(rows), list_lengths(lists)), [list_lengths(lists)]
    broken = np.zeros(rows, bool)
    while _is_list(items.type):
        lengths, size = list_lengths(items), np.zeros(rows, np.int64)
        size[owners] = lengths
        broken[owners[(size[owners] != lengths) | ~valid(items)]] = True
        owners, items, shape = np.repeat(owners, lengths), items.flatten(), [*shape, size]
    if _types.is_null(items.type):  # how empty lists come, if nothing states their type
        return pc.if_else(pc.equal(pc.list_value_length(lists), 0), "[]", None)
    broken[owners[~valid(items)]] = True
    is_number = _types.is_integer(items.type) or _types.is_floating(items.type)
    is_number = is_number or _types.is_boolean(items.type)
    if (len(shape) > 1 and not is_number) or _types.is_timestamp(items.type):
        return None
    message = (
        f"Column {quoted(name)}: its lists have a gap, or differ in length within the record. "
        f"Fill or pad them, or leave the column out with {type_flag(name)}drop."
    )
    _reject(flat, broken, Reject("wrong_type", message))
    if len(shape) == 1 and not _types.is_float16(items.type):
        scalars = None if _types.is_date(items.type) else _scalars(items)
        return None if scalars is None else with_items(lists, scalars)
    numbers = to_numpy(pc.coalesce(items, pa.scalar(0).cast(items.type)))
    ends = np.append(0, np.cumsum(np.bincount(owners, minlength=rows))) * numbers.itemsize
    shapes = pa.FixedSizeListArray.from_arrays(np.column_stack(shape).ravel(), len(shape))
    parts = [
        binary(ends, numbers.view(np.uint8)),
        pa.repeat(numbers.dtype.name, rows),
        shapes.cast(pa.list_(pa.int64())),
    ]
    return pa.StructArray.from_arrays(parts, fields=list(ARRAY), mask=lists.is_null())


def _reject(flat: Flattened, rows: Array, reject: Reject) -> None:
    for row in np.flatnonzero(rows).tolist():
        flat.rejects.setdefault(row, reject)
