"""Gives names to labels that come as integers: from the input's metadata, or from --classes."""

from dataclasses import replace

from schemas.errors import quoted
from schemas.kinds import List, Scalar, Tensor

from ..core.errors import InvalidInput, type_flag
from ..core.findings import FindingType
from ..core.summary import Notes
from ..features.feature_type import ColumnOptions
from ..job.job import Job
from ..parsing.forms import Form
from ..stats.columns import ColumnTally

CLASS_NAMES_DROPPED = FindingType(
    "class_names_dropped",
    "warning",
    "The function does not return these ids as it got them, so they lose their names: {detail}. "
    "To name what it returns, give --classes with the names in the order of its ids.",
)


def require_one_meaning(column: ColumnTally) -> None:
    if "class_ids" in column.roles and len(column.categories) > 1:
        raise InvalidInput(
            f"The files list different classes for {quoted(column.name)}, so one id has two "
            f"meanings.\nBuild them apart, or keep the bare ids with {type_flag(column.name)}int64."
        )


def with_id_names(
    key: str, column: ColumnTally, options: ColumnOptions, notes: Notes, job: Job
) -> ColumnOptions:
    """The options, with the name of each integer if the column holds class ids."""
    if "objects" in column.roles:
        require_one_meaning(column)
    if options.type not in (None, "class") or column.roles & {"objects", "mask"}:
        return options
    if "class_ids" in column.roles and (CLASS_NAMES_DROPPED, key) not in notes:
        return _from_metadata(key, column, options, job)
    classes, first, cells = options.classes, options.first_id, column.cells
    has_words = "string" in column.dtypes and "label" not in column.roles
    has_words |= cells.are_mostly(Form.WORD, Form.TEXT_LIST) and not options.separator
    # A list such as 3, 5, 7 holds the labels themselves.
    numbers = [(name, str(n)) for n, name in enumerate(classes, first) if _is_number(name)]
    if not classes or has_words or any(name != own for name, own in numbers):
        return options
    span = cells.span or column.items.span
    if span and len(numbers) < len(classes):
        if classes in job.loaded.gapped:
            raise InvalidInput(
                f"The list of classes for {quoted(column.name)} has a blank line, so it is not "
                "clear which line names which id.\nRemove it, or write a name there."
            )
        if not first and span.low >= 1 and span.high == len(classes):
            raise InvalidInput(
                f"{quoted(column.name)} runs from {span.low:g} to {span.high:g}, and its list of "
                f"classes names the ids from 0 to {len(classes) - 1}.\nIf the first line names "
                "the id 1, give --first_id 1. If not, add the missing name."
            )
    return replace(options, id_names=classes, first_cell_id=first)


def _from_metadata(
    key: str, column: ColumnTally, options: ColumnOptions, job: Job
) -> ColumnOptions:
    stays_numbers = isinstance(job.inherited.feature_of(key), Scalar | List | Tensor)
    if stays_numbers and not (options.type or options.classes):
        return options
    require_one_meaning(column)
    (names,) = column.categories
    if options.classes and not set(names) & set(options.classes):  # the user's own names for them
        names = options.classes
    return replace(options, type="class", classes=options.classes or names, id_names=names)


def _is_number(name: str) -> bool:
    return name.lstrip("-+").replace(".", "", 1).isdecimal()
