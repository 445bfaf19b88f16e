"""All of a dataset's settings, with those that bear on rebuilds."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from .annotations import AnnotationSettings
from .features import Features
from .flag import REBUILDS, RUN, Flag
from .inputs import Inputs
from .splits import Splitting
from .validation import Validation
from .vocabularies import Vocabularies


def seconds(age: Any) -> float:
    """Reads an age such as 90s, 30m, 12h or 7d."""
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([smhd])|0+(?:\.0*)?", str(age))):
        raise ValueError(f'"{age}" should look like 30m, 12h or 7d')
    return float(match[1] or 0) * {"m": 60, "h": 3600, "d": 86400}.get(match[2], 1)


class Settings(Validation, Splitting, AnnotationSettings, Vocabularies, Features, Inputs):
    """What to read and how to store it."""

    force: Annotated[
        bool,
        Flag(
            REBUILDS,
            "build even if nothing changed, and use no cache",
            takes="nothing",
            affects_output=False,
        ),
    ] = False
    append: Annotated[
        bool,
        Flag(
            REBUILDS,
            "read only the new files, and keep the shards of the current version",
            takes="nothing",
            affects_output=False,
        ),
    ] = False
    keep: Annotated[
        PositiveInt | None,
        Flag(REBUILDS, "then prune all but the last N versions", "N", affects_output=False),
    ] = None
    min_age: Annotated[
        float,
        BeforeValidator(seconds),
        Flag(
            REBUILDS,
            "with --keep, spare what was current within this time, such as 2d",
            "AGE",
            affects_output=False,
        ),
    ] = 0
    # Large enough to hide the cost of a call, and small enough to stay near the CPU's caches.
    chunk_bytes: Annotated[
        Annotated[int, Field(gt=0, le=256 << 20)],
        Flag(RUN, "input bytes per unit of work (default 8 MiB)", "N", affects_output=False),
    ] = 8 << 20

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        named = {one.split for one in self.each_input()}
        if self.divides and named and not named & {None, "train"}:
            raise ValueError("--splits divides what --input names, and there is no --input")
        filled = {*self.shares, *self.starts}
        if shared := sorted(filled & named - {"train"}):
            raise ValueError(f'--splits and --split_input both fill "{shared[0]}". Drop one')
        if shared := sorted(self.shares.keys() & self.starts):
            raise ValueError(f'--splits and --split_at both fill "{shared[0]}". Drop one')
        return self

    @classmethod
    def flags(cls) -> dict[str, Flag]:
        fields = cls.model_fields.items()
        return {name: m for name, field in fields for m in field.metadata if isinstance(m, Flag)}

    def recipe(self) -> dict[str, Any]:
        """The settings that bear on the output and differ from their defaults."""
        names = {name for name, flag in self.flags().items() if flag.affects_output}
        return self.model_dump(mode="json", include=names, exclude_defaults=True, by_alias=True)
