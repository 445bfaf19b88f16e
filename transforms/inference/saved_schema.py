"""`--schema`: a saved schema settles which columns are read, and as what."""

from dataclasses import replace

from schemas import kinds
from schemas.errors import listed, quoted
from schemas.schema import Schema

from ..core.errors import InvalidInput
from ..features.feature_type import ColumnOptions, type_of
from ..features.image import image_keys
from ..features.source_id import SOURCE_ID
from ..job.job import Job
from ..stats.columns import Appearance, ColumnTally
from .column_names import Columns
from .column_options import ResolvedOptions


def with_schema(
    columns: Columns, resolved: ResolvedOptions, schema: Schema, job: Job
) -> tuple[Columns, ResolvedOptions, list[str]]:
    """Applies a saved schema, and names the columns left out. An absent feature gets a column."""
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
            own = options.get(key, ColumnOptions())
            options[key] = type_of(kind).options_for(kind, own, job.settings.images)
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
    names = {key.name for image in images for key in image_keys(image)}
    if SOURCE_ID in schema.identifiers:
        names |= {SOURCE_ID, *(key.name for key in image_keys("image"))}
    return names & {*schema.identifiers}
