"""Lays a feature's figures out as small charts, with the splits and the baseline overlaid."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from schemas.kinds import Kind, Objects
from schemas.kinds.image import is_picture
from transforms.core.findings import percent
from transforms.features.feature_type import type_of
from transforms.stats.figures import LEADING, Figures, Measure
from transforms.stats.measure import has_classes

from .text import number_text, short_number, size_text

BEFORE = "previous version"  # the baseline's series; no split's name has a space
_CARD_LETTERS = 28
_BYTES = "length in bytes"

Series = Mapping[str, Figures]


@dataclass(frozen=True)
class Panel:
    measure: str  # empty if it is the value itself
    columns: tuple[str, ...]
    rows: dict[str, tuple[str, ...]]  # by series
    outlines: dict[str, str] = field(default_factory=dict)  # a histogram's, as SVG paths
    ticks: tuple[str, ...] = ()
    # The commonest values, each with a bar's length and its label for each series.
    bars: list[tuple[str, list[tuple[float, str]]]] = field(default_factory=list)
    facts: tuple[str, ...] = ()
    sampled: bool = False

    @property
    def is_wide(self) -> bool:
        """Whether the figures leave a card no room for the splits' names beside them."""
        columns = zip(self.columns, *self.rows.values(), strict=True)
        return sum(max(map(len, column)) for column in columns) > _CARD_LETTERS


def panels_of(kind: Kind, series: Series, is_identifier: bool) -> Iterator[Panel]:
    """A measure that never varies, or that matters little, is a line of text in the first panel."""
    own = [figures for name, figures in series.items() if name != BEFORE]
    names = list(dict.fromkeys(name for figures in own for name in figures.measures))
    counted = not is_picture(kind) and type_of(kind).is_quantity and _has_few_values(kind, own)
    charted, facts = [], []
    for name in names[1:] if kind.kind == "vector" else names:  # a pack is shown by column
        span, minor = _span(name, series), name == _BYTES and (counted or is_identifier)
        if name == "value" and counted:
            continue
        if name.startswith("column ") or (len(span) > 1 and not minor):
            charted.append(name)
        elif span:
            facts.append(f"{_title(kind, name)}: {' to '.join(map(_writer(kind, name), span))}")
    if is_picture(kind):
        formats = sorted({str(one.value) for figures in own for one in figures.top})
        if formats:
            facts.append(f"stored as {' and '.join(formats)}")
    if counted or not charted:
        yield _values(series, tuple(facts), counted)
        facts = []
    for name in charted:
        yield _histogram(kind, name, series, tuple(facts))
        facts = []


def _title(kind: Kind, name: str) -> str:
    if name == "length" and isinstance(kind, Objects):
        return "in each image"
    if name == "length" and kind.kind == "multi_hot":
        return "classes in each record"
    is_file = name == _BYTES and is_picture(kind)
    return "file size" if is_file else name.removeprefix("column ")


def _has_few_values(kind: Kind, splits: list[Figures]) -> bool:
    if has_classes(kind) and kind.kind != "scalar":
        return True
    if any("value" in one.measures for one in splits):
        return 0 < max(len(one.top) for one in splits) <= LEADING and not any(
            "top" in one.approximate for one in splits
        )
    return any(one.top and one.top[0].count > 1 for one in splits)


def _span(name: str, series: Series) -> list[float]:
    """The least and the greatest, or just one if they are the same."""
    measures = [one.measures[name] for one in series.values() if name in one.measures]
    ends = [end for one in measures for end in (one.min, one.max) if end is not None]
    return sorted({min(ends), max(ends)}) if ends else []


def _writer(kind: Kind, name: str) -> Callable[[Any], str]:
    def write(value: float | None) -> str:
        if value is None:
            return ""
        if name == _BYTES and is_picture(kind):
            return size_text(value)
        return type_of(kind).figure_text(kind, name, value) or short_number(value)

    return write


def _missing(figures: Figures) -> str:
    return percent(figures.missing / (figures.count + figures.missing))


def _distinct(figures: Figures) -> str:
    return ("≈" if "distinct" in figures.approximate else "") + number_text(figures.distinct)


def _values(series: Series, facts: tuple[str, ...], with_bars: bool) -> Panel:
    shares = [
        {one.value: one.count / (x.counted or x.count or 1) for one in (*x.top, *x.leading)}
        for x in series.values()
    ]
    values = [one.value for one in next(iter(series.values())).leading] if with_bars else []
    values = values if any(isinstance(value, str) for value in values) else sorted(values)
    most = max((some.get(value, 0) for some in shares for value in values), default=1) or 1
    # Only the baseline may lack a count: it kept those of its own commonest values.
    absent = ["0%" if sum(some.values()) > 0.999999 or not some else "rare" for some in shares]
    return Panel(
        "",
        ("count", "missing", "distinct"),
        {name: (short_number(x.count), _missing(x), _distinct(x)) for name, x in series.items()},
        bars=[
            (
                str(value),
                [
                    (some.get(value, 0) / most, percent(some[value]) if value in some else other)
                    for some, other in zip(shares, absent, strict=True)
                ],
            )
            for value in values
        ],
        facts=facts,
        sampled=with_bars and any("top" in one.approximate for one in series.values()),
    )


def _histogram(kind: Kind, name: str, series: Series, facts: tuple[str, ...]) -> Panel:
    measures = {split: x.measures[name] for split, x in series.items() if name in x.measures}
    own = [one for split, one in measures.items() if split != BEFORE]
    edges, write = next((one.edges for one in own if one.edges), ()), _writer(kind, name)
    shares = {
        split: _shares(one, edges) for split, one in measures.items() if one.percentiles and edges
    }
    top = max((max(some) for some in shares.values()), default=1)
    figures = ("min", "mean", "max", "std") if type_of(kind).is_quantity else ("min", "max")
    rows = {
        split: (_missing(x), *(write(getattr(measures.get(split), one, None)) for one in figures))
        for split, x in series.items()
    }
    odd = {"NaN": sum(x.nan for x in own), "infinite": sum(x.non_finite - x.nan for x in own)}
    facts += tuple(f"{count:,} {what}" for what, count in odd.items() if count)
    first = next(iter(series.values()))
    if name in ("value", _BYTES) and not any(one.shape for one in kind.fields()):
        facts += (f"{_distinct(first)} distinct in {next(iter(series))}",)
    return Panel(
        "" if name == "value" else _title(kind, name),
        ("missing", *figures),
        rows,
        {split: _outline([share / top for share in some]) for split, some in shares.items()},
        _ticks(edges, _span(name, series), write),
        facts=facts,
        sampled=any(one.sampled < one.count for one in own),
    )


def _shares(measure: Measure, edges: tuple[float, ...]) -> list[float]:
    """Of each bin. The baseline had other bins, so its shares come from its percentiles."""
    if measure.edges == edges:
        return [count / measure.count for count in measure.histogram]
    below = np.interp(edges[1:-1], np.array(measure.percentiles, float), np.linspace(0, 1, 101))
    shares: list[float] = np.diff([0, *below, 1]).tolist()
    return shares


def _outline(heights: list[float]) -> str:
    """In a box 600 wide and 100 high. A bin that has anything is never flat."""
    steps = (
        f"V{100 - max(round(96 * height), 2 * (height > 0))}H{round(600 * (at + 1) / len(heights))}"
        for at, height in enumerate(heights)
    )
    return f"M0 100{''.join(steps)}V100"


def _ticks(
    edges: tuple[float, ...], span: list[float], write: Callable[[Any], str]
) -> tuple[str, ...]:
    """For the left end, the middle and the right end. A tail's bin is named by where it starts."""
    if len(edges) < 4:
        return tuple(map(write, span))
    widths = np.diff(edges)
    usual, whole = 1.01 * np.median(widths), isinstance(span[0], int)

    def tick(value: float) -> str:
        return write(round(value) if whole else value)

    middle = (edges[len(edges) // 2] + edges[(len(edges) - 1) // 2]) / 2
    left = f"< {tick(edges[1] + whole / 2)}" if widths[0] > usual else write(span[0])
    right = f"> {tick(edges[-2] - whole / 2)}" if widths[-1] > usual else write(span[-1])
    return left, "" if whole and len(edges) < 12 and len(edges) % 2 else tick(middle), right
