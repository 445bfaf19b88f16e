"""`python -m pipelines.show`: prints a dataset's splits, schema and first records."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .commands.terminal import failed, in_columns, say

if TYPE_CHECKING:
    from schemas import Dataset
    from schemas.kinds import Kind


def main(arguments: Sequence[str] | None = None, program: str = "python -m pipelines.show") -> int:
    parser = argparse.ArgumentParser(program, description="Prints what a dataset holds.")
    parser.add_argument("dataset", help="a dataset's root, or a version's folder")
    parser.add_argument("--split", help="whose records to print (default: the first)")
    parser.add_argument("--records", type=int, metavar="N", help="how many (default 3; 24 to save)")
    parser.add_argument("--save", metavar="FILE.png", help="draw the records into a picture")
    parser.add_argument("--json", action="store_true", help="print the manifest and schema as JSON")
    options = parser.parse_args(arguments)
    from schemas import DamagedShard, DatasetError, documents, open_dataset

    try:
        dataset = open_dataset(options.dataset)
        split = options.split or next(iter(dataset.splits))
        if options.save:
            _save(
                dataset.show(split, 24 if options.records is None else options.records),
                options.save,
            )
        elif options.json:
            parts = {"manifest": dataset.manifest, "schema": dataset.schema}
            print(
                json.dumps(
                    {"path": dataset.path} | {k: documents.plain(v) for k, v in parts.items()}
                )
            )
        else:
            count = 3 if options.records is None else options.records
            say(*_overview(dataset), *_records(dataset, split, count))
    except (DatasetError, OSError) as error:
        damaged = isinstance(error, DamagedShard | FileNotFoundError)
        return failed(error, 3 if damaged else None)
    return 0


def _save(grid: Any, path: str) -> None:
    from schemas import DatasetError

    try:
        grid.save(path)
    except (ValueError, KeyError, FileNotFoundError) as error:
        raise DatasetError(
            f"--save: {error}. Give a name such as grid.png, in a folder that exists."
        ) from None
    say(f"Saved {path}")


def _overview(dataset: "Dataset") -> Iterator[str]:
    from schemas.errors import listed
    from transforms.core.findings import count_of

    from .commands.summary import account_line, objects_line, short
    from .report.text import size_text

    yield f"{short(dataset.path)}, built {dataset.manifest.created}"
    yield account_line(dataset.manifest.counts)
    if dataset.manifest.objects:
        yield objects_line(dataset.manifest.objects)
    yield from ("", "Splits:")
    yield from in_columns(
        [
            name,
            count_of(split.num_records, "record"),
            count_of(len(split.shards), "shard"),
            size_text(split.num_bytes),
        ]
        for name, split in dataset.splits.items()
    )
    yield from ("", "Features:")
    members = dataset.schema.classes() | dataset.schema.packs()
    yield from in_columns(
        [
            _name(feature.name),
            feature.describe()
            + (", optional" if feature.optional else "")
            + (", target" if feature.name in dataset.schema.targets else ""),
            listed(filter(None, members.get(feature.name, ()))),
        ]
        for feature in dataset.schema.features
    )


def _records(dataset: "Dataset", split: str, count: int) -> Iterator[str]:
    from transforms.core.errors import place

    records = dataset.numpy(split)
    for number in range(min(count, len(records))):
        origin, record = records.origin(number), records[number]
        yield from ("", f"{split}[{number}], from {place(origin.source, origin.line)}:")
        yield from in_columns(
            [_name(f.name), _value(f, record[f.name])] for f in dataset.schema.features
        )


def _value(feature: "Kind", value: Any) -> str:
    import numpy as np

    from schemas.errors import quoted
    from transforms.features.feature_type import type_of

    if value is None:
        return "missing"
    if text := type_of(feature).value_text(feature, value):
        return text
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, bytes):
        return f"{value[:40]!r}…" if len(value) > 40 else repr(value)
    if np.ndim(value) > 1:
        return f"{value.dtype} {list(value.shape)}"
    return (
        np.array2string(value, 200, threshold=16, separator=", ") if np.ndim(value) else str(value)
    )


def _name(name: str) -> str:
    return name if name.isprintable() else repr(name)


if __name__ == "__main__":
    sys.exit(main())
