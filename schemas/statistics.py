"""Each feature's figures by split, as the build measured them for `report.json`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .errors import DamagedFile, listed, quoted, suggestion
from .readers.forks import safely
from .storage import Location
from .version import layout

Number = int | float
_COLUMN = "column "  # starts the name of a packed column's measure


@dataclass(frozen=True, kw_only=True)
class Numbers:
    """Of the finite values. The mean and the rest are None if there is none."""

    mean: float | None = None
    std: float | None = None  # of the population, as in NumPy
    min: Number | None = None
    max: Number | None = None
    percentiles: tuple[Number, ...] = field(default=(), repr=False)  # the 0th to the 100th
    finite: int = field(default=0, repr=False)  # how many values these figures are of
    non_finite: int = field(default=0, repr=False)

    @property
    def median(self) -> Number | None:
        return self.percentiles[50] if self.percentiles else None


@dataclass(frozen=True, kw_only=True)
class FeatureStatistics(Numbers):
    """A feature in one split. The numbers of a list or an array are those of all its items."""

    count: int  # of the records that have it
    missing: int
    distinct: int | None = None
    # The commonest values or list items, and every class by its name.
    counts: dict[Any, int] = field(default_factory=dict, repr=False)
    has_all_counts: bool = field(default=False, repr=False)  # whether that is exact and lacks none
    # What else was measured, such as "length", "height" or "seconds".
    measures: dict[str, Numbers] = field(default_factory=dict, repr=False)
    approximate: tuple[str, ...] = ()  # which of "percentiles", "distinct" and "counts" are


class _Named(dict[str, Any]):
    """A dict that says which keys it has."""

    noun = ""

    def __missing__(self, name: str) -> Any:
        raise KeyError(
            f"No {self.noun} {quoted(str(name))}.{suggestion(str(name), self)} "
            f"There are: {listed(self)}."
        )


class _Features(_Named):
    noun = "feature"


class _Splits(_Named):
    noun = "split"


Statistics = Mapping[str, Mapping[str, FeatureStatistics]]  # by feature, and then by split


def read_statistics(version: Location) -> Statistics:
    """A packed column is there by its own name too."""
    file = version / layout.REPORT_JSON
    if (found := safely(file, file.fetch)) is None:
        raise DamagedFile(file.path, "the file is missing")
    statistics = _Features()
    try:
        for feature in json.loads(found[0])["features"]:
            for split, figures in feature["splits"].items():
                for name, own in _with_columns(feature["name"], figures):
                    statistics.setdefault(name, _Splits())[split] = own
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFile(file.path, f"the file is damaged ({error})") from error
    return statistics


def _with_columns(name: str, figures: dict[str, Any]) -> Iterator[tuple[str, FeatureStatistics]]:
    measures = figures["measures"]
    columns = {key: measures.pop(key) for key in [*measures] if key.startswith(_COLUMN)}
    value = vars(_numbers(measures.pop("value"))) if "value" in measures else {}
    counts = {one["value"]: one["count"] for one in (*figures["top"], *figures.get("others", ()))}
    rough = [one.replace("top", "counts") for one in figures["approximate"] if one != "histogram"]
    is_counted = "counts" not in rough and sum(counts.values()) == figures["counted"]
    yield (
        name,
        FeatureStatistics(
            **value,
            count=figures["count"],
            missing=figures["missing"],
            distinct=figures["distinct"],
            counts=counts,
            has_all_counts=is_counted and bool(counts or not value),
            measures={key: _numbers(one) for key, one in measures.items()},
            approximate=tuple(rough),
        ),
    )
    for key, one in columns.items():  # where NaN stands for a missing value
        count = one["count"] + one["non_finite"] - one["nan"]
        yield (
            key.removeprefix(_COLUMN),
            FeatureStatistics(
                **vars(_numbers(one)) | {"non_finite": one["non_finite"] - one["nan"]},
                count=count,
                missing=figures["count"] + figures["missing"] - count,
                approximate=("percentiles",) if one["sampled"] < one["count"] else (),
            ),
        )


def _numbers(measure: dict[str, Any]) -> Numbers:
    mean = measure["mean"]  # it is rounded, which can take a large constant's out of its range
    return Numbers(
        mean=None if mean is None else float(min(max(mean, measure["min"]), measure["max"])),
        **{key: measure[key] for key in ("std", "min", "max", "non_finite")},
        percentiles=tuple(measure["percentiles"]),
        finite=measure["count"],
    )
