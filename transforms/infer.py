"""Infer: from the tallies of all rows and the user's settings to an encoder for each feature."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from schemas.errors import quoted

from . import column_types as types
from .cells.forms import Form
from .cells.paths import meanings
from .changes import stage_followed
from .column_names import Columns, find_column
from .encoders import (
    Encoder,
    ImageEncoder,
    LabelEncoder,
    ListEncoder,
    ScalarEncoder,
    TensorEncoder,
)
from .encoders.kept import kept_encoder
from .errors import InvalidInput, type_flag
from .findings import Finding, count_of
from .job import Job
from .packs import expand, pack_encoder, packed_columns
from .stats.account import Account
from .stats.columns import ColumnTally
from .stats.summary import Seen
from .survey import Census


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
    packs = {name: expand(parts, columns, name) for name, parts in settings.pack.items()}
    declared = {
        name if name in packs else find_column(name, columns, "--type"): kind
        for name, kind in settings.type.items()
    }
    key = tuple(find_column(name, columns, "--key") for name in settings.key)
    targets = [
        name if name in packs else find_column(name, columns, "--target")
        for name in settings.target
    ]
    dropped = [column_key for column_key, kind in declared.items() if kind == "drop"]
    targets = targets or [k for k, c in columns.items() if "label" in c.roles and k not in dropped]
    packed = packed_columns(packs, [*targets, *dropped], columns)

    inferred, handed_down = _settle_types(columns, {*declared, *packed}, job)
    account += Account(followed=_watch_lost_files(inferred.values(), job))

    encoders: list[Encoder] = []
    findings = [one.finding for one in inferred.values() if one.finding]
    for column_key, column in columns.items():
        pack = packed.get(column_key)
        if pack is not None and column_key == packs[pack][0]:
            encoders.append(pack_encoder(pack, packs[pack], columns, declared, census.rows, job))
        elif pack is None and declared.get(column_key) != "drop":
            named = column_key in (*declared, *targets, *key)
            if not named and (idle := _idle(column, account.inputs)):
                account += Account(notes={idle: Seen(1, 0, column.first.source)})
                continue
            kind, target = declared.get(column_key), column_key in targets
            if "kept" in column.roles:
                encoders.append(kept_encoder(column.name, column_key, column, kind, job))
            else:
                encoders.append(
                    _encoder(column_key, column, kind, inferred.get(column_key), target)
                )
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


def _settle_types(
    columns: Columns, spoken_for: set[str], job: Job
) -> tuple[dict[str, types.Inferred], dict[str, str]]:
    """The type of each column that needs one, and what the next build is to be told of them."""
    before = job.heritage.column_types
    inferred = {
        key: types.settle_type(column, before.get(key))
        for key, column in columns.items()
        if key not in spoken_for and not column.roles & {"image", "label", "kept"}
    }
    handed_down = {key: kind for key, kind in before.items() if key not in spoken_for}
    for key, one in inferred.items():
        if types.has_values(columns[key]) and not one.lost_paths:
            handed_down[key] = one.name
    return inferred, handed_down


def _watch_lost_files(inferred: Iterable[types.Inferred], job: Job) -> int:
    """If the first of a column's lost files turns up, the next build must not say "unchanged"."""
    lost = filter(None, (one.lost_paths for one in inferred))
    files = ((file.path, None) for seen in lost for file in meanings(seen.text, seen.source, job))
    return stage_followed(files, 2**64 - 1, job)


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
