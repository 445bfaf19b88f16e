"""Columns that only some files or splits have, such as a test set's missing target."""

import itertools
from collections.abc import Iterator

from schemas.errors import listed, quoted

from ..core.errors import InvalidInput
from ..core.findings import Finding, FindingType, count_of
from ..job.job import Job
from .census import Census
from .column_names import Columns
from .column_options import ResolvedOptions

UNLABELLED_SPLIT = FindingType("unlabelled_split", "note")
COLUMN_IN_SOME_SPLITS = FindingType("column_in_some_splits", "note")
COLUMN_IN_SOME_FILES = FindingType("column_in_some_files", "warning")


def unlabelled_splits(
    columns: Columns, resolved: ResolvedOptions, names: dict[str, str], census: Census, job: Job
) -> frozenset[tuple[str, str | None]]:
    """A split may lack a target if none of its records has one, and it is not for training."""
    splits = census.splits if job.loaded.schema else census.splits - {None, "train", "training"}
    return frozenset(
        (names[key], split)
        for key in resolved.targets
        for split in splits
        if key in columns and split not in columns[key].filled_in and key not in resolved.fills
    )


def is_lacking(key: str, columns: Columns, resolved: ResolvedOptions, census: Census) -> bool:
    """Whether some split does not have the column, so that no model can count on it."""
    keys = resolved.packs.get(key, (key,))
    return any(census.splits - columns[k].splits and k not in resolved.fills for k in keys)


def missing_column_findings(
    columns: Columns,
    resolved: ResolvedOptions,
    names: dict[str, str],
    census: Census,
    unlabelled: frozenset[tuple[str, str | None]],
) -> Iterator[Finding]:
    """`names` are the features' by their columns' keys."""
    for target, split in sorted(unlabelled, key=str):
        message = f"The split {quoted(split or 'train')} has no labels. Read it without them."
        if (split or "").lower().startswith(("val", "dev", "eval")):
            message = (
                f"The split {quoted(split or '')} has no labels, so no model can be validated on "
                "it. Give its table that column, or put its images in class folders."
            )
            yield UNLABELLED_SPLIT(target, message, severity="warning")
        else:
            yield UNLABELLED_SPLIT(target, message)
    for key, column in columns.items():
        if key not in names or key in (*resolved.targets, *resolved.fills) or not column.rows:
            continue
        if others := sorted(split or "train" for split in census.splits - column.splits):
            message = (
                f"The split {quoted(others[0])} does not have it, so supervised=True leaves it "
                "out of the inputs. If it should be there, check its name."
            )
            yield COLUMN_IN_SOME_SPLITS(names[key], message)
        elif column.rows < census.rows and not column.is_sparse and "path" not in column.roles:
            message = (
                f"It is optional, because it is in {column.first.source} but not in the files of "
                f"{count_of(census.rows - column.rows, 'other record')}. If it should be, check "
                "their names."
            )
            yield COLUMN_IN_SOME_FILES(names[key], message)


def require_agreement(census: Census) -> None:
    """Inputs of different sorts give one dataset only if one has all the features of the other."""
    sorts = sorted(
        (len(names - {"path"}), noun, names - {"path"}) for noun, names in census.sorts.items()
    )
    for (_, noun, names), (_, other, more) in itertools.pairwise(sorts):
        if not names <= more:
            raise InvalidInput(
                f"The input mixes {noun}s, which have {listed(sorted(names))}, and {other}s, "
                f"which have {listed(sorted(more))}.\nGive them the same features, or build them "
                "apart. If a table describes the other records, give it with --join TABLE KEY."
            )
