"""What a rebuild takes over from the version before it."""

from dataclasses import dataclass, field

from schemas import documents, layout, log
from schemas.kinds import Kind
from schemas.layout import Layout
from schemas.log import LogEntry
from schemas.manifest import Cuts, Manifest
from schemas.schema import Schema

from .settings import Settings

# With other values of these, cells or images mean something else, and nothing is handed down.
_TABLE_OPTIONS = (
    "encoding",
    "delimiter",
    "quote",
    "header",
    "column_names",
    "decimal",
    "null",
    "transform",
)
_SPLIT_OPTIONS = ("split_column", "split_at")
_IMAGE_OPTIONS = ("resize", "resize_mode", "image_encoding")


@dataclass(frozen=True)
class Heritage:
    """What the previous version hands down, so that a rebuild keeps its meaning."""

    cuts: Cuts | None = None
    kinds: dict[str, Kind] = field(default_factory=dict)
    column_types: dict[str, str] = field(default_factory=dict)
    first_ids: dict[str, int] = field(default_factory=dict)
    splitting: bool | None = None  # whether it had these options for splits; None if there is none

    @classmethod
    def of(cls, root: Layout, entry: LogEntry, settings: Settings) -> "Heritage":
        """A version made with --limit is passed over, for the one before it."""
        version = root.version(entry.version)
        manifest = documents.load(Manifest, version / layout.MANIFEST)
        for earlier in reversed(log.entries(root)) if manifest.partial else ():
            version = root.version(earlier.version)
            if manifest.partial and (version / layout.MANIFEST).stat():
                manifest = documents.load(Manifest, version / layout.MANIFEST)
                if not manifest.partial:
                    return cls.of(root, earlier, settings)
        if manifest.partial:
            return cls()
        recipe, schema = settings.recipe(), documents.load(Schema, version / layout.SCHEMA)
        tables, images, splitting = (
            all(recipe.get(name) == manifest.options.get(name) for name in names)
            for names in (_TABLE_OPTIONS, _IMAGE_OPTIONS, _SPLIT_OPTIONS)
        )
        pictures = ("image", "mask")
        kinds = {f.name: f for f in schema.features if (images if f.kind in pictures else tables)}
        types = manifest.column_types if tables else {}
        return cls(manifest.cuts, kinds, types, schema.first_ids(), splitting)
