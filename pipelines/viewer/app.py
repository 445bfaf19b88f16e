"""The viewer's pages. The address holds all state, so Back and bookmarks work."""

import contextlib
import dataclasses
import io
import itertools
import re
from collections.abc import Iterable
from typing import Any

import flask
import jinja2
from flask import request
from werkzeug import Response

from schemas import DatasetError
from schemas.errors import quoted
from transforms.core.errors import place

from ..report import templates
from ..report.sections import COPY_TITLES
from . import cards, filters, losses
from .library import Library
from .records import SOURCE, Numbered, Records, Step
from .stored import StoredRecords

_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src 'self'; "
    "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; script-src 'sha256-{}'"
)
_PICTURES, _ROWS = 36, 100  # on a page
_MARKS = {"source": SOURCE, "number": filters.NUMBER}


def make_app(library: Library) -> flask.Flask:
    app, pages = flask.Flask(__name__, static_folder=None), _Pages(library)
    app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]
    for name in "records", "record", "go", "search", "sound", "lines", "copies":
        app.get("/" if name == "records" else f"/{name}")(getattr(pages, name))
    app.register_error_handler(DatasetError, lambda error: pages.problem(error, 400))
    app.register_error_handler(OSError, lambda error: pages.problem(error, 500))
    app.after_request(pages.with_headers)
    return app


class _Pages:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._templates: jinja2.Environment = templates.environment(__package__)
        self._script = self._templates.get_template("viewer.js").render()

    def records(self) -> str:
        """A page from `start`; or, with a filter, the records that it has `found` up to `at`."""
        records, start = self._records(), _number("start")
        is_grid = records.has_pictures and request.args.get("as") != "table"
        size, search = _PICTURES if is_grid else _ROWS, None
        if wanted := _filter():
            found = sorted({int(one) for one in re.findall(r"\d{1,18}", _text("found"))})[:size]
            step = Step(found, _number("at"), _number("done") / 1000, _text("over") == "1")
            if "at" not in request.args:
                step = filters.search(records, *wanted, start, size)
            is_paused = not step.is_over and len(step.found) < size
            search = {
                "step": step,
                "is_paused": is_paused,
                "goes_on": is_paused and not _text("stop"),
            }
            some: Iterable[Numbered] = records.pick(self._within(step.found))
            shown, following = (
                cards.cards_of(some, records, is_grid),
                None if step.is_over else step.at,
            )
        else:
            with contextlib.closing(records.read(start, size)) as rest:
                shown = cards.cards_of(itertools.islice(rest, size), records, is_grid)
            is_last = len(shown) < size or start + size == records.count
            following = None if is_last else start + size
        known = {"cards": shown, "is_grid": is_grid, "size": size, "search": search}
        return self._render(
            "records.html", records=records, start=start, following=following, **known
        )

    def search(self) -> dict[str, Any]:
        if (wanted := _filter()) is None:
            raise DatasetError("No filter was given.")
        most = max(1, min(_ROWS, _number("most")))
        return dataclasses.asdict(filters.search(self._records(), *wanted, _number("at"), most))

    def go(self) -> Response:
        """To a record by its number, or to those of a source."""
        text, records = _text("to").strip(), self._records()
        if not re.fullmatch(r"#?\d[\d,]{0,17}", text):
            return flask.redirect(self._link("/", by="source", value=text))
        number = int(re.sub(r"\D", "", text))
        if records.count is None:
            return flask.redirect(self._link("/", by="number", value=number))
        return flask.redirect(self._link("/record", n=number))

    def record(self) -> str:
        records, (number, payload) = self._records(), self._one()
        details = cards.details_of(payload, records)
        return self._render(
            "record.html", records=records, number=number, origin=records.origin(number), **details
        )

    def sound(self) -> Response:
        _, payload = self._one()
        clip = isinstance(payload, bytes) and self._records().sound(payload, _text("feature"))
        if not clip:
            raise DatasetError(f"That record has no sound named {quoted(_text('feature'))}.")
        return flask.send_file(io.BytesIO(clip), "audio/wav")

    def lines(self) -> str:
        if (name := _text("of")) not in losses.LISTS:
            raise DatasetError(f"There is no list of {quoted(name)}.")
        dataset = self._library.dataset(self._version())
        page = losses.lines_of(dataset, name, _number("at"), _text("value"), _ROWS)
        return self._render("lines.html", name=name, page=page, place=place)

    def copies(self) -> str:
        dataset = self._library.dataset(version := self._version())
        sorts = losses.pairs_of(dataset)
        places = {
            (x["split"], x["source"], x["line"]) for s in sorts for p in s["pairs"] for x in p
        }
        shown: dict[losses.Place, cards.Card] = {}
        for split in dataset.splits.keys() & {one[0] for one in places}:
            records = self._library.records(version, split)
            assert isinstance(records, StoredRecords)
            numbers = losses.numbers_of(places, split, records)
            some = records.pick(sorted(numbers.values()))
            made = {one.number: one for one in cards.cards_of(some, records, records.has_pictures)}
            shown |= {one: made[number] for one, number in numbers.items()}
        titles = {code.code: title for code, title in COPY_TITLES.items()}
        return self._render("copies.html", sorts=sorts, shown=shown, titles=titles, place=place)

    def problem(self, error: Exception, status: int) -> tuple[str, int]:
        return self._render("problem.html", message=str(error)), status

    def with_headers(self, response: Response) -> Response:
        response.headers["Content-Security-Policy"] = _POLICY.format(
            templates.hash_of(self._script)
        )
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        return response

    def _version(self) -> str:
        return _text("version") or next(iter(self._library.versions), "")

    def _split(self) -> str:
        if not self._library.versions:
            return ""
        splits = self._library.dataset(self._version()).splits
        # The form sends the split of the version that was shown before.
        is_left_over = "switch" in request.args and _text("split") not in splits
        return _text("split") if _text("split") and not is_left_over else next(iter(splits))

    def _records(self) -> Records:
        return self._library.records(self._version(), self._split())

    def _within(self, numbers: list[int]) -> list[int]:
        if (count := self._records().count) is not None and numbers and numbers[-1] >= count:
            raise DatasetError(f"There is no record {numbers[-1]:,}. The last is {count - 1:,}.")
        return numbers

    def _one(self) -> Numbered:
        if found := list(self._records().pick(self._within([_number("n")]))):
            return found[0]
        raise DatasetError(f"There is no record {_number('n'):,}.")

    def _link(self, path: str, **values: Any) -> str:
        """It names the version, so that it means the same after a later build."""
        own = {"version": self._version(), "split": self._split()} | values
        query = {name: value for name, value in own.items() if value or name == "value"}
        return f"{path}?{templates.query_of(query)}"

    def _render(self, name: str, /, **known: Any) -> str:
        library, dataset, split, is_problem = self._library, None, "", "message" in known
        with contextlib.suppress(DatasetError, OSError) if is_problem else contextlib.nullcontext():
            dataset = library.dataset(self._version()) if library.versions else None
            split = self._split()
        page = self._templates.get_template(name).render(
            {"records": None, **known},
            library=library,
            dataset=dataset,
            split=split,
            link=self._link if dataset or not library.versions else lambda path, **_: path,
            asked=request.args,
            path=request.path,
            script=self._script,
        )
        return page.encode(errors="backslashreplace").decode()


def _text(name: str) -> str:
    return request.args.get(name, "")


def _number(name: str) -> int:
    if not re.fullmatch(r"[0-9]{0,18}", text := _text(name)):
        raise DatasetError(f"{name} must be a whole number, not {quoted(text)}.")
    return int(text or 0)


def _filter() -> tuple[str, str] | None:
    if _text("by") in _MARKS:
        return _MARKS[_text("by")], _text("value")
    return (_text("feature"), _text("value")) if _text("feature") else None
