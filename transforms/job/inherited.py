"""What a rebuild takes over from the version before it."""

import functools
import os
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from schemas import documents
from schemas.errors import DamagedFile
from schemas.kinds import Kind, Vector
from schemas.kinds.image import is_picture
from schemas.schema import Schema
from schemas.storage import Location
from schemas.version import layout, log
from schemas.version.layout import Layout
from schemas.version.log import LogEntry
from schemas.version.manifest import Cuts, Manifest

from ..core.batch import column_keys
from ..settings import Settings
from ..settings.features import ImageSettings
from ..settings.inputs import CellSettings, Inputs


@dataclass(frozen=True)
class Inherited:
    """What the previous version settled. A first build has the defaults."""

    folder: Location | None = None
    options: dict[str, Any] = field(default_factory=dict)
    cuts: Cuts | None = None
    splits: frozenset[str] = frozenset()
    targets: tuple[str, ...] = ()
    kinds: dict[str, Kind] = field(default_factory=dict)  # by feature, while they still apply
    columns: dict[str, Kind] = field(default_factory=dict)  # what each input column became
    column_types: dict[str, str] = field(default_factory=dict)
    input_types: dict[str, str] | None = field(default_factory=dict)  # None if not recorded
    first_ids: dict[str, int] = field(default_factory=dict)
    numeric_labels: dict[str, bool] = field(default_factory=dict)
    decimal_comma: bool | None = None
    strata_sha256: str = ""
    source_ids_sha256: str = ""
    sources: tuple[str, ...] | None = None  # as in the manifest
    appends: int = 0
    is_lost: bool = False  # a later version than this one is damaged or gone

    @classmethod
    def of(cls, root: Layout, entry: LogEntry, settings: Settings) -> "Inherited":
        """Reads the newest version made without --limit; under --force, the newest whole one."""
        lost: set[str] = set()  # the versions passed over that may have been full ones
        for one in _newest_first(root, entry):
            folder = root.version(one.version)
            try:
                manifest = documents.load(Manifest, folder / layout.MANIFEST)
                if not manifest.partial:
                    schema = documents.load(Schema, folder / layout.SCHEMA)
                    return cls._of_version(folder, manifest, schema, settings, bool(lost))
            except DamagedFile:
                if one is entry and not settings.force:
                    raise
                lost |= {one.version} - {e.version for e in log.entries(root) if e.partial}
        return cls(is_lost=bool(lost))

    @classmethod
    def _of_version(
        cls, folder: Location, manifest: Manifest, schema: Schema, settings: Settings, is_lost: bool
    ) -> "Inherited":
        recipe, options = settings.recipe(), manifest.options

        def same(*names: str) -> bool:
            return all(recipe.get(name) == options.get(name) for name in names)

        tables, images = (
            same(*CellSettings.model_fields, "transform"),
            same(*ImageSettings.model_fields),
        )
        input_types = manifest.input_types if "transform" in options else manifest.column_types
        return cls(
            folder=folder,
            options=options,
            cuts=manifest.cuts,
            splits=frozenset(manifest.splits),
            targets=schema.targets,
            kinds={f.name: f for f in schema.features if (images if is_picture(f) else tables)},
            columns=dict(_by_column(schema, options.get("rename", {}))),
            column_types=manifest.column_types if tables else {},
            input_types=input_types if same(*CellSettings.model_fields) else {},
            first_ids=schema.first_ids(),
            numeric_labels=manifest.numeric_labels,
            decimal_comma=manifest.decimal_comma,
            strata_sha256=manifest.files.get(layout.STRATA, ""),
            source_ids_sha256=manifest.files.get(layout.SOURCE_IDS, ""),
            sources=manifest.sources,
            appends=manifest.appends,
            is_lost=is_lost,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """It goes with each step and each task, and may hold thousands of features."""
        return _unpickled, (self._pickled,)

    @functools.cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps([getattr(self, one.name) for one in fields(self)])

    @property
    def is_plain(self) -> bool:
        """Whether there is a previous version, and it read no annotations. A rebuild reads none."""
        return self.folder is not None and not self.source_ids_sha256

    def feature_of(self, name: str) -> Kind | None:
        """What the input column of this name was stored as, under whichever name."""
        return self.columns.get(name) or self.columns.get(name.casefold())

    def inputs(self) -> Inputs:
        """The previous version's settings for its inputs."""
        own = {name: value for name, value in self.options.items() if name in Inputs.model_fields}
        return Inputs.model_validate(own)


@functools.lru_cache(1)
def _unpickled(pickled: bytes) -> Inherited:
    return Inherited(*pickle.loads(pickled))


def by_path(settings: Inputs, names: tuple[str, ...]) -> dict[str, tuple[Any, ...]]:
    """These settings of each input, by its path."""
    return {
        os.path.normpath(one.path): tuple(getattr(one, name) for name in names)
        for one in settings.each_input()
    }


def _newest_first(root: Layout, entry: LogEntry) -> Iterator[LogEntry]:
    yield entry
    yield from (one for one in reversed(log.entries(root)) if one.number < entry.number)


def _by_column(schema: Schema, renames: dict[str, str]) -> Iterator[tuple[str, Kind]]:
    """Each feature under its column's name: case-folded, unless another differs only in case."""
    old_names = {new: old for old, new in renames.items()}
    pairs = [
        (old_names.get(name, name), kind)
        for kind in schema.features
        for name in (kind.columns if isinstance(kind, Vector) else [kind.name])
    ]
    keys = column_keys([name for name, _ in pairs])
    return zip(keys, (kind for _, kind in pairs), strict=False)
