"""The public name of `core.errors`."""

from .core.errors import *  # noqa: F403
