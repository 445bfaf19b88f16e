"""`--limit`: only the first records of another source, without reading the rest."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..core.batch import Batch
from ..core.summary import Notes
from .source import MAX_GROUP_FILES, Chunk, InputFile, Source, SourceContext


@dataclass(frozen=True)
class Head:
    source: Source
    records: dict[str | None, int]  # to take, by the split that their files go to


class First(Source):
    noun = "input"
    reads_files = False

    def noun_of(self, chunk: Chunk) -> str:
        return str(chunk.part.source.noun)

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        source, left = chunk.part.source, dict(chunk.part.records)
        for _, parts in itertools.groupby(
            source.cut(chunk.files, context), lambda part: part.group
        ):
            chunks = [replace(part, sequence=part.sequence + chunk.sequence) for part in parts]
            splits = {file.split for file in chunks[0].files}
            if wanted := sum(left[split] for split in splits):
                for batch in source.head(chunks, wanted, context, notes):
                    taken = batch.slice(0, left[batch.heading.split])
                    left[batch.heading.split] -= len(taken)
                    yield from source.complete(taken, chunks[0], context)
                    if not any(left[split] for split in splits):
                        break

    def complete(self, batch: Batch, chunk: Chunk, context: SourceContext) -> Iterator[Batch]:
        yield batch


def first_of(source: Source, files: Iterable[InputFile], limit: int) -> Chunk:
    """Splits share the limit evenly, and so do class folders, so a quick try has some of each."""
    kept: dict[str | None, list[tuple[int, int, InputFile]]] = {}
    counts: dict[str | None, Counter[str | None]] = {}
    for place, file in enumerate(files):
        label = None if source.is_table else _class_of(file)
        seen = counts.setdefault(file.split, Counter())
        # With no classes there is room to spare, since files may be empty, or joined by row.
        room = limit + MAX_GROUP_FILES if label is None else limit // max(1, len(seen) - 1) + 1
        if seen[label] < room:
            kept.setdefault(file.split, []).append((seen[label], place, file))
        seen[label] += 1
    splits = sorted(counts, key=lambda split: (split not in (None, "train"), split or ""))
    records = {
        split: (limit + len(splits) - 1 - n) // len(splits) for n, split in enumerate(splits)
    }
    taken = []
    for split, own in kept.items():
        taken += sorted(own)[: records[split]] if len(counts[split]) > 1 else own
    in_order = tuple(file for _, _, file in sorted(taken, key=lambda one: one[1]))
    return Chunk(First(), in_order, 0, 1, Head(source, records))


def _class_of(file: InputFile) -> str | None:
    if file.file_cells and file.settings.path_pattern and "label" in file.file_cells.cells:
        return file.file_cells.cells["label"]
    return file.label if file.among_classes else None
