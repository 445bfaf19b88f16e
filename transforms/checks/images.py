"""Checks for images that are unlike the others."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from schemas.kinds import Image

from ..core.findings import Finding, FindingType, count_of, examples_of
from ..stats.examples import Examples
from ..stats.measure import STEPS_PER_DOUBLING
from .evidence import Evidence, check

IMAGE_OUTLIER = FindingType("image_outlier", "warning", threshold=0)

_SMALLER = 2 * STEPS_PER_DOUBLING  # a quarter of the median side
_NARROWER = 9  # steps, or nearly five times the median aspect; a panorama among photos is within
_TINY = 6 * STEPS_PER_DOUBLING  # 64 pixels a side; a larger image is of use in any company


def outliers(evidence: Evidence, feature: str) -> dict[str, Examples]:
    """Returns the images that are unlike the rest, by what is odd about them."""
    sizes, aspects = (_from_median(evidence, feature, name) for name in ("size", "aspect"))
    found = {
        "blank": [evidence.notable(feature, "blank")],
        "tiny": [some for step, gap, some in sizes if gap <= -_SMALLER and step < _TINY],
        "long and thin": [some for _, gap, some in aspects if abs(gap) >= _NARROWER],
    }
    totals = {what: sum(parts, Examples()) for what, parts in found.items()}
    return {
        what: Examples(total.count, tuple(replace(ref, text=what) for ref in total.refs))
        for what, total in totals.items()
        if total.count
    }


@check
def odd_images(evidence: Evidence) -> Iterator[Finding]:
    for kind, _ in evidence.judged():
        found = outliers(evidence, kind.name) if isinstance(kind, Image) else {}
        if evidence.exceeds(IMAGE_OUTLIER, sum(some.count for some in found.values())):
            said = " ".join(
                f"{count_of(some.count, 'image')} {'is' if some.count == 1 else 'are'} {what}"
                f"{':' if some.count == 1 else ', such as'} {some.refs[0].place}."
                for what, some in found.items()
            )
            message = f"{said} See the report, and replace or remove what is wrong."
            examples = examples_of(ref for some in found.values() for ref in some.refs)
            yield IMAGE_OUTLIER(kind.name, message, examples)


def _from_median(evidence: Evidence, feature: str, name: str) -> list[tuple[int, int, Examples]]:
    """Each step that has images, how far it is from the median, and those images."""
    keys = {key for stats in evidence.stats(feature) for key in stats.notable}
    steps = sorted(key[1] for key in keys if key[0] == name)
    images = [evidence.notable(feature, (name, step)) for step in steps]
    below = np.cumsum([some.count for some in images])
    median = steps[np.searchsorted(below, below[-1] / 2, "right")] if steps else 0
    return [(step, step - median, some) for step, some in zip(steps, images, strict=True)]
