"""The classes that `pipelines` exports from `transforms`: lazy imports must be relative."""

from transforms import Reject
from transforms.core.errors import InvalidInput
from transforms.core.findings import Finding
from transforms.job.outcome import Outcome

__all__ = ["Finding", "InvalidInput", "Outcome", "Reject"]
