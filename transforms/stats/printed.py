"""Features as `report.json` and `statistics.pb` hold them, in pieces that can be joined."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from schemas.kinds import Kind

from .figures import Figures


@dataclass(frozen=True)
class Printed:
    lines: tuple[str, ...]  # of JSON, one for each feature
    datasets: dict[str, bytes]  # by split, a DatasetFeatureStatistics with just these features

    @classmethod
    def of(
        cls,
        kinds: Sequence[Kind],
        figures: Mapping[str, Mapping[str, Figures]],
        targets: Collection[str],
    ) -> "Printed":
        from . import tfdv  # most workers never need its library

        lines, datasets = [], defaultdict[str, Any](tfdv.Dataset)
        for kind in kinds:
            entry = {
                "name": kind.name,
                "type": kind.describe(),
                "optional": kind.optional,
                "target": kind.name in targets,
                "splits": figures[kind.name],
            }
            lines.append(json_line(entry))
            for split, own in figures[kind.name].items():
                tfdv.add_feature(datasets[split], kind, own)
        return cls(tuple(lines), {name: x.SerializeToString() for name, x in datasets.items()})


def json_line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=vars)
