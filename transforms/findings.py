"""The public name of `core.findings`."""

from .core.findings import *  # noqa: F403
