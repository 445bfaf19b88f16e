"""Excel and OpenDocument workbooks. A sheet is read as the CSV that it would be exported as."""

from .source import Workbooks

__all__ = ["Workbooks"]
