"""What the data must be like for a build to be published."""

from typing import Annotated

from pydantic import Field

from .flag import VALIDATION, Flag, Model


class Validation(Model):
    max_rejects: Annotated[
        Annotated[float, Field(ge=0, le=1)] | None,
        Flag(
            VALIDATION,
            "share of inputs that may be rejected (default 0.01, and always one)",
            "SHARE",
        ),
    ] = None
