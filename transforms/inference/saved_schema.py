"""`--schema`: a saved schema settles every type, and a record that does not fit it is a reject."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schemas import kinds
from schemas.errors import listed, quoted
from schemas.fields import shape_text
from schemas.kinds import Kind
from schemas.schema import Schema

from ..core.arrow import to_numpy, valid
from ..core.errors import InvalidInput, Reject
from ..features import Encoder, Intake
from ..features.image_key import image_keys
from ..job.job import Job
from ..stats.columns import Appearance, ColumnTally
from .choose import ColumnOptions
from .column_names import Columns
from .column_options import ResolvedOptions


def with_schema(
    columns: Columns, resolved: ResolvedOptions, schema: Schema, job: Job
) -> tuple[Columns, ResolvedOptions, list[str]]:
    """Also the names of the columns that are left out. An absent feature gets an empty column."""
    columns, options, packs = dict(columns), dict(resolved.options), dict(resolved.packs)
    renames, keys = dict(resolved.renames), {}
    by_name = {column.name.casefold(): key for key, column in columns.items() if key not in renames}
    by_name |= {column.name: key for key, column in columns.items() if key not in renames}
    by_name |= {new: key for key, new in renames.items()}
    derived = _derived(schema)
    source = next(iter(columns.values())).first.source

    def key_of(name: str, may_lack: bool) -> str:
        key = by_name.get(name) or by_name.get(name.casefold())
        if key is None and not may_lack:
            raise InvalidInput(
                f"--schema needs {quoted(name)}, and {source} has only "
                f"{listed(column.name for column in columns.values())}.\nGive the --rename or "
                "--transform that made it, or mark it optional in the schema."
            )
        if key is None:
            columns[key := name] = ColumnTally(Appearance(0, 0, name, source), 0, frozenset())
        renames[key] = name
        return key

    for kind in schema.features:
        if isinstance(kind, kinds.Vector):
            packs[kind.name] = tuple(key_of(name, False) for name in kind.columns)
            keys[kind.name], options[kind.name] = kind.name, ColumnOptions(kind.dtype)
        elif kind.name not in derived:
            may_lack = kind.optional or kind.name in (*schema.targets, *schema.identifiers)
            keys[kind.name] = key = key_of(kind.name, may_lack)
            options[key] = _options_for(kind, options.get(key, ColumnOptions()), job)
    used = {*keys.values(), *(key for pack in packs.values() for key in pack)}
    others = [key for key in columns if key not in used and options[key].type != "drop"]
    options |= {key: ColumnOptions("drop") for key in others}
    resolved = replace(
        resolved,
        packs=packs,
        options=options,
        renames=renames,
        targets=tuple(keys[name] for name in schema.targets),
        identifiers=frozenset(keys[name] for name in schema.identifiers if name in keys),
        named=frozenset(used),
    )
    return columns, resolved, [columns[key].name for key in others]


def wants_image_keys(schema: Schema | None) -> bool:
    return bool(schema and _derived(schema))


def _derived(schema: Schema) -> set[str]:
    images = (kind.name for kind in schema.features if isinstance(kind, kinds.Image))
    return {key.name for image in images for key in image_keys(image)} & {*schema.identifiers}


def _options_for(kind: Kind, own: ColumnOptions, job: Job) -> ColumnOptions:
    match kind:
        case kinds.Label():
            return ColumnOptions("class", classes=kind.classes, first_id=kind.first_id)
        case kinds.LabelList():
            return ColumnOptions(
                "class",
                separator=own.separator or "|",
                classes=kind.classes,
                first_id=kind.first_id,
                is_set=own.is_set,
            )
        case kinds.Timestamp():
            return ColumnOptions("timestamp", detail=kind.unit)
        case kinds.List():
            return ColumnOptions("list", detail=kind.dtype)
        case kinds.Tensor():
            return ColumnOptions("array", detail=kind.dtype)
        case kinds.Image() if kind.raw != (job.settings.image_encoding == "raw"):
            flag = "Give" if kind.raw else "Leave out"
            raise InvalidInput(f"--schema has {kind.describe()}. {flag} --image_encoding raw.")
        case kinds.Scalar():
            return ColumnOptions(kind.dtype)
    return ColumnOptions(kind.kind)


def reject_misfits(intake: Intake, encoder: Encoder, kind: Kind, may_lack: bool) -> None:
    values, key = intake.values[encoder.name], next(iter(encoder.columns), "")
    present = valid(values)
    problems = {} if may_lack else {int(row): "it is missing" for row in np.flatnonzero(~present)}
    rows, values = np.flatnonzero(present), values.drop_null()
    problems |= {int(rows[n]): f"it is {found}" for n, found in _misfits(values, kind).items()}
    for row, problem in problems.items():
        message = f"{problem}, and the schema needs {kind.describe()}. Fix it, or edit the schema."
        intake.reject(row, key, Reject("schema_mismatch", message))


def _misfits(values: pa.Array, kind: Kind) -> Mapping[int, str]:
    """What each value that does not fit is."""
    if isinstance(kind, kinds.Scalar) and kind.num_classes:
        ids = to_numpy(values)
        return {
            n: str(ids[n]) for n in np.flatnonzero((ids < 0) | (ids >= kind.num_classes)).tolist()
        }
    if isinstance(kind, kinds.List) and kind.length:
        lengths = to_numpy(pc.list_value_length(values))
        return {n: f"{lengths[n]} long" for n in np.flatnonzero(lengths != kind.length).tolist()}
    if not isinstance(kind, kinds.Tensor | kinds.Image | kinds.Mask):
        return {}
    found = zip(
        *(pc.struct_field(values, name).to_pylist() for name in ("dtype", "shape")), strict=True
    )
    return {
        n: f"{dtype} {shape_text(shape)}"
        for n, (dtype, shape) in enumerate(found)
        if not _fits(dtype, shape, kind)
    }


def _fits(dtype: str, shape: list[int], kind: kinds.Tensor | kinds.Image | kinds.Mask) -> bool:
    if isinstance(kind, kinds.Tensor):
        if shape and not any(shape) and kind.shape[:1] == (None,):  # an empty list
            shape = [size or 0 for size in kind.shape] if len(shape) == len(kind.shape) else shape
    else:  # any image can become 8-bit colour, and any mask's ids can widen
        wider = "uint8" if isinstance(kind, kinds.Image) else "uint16"
        dtype = kind.dtype if kind.dtype == wider else dtype
        shape = [*shape[:2], 3] if kind.shape[-1] == 3 else shape
    sizes = zip(shape, kind.shape, strict=False)
    same_rank = len(shape) == len(kind.shape)
    return dtype == kind.dtype and same_rank and all(want in (None, size) for size, want in sizes)
