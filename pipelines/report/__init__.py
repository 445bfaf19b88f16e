"""Showing: `report.json`, and the page that is made from it."""

from .files import write_report

__all__ = ["write_report"]
