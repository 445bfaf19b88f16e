"""The public name of `job.outcome`."""

from .job.outcome import *  # noqa: F403
