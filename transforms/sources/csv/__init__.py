"""Delimited text: CSV, TSV and their kin."""

from .source import Csv

__all__ = ["Csv"]
