"""The public names of `job.outcome`."""

from .job.outcome import Outcome, Status, recorded, stopped

__all__ = ["Outcome", "Status", "recorded", "stopped"]
