"""`--limit`: only the first records of another source, without reading the rest."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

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

    def read(self, chunk: Chunk, context: SourceContext, notes: Notes) -> Iterator[Batch]:
        source, left = chunk.part.source, dict(chunk.part.records)
        for _, parts in itertools.groupby(
            source.cut(chunk.files, context), lambda part: part.group
        ):
            chunks = list(parts)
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
    """The input's own splits share the limit evenly, so that a quick try has some of each."""
    kept, counts = [], dict[str | None, int]()
    for file in files:
        counts[file.split] = counts.get(file.split, 0) + 1
        if counts[file.split] <= limit + MAX_GROUP_FILES:  # some may be empty, or joined by row
            kept.append(file)
    splits = sorted(counts, key=lambda split: (split not in (None, "train"), split or ""))
    records = {
        split: (limit + len(splits) - 1 - n) // len(splits) for n, split in enumerate(splits)
    }
    return Chunk(First(), tuple(kept), 0, 1, Head(source, records))
