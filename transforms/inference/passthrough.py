"""Chooses the encoder of a feature that came in an Example."""

from collections import Counter
from collections.abc import Iterable

from schemas.errors import listed, quoted, suggestion
from schemas.kinds import List, Scalar, Tensor

from ..core.errors import InvalidInput, type_flag
from ..features.encoder import Encoder
from ..features.passthrough.lists import ListsEncoder, SingleEncoder
from ..features.passthrough.raw import RawEncoder
from ..features.passthrough.strings import BytesEncoder
from ..features.passthrough.wire import LISTS, STORED_AS
from ..job.job import Job
from ..settings.features import RawArray
from ..stats.columns import ColumnTally, dtype_of
from .column_names import Columns


def passthrough_encoder(
    name: str, key: str, column: ColumnTally, declared: str | None, job: Job
) -> Encoder:
    """A feature that comes as several types takes the commonest, unless it is declared."""
    settings, schema = job.settings, job.loaded.schema
    saved = (
        schema[stored] if schema and (stored := settings.rename.get(name, name)) in schema else None
    )
    declared = saved.dtype if isinstance(saved, List) and declared == "list" else declared
    layout = settings.raw_arrays.get(name)
    if not layout and isinstance(saved, Tensor) and saved.shape.count(None) < 2:
        layout = RawArray(dtype=saved.dtype, shape=tuple(size or -1 for size in saved.shape))
    wire = _wire(name, column, declared or ("array" if layout else None))
    if (declared == "array") != bool(layout) and declared:
        raise InvalidInput(
            f"{type_flag(name)}{declared}: a raw array needs its dtype and shape, and no other "
            "type.\nLeave out the flag, and give them under raw_arrays in the config file."
        )
    if layout:
        return RawEncoder(name, (key,), layout)
    strata = settings.target if settings.stratify is True else [settings.stratify]
    single = {*settings.fill, *settings.split_at, *strata} & {name, settings.rename.get(name, name)}
    if declared != "image" and (isinstance(saved, Scalar) or (single and not job.loaded.code)):
        return SingleEncoder(name, (key,), declared or ("string" if wire == "bytes" else wire))
    if wire == "bytes":
        return BytesEncoder(name, (key,), wire, declared, job.loaded.code is not None)
    return ListsEncoder(name, (key,), wire)


def require_raw_arrays(columns: Columns, names: Iterable[str]) -> None:
    """Each name under raw_arrays must be a feature of TFRecord files."""
    keys = sorted(key for key, column in columns.items() if "passthrough" in column.roles)
    for name in names:
        if not keys:
            raise InvalidInput(
                "raw_arrays describes TFRecord files, and the input has none. Remove it."
            )
        if name not in keys:
            raise InvalidInput(
                f"raw_arrays: the files have no feature {quoted(name)}.{suggestion(name, keys)}\n"
                f"Use one of: {listed(keys)}."
            )


def _wire(name: str, column: ColumnTally, asked: str | None) -> str:
    seen = {wire: column.dtypes.get(dtype_of(kind)) for wire, kind in LISTS.items()}
    wires = Counter({wire: one.count for wire, one in seen.items() if one})
    usual = wires.most_common(1)[0][0] if wires else "bytes"
    wire = STORED_AS.get(asked) if asked else usual
    if wire is None or (wires and wire not in wires):
        raise InvalidInput(
            f"{quoted(name)} is stored as {usual} and cannot become {asked}: values from TFRecord "
            "files stay as they are.\nLeave out that setting, or change them with --transform."
        )
    return wire
