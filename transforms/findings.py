"""The public names of `core.findings`."""

from .core.findings import Example, Finding, Severity, count_of, examples_of, percent

__all__ = ["Example", "Finding", "Severity", "count_of", "examples_of", "percent"]
