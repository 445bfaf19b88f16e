"""Works out what `--pack` asks for: which columns, and as which dtype."""

from collections.abc import Iterable, Mapping

from schemas.errors import quoted
from schemas.fields import NUMBER_DTYPES

from ..core.errors import InvalidInput, type_flag
from ..features.encoder import value_of
from ..features.scalar import ScalarEncoder
from ..features.vector import PackEncoder
from ..job.job import Job
from ..parsing.forms import NUMBERS, Form
from . import column_types as types
from .column_names import Columns, find_column


def expand(parts: Iterable[str], columns: Columns, pack: str) -> tuple[str, ...]:
    keys: list[str] = []
    order = list(columns)
    for part in parts:
        if ".." not in part or part in columns or part.casefold() in columns:
            keys.append(find_column(part, columns, "--pack"))
            continue
        first, last = (
            order.index(find_column(end, columns, "--pack")) for end in part.split("..", 1)
        )
        if first > last:
            raise InvalidInput(f"--pack {pack}: {quoted(part)} runs backwards. Swap its ends.")
        keys += order[first : last + 1]
    if not keys:
        raise InvalidInput(f"--pack {pack} has no columns. List them, as in {pack}=A,B,C.")
    return tuple(keys)


def packed_columns(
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


def pack_encoder(
    name: str,
    keys: tuple[str, ...],
    columns: Columns,
    declared: Mapping[str, str],
    fills: Mapping[str, str],
    rows: int,
    job: Job,
) -> PackEncoder:
    """Takes the first of int64, float32 and float64 that suits every column."""
    suits, dtypes = list(types.NUMERIC), []
    for key in keys:
        column, cells = columns[key], columns[key].cells
        empty = not column.dtypes and not types.has_values(column)
        dtype = declared.get(key) or ("int64" if empty else types.infer_type(column).type)
        if dtype not in NUMBER_DTYPES:
            odd = cells.besides(Form.INTEGER, Form.DECIMAL, Form.NULL_WORD, Form.NAN)
            flag = f"{type_flag(column.name)}{types.number_dtype(cells)}"
            raise InvalidInput(
                f"--pack {name}: the column {quoted(column.name)} does not hold numbers"
                + (f" ({odd.place} has {quoted(odd.text)})" if odd else "")
                + ".\nLeave it out of the pack"
                + (f", or give {flag} to reject such rows." if cells.are_mostly(*NUMBERS) else ".")
            )
        gaps = column.filled < rows or cells.count(Form.NULL_WORD, Form.NAN)
        gaps = gaps and key not in fills
        is_float = dtype.startswith("float") or not fills.get(key, "0").lstrip("+-").isalnum()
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
    before = getattr(job.inherited.kinds.get(name), "dtype", None)
    dtype = declared.get(name) or (before if before and before in suits else suits[0])
    if dtype not in types.NUMERIC:
        raise InvalidInput(f"--type {name}={dtype}: a pack is int64, float32 or float64.")
    names, values = tuple(columns[key].name for key in keys), []
    for key, own in zip(keys, dtypes, strict=True):
        alone = ScalarEncoder(columns[key].name, (key,), "bool" if own == "bool" else dtype)
        flag = f"--fill {alone.name}"
        values.append(value_of(alone, fills[key], flag).as_py() if key in fills else None)
    return PackEncoder(name, keys, dtype, names, tuple(dtypes), tuple(values))
