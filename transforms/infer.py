"""Infer: from the tallies of all rows and the user's settings to an encoder for each feature."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from schemas.errors import listed, quoted, suggestion

from . import column_types as types
from .cells.forms import Form
from .cells.paths import meanings
from .changes import stage_followed
from .encoders import (
    Encoder,
    ImageEncoder,
    LabelEncoder,
    ListEncoder,
    PackEncoder,
    ScalarEncoder,
    TensorEncoder,
)
from .errors import InvalidInput, type_flag
from .findings import Finding, count_of
from .job import Job
from .stats.account import Account
from .stats.columns import ColumnTally
from .stats.summary import Seen
from .survey import Census

Columns = Mapping[str, ColumnTally]


@dataclass(frozen=True)
class Reading:
    """How every record is to be read."""

    account: Account
    encoders: tuple[Encoder, ...] = ()
    targets: tuple[str, ...] = ()  # features
    identifiers: tuple[str, ...] = ()  # features
    key: tuple[str, ...] = ()  # columns
    column_types: dict[str, str] = field(default_factory=dict)  # to hand down
    follows_paths: bool = False


def infer(census: Census, listed_account: Account, job: Job) -> Reading:
    account, settings = census.account + listed_account, job.settings
    if not account.inputs:
        raise InvalidInput(
            "The input has no records: its files are empty, or hold only a header.\n"
            "Check --input. If a file's one row is a record, give --header no."
        )
    if not census.rows:  # every record is a reject already, and the gate will say so
        return Reading(account)
    columns = dict(sorted(census.columns.items(), key=lambda item: item[1].first))
    packs = {name: _expand(parts, columns, name) for name, parts in settings.pack.items()}
    declared = {
        name if name in packs else _find(name, columns, "--type"): kind
        for name, kind in settings.type.items()
    }
    key = tuple(_find(name, columns, "--key") for name in settings.key)
    targets = [
        name if name in packs else _find(name, columns, "--target") for name in settings.target
    ]
    targets = targets or [key for key, column in columns.items() if "label" in column.roles]
    packed = _packed(
        packs, [*targets, *(k for k, kind in declared.items() if kind == "drop")], columns
    )

    before, unread = job.heritage.column_types, {*declared, *packed}
    inferred = {
        key: types.settle_type(column, before.get(key))
        for key, column in columns.items()
        if key not in unread and not column.roles & {"image", "label"}
    }
    handed_down = {key: kind for key, kind in before.items() if key not in unread}
    for column_key, one in inferred.items():
        if types.has_values(columns[column_key]) and not one.lost_paths:
            handed_down[column_key] = one.name
    # If the first of a column's lost files turns up, the next build must not say "unchanged".
    lost = filter(None, (one.lost_paths for one in inferred.values()))
    watched = ((file.path, None) for seen in lost for file in meanings(seen.text, seen.source, job))
    account += Account(followed=stage_followed(watched, 2**64 - 1, job))

    encoders: list[Encoder] = []
    findings = [one.finding for one in inferred.values() if one.finding]
    for column_key, column in columns.items():
        pack = packed.get(column_key)
        if pack is not None and column_key == packs[pack][0]:
            encoders.append(_pack(pack, packs[pack], columns, declared, census.rows, job))
        elif pack is None and declared.get(column_key) != "drop":
            named = column_key in (*declared, *targets, *key)
            if not named and (idle := _idle(column, account.inputs)):
                account += Account(notes={idle: Seen(1, 0, column.first.source)})
                continue
            kind, target = declared.get(column_key), column_key in targets
            encoders.append(_encoder(column_key, column, kind, inferred.get(column_key), target))
            if column.rows < census.rows:
                findings.append(_in_some_files(column, census.rows))

    target_names = tuple(dict.fromkeys(t if t in packs else columns[t].name for t in targets))
    _check(encoders, target_names, job)
    own = [k for k, column in columns.items() if "path" in column.roles or k in key]
    stored = {encoder.name for encoder in encoders}
    return Reading(
        account + Account(findings=tuple(findings)),
        tuple(replace(encoder, is_target=encoder.name in target_names) for encoder in encoders),
        target_names,
        tuple(columns[k].name for k in own if columns[k].name in stored),
        key,
        handed_down,
        not any("path" in column.roles for column in columns.values()),
    )


def _find(name: str, columns: Columns, flag: str) -> str:
    """The key of the column that the user means."""
    for key, column in columns.items():
        if column.name == name:
            return key
    if name.strip().casefold() in columns:
        return name.strip().casefold()
    names = [column.name for column in columns.values()]
    raise InvalidInput(
        f"{flag}: {next(iter(columns.values())).first.source} has no column {quoted(name)}."
        f"{suggestion(name, names)}\nUse one of: {listed(names)}."
    )


def _expand(parts: Iterable[str], columns: Columns, pack: str) -> tuple[str, ...]:
    keys: list[str] = []
    order = list(columns)
    for part in parts:
        if ".." not in part or part in columns or part.casefold() in columns:
            keys.append(_find(part, columns, "--pack"))
            continue
        first, last = (order.index(_find(end, columns, "--pack")) for end in part.split("..", 1))
        if first > last:
            raise InvalidInput(f"--pack {pack}: {quoted(part)} runs backwards. Swap its ends.")
        keys += order[first : last + 1]
    if not keys:
        raise InvalidInput(f"--pack {pack} has no columns. List them, as in {pack}=A,B,C.")
    return tuple(keys)


def _packed(
    packs: Mapping[str, tuple[str, ...]], taken: list[str], columns: Columns
) -> dict[str, str]:
    """Each packed column's pack. A column has one use, so that no target leaks into the inputs."""
    packed: dict[str, str] = {}
    for name, keys in packs.items():
        for key in keys:
            if key in packed or (key in taken and key not in packs):
                raise InvalidInput(
                    f"--pack {name}: the column {quoted(columns[key].name)} is already packed, "
                    "dropped or a target. Leave it out of the pack."
                )
            packed[key] = name
    return packed


def _pack(
    name: str,
    keys: tuple[str, ...],
    columns: Columns,
    declared: Mapping[str, str],
    rows: int,
    job: Job,
) -> PackEncoder:
    """Takes the first of int64, float32 and float64 that suits every column."""
    suits, dtypes = list(types.NUMERIC), []
    for key in keys:
        column, cells = columns[key], columns[key].cells
        empty = not column.dtypes and not types.has_values(column)
        dtype = declared.get(key) or ("int64" if empty else types.infer_type(column).type)
        if dtype in ("string", "bytes", "image", "array", "list", "class"):
            odd = cells.besides(Form.INTEGER, Form.DECIMAL, Form.NULL_WORD, Form.NAN)
            raise InvalidInput(
                f"--pack {name}: the column {quoted(column.name)} does not hold numbers"
                + (f" ({odd.place} has {quoted(odd.text)})" if odd else "")
                + f".\nLeave it out, or give {type_flag(column.name)}float32 to reject such rows."
            )
        gaps = column.rows < rows or cells.count(Form.EMPTY, Form.NULL_WORD, Form.NAN)
        is_float = dtype.startswith("float")
        unfit = {
            "int64": is_float or gaps or cells.magnitude > 2**63 - (dtype == "uint64"),
            "float32": dtype == "float64"
            or (not is_float and cells.magnitude > types.FLOAT32_EXACT),
            "float64": not is_float and cells.magnitude > types.FLOAT64_EXACT,
        }
        suits = [one for one in suits if not unfit[one]]
        dtypes.append(dtype)
        if not suits and name not in declared:
            raise InvalidInput(
                f"--pack {name}: no one type holds {quoted(column.name)} and the columns before "
                "it, since integers past 2^53 cannot stand beside decimals or gaps.\nLeave that "
                f"column out, or give {type_flag(name)}float64 to round it."
            )
    before = getattr(job.heritage.kinds.get(name), "dtype", None)
    dtype = declared.get(name) or (before if before and before in suits else suits[0])
    if dtype not in types.NUMERIC:
        raise InvalidInput(f"--type {name}={dtype}: a pack is int64, float32 or float64.")
    return PackEncoder(name, keys, dtype, tuple(columns[key].name for key in keys), tuple(dtypes))


def _encoder(
    key: str,
    column: ColumnTally,
    declared: str | None,
    inferred: types.Inferred | None,
    target: bool,
) -> Encoder:
    name, keys = column.name, (key,)
    by_role = "image" if "image" in column.roles else "class" if "label" in column.roles else None
    kind, item_dtype = declared or by_role, None
    if kind is None:
        assert inferred is not None
        kind, item_dtype = inferred.type, inferred.item_dtype
        kind = "class" if target and kind == "string" else kind
    elif column.dtypes and (types.only_dtype(column) == "array") != (kind in ("image", "array")):
        if (types.only_dtype(column), kind) != ("bytes", "image"):
            raise InvalidInput(
                f"{type_flag(name)}{kind}: {quoted(name)} came typed as {types.only_dtype(column)}"
                ", and arrays keep their dtype and shape.\nLeave out the flag, or save it so."
            )
    elif kind in types.NUMERIC:
        types.require_decimal_mark(column)
        item_dtype = kind if column.cells.count(Form.LIST) * 2 > column.rows else None

    if item_dtype:
        return ListEncoder(name, keys, item_dtype)
    if kind == "class":
        others = column.cells.besides(Form.INTEGER, Form.DECIMAL, Form.NULL_WORD, Form.NAN)
        return LabelEncoder(
            name, keys, numeric=not inferred and not others and bool(column.cells.span)
        )
    if kind == "image":
        return ImageEncoder(name, keys)
    if kind == "array":
        return TensorEncoder(name, keys)
    return ScalarEncoder(name, keys, kind, declared=declared is not None)


def _idle(column: ColumnTally, inputs: int) -> tuple[str, str] | None:
    """A note's key, if the column has no name and says nothing."""
    cells = column.cells
    if "unnamed" not in column.roles:
        return None
    if cells.besides() is None:
        return "empty_column_dropped", column.name
    counts = cells.span and cells.span.low in (0, 1) and cells.span.high < cells.span.low + inputs
    if column.first.index == 0 and counts and cells.count(Form.INTEGER) == column.rows:
        return "index_column_dropped", column.name
    return None


def _in_some_files(column: ColumnTally, rows: int) -> Finding:
    message = (
        f"It is optional, because it is in {column.first.source} but not in the files of "
        f"{count_of(rows - column.rows, 'other record')}. If it should be, check their names."
    )
    return Finding("column_in_some_files", "warning", column.name, message)


def _check(encoders: list[Encoder], targets: tuple[str, ...], job: Job) -> None:
    names = [encoder.name for encoder in encoders]
    if not names:
        raise InvalidInput("Every column is dropped. Keep at least one.")
    for name, uses in Counter(names).items():
        if uses > 1:
            raise InvalidInput(f"Two features would be named {quoted(name)}. Rename one of them.")
    for name in targets:
        if name not in names:
            raise InvalidInput(f"The target {quoted(name)} is dropped. Keep it, or name another.")
    settings = job.settings
    has_images = any(isinstance(encoder, ImageEncoder) for encoder in encoders)
    if not has_images and (settings.resize or settings.image_encoding != "original"):
        raise InvalidInput(
            "--resize and --image_encoding need images, and the input has none.\nIf a column "
            "holds their paths or pixels, give --type COLUMN=image."
        )
