"""Renders the report as one HTML file, with no script and no request."""

import importlib.resources
from collections import Counter
from typing import Any

import jinja2

from transforms.errors import place

from ..summary import load_lines
from .text import number_text, size_text

_FEATURES_SHOWN = 500  # report.json has them all
_VALUES_SHOWN = 8


def render(content: dict[str, Any], root: str) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(number=number_text, size=size_text)
    template = importlib.resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        content,
        name=root.rpartition("/")[2],
        place=place,
        common_values=_common_values,
        features_shown=_FEATURES_SHOWN,
        code=load_lines(root, content["splits"]) if content["status"] == "published" else None,
    )


def _common_values(feature: dict[str, Any]) -> list[tuple[str, list[int | None]]]:
    """The commonest values, each with its count in every split; None where that is not known."""
    splits = feature["splits"].values()
    if not splits or not all("top" in split for split in splits):
        return []
    tops = [{entry["value"]: entry["count"] for entry in split["top"]} for split in splits]
    totals: Counter[Any] = sum(map(Counter, tops), Counter())
    if max(totals.values(), default=0) <= 1:
        return []
    absent = [
        0 if len(top) == split["distinct"] else None
        for top, split in zip(tops, splits, strict=True)
    ]
    return [
        (
            str(value)[:80],
            [top.get(value, default) for top, default in zip(tops, absent, strict=True)],
        )
        for value, _ in totals.most_common(_VALUES_SHOWN)
    ]
