"""Rejects the records that break what the config expects of them."""

from collections.abc import Mapping

import pyarrow as pa

from .encoders import Intake
from .infer import Reading


def enforce(intake: Intake, values: Mapping[str, pa.Array], reading: Reading) -> None:
    """`values` are the batch's typed values, by feature."""
