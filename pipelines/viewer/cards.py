"""Makes of each record what a page shows, and lets go of its bytes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from schemas.drawing.glance import Glance
from schemas.drawing.grid import SIDE
from schemas.drawing.pictures import UNDRAWABLE, address_of
from schemas.foreign import Fault

from ..report.text import clipped
from .records import Cell, Numbered, Records

COLUMNS = 40  # of a table; a record's own page has them all

_LARGE_SIDE = 900
_MOST_PICTURES = 12  # of one record
_CELL, _LONG_CELL = 120, 20_000  # characters


@dataclass(frozen=True)
class Card:
    number: int
    label: str = ""
    picture: str = ""  # a `data:` address
    cells: dict[str, Cell] = field(default_factory=dict)
    problem: str = ""


def cards_of(some: Iterable[Numbered], records: Records, as_pictures: bool) -> list[Card]:
    def card(number: int, payload: bytes | Fault) -> Card:
        if isinstance(payload, Fault):
            return Card(number, problem=f"Damaged: {payload.problem}.")
        if not as_pictures:
            return Card(number, cells=_clipped(records.cells(payload, COLUMNS), _CELL))
        glance = records.glance(payload)
        picture, problem = _drawn(glance, SIDE)
        return Card(
            number, clipped(glance.label, _CELL), picture, problem=problem or glance.problem
        )

    return [card(*one) for one in some]


def details_of(payload: bytes | Fault, records: Records) -> dict[str, Any]:
    """Each picture with its title, every cell, and any objects."""
    if isinstance(payload, Fault):
        return {
            "pictures": [],
            "cells": {},
            "objects": [],
            "problem": f"Damaged: {payload.problem}.",
        }
    glance = records.glance(payload)
    alone = {name: Glance(pictures={name: value}) for name, value in glance.pictures.items()}
    alone |= {name: Glance(masks={name: value}) for name, value in glance.masks.items()}
    views = list(alone.items())[:_MOST_PICTURES]
    if glance.pictures and (glance.objects or glance.masks):
        views.insert(0, (f"{views[0][0]}, with its annotations", glance))
    pictures = [(title, *_drawn(one, _LARGE_SIDE)) for title, one in views]
    cells = _clipped(records.cells(payload), _LONG_CELL)
    return {
        "pictures": pictures,
        "cells": cells,
        "objects": glance.objects,
        "problem": glance.problem,
    }


def _drawn(glance: Glance, side: int) -> tuple[str, str]:
    """An address, or why there is none."""
    try:
        image = glance.drawn(side)
    except UNDRAWABLE as error:
        return "", f"It cannot be drawn: {clipped(error)}."
    return (address_of(image, 88), "") if image else ("", "It has no picture.")


def _clipped(cells: dict[str, Cell], most: int) -> dict[str, Cell]:
    return {name: replace(cell, text=clipped(cell.text, most)) for name, cell in cells.items()}
